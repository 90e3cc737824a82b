// Draws a story. Only its latest items are in the page, and nested teams are folded.

import { h, icon, keyed, slot } from "../dom.js";
import { clock, count, duration, hue, json, parse, words } from "../format.js";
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

const DRAW = {
  task: ({ text, media = [] }) =>
    h(
      "article.task",
      clipped(text, plain),
      media.map((each) => h("span.chip", each.name ?? each.media_type)),
    ),

  reply: ({ agent, model, time, text, structured, writing }) =>
    h(
      "article.reply",
      { style: hue(agent), "aria-busy": String(Boolean(writing)) },
      avatar(agent),
      h("header", h("b", agent), model && h("span.chip", model), h("time", clock(time))),
      text ? (structured ? pre(text) : clipped(text, markdown)) : h("div.thinking", "Thinking"),
    ),

  note: ({ icon: name, text, detail }) =>
    h(
      "div.note",
      { "data-icon": name },
      icon(name),
      h("div", h("b", text), " ", detail && clipped(detail, (shown) => h("span", shown))),
    ),

  call(item, unfolded) {
    const { call, result, failed } = item;
    const mark = result === undefined ? "clock" : failed ? "alert" : "check";
    const body = h("div.body");
    const show = slot(body, () => [
      h("h3", "Arguments"),
      pre(indented(call.arguments || "{}")),
      result !== undefined && [h("h3", failed ? "Error" : "Result"), pre(result)],
    ]);
    const summary = [
      h("span", item.agent),
      h("code", call.name),
      h("span.preview.mono", call.arguments?.slice(0, 200)),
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
      preview.textContent = last ? `${last.agent}: ${last.text.slice(0, 200)}` : "";
      showState(item.status);
      if (details.open) inner.show(item.items);
    };
    return details;
  },

  end: ({ status, reason, detail, took, output }) =>
    h(
      "section.end",
      output && h("div.answer", h("h3", "Answer"), clipped(output, markdown)),
      h(
        "div.rule",
        badge(status),
        reason !== status && h("span", words(reason)),
        took >= 0 && h("span", duration(took)),
      ),
      detail && clipped(detail, (text) => h("p.muted", text)),
    ),
};

export function conversation(unfolded = new Set()) {
  let [all, room] = [[], WINDOW];
  const list = h("div.items");
  const earlier = h("button.link", { onclick: showEarlier });
  // A team's fold stays in place while what is in it changes.
  const keyOf = ({ kind, id, version, text }) =>
    kind === "team" ? id : `${id}.${version}.${text?.length}`;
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
