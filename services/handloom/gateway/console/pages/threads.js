import { get } from "../api.js";
import { h, keyed } from "../dom.js";
import { ago, cost, tokens } from "../format.js";
import { newTask } from "../new-task.js";
import { action, badge, empty, table, threadLink } from "../widgets.js";
import { listing } from "./listing.js";

const STATUSES = ["running", "waiting", "completed", "incomplete", "failed", "cancelled"];
const COLUMNS = {
  Task: "",
  Status: "",
  Team: "extra",
  Tokens: "number extra",
  Cost: "number",
  Updated: "number extra",
};

// Kept while the tab lives, so that going back from a thread finds the same list.
const filters = { search: "", status: "", team: "" };

/** A thread that was imported under its own id has itself as its source. */
const isFork = ({ forked_from: source, thread_id: id }) => source !== null && source !== id;

const row = (thread) =>
  h(
    "tr",
    h(
      "td",
      h("a.title", { href: threadLink(thread.thread_id) }, thread.title || thread.thread_id),
      h(
        "div.sub",
        h("span.mono", thread.thread_id),
        isFork(thread) && ` · fork of ${thread.forked_from}`,
      ),
    ),
    h("td", badge(thread.status)),
    h("td.extra", thread.team),
    h("td.number.extra", tokens(thread.usage)),
    h("td.number", cost(thread.usage)),
    h(
      "td.number.extra.muted",
      { title: new Date(thread.updated).toLocaleString() },
      ago(thread.updated),
    ),
  );

export function threadsPage({ signal }) {
  const filter = (name, label) => ({
    "aria-label": label,
    oninput(event) {
      filters[name] = event.target.value;
      page.refresh([]);
    },
  });
  const options = (name, values) =>
    values.map((value) => h("option", { value, selected: value === filters[name] }, value));
  const teams = h("select", filter("team", "Team"), h("option", { value: "" }, "Any team"));
  get("teams").then(
    (all) => teams.append(...options("team", all.map((each) => each.team.name).sort())),
    () => teams.remove(),
  );
  const rows = h("tbody");
  const page = listing({
    title: "Threads",
    tools: [
      h("input", {
        type: "search",
        placeholder: "Search",
        value: filters.search,
        maxlength: 256,
        ...filter("search", "Search"),
      }),
      h(
        "select",
        filter("status", "Status"),
        h("option", { value: "" }, "Any status"),
        options("status", STATUSES),
      ),
      teams,
    ],
    body: table("Threads", COLUMNS, rows),
    load: (cursor) => get("threads", { ...filters, cursor }),
    show: keyed(rows, (thread) => JSON.stringify([thread, ago(thread.updated)]), row),
    nothing: () =>
      Object.values(filters).some(Boolean)
        ? empty("search", "No thread matches", "Try other words, or clear the filters.")
        : empty(
            "threads",
            "No threads yet",
            "Give a team a task, and watch it work here.",
            action("button.primary", "Start a task", newTask),
          ),
    signal,
  });
  return page.element;
}
