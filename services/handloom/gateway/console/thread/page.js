// One thread, live or at any point in its past.

import { follow, poll } from "../api.js";
import { fill, h, slot } from "../dom.js";
import { empty, sentence, trouble } from "../widgets.js";
import { composer, scrubber, titleBar } from "./controls.js";
import { conversation } from "./conversation.js";
import { eventList } from "./events.js";
import { callList } from "./prompts.js";
import { side } from "./side.js";
import { timeline } from "./timeline.js";
import { Views } from "./views.js";
import { waiting } from "./waiting.js";

export function threadPage(id, { about, signal }) {
  const [events, updates, live] = [[], [], new Views()];
  /** The views up to the slider, when that is not at the end. */
  let past = null;
  let [tab, scheduled] = ["Conversation", false];

  const [title, slider] = [titleBar(id, about), scrubber(id, goTo)];
  const [talk, raw] = [conversation({ thread: id, unfolded: new Set() }), eventList(events, goTo)];
  const calls = callList(id, events);
  const [waits, box] = [waiting(id, about, signal, live), composer(id, () => live.overview.team)];
  const aside = side(id, waits.why, redraw);
  const scroller = h("div.scroller", { tabindex: 0 }, h("div.column", talk.element));
  let atBottom = true;
  scroller.onscroll = () =>
    (atBottom = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 60);
  const panels = {
    Conversation: h("div.panel", scroller, waits.dock, box.element),
    Timeline: h("div.panel.scroller", { tabindex: 0 }),
    Calls: h("div.scroller", calls.element),
    Events: h("div.panel", raw.element),
  };
  const tabs = Object.keys(panels).map((name) =>
    h(
      "button",
      { role: "tab", class: name === "Calls" && "staff", onclick: () => open(name) },
      name,
    ),
  );
  const problem = h("div.notice");
  const showProblem = slot(problem, trouble);
  const toolbar = h(
    "div.row.toolbar",
    h("div.tabs", { role: "tablist", onkeydown: stepTab }, tabs),
    slider.element,
  );
  const body = h("div.split", h("div.views", problem, Object.values(panels)), aside.element);
  const page = h("div.thread", title.element, toolbar, body);

  function open(name) {
    tab = name;
    draw();
  }

  function stepTab({ key, target }) {
    const next = { ArrowLeft: target.previousSibling, ArrowRight: target.nextSibling }[key];
    next?.focus();
    if (next === document.activeElement) next.click();
  }

  function goTo(position) {
    past = position < events.length ? { position } : null;
    atBottom = true;
    redraw();
  }

  function redraw() {
    if (!scheduled) requestAnimationFrame(draw);
    scheduled = true;
  }

  function draw() {
    scheduled = false;
    const views = past ? (past.views ??= viewsOf(updates.slice(0, past.position))) : live;
    const position = past?.position ?? events.length;
    for (const button of tabs) {
      button.ariaSelected = button.textContent === tab;
      panels[button.textContent].hidden = button.textContent !== tab;
    }
    waits.dock.hidden = waits.why.hidden = box.element.hidden = Boolean(past);
    title.show(views, !past);
    slider.show(position, events.length);
    box.show(live.busy);
    aside.show(views);
    if (tab === "Events") raw.show(position);
    if (tab === "Timeline") {
      const last = Date.parse(events[position - 1]?.time);
      const now = past || !live.busy ? last : Math.max(Date.now(), last);
      fill(panels.Timeline, timeline(views, now, goTo));
    }
    if (tab === "Conversation") talk.show(views.items);
    if (tab === "Calls") calls.show(position);
  }

  function gone(message) {
    fill(
      page,
      h("h1.unseen", id),
      empty(
        "search",
        "This thread is not here",
        sentence(message),
        h("a", { href: "#/threads" }, "All threads"),
      ),
    );
  }

  follow(id, signal, {
    updates(batch) {
      for (const update of batch) {
        events.push(update.event);
        updates.push(update);
        live.apply(update);
      }
      waits.refresh();
      redraw();
    },
    delta(delta) {
      live.write(delta);
      redraw();
    },
    connection(error) {
      if (error?.status >= 400 && error.status < 500) gone(error.message);
      else showProblem(error?.status ? error.message : null);
    },
  });
  const growth = new ResizeObserver(() => atBottom && (scroller.scrollTop = scroller.scrollHeight));
  for (const each of [scroller, talk.element]) growth.observe(each);
  signal.addEventListener("abort", () => growth.disconnect());
  // Someone who opens a fold wants to read it from its top.
  scroller.addEventListener("click", () => (atBottom = false));
  poll(signal, 500, () => tab === "Timeline" && live.busy && redraw());
  document.title = `${id} · Handloom`;
  draw();
  return page;
}

function viewsOf(updates) {
  const views = new Views();
  for (const update of updates) views.apply(update);
  return views;
}
