// The box that gives a task to a team.

import { get, post } from "./api.js";
import { h } from "./dom.js";
import { parse } from "./format.js";
import { action, enterPresses, threadLink, trouble } from "./widgets.js";

const LAST = "handloom.team";

/** Gives `start(request)`. A request that is sent again, after a lost answer, counts once. */
export function starter() {
  let [unanswered, id] = ["", ""];
  return async (request) => {
    if (JSON.stringify(request) !== unanswered) {
      const bytes = [...crypto.getRandomValues(new Uint8Array(6))];
      id = bytes.map((byte) => byte.toString(16).padStart(2, "0")).join("");
    }
    unanswered = JSON.stringify(request);
    const started = await post("runs", { ...request, request_id: id });
    unanswered = "";
    return started;
  };
}

export async function newTask() {
  const [team, start] = [h("select"), starter()];
  const submit = action("button.primary", "Start", async () => {
    const started = await start({
      team: team.value,
      task: structured.checked ? parse(task.value) : task.value,
      thread_id: thread.value || null,
    });
    localStorage.setItem(LAST, team.value);
    dialog.close();
    location.hash = threadLink(started.thread_id);
  });
  const placeholder = "What should the team do?";
  const task = h("textarea", {
    rows: 5,
    autofocus: true,
    placeholder,
    onkeydown: enterPresses(submit),
  });
  const thread = h("input", { placeholder: "A new one" });
  const structured = h("input", { type: "checkbox" });
  const title = h("h2", "New task");
  const dialog = h(
    "dialog",
    { "aria-label": "New task", onclose: () => dialog.remove() },
    title,
    h("div.pair", h("label", "Team", team), h("label", "Thread", thread)),
    h("label", "Task", task),
    h(
      "div.row",
      h("label.check.grow", structured, "Send as JSON"),
      h("button", { onclick: () => dialog.close() }, "Close"),
      submit,
    ),
  );
  submit.disabled = true;
  document.body.append(dialog);
  dialog.showModal();
  try {
    const names = (await get("teams")).map((each) => each.team.name).sort();
    if (!names.length) throw new Error("No team is deployed. Start one with `handloom dev FILE`.");
    const last = localStorage.getItem(LAST);
    team.append(...names.map((name) => h("option", { selected: name === last }, name)));
    submit.disabled = false;
  } catch (error) {
    title.after(trouble(error.message));
  }
}
