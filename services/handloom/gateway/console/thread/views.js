// A thread's views as the gateway sends them. An update names what it changes by id.

export class Views {
  overview = null;
  /** The outermost items. A team, a fan-out and a branch have `items` of its own. */
  items = [];
  #items = new Map();
  #spans = new Map();
  #lanes = new Map();

  /** For each node's place in the current run, its spans. */
  get lanes() {
    return this.#lanes.get(this.overview?.run_id) ?? new Map();
  }

  /** The places that have a step open. */
  get active() {
    return new Set([...this.#spans.values()].map((span) => span.place));
  }

  get busy() {
    return ["running", "waiting"].includes(this.overview?.status);
  }

  /** The end of the current run, if it can be retried. */
  get failure() {
    if (!["failed", "incomplete"].includes(this.overview?.status)) return null;
    return this.items.findLast((item) => item.kind === "end");
  }

  apply({ event, update: { items, ended, begun, overview } }) {
    this.overview = overview ?? this.overview;
    for (const item of items) this.#setItem(item);
    for (const id of ended) {
      this.#spans.get(id).end = event.time;
      this.#spans.delete(id);
    }
    for (const span of begun) this.#begin({ ...span, start: event.time, position: event.position });
  }

  /** A piece at offset 0 replaces a reply's text, and any other continues it. */
  write({ call, offset, text }) {
    const reply = this.#items.get(String(call));
    if (!reply?.writing) return;
    reply.text = offset ? reply.text + text : text;
    reply.version++;
  }

  #setItem({ content, ...place }) {
    const old = this.#items.get(place.id);
    const { items } = this.#items.get((old ?? place).parent) ?? this;
    if (!content) {
      items.splice(items.lastIndexOf(old), 1);
      this.#items.delete(place.id);
    } else if (old) {
      Object.assign(old, content).version++;
    } else {
      const item = { ...place, ...content, version: 0, items: [] };
      items.splice(items.findLastIndex((each) => each.run <= item.run) + 1, 0, item);
      this.#items.set(item.id, item);
    }
  }

  #begin(span) {
    if (!this.#lanes.has(span.run_id)) this.#lanes.set(span.run_id, new Map());
    const lanes = this.#lanes.get(span.run_id);
    if (!lanes.has(span.place)) lanes.set(span.place, []);
    lanes.get(span.place).push(span);
    this.#spans.set(span.id, span);
  }
}
