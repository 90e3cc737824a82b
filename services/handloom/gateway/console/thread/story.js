// What a thread's events say, as a conversation. Events are added one at a time.

import { content, words } from "../format.js";
import { Run } from "./run.js";

const DECISIONS = { approve: "Approved", reject: "Rejected", reply: "Answered" };

export const typeOf = (event) => event.type.replace("handloom.", "");

export class Story {
  items = [];
  runs = new Map();
  /** The run under way, or else the last. */
  run = null;
  origin = null;
  usage = { model_calls: 0, input_tokens: 0, output_tokens: 0, cost: 0, unpriced_calls: 0 };
  #made = 0;
  #teams = new Map();
  #drafts = new Map();
  #calls = new Map();
  #lastSaid = null;

  add(event) {
    const { data } = event;
    for (const name in this.usage) this.usage[name] += data.usage?.[name] ?? 0;
    this.origin = event.origin ?? this.origin;
    this[typeOf(event)]?.(event, data);
    this.runs.get(event.run)?.add(typeOf(event), event);
  }

  /** A piece at offset 0 replaces the text, and any other continues it. */
  write({ task, offset, text }) {
    const draft = this.#drafts.get(task);
    if (draft) this.#change(draft, { text: offset ? draft.text + text : text });
  }

  run_requested(event, { message }) {
    this.runs.set(event.run, new Run(event));
    if (!this.run || this.run.ended) this.run = this.runs.get(event.run);
    this.#put(event, { kind: "task", text: content(message), media: message.media });
  }

  run_started(event) {
    this.run = this.runs.get(event.run);
    this.#teams.clear();
  }

  steered(event, { request }) {
    this.runs.delete(request);
    this.#note(event, "next", "The new message joined this run");
  }

  team_started(event, { assignment }) {
    const team = this.#put(event, {
      kind: "team",
      name: assignment.member,
      items: [],
      status: "running",
    });
    this.#teams.set(assignment.task, team);
  }

  team_ended(event, { status }) {
    this.#dropDrafts(event.taskpath);
    if (this.#teams.has(event.taskpath)) this.#change(this.#teams.get(event.taskpath), { status });
  }

  model_started(event, { model }) {
    if (this.#dropDraft(event.taskpath)) {
      this.#note(event, "alert", `${event.agent}'s reply was cut off, and is replaced`);
    }
    const draft = this.#put(event, {
      kind: "reply",
      agent: event.agent,
      model,
      text: "",
      writing: true,
    });
    this.#drafts.set(event.taskpath, draft);
  }

  model_replied(event, { message, feedback }) {
    this.#say(event, feedback ? null : message);
    if (feedback) this.#note(event, "alert", `${event.agent}'s reply was refused`, feedback);
    for (const call of message.calls ?? []) {
      this.#calls.set(
        event.taskpath + call.id,
        this.#put(event, { kind: "call", agent: event.agent, call }),
      );
    }
  }

  model_failed(event, { model, detail }) {
    this.#dropDraft(event.taskpath);
    this.#note(event, "alert", `${event.agent}'s call to ${model} failed`, detail);
  }

  tool_finished(event, { message }) {
    const item = this.#calls.get(event.taskpath + message.call_id);
    if (item) this.#change(item, { result: content(message), failed: message.failed });
  }

  replied(event, { message }) {
    this.#say(event, message);
  }

  handed_off(event, { message, handoff }) {
    this.#say(event, message);
    this.#note(
      event,
      "next",
      `${event.agent} hands off to ${handoff.target}`,
      content(handoff.payload),
    );
  }

  routed(event, { choices = [], message, reason }) {
    const targets = [...new Set(choices.map((choice) => choice.target))].join(", ");
    this.#dropDraft(event.taskpath);
    const [team] = event.agent.split(":");
    this.#note(
      event,
      "next",
      `${team} ${targets ? `picks ${targets}` : "is done"}`,
      message?.text || reason,
    );
  }

  failed(event, { message, reason, detail }) {
    this.#say(event, message);
    this.#note(event, "alert", `${event.agent} ended: ${words(reason)}`, detail);
  }

  compacted(event) {
    this.#dropDraft(event.taskpath);
    this.#note(event, "check", `${event.agent} summarised its earlier turns`);
  }

  suspended(event) {
    this.#dropDraft(event.taskpath);
  }

  answered(event, { decision, by, message }) {
    this.#note(event, "check", `${DECISIONS[decision]} by ${by}`, content(message));
  }

  retry_requested(event) {
    this.#note(event, "next", "The run is retried");
  }

  forked(event) {
    this.#note(event, "fork", `Forked from ${this.origin}`);
  }

  run_ended(event, { status, reason, detail, message }) {
    if (this.runs.get(event.run) === this.run) this.#dropDrafts(event.taskpath);
    const output = content(message);
    // The answer is repeated only if it is not the last reply in view.
    const unseen = this.#lastSaid?.parent || this.#lastSaid?.text !== output;
    const took = Date.parse(event.time) - this.runs.get(event.run)?.start;
    this.#put(event, { kind: "end", status, reason, detail, took, output: unseen ? output : "" });
  }

  #say(event, message) {
    const [text, draft] = [content(message), this.#drafts.get(event.taskpath)];
    if (!text) return this.#dropDraft(event.taskpath);
    this.#drafts.delete(event.taskpath);
    this.#lastSaid =
      draft ?? this.#put(event, { kind: "reply", agent: event.agent, model: message.model });
    this.#change(this.#lastSaid, { text, structured: !message.text, writing: false });
  }

  #note(event, icon, text, detail) {
    this.#put(event, { kind: "note", icon, text, detail });
  }

  /** Into the innermost nested team that the event is about. */
  #put(event, fields) {
    let [path, parent] = [event.taskpath ?? "", null];
    while (!parent && path.includes("/")) {
      path = path.slice(0, path.lastIndexOf("/"));
      parent = this.#teams.get(path);
    }
    const item = { ...fields, id: ++this.#made, version: 0, time: event.time, parent };
    (parent ?? this).items.push(item);
    return item;
  }

  #change(item, fields) {
    Object.assign(item, fields).version++;
  }

  #dropDraft(task) {
    const draft = this.#drafts.get(task);
    const items = (draft?.parent ?? this).items;
    if (draft) items.splice(items.lastIndexOf(draft), 1);
    return this.#drafts.delete(task);
  }

  #dropDrafts(beneath) {
    for (const task of this.#drafts.keys())
      if (task.startsWith(`${beneath}/`)) this.#dropDraft(task);
  }
}
