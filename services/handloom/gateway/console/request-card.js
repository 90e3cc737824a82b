// What a run asks of a person, with the ways to answer.

import { path, post } from "./api.js";
import { h, icon } from "./dom.js";
import { clock, json, parse } from "./format.js";
import { markdown } from "./markdown.js";
import { action, clipped, enterPresses, pre, threadLink, trouble } from "./widgets.js";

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

/** A fork's requests have the ids of those that it copied. */
export const requestKey = (request) => JSON.stringify([request.thread_id, request.id]);

export function requestCard(request, { linked = false } = {}) {
  const { kind, thread_id: thread } = request;
  const answer = (verb, body) => async () => {
    await post(path`threads/${thread}/requests/${request.id}/${verb}`, {
      by: "console",
      ...body(),
    });
    dispatchEvent(new Event("answered"));
  };
  const text = h("input.grow.writes", { placeholder: PROMPTS[kind], "aria-label": PROMPTS[kind] });
  const shown =
    kind === "question" ? clipped(request.question, markdown) : pre(json(request.arguments));
  let editor = null;

  const approve = answer("approve", () => (editor ? { arguments: parse(editor.value) } : {}));
  const resolve = answer("resolve", () => ({ answer: text.value }));
  const reject = action(
    "button",
    "Reject",
    answer("reject", () => ({ reason: text.value })),
  );
  const edit = action("button", "Edit", () => {
    editor = h("textarea.mono", { "aria-label": "Arguments", rows: 5 }, json(request.arguments));
    shown.replaceWith(editor);
    edit.remove();
    editor.focus();
  });
  const supply = action("button.primary", kind === "question" ? "Answer" : "It happened", resolve);
  const buttons = {
    approval: [edit, reject, action("button.primary", "Approve", approve)],
    question: [reject, supply],
    outcome_unknown: [reject, action("button", "Call again", approve), supply],
  };
  if (kind !== "approval") text.addEventListener("keydown", enterPresses(supply));

  return h(
    "section.request",
    h(
      "header.row",
      icon("inbox"),
      h("span.grow", TITLES[kind](request)),
      request.approver === "user" && h("span.chip", "for the user"),
      request.expires && h("span.muted", `expires at ${clock(request.expires)}`),
      linked && h("a.mono", { href: threadLink(thread) }, thread),
    ),
    shown,
    trouble(request.problem),
    request.forked_from && forkWarning(request.forked_from),
    h("div.row.writes", text, buttons[kind]),
  );
}
