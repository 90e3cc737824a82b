// Draws Markdown from the trees that the gateway makes of it. Text only ever becomes text nodes.

import { post, sleep } from "./api.js";
import { fill, h } from "./dom.js";

/** The gateway's limits for one request. */
const [MOST_TEXTS, MOST_CHARACTERS] = [500, 200_000];
const KEPT = 2000;
const BLOCKS = new Set(["p", "ul", "ol", "blockquote", "table", "h4"]);

/** Trees by their text, and the latest one of each reply that is being written. */
const [trees, latest] = [new Map(), new Map()];
let [queue, working] = [[], null];

function build(node) {
  if (typeof node === "string") return node;
  // A reply's headings are not the page's own.
  const tag = node.tag.replace(/^h\d$/, "h4");
  const attributes = {
    start: node.start,
    class: node.align,
    dir: BLOCKS.has(tag) && "auto",
    role: tag === "h4" && "presentation",
    tabindex: tag === "pre" && 0,
  };
  // A list takes its direction from its text, which it would not look for in blocks with their own.
  const element = h(tag, attributes, node.children.map(build));
  if (attributes.dir)
    for (const inner of element.querySelectorAll("[dir]")) inner.removeAttribute("dir");
  return tag === "table" ? h("div.table", { tabindex: 0 }, element) : element;
}

function remember(map, key, tree) {
  if (map.size > KEPT) map.clear();
  map.set(key, tree);
}

/** One request at a time, so that a reply that is being written asks no faster than it is served. */
async function work() {
  await sleep(0);
  while ((queue = queue.filter(({ element }) => element.isConnected)).length) {
    let size = 0;
    const batch = queue
      .slice(0, MOST_TEXTS)
      .filter(({ text }) => (size += text.length) <= MOST_CHARACTERS);
    try {
      const found = await post("markdown", { texts: batch.map(({ text }) => text.toWellFormed()) });
      batch.forEach(({ element, text, key }, index) => {
        remember(trees, text, found[index]);
        if (key) remember(latest, key, { text, tree: found[index] });
        fill(element, found[index].map(build));
      });
    } catch (error) {
      await sleep(1000);
      if (!error.status || error.status >= 500) continue;
    }
    queue = queue.slice(batch.length);
  }
  working = null;
}

/** It shows the text as it was written until its tree has come. `key` names a text that grows. */
export function markdown(text, key) {
  const element = h("div.prose");
  if (trees.has(text)) return fill(element, trees.get(text).map(build));
  const before = latest.get(key);
  if (before && text.startsWith(before.text)) {
    fill(element, before.tree.map(build));
    (element.lastElementChild ?? element).append(text.slice(before.text.length));
  } else {
    fill(element, h("p", { dir: "auto" }, text));
  }
  if (text.length <= MOST_CHARACTERS) {
    queue.push({ element, text, key });
    working ??= work();
  }
  return element;
}

/** Gets a tree beforehand, for a text that must not change its size once it is in the page. */
export async function prepare(text) {
  if (trees.has(text) || text.length > MOST_CHARACTERS) return;
  remember(trees, text, (await post("markdown", { texts: [text.toWellFormed()] }))[0]);
}
