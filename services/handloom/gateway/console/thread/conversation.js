// Draws a transcript. Only its latest items are in the page, and teams and fan-outs are folded.

import { action } from "../actions.js";
import { download, path } from "../api.js";
import { h, icon, keyed, slot } from "../dom.js";
import { clock, count, date, duration, hue, json, memberAt, parse, words } from "../format.js";
import { markdown } from "../markdown.js";
import { avatar, badge, chip, clipped, pre } from "../widgets.js";
import { promptButton } from "./prompts.js";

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
function fold(tag, item, { unfolded }, summary, opened) {
  const ontoggle = () => {
    unfolded[details.open ? "add" : "delete"](item.id);
    if (details.open) opened();
  };
  const details = h(
    tag,
    { open: unfolded.has(item.id), "data-id": item.id, ontoggle },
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
      (until ? ` until ${date(until)}` : ""),
  ],
  signalled: ({ names }) => ["check", `The signal ${names[0]} came`],
  progress: ({ agent }) => ["next", `${agent} reports`],
  pending: ({ names }) => ["alert", `${names[0]} waits for approval in the background`],
  withdrawn: ({ names }) => ["check", `Withdrawn by ${names[0]}`],
  resumed: () => ["next", "A pending call has its answer"],
  adopted: ({ names }) => ["next", `Release ${names[1]} of ${names[0]} takes over`],
  forked: ({ names }) => ["fork", names.length ? `Forked from ${names[0]}` : "Imported"],
};

const saveButtons = (files) =>
  files.map(({ thread_id: thread, id, name }) =>
    action("button.chip", `Save ${name}`, () =>
      download(path`threads/${thread}/files/${id}`, name),
    ),
  );
const prose = (text, structured, key) =>
  structured ? pre(indented(text)) : clipped(text, (shown) => markdown(shown, key));

/** A fold of other items. `describe` gives its status and a line about it, as they change. */
function group(tag, item, shared, title, describe) {
  const [inner, state, preview] = [conversation(shared), h("span"), h("span.preview")];
  const showState = slot(state, badge);
  const details = fold(tag, item, shared, [title, preview, state], () => details.update(item));
  details.append(inner.element);
  details.update = (now) => {
    const [status, line] = describe((item = now));
    preview.textContent = preview.title = line;
    showState(status);
    if (details.open) inner.show(item.items);
  };
  return details;
}

function describeTeam({ status, reason, cause, input, items }) {
  if (cause) return [status, `${memberAt(cause)}: ${words(reason)} · given: ${input}`];
  if (status === "failed") return [status, words(reason)];
  const last = items.findLast((each) => each.kind === "reply" && each.text);
  return [status, last ? `${last.agent}: ${last.text.slice(0, 200)}` : ""];
}

function describeFanOut({ size, begun, ended, items }) {
  const counts = Object.entries(ended).filter(([, n]) => n);
  const done = counts.reduce((sum, [, n]) => sum + n, 0);
  const bad = ["failed", "incomplete", "cancelled"].find((status) => ended[status]);
  const first = bad && items.find((branch) => branch.status === bad);
  const line = [
    ...counts.map(([status, n]) => `${n} ${status}`),
    first && `${first.name} ${first.number}: ${first.input || bad}`,
  ];
  const busy = done < begun || (!bad && done < size);
  return [busy ? "running" : (bad ?? "completed"), line.filter(Boolean).join(" · ")];
}

const DRAW = {
  task: ({ text, structured, attachments, queued }) =>
    h(
      "article.task",
      clipped(structured ? indented(text) : text, plain),
      attachments.map(chip),
      queued && badge("queued"),
    ),

  reply: ({ id, agent, model, time, text, structured, attachments, files, writing }, { thread }) =>
    h(
      "article.reply",
      { style: hue(agent), "data-id": id, "aria-busy": String(Boolean(writing)) },
      avatar(agent),
      h(
        "header",
        h("b", agent),
        model && chip(model),
        h("time", { title: date(time) }, clock(time)),
        // The id of a model's reply is the position of its call.
        /^\d+$/.test(id) && promptButton(thread, id),
      ),
      writing && !text
        ? h("div.thinking", "Thinking")
        : h(
            "div",
            prose(text, structured, `${thread} ${id}`),
            attachments.map(chip),
            saveButtons(files),
          ),
    ),

  note(item) {
    const [name, text] = NOTES[item.what](item);
    const detail = item.detail && clipped(item.detail, (shown) => h("span", shown));
    return h("div.note", { "data-icon": name }, icon(name), h("div", h("b", text), " ", detail));
  },

  call(item, shared) {
    const { tool, edited, result, failed } = item;
    const mark = result === null ? "clock" : failed ? "alert" : "check";
    const body = h("div.body");
    const show = slot(body, () => [
      edited && [h("h2", "Edited arguments"), pre(indented(edited))],
      h("h2", edited ? "The model's arguments" : "Arguments"),
      pre(indented(item.arguments || "{}")),
      result !== null && [h("h2", failed ? "Error" : "Result"), pre(result)],
    ]);
    const summary = [
      h("span", item.agent),
      h("code", tool),
      edited && chip("edited"),
      h("span.preview.mono", (edited ?? item.arguments).slice(0, 200)),
      h("span", { "data-icon": mark }, icon(mark)),
    ];
    const details = fold("details.call", item, shared, summary, show);
    details.append(body);
    return item.files.length ? h("div.made", details, saveButtons(item.files)) : details;
  },

  team: (item, shared) =>
    group("details.team", item, shared, [h("b", item.name), chip("team")], describeTeam),

  fan_out(item, shared) {
    const names = h("b", item.members.length > 2 ? "Fan-out" : item.members.join(", "));
    const title = [names, chip(count(item.size, "task"))];
    return group("details.team.fan-out", item, shared, title, describeFanOut);
  },

  branch({ name, number, input }, shared) {
    const [inner, state] = [conversation(shared), h("span")];
    const showState = slot(state, badge);
    const given = h("span.preview.grow.muted", { title: input }, input);
    const header = h("header.row", h("b", `${name} ${number}`), given, state);
    const element = h("div.branch", header, inner.element);
    element.update = (now) => {
      showState(now.status);
      inner.show(now.items);
    };
    return element;
  },

  end: ({ status, reason, detail, cause, input, seconds, output, structured }) =>
    h(
      "section.end",
      output && h("div.answer", h("h2", "Answer"), prose(output, structured)),
      h(
        "div.rule",
        badge(status),
        reason !== status && h("span", words(reason)),
        cause && h("span", { title: cause }, `in ${memberAt(cause)}`),
        h("span", duration(1000 * seconds)),
      ),
      cause && input && h("p.muted", h("b", memberAt(cause)), " was given: ", h("bdi", input)),
      detail && clipped(detail, (text) => h("p.muted", text)),
    ),
};

const HOLDERS = new Set(["team", "fan_out", "branch"]);

/** `shared` has the id of the `thread`, and the set of the items that are `unfolded`. */
export function conversation(shared) {
  let [all, room] = [[], WINDOW];
  const list = h("div.items");
  const earlier = h("button.link", { onclick: showEarlier });
  // A fold stays in place while what is in it changes.
  const keyOf = ({ kind, id, version }) => (HOLDERS.has(kind) ? id : `${id}/${version}`);
  const draw = keyed(list, keyOf, (item) => DRAW[item.kind](item, shared));

  function showEarlier() {
    room += 2 * WINDOW;
    show(all);
  }

  function show(items) {
    const first = Math.max(0, (all = items).length - room);
    earlier.hidden = !first;
    earlier.textContent = `Show earlier (${count(first, "item")})`;
    draw(items.slice(first));
  }

  return { element: h("div.conversation", earlier, list), show };
}
