import { get } from "../api.js";
import { h } from "../dom.js";
import { count } from "../format.js";
import { avatar, badge, empty, sentence } from "../widgets.js";
import { listing, table } from "./listing.js";

export const replicas = ({ replicas }) =>
  replicas ? badge("completed", count(replicas, "replica")) : badge("failed", "offline");

const COLUMNS = {
  Agent: [
    "",
    ({ app, name }) =>
      h("div.row", avatar(name), h("div", h("div.title", name), h("div.sub", app))),
  ],
  Replicas: ["", replicas],
  Model: [
    "wide extra",
    ({ model }) => (model ? h("span.mono", model) : h("span.muted", "function")),
  ],
  Working: ["number named", (agent) => agent.working],
  Backlog: [
    "number named",
    ({ backlog }) => (backlog ? badge("waiting", backlog.toLocaleString("en")) : 0),
  ],
};

export const agentsPage = (context) =>
  listing(
    {
      title: "Agents",
      ...table("Agents", ({ app, name }) => `${app} ${name}`, COLUMNS),
      load: async () => ({ items: await get("agents") }),
      nothing: () =>
        empty("agents", "No agents are deployed", sentence("Start some with `handloom dev FILE`.")),
    },
    context,
  ).element;
