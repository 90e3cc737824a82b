// The box that gives a task to a team.

import { action, enterPresses } from "./actions.js";
import { get, post, randomId } from "./api.js";
import { h } from "./dom.js";
import { drafted } from "./drafts.js";
import { parseTyped } from "./format.js";
import { closer, modal, threadLink, trouble } from "./widgets.js";

const LAST = "handloom.team";

/** Gives `start(request)`. A request that is sent again, after a lost answer, counts once. */
export function starter() {
  let [unanswered, id] = ["", ""];
  return async (request) => {
    if (JSON.stringify(request) !== unanswered) id = randomId();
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
      task: structured.checked ? parseTyped(task.value, "The task") : task.value,
      thread_id: thread.value || null,
    });
    localStorage.setItem(LAST, team.value);
    task.discard();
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
  drafted(task, "task");
  const thread = h("input", { placeholder: "A new one" });
  const structured = h("input", { type: "checkbox" });
  const dialog = modal(
    "New task",
    h("div.pair", h("label", "Team", team), h("label", "Thread", thread)),
    h("label", "Task", task),
    h("div.row", h("label.check.grow", structured, "Send as JSON"), closer(), submit),
  );
  submit.disabled = true;
  try {
    const names = (await get("teams")).map((each) => each.team.name).sort();
    if (!names.length) throw new Error("No team is deployed. Start one with `handloom dev FILE`.");
    const last = localStorage.getItem(LAST);
    team.append(...names.map((name) => h("option", { selected: name === last }, name)));
    submit.disabled = false;
  } catch (error) {
    dialog.firstChild.after(trouble(error.message));
  }
}
