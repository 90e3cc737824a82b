// The raw events. Only the rows in view are in the page.

import { h, keyed, slot } from "../dom.js";
import { clock, content, json } from "../format.js";
import { pre } from "../widgets.js";

const ROW = 30;

function gist({ data }) {
  if (data.feedback != null) return `Refused: ${data.feedback}`.slice(0, 160);
  const calls = data.message?.calls?.map((call) => call.name).join(", ");
  const said = data.tool ?? data.model ?? data.status ?? data.decision ?? content(data.message);
  return (said || calls || data.next?.member || "").slice(0, 160);
}

export function eventList(events, goTo) {
  let chosen = 0;
  const [rows, detail] = [h("div.rows"), h("div.detail")];
  const scroller = h(
    "div.scroller",
    { onscroll: drawRows, onkeydown: step, tabindex: 0, role: "group", "aria-label": "Events" },
    rows,
  );
  const showDetail = slot(detail, (position) => position > 0 && pre(json(events[position - 1])));
  const draw = keyed(
    rows,
    (event) => `${event.position} ${event.position === chosen} ${event.position > chosen}`,
    (event) =>
      h(
        "div.event",
        {
          class: event.position > chosen && "later",
          "aria-current": event.position === chosen && "true",
          style: { top: `${(event.position - 1) * ROW}px` },
          onclick: () => goTo(event.position),
        },
        h("span.number.muted", event.position),
        h("time", clock(event.time)),
        h("span.mono", event.type.replace("handloom.", "")),
        h("span", event.agent),
        h("span.muted", gist(event)),
      ),
  );

  function step(event) {
    const by = { ArrowUp: -1, ArrowDown: 1 }[event.key];
    if (!by) return;
    event.preventDefault();
    goTo(Math.max(1, chosen + by));
  }

  function drawRows() {
    const first = Math.max(0, Math.floor(scroller.scrollTop / ROW) - 10);
    draw(events.slice(first, first + Math.ceil(scroller.clientHeight / ROW) + 20));
  }

  function show(position) {
    rows.style.height = `${events.length * ROW}px`;
    if (position !== chosen || !scroller.scrollTop) {
      const [highest, lowest] = [(position - 1) * ROW, position * ROW - scroller.clientHeight];
      scroller.scrollTop = Math.min(highest, Math.max(scroller.scrollTop, lowest));
    }
    chosen = position;
    drawRows();
    showDetail(position);
  }

  return { element: h("div.events", scroller, detail), show };
}
