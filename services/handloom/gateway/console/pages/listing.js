// The frame of a page that shows a list and keeps it fresh. Its filters and page are in the address.

import { action, offer } from "../actions.js";
import { poll, queryOf } from "../api.js";
import { h, keyed, refill, slot, steady } from "../dom.js";
import { trouble } from "../widgets.js";

/**
 * `load(filters, cursor)` gives a page, `show(items, afresh)` draws it into `body`, and
 * `nothing(filters)` stands in for no items. Each of `tools` that has a `name` is a filter.
 */
export function listing(
  { title, tools = [], body, load, show, nothing, every = 2000 },
  { signal, query },
) {
  const [problem, blank] = [h("div.problem"), h("div")];
  const showProblem = slot(problem, trouble);
  const showBlank = slot(blank, (filters) => filters && nothing(filters));
  const back = action("button", "Previous", () => turn(cursors.slice(0, -1)));
  const forward = action("button", "Next", () => turn([...cursors, next]));
  const pager = h("div.row.end-row", { hidden: true }, back, forward);
  const fields = [...h("div", tools).querySelectorAll("[name]")];
  let [cursors, next, latest, afresh] = [query.getAll("page"), null, 0, true];

  for (const field of fields) {
    const given = query.get(field.name);
    if (given && field.options) addOptions(field, [given]);
    if (given) field.value = given;
    field.addEventListener("input", () => turn([]));
  }
  const filters = () => Object.fromEntries(fields.map(({ name, value }) => [name, value]));

  function moveTo(page) {
    cursors = page;
    const search = String(queryOf({ ...filters(), page }));
    if (!signal.aborted)
      history.replaceState(null, "", location.hash.split("?")[0] + (search && `?${search}`));
  }

  function turn(page) {
    moveTo(page);
    afresh = true;
    return refresh();
  }

  async function refresh() {
    const mine = ++latest;
    try {
      const page = await load(filters(), cursors.at(-1));
      if (mine !== latest) return;
      if (!page.items.length && cursors.length) {
        moveTo(cursors.slice(0, -1));
        return await refresh();
      }
      show(page.items, afresh);
      [next, afresh] = [page.cursor, false];
      offer(back, cursors.length);
      offer(forward, next);
      pager.hidden = !cursors.length && !next;
      showBlank(!page.items.length && filters());
      showProblem(null);
    } catch (error) {
      // The frame says so if the gateway is away.
      if (mine === latest) showProblem(error.status === 0 ? null : error.message);
    }
  }

  poll(signal, every, refresh);
  const header = h("header.row", h("h1.grow", title), tools);
  return { element: h("div.page", header, body, blank, pager, problem), refresh };
}

export const select = (name, label, options) =>
  h(
    "select",
    { name, "aria-label": label },
    Object.entries(options).map(([value, text]) => h("option", { value }, text)),
  );

/** Adds those of `values` that a select lacks. */
export function addOptions(field, values) {
  const had = new Set([...field.options].map((option) => option.value));
  for (const value of new Set(values.toSorted()))
    if (!had.has(value)) field.append(h("option", value));
}

export const input = (name, label, more) =>
  h("input", {
    name,
    "aria-label": label,
    placeholder: label,
    maxlength: 256,
    dir: "auto",
    ...more,
  });

/**
 * A listing's `body` and `show`. `columns` gives each heading's classes and what its cells hold.
 * While the pointer is over the rows, they keep their order.
 */
export function table(label, keyOf, columns) {
  const [rows, specs] = [h("tbody"), Object.entries(columns)];
  const headings = specs.map(([text, [classes]]) => h("th", { class: classes }, text));
  const body = h(
    "table.list",
    { "aria-label": label, hidden: true, tabindex: 0 },
    h("thead", h("tr", headings)),
    rows,
  );
  const draw = keyed(rows, keyOf, () => {
    const cells = specs.map(([text, [classes]]) => h("td", { class: classes, "data-label": text }));
    const row = h("tr", cells);
    row.update = (item) => {
      row.inert = Boolean(item.gone);
      specs.forEach(([, [, cell]], index) => refill(cells[index], cell(item)));
    };
    return row;
  });
  let shown = [];
  function show(items, afresh) {
    shown = !afresh && rows.matches(":hover") ? steady(shown, items, keyOf) : items;
    body.hidden = !shown.length;
    draw(shown);
  }
  return { body, show };
}
