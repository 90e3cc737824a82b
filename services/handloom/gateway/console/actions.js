// Buttons that do something, and the rules that keep them from doing it by accident.

import { h } from "./dom.js";
import { closer, modal, trouble } from "./widgets.js";

/** What the mouse last moved onto. Null if that is unknown, as it is after scrolling. */
let aimedAt = null;
addEventListener(
  "pointermove",
  (event) => (aimedAt = event.target.closest("button") ?? event.target),
);
addEventListener("pointerdown", (event) => event.pointerType !== "mouse" && (aimedAt = null));
addEventListener("wheel", () => (aimedAt = null), { passive: true });
addEventListener(
  "keydown",
  (event) => {
    if (event.repeat && event.key === "Enter" && !event.shiftKey) event.preventDefault();
  },
  { capture: true },
);

/** A button that does not apply keeps its place and its focus, which `disabled` would drop. */
export function offer(button, applies) {
  button.ariaDisabled = applies ? null : "true";
  return button;
}

/**
 * It rests while `work` runs, and shows what goes wrong. It ignores the second click of a double
 * click, and a click by a mouse that was resting there when the button arrived.
 */
export function action(tag, label, work) {
  const button = h(tag, { type: "button" }, label);
  button.addEventListener("click", async ({ detail: clicks }) => {
    if (clicks > 1 || button.ariaDisabled || button.ariaBusy) return;
    if (clicks && aimedAt && aimedAt !== button) {
      aimedAt = button;
      return toast(
        "The page changed under the pointer, so nothing was done. Look, and click again.",
      );
    }
    button.ariaBusy = "true";
    try {
      await work();
    } catch (error) {
      toast(error.message);
    } finally {
      button.ariaBusy = null;
    }
  });
  return button;
}

/** A dialog that closes once `work` has succeeded. It gives the button that does the work. */
export function confirm(title, body, [tag, label], work) {
  const button = action(tag, label, async () => {
    await work();
    dialog.close();
  });
  const dialog = modal(title, body, h("div.row.end-row", closer(), button));
  return button;
}

export function toast(message) {
  document.querySelector(".toast")?.remove();
  const element = h("div.toast", { popover: "auto" }, trouble(message));
  (document.querySelector("dialog[open]") ?? document.body).append(element);
  element.showPopover();
  setTimeout(() => element.remove(), 8000);
}

/** Enter presses the button, and Shift+Enter starts a new line. */
export const enterPresses = (button) => (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  if (!event.repeat) button.click();
};
