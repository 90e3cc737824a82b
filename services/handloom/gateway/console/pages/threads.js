import { action } from "../actions.js";
import { get } from "../api.js";
import { h } from "../dom.js";
import { ago, cost, tokens } from "../format.js";
import { newTask } from "../new-task.js";
import { badge, empty, labelChips, threadLink, when } from "../widgets.js";
import { addOptions, input, listing, select, table } from "./listing.js";

const STATUSES = ["running", "waiting", "completed", "incomplete", "failed", "cancelled"];

/** A thread that was imported under its own id has itself as its source. */
const isFork = ({ forked_from: source, thread_id: id }) => source !== null && source !== id;

const task = (thread) => [
  h(
    "a.title",
    { href: threadLink(thread.thread_id), dir: "auto" },
    thread.title || thread.thread_id,
  ),
  h(
    "div.sub",
    h("span.mono", thread.thread_id),
    isFork(thread) && ` · fork of ${thread.forked_from}`,
    thread.user && [" · ", h("bdi", thread.user)],
    labelChips(thread.labels),
  ),
];

const COLUMNS = {
  Task: ["", task],
  Status: ["", (thread) => badge(thread.status)],
  Team: ["", (thread) => thread.team],
  Tokens: ["number extra", (thread) => tokens(thread.usage)],
  Cost: ["number", (thread) => cost(thread.usage)],
  Updated: ["number", ({ updated }) => when(updated, ago(updated))],
};

const nothing = (filters) =>
  Object.values(filters).some(Boolean)
    ? empty("search", "No thread matches", "Try other words, or clear the filters.")
    : empty(
        "threads",
        "No threads yet",
        "Give a team a task, and watch it work here.",
        action("button.primary.writes", "Start a task", newTask),
      );

export function threadsPage(context) {
  const teams = select("team", "Team", { "": "Any team" });
  // A fault here shows in the list itself.
  get("teams").then(
    (all) =>
      addOptions(
        teams,
        all.map((each) => each.team.name),
      ),
    () => null,
  );

  async function load(filters, cursor) {
    if (filters.label && !/^[^=]+=/.test(filters.label))
      throw new Error("Write a label as `name=value`.");
    const page = await get("threads", { ...filters, cursor });
    addOptions(
      teams,
      page.items.map((thread) => thread.team),
    );
    return page;
  }

  const statuses = {
    "": "Any status",
    ...Object.fromEntries(STATUSES.map((each) => [each, each])),
  };
  const tools = [
    input("search", "Search", { type: "search" }),
    input("user", "Owner", { class: "short" }),
    input("label", "Label", { class: "short" }),
    select("status", "Status", statuses),
    teams,
  ];
  const rows = table("Threads", (thread) => thread.thread_id, COLUMNS);
  return listing({ title: "Threads", tools, ...rows, load, nothing }, context).element;
}
