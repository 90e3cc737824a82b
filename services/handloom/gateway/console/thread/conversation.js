// Draws a transcript. Only its latest items are in the page, and nested teams are folded.

import { download } from "../api.js";
import { h, icon, keyed, slot } from "../dom.js";
import { clock, count, duration, hue, json, memberAt, parse, words } from "../format.js";
import { markdown } from "../markdown.js";
import { avatar, badge, clipped, pre } from "../widgets.js";

const WINDOW = 120;

const plain = (text) => h("div.plain", text);

function indented(text) {
  try {
    return json(parse(text));
  } catch {
    return text;
  }
}

/** Its body is drawn when it is opened. `unfolded` remembers which ones are. */
function fold(tag, item, unfolded, summary, opened) {
  const ontoggle = () => {
    unfolded[details.open ? "add" : "delete"](item.id);
    if (details.open) opened();
  };
  const details = h(
    tag,
    { open: unfolded.has(item.id), ontoggle },
    h("summary", icon("fold"), summary),
  );
  return details;
}

const DECISIONS = { approve: "Approved", reject: "Rejected", reply: "Answered" };

/** The icon and the words for each kind of note. */
const NOTES = {
  routed: ({ agent, names }) => [
    "next",
    `${agent.split(":")[0]} ${names.length ? `picks ${[...new Set(names)].join(", ")}` : "is done"}`,
  ],
  handed_off: ({ agent, names }) => ["next", `${agent} hands off to ${names[0]}`],
  refused: ({ agent }) => ["alert", `${agent}'s reply was refused`],
  model_failed: ({ agent, names }) => ["alert", `${agent}'s call to ${names[0]} failed`],
  cut_off: ({ agent }) => ["alert", `${agent}'s reply was cut off, and is replaced`],
  compacted: ({ agent }) => ["check", `${agent} summarised`],
  answered: ({ reason, names }) => ["check", `${DECISIONS[reason]} by ${names[0]}`],
  failed: ({ agent, reason }) => ["alert", `${agent} ended: ${words(reason)}`],
  steered: () => ["next", "The new message joined this run"],
  retried: () => ["next", "The run is retried"],
  restored: () => ["alert", "The run was restored from a backup"],
  waiting: ({ agent, names, until }) => [
    "next",
    `${agent} ${names.length ? `waits for the signal ${names[0]}` : "sleeps"}` +
      (until ? ` until ${new Date(until).toLocaleString()}` : ""),
  ],
  signalled: ({ names }) => ["check", `The signal ${names[0]} came`],
  progress: ({ agent }) => ["next", `${agent} reports`],
  pending: ({ names }) => ["alert", `${names[0]} waits for approval in the background`],
  withdrawn: ({ names }) => ["check", `Withdrawn by ${names[0]}`],
  resumed: () => ["next", "A pending call has its answer"],
  adopted: ({ names }) => ["next", `Release ${names[1]} of ${names[0]} takes over`],
  forked: ({ names }) => ["fork", names.length ? `Forked from ${names[0]}` : "Imported"],
};

const chips = (names) => names.map((name) => h("span.chip", name));
const saveButtons = (files = []) =>
  files.map((file) => {
    const onclick = () => download(file).catch((error) => (button.textContent = error.message));
    const button = h("button.chip", { type: "button", onclick }, `Save ${file.name}`);
    return button;
  });
const prose = (text, structured) => (structured ? pre(indented(text)) : clipped(text, markdown));

const DRAW = {
  task: ({ text, structured, attachments, queued }) =>
    h(
      "article.task",
      clipped(structured ? indented(text) : text, plain),
      chips(attachments),
      queued && badge("queued"),
    ),

  reply: ({ agent, model, time, text, structured, attachments, files, writing }) =>
    h(
      "article.reply",
      { style: hue(agent), "aria-busy": String(Boolean(writing)) },
      avatar(agent),
      h("header", h("b", agent), model && h("span.chip", model), h("time", clock(time))),
      writing && !text
        ? h("div.thinking", "Thinking")
        : h("div", prose(text, structured), chips(attachments), saveButtons(files)),
    ),

  note(item) {
    const [name, text] = NOTES[item.what](item);
    const detail = item.detail && clipped(item.detail, (shown) => h("span", shown));
    return h("div.note", { "data-icon": name }, icon(name), h("div", h("b", text), " ", detail));
  },

  call(item, unfolded) {
    const { tool, edited, result, failed } = item;
    const mark = result === null ? "clock" : failed ? "alert" : "check";
    const body = h("div.body");
    const show = slot(body, () => [
      edited && [h("h3", "Edited arguments"), pre(indented(edited))],
      h("h3", edited ? "The model's arguments" : "Arguments"),
      pre(indented(item.arguments || "{}")),
      result !== null && [h("h3", failed ? "Error" : "Result"), pre(result)],
    ]);
    const summary = [
      h("span", item.agent),
      h("code", tool),
      edited && h("span.chip", "edited"),
      saveButtons(item.files),
      h("span.preview.mono", (edited ?? item.arguments).slice(0, 200)),
      h("span", { "data-icon": mark }, icon(mark)),
    ];
    const details = fold("details.call", item, unfolded, summary, show);
    details.append(body);
    return details;
  },

  team(item, unfolded) {
    const [inner, state, preview] = [conversation(unfolded), h("span"), h("span.preview")];
    const showState = slot(state, badge);
    const summary = [h("b", item.name), h("span.chip", "team"), preview, state];
    const details = fold("details.team", item, unfolded, summary, () => details.update(item));
    details.append(inner.element);
    details.update = (now) => {
      const last = (item = now).items.findLast((each) => each.kind === "reply" && each.text);
      if (item.cause) preview.textContent = `${memberAt(item.cause)}: ${words(item.reason)}`;
      else preview.textContent = last ? `${last.agent}: ${last.text.slice(0, 200)}` : "";
      showState(item.status);
      if (details.open) inner.show(item.items);
    };
    return details;
  },

  end: ({ status, reason, detail, cause, seconds, output, structured }) =>
    h(
      "section.end",
      output && h("div.answer", h("h3", "Answer"), prose(output, structured)),
      h(
        "div.rule",
        badge(status),
        reason !== status && h("span", words(reason)),
        cause && h("span", { title: cause }, `in ${memberAt(cause)}`),
        h("span", duration(1000 * seconds)),
      ),
      detail && clipped(detail, (text) => h("p.muted", text)),
    ),
};

export function conversation(unfolded = new Set()) {
  let [all, room] = [[], WINDOW];
  const list = h("div.items");
  const earlier = h("button.link", { onclick: showEarlier });
  // A team's fold stays in place while what is in it changes.
  const keyOf = ({ kind, id, version }) => (kind === "team" ? id : `${id}/${version}`);
  const draw = keyed(list, keyOf, (item) => DRAW[item.kind](item, unfolded));

  function showEarlier() {
    room += 2 * WINDOW;
    show(all);
  }

  function show(items) {
    const first = Math.max(0, (all = items).length - room);
    earlier.hidden = !first;
    earlier.textContent = `Show earlier (${count(first, "item")})`;
    draw(items.slice(first)).forEach((element, index) => element.update?.(items[first + index]));
  }

  return { element: h("div.conversation", earlier, list), show };
}
