// Numbers, times and values as people read them.

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });

export const words = (name) => name.replaceAll("_", " ");
/** `brief/editing#2/writer#1` is a task of `writer`. */
export const memberAt = (task) => task.split("/").at(-1).split("#")[0];
/** The same task's place in the team is `brief/editing/writer`. */
export const placeOf = (task) => task.replace(/#\d+/g, "");
export const count = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;
export const tokens = (usage) => compact.format(usage.input_tokens + usage.output_tokens);
export const date = (time) =>
  new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short", hourCycle: "h23" });
export const clock = (time) => new Date(time).toLocaleTimeString([], { hourCycle: "h23" });

/** A call with no known price was not free, so a sum that lacks one says so. */
export function cost({ cost, unpriced_calls: unpriced }) {
  if (!cost) return unpriced ? "unpriced" : "$0";
  return `${unpriced ? "≥ " : ""}$${cost < 0.0001 ? cost.toPrecision(1) : cost.toFixed(cost < 1 ? 4 : 2)}`;
}

export function duration(ms) {
  if (ms < 1000) return `${Math.round(ms)} ms`;
  if (ms < 90e3) return `${(ms / 1000).toFixed(1)} s`;
  if (ms < 90 * 60e3) return `${Math.round(ms / 60e3)} min`;
  return ms < 48 * 3600e3 ? `${Math.round(ms / 3600e3)} h` : `${Math.round(ms / 86400e3)} d`;
}

export function ago(time) {
  const ms = Date.now() - new Date(time);
  return ms < 90e3 ? "just now" : `${duration(ms)} ago`;
}

/** Keeps integers that a double cannot hold, so that an approver sees a call's true arguments. */
export function parse(text) {
  const exact = (_, value, { source } = {}) =>
    source && Math.abs(value) > Number.MAX_SAFE_INTEGER && typeof value === "number"
      ? JSON.rawJSON(source)
      : value;
  return JSON.parse(text, /(^|[:,[])\s*-?\d{16}/.test(text) ? exact : undefined);
}

/** For what a person typed. The parser's own message would mean little to them. */
export function parseTyped(text, name) {
  try {
    return parse(text);
  } catch {
    throw new Error(`${name} is not valid JSON. Check its quotes, commas and brackets.`);
  }
}

/** Indented, and with the characters that hide or reorder text spelled out. */
export const json = (value) =>
  JSON.stringify(value, null, 2).replace(/\p{Cf}/gu, (found) =>
    found.replace(/[^]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`),
  );

export const content = (message) =>
  message?.text || (message?.data == null ? "" : json(message.data));

/** A name always has the same hue, in every view. */
export function hue(name) {
  let hash = 7;
  for (const character of name) hash = (hash * 31 + character.codePointAt(0)) % 3607;
  return { "--hue": (hash * 137) % 360 };
}
