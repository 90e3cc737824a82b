import { get } from "../api.js";
import { h, keyed } from "../dom.js";
import { count } from "../format.js";
import { avatar, badge, empty, sentence, table } from "../widgets.js";
import { listing } from "./listing.js";

const COLUMNS = {
  Agent: "",
  Replicas: "",
  Model: "wide extra",
  Working: "number extra",
  Backlog: "number",
};

const row = ({ app, name, model, replicas, working, backlog }) =>
  h(
    "tr",
    h("td", h("div.row", avatar(name), h("div", h("div.title", name), h("div.sub", app)))),
    h("td", replicas ? badge("completed", count(replicas, "replica")) : badge("failed", "offline")),
    h("td.extra", model ? h("span.mono", model) : h("span.muted", "function")),
    h("td.number.extra", working),
    h("td.number", backlog ? badge("waiting", backlog.toLocaleString("en")) : 0),
  );

export function agentsPage({ signal }) {
  const rows = h("tbody");
  return listing({
    title: "Agents",
    body: table("Agents", COLUMNS, rows),
    load: async () => ({ items: await get("agents") }),
    show: keyed(rows, (agent) => JSON.stringify(agent), row),
    nothing: () =>
      empty("agents", "No agents are deployed", sentence("Start some with `handloom dev FILE`.")),
    signal,
  }).element;
}
