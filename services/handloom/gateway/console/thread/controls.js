// A thread's title bar, its slider through time, and the box for the next message.

import { action, enterPresses, offer } from "../actions.js";
import { path, post, randomId } from "../api.js";
import { h, icon, slot } from "../dom.js";
import { drafted } from "../drafts.js";
import { memberAt, words } from "../format.js";
import { starter } from "../new-task.js";
import { badge, threadLink } from "../widgets.js";

/** The limit that ended a run, if any. A retry would stop again at once without a higher one. */
function limitOf({ reason, cause, limit, shortfall }, team) {
  if (shortfall) {
    const { name, needed } = shortfall;
    const dollars = name === "cost";
    return {
      label: `${dollars ? "Dollars" : `Budget of ${words(name)}`} for ${shortfall.team}`,
      field: dollars
        ? { min: needed, step: "any", value: Number((2 * needed).toPrecision(2)) }
        : { min: Math.ceil(needed), value: 2 * Math.ceil(needed) },
      body: (value) => ({ team: shortfall.team, budget: { [name]: value } }),
    };
  }
  if (!limit) return null;
  const member = reason !== "max_steps" && (memberAt(cause) || team);
  return {
    label: member ? `Turns for ${member}` : "Steps",
    field: { min: limit + 1, value: 2 * limit },
    body: (value) => (member ? { limits: { [member]: value } } : { max_steps: value }),
  };
}

export function titleBar(id, { jaeger_url: jaeger }) {
  const [state, limitBox, buttons] = [h("div.row.grow"), h("div.writes"), h("div.row")];
  const showState = slot(state, ({ status, origin }) => [
    h("h1", { title: id }, id),
    status && badge(status),
    origin && h("span.preview.muted", "fork of ", h("a", { href: threadLink(origin) }, origin)),
  ]);
  let [limit, higher, stop, cancel] = [];
  const showLimit = slot(limitBox, (shown) => {
    higher = shown && h("input", { type: "number", required: true, ...shown.field });
    return shown && h("label.row.muted", shown.label, higher);
  });
  const retry = action("button.writes", "Retry", async () => {
    if (higher && !higher.reportValidity()) return;
    await post(path`threads/${id}/retry`, limit?.body(higher.valueAsNumber));
  });
  // Each button has its own place, whether it applies or not, and each run has its own buttons.
  const showButtons = slot(buttons, ({ run, trace }) => {
    [stop, cancel] = ["Stop", "Cancel"].map((label) =>
      action("button.writes", label, () =>
        post(path`threads/${id}/${label.toLowerCase()}`, { run_id: run }),
      ),
    );
    const href = trace && jaeger?.replace(/\/*$/, path`/trace/${trace}`);
    const external = { href, target: "_blank", rel: "noreferrer" };
    return [href && h("a.button", external, icon("trace"), "Trace"), retry, stop, cancel];
  });

  function show({ overview, failure, busy }, live) {
    const { status, run_id: run, trace_id: trace, forked_from: origin } = overview ?? {};
    limit = live && failure ? limitOf(failure, overview.team) : null;
    showState({ status, origin: origin !== id && origin });
    showLimit(limit);
    showButtons({ run, trace });
    offer(retry, live && failure);
    offer(stop, live && status === "running" && overview.under_way);
    offer(cancel, live && busy);
  }

  return { element: h("header.row.title-bar", state, limitBox, buttons), show };
}

export function scrubber(id, goTo) {
  const slider = h("input", {
    type: "range",
    min: 1,
    "aria-label": "Position",
    oninput: () => goTo(slider.valueAsNumber),
  });
  const place = h("span.number.muted");
  const latest = action("button.link", "Latest", () => goTo(Infinity));
  // With its id chosen here, a fork that is asked for again, after a lost answer, counts once.
  const prefix = randomId();
  const fork = action("button.writes", [icon("fork"), "Fork from here"], async () => {
    const position = slider.valueAsNumber;
    const copy = await post(path`threads/${id}/fork`, {
      position,
      new_thread_id: `${prefix}-${position}`,
    });
    location.hash = threadLink(copy.thread_id);
  });

  function show(position, last) {
    [slider.max, slider.value] = [last, position];
    place.textContent = `${position} / ${last}`;
    offer(latest, position < last);
    offer(fork, last);
  }

  return { element: h("div.row.scrubber", slider, place, latest, fork), show };
}

const IF_BUSY = {
  queue: "After this run",
  steer: "Into this run",
  interrupt: "Instead of this run",
};

export function composer(id, teamOf) {
  const start = starter();
  const send = action("button.primary", "Send", async () => {
    const task = text.value;
    await start({
      team: teamOf(),
      task,
      thread_id: id,
      if_busy: when.hidden ? "queue" : when.value,
    });
    if (text.value === task) text.discard();
    when.value = "queue";
  });
  const text = h("textarea", {
    rows: 1,
    "aria-label": "Message",
    placeholder: "Send a message",
    onkeydown: enterPresses(send),
  });
  drafted(text, `message ${id}`);
  const options = Object.entries(IF_BUSY).map(([value, label]) => h("option", { value }, label));
  const when = h("select", { "aria-label": "When" }, options);
  return {
    element: h("div.composer.writes", text, when, send),
    show: (busy) => (when.hidden = !busy),
  };
}
