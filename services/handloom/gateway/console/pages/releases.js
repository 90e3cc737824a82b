import { action, confirm, offer } from "../actions.js";
import { get, post } from "../api.js";
import { h } from "../dom.js";
import { badge, empty, sentence } from "../widgets.js";
import { replicas } from "./agents.js";
import { listing, table } from "./listing.js";

export function releasesPage(context) {
  function promote({ app, name }) {
    const body = h("p", "New runs of ", h("code", app), " will go to ", h("code", name), ".");
    confirm("Promote this release?", body, ["button.primary", "Promote"], async () => {
      await post("releases/promote", { app, release: name });
      page.refresh();
    });
  }
  const columns = {
    Release: [
      "",
      ({ app, name, missing, replicas }) => [
        h("div.title.mono", name),
        h(
          "div.sub",
          app,
          replicas > 0 && missing.length > 0 && ` · no replica of ${missing.join(", ")}`,
        ),
      ],
    ],
    Status: [
      "",
      ({ current }) =>
        current ? badge("completed", "current") : badge("cancelled", "not current"),
    ],
    Replicas: ["", replicas],
    "Open runs": ["number named", (release) => release.open_runs ?? "unknown"],
    Actions: [
      "number writes",
      (release) =>
        offer(
          action("button", "Promote", () => promote(release)),
          !release.current && !release.missing.length,
        ),
    ],
  };
  const page = listing(
    {
      title: "Releases",
      ...table("Releases", ({ app, name }) => `${app} ${name}`, columns),
      load: async () => ({ items: await get("releases") }),
      nothing: () =>
        empty("releases", "No releases yet", sentence("`handloom serve FILE` makes one.")),
      every: 5000,
    },
    context,
  );
  return page.element;
}
