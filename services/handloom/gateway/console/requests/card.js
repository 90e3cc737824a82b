// What a run asks of a person, with the ways to answer. A card that has ended keeps its size.

import { action, enterPresses, offer } from "../actions.js";
import { get, path, post, sleep } from "../api.js";
import { fill, h, icon } from "../dom.js";
import { drafted, drafts } from "../drafts.js";
import { ago, date, json, parse } from "../format.js";
import { markdown } from "../markdown.js";
import { chip, clipped, threadLink, trouble, when } from "../widgets.js";
import { argumentsForm } from "./form.js";

const ANSWER_PATIENCE = 6000;
const TITLES = {
  approval: ({ agent, tool }) => [h("b", agent), " wants to call ", h("code", tool)],
  question: ({ agent }) => [h("b", agent), " has a question"],
  outcome_unknown: ({ agent, tool }) => [
    h("b", agent),
    "'s call to ",
    h("code", tool),
    " was cut off. Find out whether it happened.",
  ],
};
const PROMPTS = {
  approval: "A reason, if you reject",
  question: "Your answer",
  outcome_unknown: "The result, if it happened",
};
const ENDINGS = {
  approve: ({ by, said }) => `Approved by ${by}${said ? ", as edited" : ""}`,
  reject: ({ by, said }) => `Rejected by ${by}${said ? `: ${said}` : ""}`,
  reply: ({ by, said }) => `Answered by ${by}: ${said}`,
  withdrawn: ({ by }) => `Withdrawn by ${by}`,
  lapsed: () => "Closed with no answer: it expired, or its run ended",
  erased: () => "Its thread was erased",
};

const forkWarning = (source) =>
  h(
    "div.banner",
    icon("fork"),
    h(
      "span",
      "This thread is a fork of ",
      h("a", { href: threadLink(source) }, source),
      ", which may have done this already, or may still do it.",
    ),
  );

/** Arguments are never clipped or scrolled, so that all of what is approved is in the page. */
const whole = (value) => h("pre.whole", json(value));

/** A fork's requests have the ids of those that it copied. */
export const requestKey = (request) => JSON.stringify([request.thread_id, request.id]);

const addressOf = (request) => path`threads/${request.thread_id}/requests/${request.id}`;

/** The request's task and user, and its `ending` if it has one. */
export const detailsOf = (request) =>
  get(addressOf(request)).catch((error) => {
    if (error.status === 404) return { ending: "erased" };
    throw error;
  });

function mayAnswer({ approver }, { access, roles }) {
  if (approver === "user") return access !== "read";
  if (approver === "staff") return access === "full";
  return roles.includes(approver) || roles.includes("*");
}

export function requestCard(request, about, { linked }) {
  const { kind, approver, details, thread_id: thread } = request;
  const key = requestKey(request);
  const asOwner = about.access === "user" && approver === "user";
  const [body, status, age] = [
    h("div"),
    h("p.outcome", { role: "status", tabindex: -1 }),
    when(request.asked),
  ];
  const text = h("input.grow", {
    placeholder: PROMPTS[kind],
    "aria-label": PROMPTS[kind],
    dir: "auto",
  });
  drafted(text, `answer ${key}`);
  let form = null;

  function setEditing(editing) {
    if (!editing) drafts.forget(`edit ${key}`);
    form = editing ? argumentsForm(request, `edit ${key}`) : null;
    const asked = () =>
      kind === "question" ? clipped(request.question, markdown) : whole(request.arguments);
    fill(body, form?.element ?? asked());
    edit.ariaPressed = editing;
  }

  function end(ended) {
    if (card.dataset.ending) return;
    const hadFocus = card.contains(document.activeElement);
    if (card.offsetHeight) card.style.height = `${card.getBoundingClientRect().height}px`;
    card.dataset.ending = ended.ending;
    setEditing(false);
    text.discard();
    if (ended.ending === "approve" && ended.said) fill(body, whole(parse(ended.said)));
    status.textContent = ENDINGS[ended.ending](ended).slice(0, 300);
    footer.replaceWith(status);
    if (hadFocus) status.focus({ preventScroll: true });
    dispatchEvent(new Event("answered"));
  }

  /** What the log says is shown, and not what was sent, since a reply may be lost or come second. */
  const answer = (verb, sent) => async () => {
    const [said, signal] = [sent(), AbortSignal.timeout(ANSWER_PATIENCE)];
    for (const button of buttons) offer(button, false);
    const error = await post(`${addressOf(request)}/${verb}`, said, { signal }).then(
      () => null,
      (error) => error,
    );
    let now = null;
    while (card.isConnected && !(now = await detailsOf(request).catch(() => null))) {
      card.dataset.checking = true;
      await sleep(1000);
    }
    delete card.dataset.checking;
    if (now?.ending) return end(now);
    for (const button of buttons) offer(button, true);
    if (error)
      throw error.status
        ? error
        : new Error("No answer has been recorded yet. You can answer again: only one counts.");
  };

  const approve = answer("approve", () => ({ arguments: form?.edited() ?? undefined }));
  const reject = action(
    "button",
    "Reject",
    answer("reject", () => ({ reason: text.value })),
  );
  const supply = action(
    "button.primary",
    kind === "question" ? "Answer" : "It happened",
    answer("resolve", () => ({ answer: text.value })),
  );
  const edit = action("button", "Edit", () => {
    setEditing(!form);
    body.querySelector("input, select, textarea")?.focus();
  });
  const mayWithdraw = request.background && (about.access === "full" || asOwner);
  const buttons = [
    mayWithdraw &&
      action(
        "button",
        "Withdraw",
        answer("withdraw", () => ({})),
      ),
    ...(mayAnswer(request, about)
      ? {
          approval: [!asOwner && edit, reject, action("button.primary", "Approve", approve)],
          question: [reject, supply],
          outcome_unknown: [reject, action("button", "Call again", approve), supply],
        }[kind]
      : []),
  ].filter(Boolean);
  if (kind !== "approval") text.addEventListener("keydown", enterPresses(supply));
  const footer = h(
    "div.row.answers",
    buttons.includes(reject)
      ? text
      : h("span.grow.muted", `This waits for ${approver === "user" ? "the user" : approver}.`),
    buttons,
    h("p.checking", "Finding out whether your answer arrived…"),
  );

  const card = h(
    "div.request",
    { role: "group", "aria-label": `Request in ${thread}` },
    h(
      "header.row",
      icon("inbox"),
      h("span.grow", TITLES[kind](request)),
      approver !== "staff" && chip(`for ${approver === "user" ? "the user" : approver}`),
      request.background && chip("in the background"),
      linked && !asOwner && h("a.mono", { href: threadLink(thread) }, thread),
    ),
    details.task && h("blockquote", { dir: "auto" }, details.task),
    h(
      "p.muted.about",
      details.user && h("span", "User ", h("bdi", details.user)),
      request.expires && h("span", `Expires ${date(request.expires)}`),
      h("span.age", "Asked ", age),
    ),
    body,
    trouble(request.problem),
    request.forked_from && forkWarning(request.forked_from),
    footer,
  );
  setEditing(buttons.includes(edit) && drafts.get(`edit ${key}`)?.length > 0);
  card.update = (now) => {
    age.textContent = ago(request.asked);
    if (now.details.ending) end(now.details);
  };
  return card;
}
