import { token } from "../api.js";
import { h } from "../dom.js";
import { sentence, trouble } from "../widgets.js";

export function signInPage(enter, problem) {
  const input = h("input", {
    type: "password",
    required: true,
    autofocus: true,
    pattern: "[ -~]+",
  });
  function onsubmit(event) {
    event.preventDefault();
    token.set(input.value.trim());
    enter();
  }
  return h(
    "form.sign-in",
    { onsubmit },
    h("img", { src: "console/icon.svg", alt: "" }),
    h("h1", "Sign in to Handloom"),
    h("p.muted", sentence("Open the link that `handloom dev` printed, or give a gateway token.")),
    trouble(problem),
    h("label", "Token", input),
    h("button.primary", "Sign in"),
  );
}
