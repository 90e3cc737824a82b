import { get } from "../api.js";
import { h } from "../dom.js";
import { requestStack } from "../requests/stack.js";
import { empty } from "../widgets.js";
import { listing, select } from "./listing.js";

export function inboxPage(context) {
  const stack = requestStack(context.about, { linked: true });
  const page = listing(
    {
      title: "Inbox",
      tools: [
        h("button.link.clear", { onclick: stack.clearEnded }, "Clear answered"),
        context.about.access !== "user" &&
          select("all", "Whose", { "": "For me", true: "For anyone" }),
      ],
      body: stack.element,
      async load(filters, cursor) {
        const found = await get("inbox", { ...filters, cursor });
        await stack.load(found.items);
        return found;
      },
      show: stack.show,
      nothing: () =>
        empty("check", "Nothing needs you", "Approvals and questions from every thread wait here."),
    },
    context,
  );
  addEventListener("answered", page.refresh, { signal: context.signal });
  return page.element;
}
