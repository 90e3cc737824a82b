// The frame of a page that shows a list, keeps it fresh, and turns its pages.

import { poll } from "../api.js";
import { h, slot } from "../dom.js";
import { trouble } from "../widgets.js";

/** `load(cursor)` gives a page, `show(items)` draws it into `body`, and `nothing()` stands in. */
export function listing({ title, tools, body, load, show, nothing, signal }) {
  const [problem, blank] = [h("div"), h("div")];
  const showProblem = slot(problem, trouble);
  const showBlank = slot(blank, (state) => state && nothing());
  const turn = (label, move) => h("button", { onclick: () => refresh(move()) }, label);
  const back = turn("Previous", () => cursors.slice(0, -1));
  const forward = turn("Next", () => [...cursors, next]);
  const pager = h("div.row.pager", { hidden: true }, back, forward);
  let [cursors, next, latest, view] = [[], null, 0, 0];

  async function refresh(moved) {
    if (moved) [cursors, view] = [moved, view + 1];
    const mine = ++latest;
    try {
      const page = await load(cursors.at(-1));
      if (mine !== latest) return;
      show(page.items);
      next = page.cursor;
      body.hidden = !page.items.length;
      [back.disabled, forward.disabled] = [!cursors.length, !next];
      pager.hidden = back.disabled && forward.disabled;
      showBlank(body.hidden && [view]);
      showProblem(null);
    } catch (error) {
      showProblem(error.message);
    }
  }

  body.hidden = true;
  poll(signal, 2000, refresh);
  const header = h("header.row", h("h1.grow", title), tools);
  return { element: h("div.page", header, problem, blank, body, pager), refresh };
}
