import { action, offer } from "../actions.js";
import { get, path, post, queryOf } from "../api.js";
import { h } from "../dom.js";
import { date } from "../format.js";
import { badge, empty, threadLink, when } from "../widgets.js";
import { listing, table } from "./listing.js";

const described = ({ name, team, cron, timezone, skipped, problem }) => [
  h("div.title", name),
  h(
    "div.sub",
    team,
    " · ",
    h("span.mono", cron),
    ` · ${timezone}`,
    skipped > 0 && ` · ${skipped} skipped`,
  ),
  problem && h("div.sub.bad", { title: problem }, problem),
];

function lastRun({ last, last_by_hand: byHand }) {
  const [tick] = [last, byHand].filter(Boolean).sort((a, b) => new Date(b.time) - new Date(a.time));
  return tick
    ? h("a", { href: threadLink(tick.thread_id) }, date(tick.time))
    : h("span.muted", "none");
}

export function schedulesPage(context) {
  function controls({ app, name, paused }) {
    const control = (label, verb) =>
      action("button", label, async () => {
        const done = await post(`${path`schedules/${name}/${verb}`}?${queryOf({ app })}`);
        if (verb === "run") location.hash = threadLink(done.thread_id);
        else page.refresh();
      });
    return [
      offer(control("Pause", "pause"), !paused),
      offer(control("Resume", "resume"), paused),
      control("Run now", "run"),
    ];
  }
  const columns = {
    Schedule: ["", described],
    Next: ["date named", ({ next }) => (next ? when(next) : badge("waiting", "paused"))],
    "Last run": ["date named", lastRun],
    Actions: ["buttons writes", controls],
  };
  const page = listing(
    {
      title: "Schedules",
      ...table("Schedules", ({ app, name }) => `${app} ${name}`, columns),
      load: async () => ({ items: await get("schedules") }),
      nothing: () =>
        empty("schedules", "No schedules", "Those that your apps declare will be here."),
    },
    context,
  );
  return page.element;
}
