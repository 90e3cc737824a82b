// A thread's model calls, with what each was sent and what came back.

import { action } from "../actions.js";
import { get, path } from "../api.js";
import { h, keyed } from "../dom.js";
import { clock, content, count, json } from "../format.js";
import { avatar, chip, closer, empty, modal, pre, trouble } from "../widgets.js";

const WINDOW = 200;

const said = (message) =>
  [content(message), ...(message.calls ?? []).map((call) => `${call.name}(${call.arguments})`)]
    .filter(Boolean)
    .join("\n");

async function showPrompt(thread, position) {
  const call = await get(path`threads/${thread}/prompt`, { position });
  const part = (title, text) => text && h("section", h("h3", title), pre(text));
  const dialog = modal(
    `What ${call.agent} sent at position ${position}`,
    h("div.row.end-row", closer()),
    part("Instructions", call.instructions),
    call.messages.map((each) =>
      part([each.role, each.agent].filter(Boolean).join(" · "), said(each)),
    ),
    trouble(call.problem),
    part("Raw reply", call.reply && json(call.reply)),
    part("Tools", call.tools.length > 0 && json(call.tools)),
    part("Schema of the answer", call.output && json(call.output)),
    part("Settings", json(call.settings)),
  );
  dialog.classList.add("wide");
}

export const promptButton = (thread, position) =>
  action("button.link.staff", "Prompt", () => showPrompt(thread, position));

export function callList(thread, events) {
  let [room, upTo] = [WINDOW, 0];
  const rows = h("div");
  const earlier = h("button.link", { onclick: () => show(upTo, (room += WINDOW)) });
  const nothing = empty("tool", "No model calls", "Each call's prompt and raw reply will be here.");
  const draw = keyed(
    rows,
    (event) => event.position,
    ({ position, time, agent, data }) =>
      h(
        "div.row.model-call",
        avatar(agent),
        h("b.title", agent),
        chip(data.model),
        h("span.grow"),
        h("time", clock(time)),
        promptButton(thread, position),
      ),
  );

  function show(position) {
    const calls = events
      .slice(0, (upTo = position))
      .filter((event) => event.type === "handloom.model_started");
    [nothing.hidden, earlier.hidden] = [calls.length > 0, calls.length <= room];
    earlier.textContent = `Show earlier (${count(calls.length - room, "call")})`;
    draw(calls.slice(-room));
  }

  return { element: h("div.column", nothing, earlier, rows), show };
}
