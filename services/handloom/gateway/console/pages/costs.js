import { action } from "../actions.js";
import { download, get, queryOf } from "../api.js";
import { h, slot } from "../dom.js";
import { cost, count, tokens } from "../format.js";
import { empty } from "../widgets.js";
import { input, listing, select, table } from "./listing.js";

const DAY = 86400e3;
const GROUPS = {
  agent: "By agent",
  team: "By team",
  user: "By user",
  model: "By model",
  release: "By release",
};
const PERIODS = { "": "Last 30 days", "7d": "Last 7 days", "90d": "Last 90 days" };
/** The dearest groups each have a colour, and the others share one. */
const COLOURS = 5;
const MOST_ROWS = 200;

const nameOf = ({ keys }) => keys.at(-1) || "(none)";
const swatch = (rank) => h("i.swatch", { "data-rank": Math.min(rank, COLOURS) });

const COLUMNS = {
  Group: ["", (row) => h("div.title", swatch(row.rank), h("bdi", nameOf(row)))],
  Calls: ["number named", ({ usage }) => usage.model_calls.toLocaleString("en")],
  Unpriced: ["number named", ({ usage }) => usage.unpriced_calls.toLocaleString("en")],
  Tokens: ["number named", ({ usage }) => tokens(usage)],
  Cost: ["number named", ({ usage }) => cost(usage)],
};

/** A bar for each day, stacked by group. A day with unpriced calls is marked, as it cost more. */
function chart({ days, rows, names, total }) {
  const byDay = Map.groupBy(rows, (row) => row.keys[0]);
  const sum = (day, field) =>
    (byDay.get(day) ?? []).reduce((all, row) => all + row.usage[field], 0);
  const highest = Math.max(...days.map((day) => sum(day, "cost")));
  const rankOf = (row) => (names.includes(nameOf(row)) ? names.indexOf(nameOf(row)) : COLOURS);

  function bar(day) {
    const usage = { cost: sum(day, "cost"), unpriced_calls: sum(day, "unpriced_calls") };
    const parts = [...Map.groupBy(byDay.get(day) ?? [], rankOf)].sort(([a], [b]) => a - b);
    const height = (own) =>
      `${(90 * own.reduce((all, row) => all + row.usage.cost, 0)) / (highest || 1)}%`;
    return h(
      "div.day",
      { title: `${day}: ${cost(usage)}` },
      parts.map(([rank, own]) => h("i", { "data-rank": rank, style: { height: height(own) } })),
      usage.unpriced_calls > 0 && h("i.unpriced"),
    );
  }

  const unpriced = total.unpriced_calls;
  return [
    h(
      "p",
      h("b.total", cost(total)),
      h("span.muted", ` for ${count(total.model_calls, "model call")}`),
    ),
    h(
      "div.ticks",
      h("span", `Dearest day: ${cost({ cost: highest, unpriced_calls: highest ? 0 : unpriced })}`),
    ),
    h("div.days", { role: "img", "aria-label": "Cost by day" }, days.map(bar)),
    h("div.ticks", h("span", days[0]), h("span", `${days.at(-1)} (UTC)`)),
    unpriced > 0 &&
      h(
        "p.muted",
        h("i.swatch.unpriced"),
        `${count(unpriced, "call")} had no known price. That cost is missing here.`,
      ),
  ];
}

export function costsPage(context) {
  const [figure, rows] = [h("figure.chart"), table("Costs", nameOf, COLUMNS)];
  const showChart = slot(figure, (report) => report && chart(report));
  let [daily, asked] = [null, {}];

  async function load({ by, label, period }) {
    const length = Math.min(parseInt(period) || 30, 366);
    const days = Array.from({ length }, (_, n) =>
      new Date(Date.now() - (length - 1 - n) * DAY).toISOString().slice(0, 10),
    );
    const [group, since] = [label ? `label:${label}` : by, days[0]];
    asked = { by: `day,${group}`, since };
    const [groups, report] = await Promise.all([
      get("costs", { by: group, since }),
      get("costs", asked),
    ]);
    daily = { ...report, days, names: groups.rows.slice(0, COLOURS).map(nameOf) };
    return { items: groups.rows.slice(0, MOST_ROWS).map((row, rank) => ({ ...row, rank })) };
  }

  const save = () => download(`costs?${queryOf({ ...asked, format: "csv" })}`, "costs.csv");
  return listing(
    {
      title: "Costs",
      tools: [
        select("by", "Group", GROUPS),
        input("label", "Or by label", { class: "short" }),
        select("period", "Period", PERIODS),
        action("button", "Save CSV", save),
      ],
      body: [figure, rows.body],
      load,
      show(items, afresh) {
        showChart(items.length > 0 && daily);
        rows.show(items, afresh);
      },
      nothing: () => empty("costs", "No model calls", "None were made in these days."),
      every: 15_000,
    },
    context,
  ).element;
}
