// What a live thread is waiting for: people's answers, and whatever else holds it up.

import { get, path, poll } from "../api.js";
import { h, icon, keyed, slot } from "../dom.js";
import { requestCard, requestKey } from "../request-card.js";
import { sentence } from "../widgets.js";

const STUCK = new Set(["no_replica", "back_off", "unfinished_copy"]);
const MOST = 6;

export function waiting(id, signal, isBusy) {
  const [requests, why] = [h("div.stack.requests"), h("section.why")];
  const showRequests = keyed(requests, requestKey, requestCard);
  const showWhy = slot(
    why,
    (waits) =>
      waits.length > 0 && [
        h("h3", "Waiting for"),
        waits.slice(0, MOST).map(({ kind, text }) => {
          const name = STUCK.has(kind) ? "alert" : "clock";
          return h("div.note", { "data-icon": name }, icon(name), h("div", sentence(text)));
        }),
        waits.length > MOST && h("p.muted", `and ${waits.length - MOST} more`),
      ],
  );
  let [stale, checked] = [true, 0];

  // A worker that has gone makes no event, so a busy thread is also asked about every few seconds.
  poll(signal, 200, async () => {
    if (!stale && !(isBusy() && Date.now() - checked > 3000)) return;
    [stale, checked] = [false, Date.now()];
    const ask = (what) => get(path`threads/${id}/${what}`).catch(() => null);
    const [open, waits] = await Promise.all([ask("requests"), ask("why")]);
    if (open) showRequests(open);
    if (waits) showWhy(waits);
  });

  return { requests, why, refresh: () => (stale = true) };
}
