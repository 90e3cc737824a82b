import { action, confirm } from "../actions.js";
import { get, path, post, queryOf, remove } from "../api.js";
import { h } from "../dom.js";
import { ago, json, parseTyped } from "../format.js";
import { empty, threadLink, when } from "../widgets.js";
import { addOptions, input, listing, select, table } from "./listing.js";

const MOST = 200;

export function memoryPage(context) {
  const apps = select("app", "App", {});
  const addressOf = ({ user, app, key }) =>
    `${path`users/${user}/memory/${key}`}?${queryOf({ app })}`;

  async function edit(entry) {
    const { value } = await get(path`users/${entry.user}/memory/${entry.key}`, { app: entry.app });
    const text = h("textarea.mono", { rows: 6 }, json(value));
    confirm(
      `Edit ${entry.key}`,
      h("label", "Value, in JSON", text),
      ["button.primary", "Save"],
      async () => {
        await post(
          addressOf(entry),
          { value: parseTyped(text.value, "The value") },
          { method: "PUT" },
        );
        page.refresh();
      },
    );
  }

  function forget(entry) {
    const body = h(
      "p",
      h("code", entry.key),
      " is removed from the memory of ",
      h("bdi", entry.user),
      " for good.",
    );
    confirm("Forget this?", body, ["button.danger", "Forget"], async () => {
      await remove(addressOf(entry));
      page.refresh();
    });
  }

  async function load({ user, query }) {
    addOptions(
      apps,
      (await get("teams")).map((each) => each.app),
    );
    const app = apps.value;
    const entries = user ? await get(path`users/${user}/memory`, { query, app, limit: MOST }) : [];
    return { items: entries.map((entry) => ({ ...entry, user, app })) };
  }

  const columns = {
    Entry: [
      "",
      ({ key, value }) => [
        h("div.title", key),
        h(
          "div.value",
          { dir: "auto" },
          (typeof value === "string" ? value : json(value)).slice(0, 1000),
        ),
      ],
    ],
    "Written by": [
      "date named",
      ({ thread_id: id }) => (id ? h("a.mono", { href: threadLink(id) }, id) : "staff"),
    ],
    Updated: ["number", ({ time }) => when(time, ago(time))],
    Actions: [
      "date writes",
      (entry) => [
        action("button", "Edit", () => edit(entry)),
        action("button", "Forget…", () => forget(entry)),
      ],
    ],
  };
  const page = listing(
    {
      title: "Memory",
      tools: [input("user", "User"), input("query", "Search", { type: "search" }), apps],
      ...table("Memory", ({ app, user, key }) => JSON.stringify([app, user, key]), columns),
      load,
      nothing: ({ user }) =>
        user
          ? empty("search", "Nothing is remembered", "Try another user, app or search.")
          : empty("memory", "Name a user", "What an app remembers of them will be here."),
      every: 5000,
    },
    context,
  );
  return page.element;
}
