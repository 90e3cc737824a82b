// What a live thread is waiting for: people's answers, signals, and whatever else holds it up.

import { action, confirm } from "../actions.js";
import { get, path, poll, post, randomId } from "../api.js";
import { h, icon, slot } from "../dom.js";
import { parseTyped } from "../format.js";
import { requestStack } from "../requests/stack.js";
import { sentence } from "../widgets.js";

const STUCK = new Set(["no_replica", "back_off", "unfinished_copy"]);
const MOST = 6;

async function sendSignal(id) {
  const { waits, run_id: run } = await get(path`threads/${id}`);
  const name = h("input", { value: waits.find((wait) => wait.signal)?.signal });
  const [data, once] = [h("textarea.mono", { rows: 3 }), randomId()];
  const fields = [h("label", "Name", name), h("label", "Data, in JSON (optional)", data)];
  confirm("Send a signal", fields, ["button.primary", "Send"], () =>
    post(path`threads/${id}/signals`, {
      name: name.value,
      data: data.value.trim() ? parseTyped(data.value, "The data") : undefined,
      id: once,
      run_id: run,
    }),
  );
}

export function waiting(id, about, signal, live) {
  const [stack, why] = [requestStack(about), h("section.why")];
  const clear = h("button.link.clear", { onclick: stack.clearEnded }, "Clear answered");
  // It is fixed to the foot of the page and grows upwards, so the conversation cannot move a card.
  const dock = h(
    "div.dock",
    { tabindex: 0, role: "group", "aria-label": "Requests" },
    stack.element,
    clear,
  );
  const showWhy = slot(
    why,
    (waits) =>
      waits.length > 0 && [
        h(
          "header.row",
          h("h2.grow", "Waiting for"),
          action("button.link.writes", "Send a signal", () => sendSignal(id)),
        ),
        waits.slice(0, MOST).map(({ kind, text }) => {
          const name = STUCK.has(kind) ? "alert" : "clock";
          return h("div.note", { "data-icon": name }, icon(name), h("div", sentence(text)));
        }),
        waits.length > MOST && h("p.muted", `and ${waits.length - MOST} more`),
      ],
  );
  let [stale, checked] = [true, 0];

  async function refresh() {
    // An approver reaches a thread only while it asks them something.
    const ask = (what) =>
      get(path`threads/${id}/${what}`).catch((error) =>
        [403, 404].includes(error.status) ? [] : Promise.reject(error),
      );
    const [open, waits] = await Promise.all([ask("requests"), ask("why")]);
    showWhy(waits);
    await stack.load(open);
    // Old cards make room for a new one, unless someone may be about to press one of them.
    if (open.length && !dock.matches(":hover, :focus-within, :has(.answers)")) stack.clearEnded();
    const idle = !dock.querySelector(".answers") && !dock.matches(":hover");
    stack.show(open);
    // A long call is shown from its top, so that its buttons come only after all of it.
    if (idle && open.length) dock.scrollTop = -dock.scrollHeight;
  }

  // A worker that has gone makes no event, so a busy thread is also asked about every few seconds.
  poll(signal, 200, async () => {
    const unsettled = live.busy || dock.querySelector(".answers");
    if (!stale && !(unsettled && Date.now() - checked > 3000)) return;
    [stale, checked] = [false, Date.now()];
    // The frame says so if the gateway is away.
    await refresh().catch(() => null);
  });

  return { dock, why, refresh: () => (stale = true) };
}
