// One thread, live or at any point in its past.

import { follow, poll } from "../api.js";
import { fill, h, slot } from "../dom.js";
import { empty, sentence, trouble } from "../widgets.js";
import { composer, scrubber, titleBar } from "./controls.js";
import { conversation } from "./conversation.js";
import { eventList } from "./events.js";
import { side } from "./side.js";
import { timeline } from "./timeline.js";
import { Views } from "./views.js";
import { waiting } from "./waiting.js";

export function threadPage(id, { about, signal }) {
  const [events, updates, live] = [[], [], new Views()];
  /** The views up to the slider, when that is not at the end. */
  let past = null;
  let [tab, scheduled] = ["Conversation", false];
  const isBusy = () => ["running", "waiting"].includes(live.overview?.status);

  const [title, slider] = [titleBar(id, about), scrubber(id, goTo)];
  const [talk, raw] = [conversation(), eventList(events, goTo)];
  const [waits, box] = [waiting(id, signal, isBusy), composer(id, () => live.overview.team)];
  const aside = side(id, waits.why, redraw);
  const scroller = h("div.scroller", h("div.column", talk.element, waits.requests));
  const panels = {
    Conversation: h("div.panel", scroller, box.element),
    Timeline: h("div.panel.scroller"),
    Events: h("div.panel", raw.element),
  };
  const tabs = Object.keys(panels).map((name) =>
    h("button", { role: "tab", onclick: () => open(name) }, name),
  );
  const problem = h("div");
  const showProblem = slot(problem, trouble);
  const toolbar = h("div.row.toolbar", h("div.tabs", { role: "tablist" }, tabs), slider.element);
  const body = h("div.split", h("div.views", problem, Object.values(panels)), aside.element);
  const page = h("div.thread", title.element, toolbar, body);

  function open(name) {
    tab = name;
    draw();
  }

  function goTo(position) {
    past = position < events.length ? { position } : null;
    scroller.scrollTop = scroller.scrollHeight;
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
    const atBottom = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 60;
    for (const button of tabs) {
      button.ariaSelected = button.textContent === tab;
      panels[button.textContent].hidden = button.textContent !== tab;
    }
    waits.requests.hidden = waits.why.hidden = box.element.hidden = Boolean(past);
    title.show(views, !past);
    slider.show(position, events.length);
    box.show(isBusy());
    aside.show(views);
    if (tab === "Events") raw.show(position);
    if (tab === "Timeline") {
      const last = Date.parse(events[position - 1]?.time);
      const now = past || !isBusy() ? last : Math.max(Date.now(), last);
      fill(panels.Timeline, timeline(views, now, goTo));
    }
    if (tab === "Conversation") talk.show(views.items);
    if (atBottom) scroller.scrollTop = scroller.scrollHeight;
  }

  function gone(message) {
    fill(
      page,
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
      else showProblem(error && "The connection was lost. Trying again…");
    },
  });
  // A request's card comes after its event, and must be seen.
  new ResizeObserver(() => waits.requests.lastChild?.scrollIntoView({ block: "nearest" })).observe(
    waits.requests,
  );
  poll(signal, 500, () => tab === "Timeline" && isBusy() && redraw());
  document.title = `${id} · Handloom`;
  draw();
  return page;
}

function viewsOf(updates) {
  const views = new Views();
  for (const update of updates) views.apply(update);
  return views;
}
