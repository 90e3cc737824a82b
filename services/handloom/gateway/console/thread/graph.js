// A team's graph, with the nodes that are at work lit, and the one that failed marked.

import { svg } from "../dom.js";
import { hue, placeOf, words } from "../format.js";
import { label, layout } from "./layout.js";

export function graph(team) {
  const figure = layout(team);
  const places = new Map();

  function draw({ box, x = 0, y = 0, w, h, parts, lines }, place) {
    const kind = box.pattern ? words(box.pattern) : (box.model ?? "function");
    const titles = parts.length
      ? svg(
          "text",
          { x: 12, y: 18 },
          svg("tspan.name", box.name),
          svg("tspan.kind", { dx: 6 }, kind),
        )
      : [
          svg("text.name", { x: w / 2, y: 19 }, label(box)),
          svg("text.kind", { x: w / 2, y: 34 }, kind),
        ];
    const element = svg(
      parts.length ? "g.group" : "g.node",
      { transform: `translate(${x} ${y})`, style: hue(box.name) },
      svg("title", box.description || box.name),
      svg("rect", { width: w, height: h, rx: parts.length ? 12 : 9 }),
      titles,
      lines.map(({ d, both, label }) =>
        svg("path.line", {
          d,
          class: label && "maybe",
          "marker-end": "url(#tip)",
          "marker-start": both && "url(#tip)",
        }),
      ),
      parts.map((part) => draw(part, `${place}/${part.box.name}`)),
    );
    places.set(place, element);
    return element;
  }

  const tip = { id: "tip", viewBox: "0 0 8 8", refX: 8, refY: 4, markerWidth: 5, markerHeight: 5 };
  const element = svg(
    "svg.graph",
    {
      viewBox: `-2 -2 ${figure.w + 4} ${figure.h + 4}`,
      width: figure.w + 4,
      role: "img",
      "aria-label": `The graph of ${team.name}`,
    },
    svg("marker", { ...tip, orient: "auto-start-reverse" }, svg("path", { d: "M0 0L8 4L0 8z" })),
    draw(figure, team.name),
  );

  function light({ active, lanes, failure }) {
    for (const [place, each] of places) {
      each.classList.toggle("active", active.has(place));
      each.classList.toggle("failed", place === placeOf(failure?.cause ?? ""));
      each.classList.toggle("visited", lanes.has(place));
    }
  }

  return { element, light };
}
