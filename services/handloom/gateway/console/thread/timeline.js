// A run's steps and calls over time, one lane to an agent.

import { h } from "../dom.js";
import { duration, hue } from "../format.js";
import { avatar, empty } from "../widgets.js";

const SLICES = 400;
const KINDS = { step: "Step", model: "Model call", tool: "Tool call", wait: "Wait" };

/** `now` ends the spans that are open, and `goTo` takes the position of one that is clicked. */
export function timeline({ overview, lanes }, now, goTo) {
  if (!lanes.size) return empty("clock", "No steps yet", "Each agent's work will be drawn here.");
  const began = Date.parse(overview.requested);
  const length = Math.max(now - began, 1);
  const percent = (ms) => `${(100 * ms) / length}%`;

  function bars(spans) {
    // A span that would be hidden behind an earlier one is left out, so a long run stays light.
    const reached = {};
    return spans.map(({ kind, label, position, ...span }) => {
      const [start, end] = [Date.parse(span.start), span.end ? Date.parse(span.end) : now];
      if (end < reached[kind]) return null;
      reached[kind] = end + length / SLICES;
      return h(`div.bar.${kind}`, {
        style: { left: percent(start - began), width: percent(end - start) },
        title: `${label} · ${duration(end - start)}`,
        onpointerdown: () => goTo(position),
      });
    });
  }

  const rows = [...lanes].map(([place, spans]) => {
    const name = place.split("/").at(-1);
    return h(
      "div.lane",
      { style: hue(name) },
      h("div.row", { title: place }, avatar(name), h("span.title", name)),
      h("div.track", bars(spans)),
    );
  });
  const ticks = [0, 1, 2, 3, 4].map((quarter) => h("span", duration((length * quarter) / 4)));
  const legend = Object.entries(KINDS).map(([kind, text]) => h("span", h(`i.bar.${kind}`), text));
  return h(
    "div.timeline",
    h("div.lane", h("div"), h("div.ticks", ticks)),
    rows,
    h("div.legend", legend),
  );
}
