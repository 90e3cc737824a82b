import { get } from "../api.js";
import { h, keyed } from "../dom.js";
import { requestCard, requestKey } from "../request-card.js";
import { empty } from "../widgets.js";
import { listing } from "./listing.js";

export function inboxPage({ signal }) {
  const body = h("div.stack");
  const card = (request) => requestCard(request, { linked: true });
  const page = listing({
    title: "Inbox",
    body,
    load: (cursor) => get("inbox", { cursor }),
    show: keyed(body, requestKey, card),
    nothing: () =>
      empty("check", "Nothing needs you", "Approvals and questions from every thread wait here."),
    signal,
  });
  addEventListener("answered", () => page.refresh(), { signal });
  return page.element;
}
