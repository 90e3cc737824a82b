// The panel beside a thread: its team's graph, why it waits, and what it has used.

import { get, path } from "../api.js";
import { fill, h, slot } from "../dom.js";
import { cost, tokens } from "../format.js";
import { graph } from "./graph.js";

export function side(id, why, redraw) {
  const [picture, figures] = [h("div.picture"), h("dl.figures")];
  const figure = (name, value) => h("div", h("dt", name), h("dd", value));
  const showUsage = slot(figures, (usage) => [
    figure("Cost", cost(usage)),
    figure("Tokens", tokens(usage)),
    figure("Model calls", usage.model_calls),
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
    const { usage, run_id: run, status } = views.overview;
    showUsage(usage);
    if (run === drawnRun) drawn.light(views);
    else if (!loading) load(run);
    picture.dataset.status = status;
  }

  return { element: h("aside", figures, h("section", h("h3", "Team"), picture), why), show };
}
