// Exporting a thread, and erasing it.

import { action, confirm, offer } from "../actions.js";
import { download, path, remove } from "../api.js";
import { h } from "../dom.js";
import { closer, modal, threadLink } from "../widgets.js";

function erase(id) {
  const typed = h("input", {
    oninput: () => offer(button, typed.value.trim().toLowerCase() === "erase"),
  });
  const body = [
    h("p", "All that was said in ", h("code", id), " is overwritten for good, and its run ends."),
    h("label", "Type “erase” to confirm", typed),
  ];
  const button = confirm(
    "Erase this thread?",
    body,
    ["button.danger", "Erase for good"],
    async () => {
      const { forks } = await remove(path`threads/${id}`);
      location.hash = "#/threads";
      if (!forks.length) return;
      const onclick = () => dialog.close();
      const dialog = modal(
        "Its forks remain",
        h("p", "These threads hold copies of its events. Erase them too, if they must go."),
        h(
          "ul",
          forks.map((fork) => h("li", h("a", { href: threadLink(fork), onclick }, fork))),
        ),
        h("div.row.end-row", closer()),
      );
    },
  );
  offer(button, false);
}

export const keeping = (id) =>
  h(
    "div.row.staff",
    action("button", "Export", () => download(path`threads/${id}/export`, `${id}.jsonl`)),
    action("button.writes", "Erase…", () => erase(id)),
  );
