// A thread's title bar, its slider through time, and the box for the next message.

import { path, post } from "../api.js";
import { h, icon, slot } from "../dom.js";
import { starter } from "../new-task.js";
import { action, badge, enterPresses, threadLink } from "../widgets.js";

export function titleBar(id, { jaeger_url: jaeger }) {
  const element = h("header.row.title-bar");
  const control = (label) =>
    action("button", label, () => post(path`threads/${id}/${label.toLowerCase()}`));
  const external = { target: "_blank", rel: "noreferrer" };
  const draw = slot(element, ({ status, trace, origin, underWay, live }) => [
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
    live && status === "failed" && control("Retry"),
  ]);

  function show({ overview }, live) {
    const { status, trace_id: trace, forked_from: origin, under_way: underWay } = overview ?? {};
    draw({ status, trace, origin, underWay, live });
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
