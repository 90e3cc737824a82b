// The panel beside a thread: its team's graph, why it waits, whose it is, and what it has used.

import { get, path } from "../api.js";
import { fill, h, slot } from "../dom.js";
import { cost, tokens } from "../format.js";
import { chip, labelChips, link } from "../widgets.js";
import { graph } from "./graph.js";
import { keeping } from "./keeping.js";

export function side(id, why, redraw) {
  const [picture, figures] = [h("div.picture"), h("dl.figures")];
  const figure = (name, value) => h("div", h("dt", name), h("dd", value));
  const showUsage = slot(figures, (usage) => [
    figure("Cost", cost(usage)),
    figure("Tokens", tokens(usage)),
    figure("Model calls", usage.model_calls),
  ]);
  const facts = h("dl.facts");
  const showFacts = slot(facts, ({ user, labels, releases }) => [
    user &&
      figure("Owner", [
        h("bdi", user),
        h(
          "span.staff",
          " · ",
          link("threads", { user }, "Threads"),
          " · ",
          link("memory", { user }, "Memory"),
        ),
      ]),
    Object.keys(labels).length > 0 && figure("Labels", labelChips(labels)),
    Object.keys(releases).length > 0 &&
      figure(
        "Release",
        Object.entries(releases).map((each) => chip(each.join(" "))),
      ),
  ]);
  let [drawn, drawnRun, loading] = [null, null, false];

  /** Each run records its own team, which a deploy may have changed since. */
  async function load(run) {
    loading = true;
    try {
      drawn = graph(await get(path`threads/${id}/runs/${run}/graph`));
      drawnRun = run;
      fill(picture, drawn.element);
      redraw();
    } catch (error) {
      fill(picture, h("p.muted", error.message));
    } finally {
      loading = false;
    }
  }

  function show(views) {
    if (!views.overview) return;
    const { usage, run_id: run, status, user, labels, releases } = views.overview;
    showFacts({ user, labels, releases });
    showUsage(usage);
    if (run === drawnRun) drawn.light(views);
    else if (!loading) load(run);
    picture.dataset.status = status;
  }

  const team = h("section", h("h2", "Team"), picture);
  const element = h(
    "aside",
    { "aria-label": "Summary", tabindex: 0 },
    keeping(id),
    figures,
    facts,
    team,
    why,
  );
  return { element, show };
}
