// A thread's title bar, its slider through time, and the box for the next message.

import { path, post } from "../api.js";
import { h, icon, slot } from "../dom.js";
import { memberAt } from "../format.js";
import { starter } from "../new-task.js";
import { action, badge, enterPresses, threadLink } from "../widgets.js";

const isEnd = (item) => item.kind === "end";

/** A run that used up a member's turns, or its own steps, would stop again without more. */
function retry(id, limit) {
  const send = (body) => post(path`threads/${id}/retry`, body);
  if (!limit) return action("button", "Retry", send);
  const { used, member } = limit;
  const higher = h("input", { type: "number", required: true, min: used + 1, value: 2 * used });
  return [
    h("label.row.muted.writes", member ? `Turns for ${member}` : "Steps", higher),
    action("button", "Retry", () => {
      if (!higher.reportValidity()) return;
      const value = higher.valueAsNumber;
      return send(member ? { limits: { [member]: value } } : { max_steps: value });
    }),
  ];
}

export function titleBar(id, { jaeger_url: jaeger }) {
  const element = h("header.row.title-bar");
  const control = (label) =>
    action("button", label, () => post(path`threads/${id}/${label.toLowerCase()}`));
  const external = { target: "_blank", rel: "noreferrer" };
  const draw = slot(element, ({ status, trace, origin, underWay, limit, live }) => [
    h("h1", id),
    status && badge(status),
    h("span.grow.muted", origin && ["fork of ", h("a", { href: threadLink(origin) }, origin)]),
    jaeger &&
      trace &&
      h(
        "a.button",
        { href: jaeger.replace(/\/*$/, path`/trace/${trace}`), ...external },
        icon("trace"),
        "Trace",
      ),
    live && underWay && status === "running" && control("Stop"),
    live && ["running", "waiting"].includes(status) && control("Cancel"),
    live && ["failed", "incomplete"].includes(status) && retry(id, limit),
  ]);

  function show({ overview, items }, live) {
    const { status, trace_id: trace, forked_from: origin, under_way: underWay } = overview ?? {};
    const end = ["failed", "incomplete"].includes(status) && items.findLast(isEnd);
    const limit = end?.limit > 0 && {
      used: end.limit,
      member: end.reason !== "max_steps" && (memberAt(end.cause) || overview.team),
    };
    draw({ status, trace, origin: origin !== id && origin, underWay, limit, live });
  }

  return { element, show };
}

export function scrubber(id, goTo) {
  const slider = h("input", {
    type: "range",
    min: 1,
    "aria-label": "Position",
    oninput: () => goTo(slider.valueAsNumber),
  });
  const place = h("span.number.muted");
  const latest = h("button.link", { onclick: () => goTo(Infinity) }, "Latest");
  const fork = action("button", [icon("fork"), "Fork from here"], async () => {
    const copy = await post(path`threads/${id}/fork`, { position: slider.valueAsNumber });
    location.hash = threadLink(copy.thread_id);
  });

  function show(position, last) {
    [slider.max, slider.value] = [last, position];
    place.textContent = `${position} / ${last}`;
    latest.disabled = position === last;
  }

  return { element: h("div.row.scrubber", slider, place, latest, fork), show };
}

const IF_BUSY = {
  queue: "After this run",
  steer: "Into this run",
  interrupt: "Instead of this run",
};

export function composer(id, teamOf) {
  const start = starter();
  const send = action("button.primary", "Send", async () => {
    const task = text.value;
    await start({
      team: teamOf(),
      task,
      thread_id: id,
      if_busy: when.hidden ? "queue" : when.value,
    });
    if (text.value === task) text.value = "";
  });
  const text = h("textarea", {
    rows: 1,
    "aria-label": "Message",
    placeholder: "Send a message",
    onkeydown: enterPresses(send),
  });
  const options = Object.entries(IF_BUSY).map(([value, label]) => h("option", { value }, label));
  const when = h("select", { "aria-label": "When" }, options);
  return {
    element: h("div.composer.writes", text, when, send),
    show: (busy) => (when.hidden = !busy),
  };
}
