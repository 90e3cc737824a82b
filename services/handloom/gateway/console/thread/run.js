// One run's status, and who was doing what when.

const OUTCOMES = new Set(["replied", "handed_off", "routed", "checked", "merged", "failed"]);

/** `brief/editing#2/writer#1` is a visit to `brief/editing/writer`. */
const placeOf = (task) => task.replace(/#\d+/g, "");

export class Run {
  status = "queued";
  /** For each node's place, its spans: steps, and the calls and waits within them. */
  lanes = new Map();
  #open = new Map();

  constructor(request) {
    this.id = request.run;
    this.team = request.data.team.name;
    this.trace = request.traceparent?.split("-")[1];
    this.start = this.last = Date.parse(request.time);
  }

  get ended() {
    return !["queued", "running", "waiting"].includes(this.status);
  }

  /** The places that have a step open. */
  get active() {
    return new Set([...this.#open.keys()].map(placeOf));
  }

  add(type, event) {
    const { data, taskpath: task = "" } = event;
    this.last = Math.max(this.last, Date.parse(event.time));
    if (type === "run_ended") this.status = data.status;
    else if (type === "run_paused") this.status = "waiting";
    else if (type !== "run_requested" && type !== "forked") this.status = "running";

    if (data.usage || type === "model_failed" || type === "model_started") this.#end(task, "model");
    if (type === "tool_finished") this.#end(task, data.call);
    if (type === "answered") this.#end(task, data.request);
    if (OUTCOMES.has(type)) this.#close(task);
    if (type === "team_ended" || type === "run_ended") {
      for (const open of this.#open.keys()) if (open.startsWith(`${task}/`)) this.#close(open);
    }

    if (data.next) this.#begin(event, data.next.task, "step", "step", "Step");
    if (type === "model_started") this.#begin(event, task, "model", "model", data.model);
    if (type === "tool_started") this.#begin(event, task, data.call, "tool", data.tool);
    if (type === "asked") this.#begin(event, task, data.request, "wait", "Waits for a person");
  }

  #begin({ position }, task, key, kind, label) {
    const place = placeOf(task);
    if (!this.#open.has(task)) this.#open.set(task, new Map());
    if (!this.lanes.has(place)) this.lanes.set(place, []);
    if (this.#open.get(task).has(key)) return;
    const span = { kind, label, position, start: this.last, end: null };
    this.#open.get(task).set(key, span);
    this.lanes.get(place).push(span);
  }

  #end(task, key) {
    const spans = this.#open.get(task);
    if (spans?.has(key)) spans.get(key).end = this.last;
    spans?.delete(key);
  }

  #close(task) {
    for (const span of this.#open.get(task)?.values() ?? []) span.end = this.last;
    this.#open.delete(task);
  }
}
