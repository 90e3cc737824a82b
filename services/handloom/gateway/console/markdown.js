// The Markdown that models write, built from text nodes. Links, images and HTML stay as text.

import { h } from "./dom.js";

const INLINE =
  /(`[^`\n]{1,500}`|\*\*[^*\n]{1,500}\*\*|(?<![\w*])\*[^*\s][^*\n]{0,500}(?<!\s)\*(?![\w*]))/;
const BULLET = /^ {0,12}(?:[-*+]|(\d{1,9})[.)]) +/;
const HEADING = /^#{1,6} +/;
const FENCE = /^ {0,8}```/;

function inline(text) {
  return text.split(INLINE).map((part, index) => {
    if (index % 2 === 0) return part;
    if (part.startsWith("`")) return h("code", part.slice(1, -1));
    return part.startsWith("**") ? h("strong", part.slice(2, -2)) : h("em", part.slice(1, -1));
  });
}

const item = (line) =>
  h(
    "li",
    { value: line.match(BULLET)[1], class: line.startsWith("  ") && "inner" },
    inline(line.replace(BULLET, "")),
  );

function table(lines) {
  const cells = (line) =>
    line
      .trim()
      .replace(/^\||\|$/g, "")
      .split("|");
  const row = (tag) => (line) =>
    h(
      "tr",
      cells(line).map((cell) => h(tag, inline(cell.trim()))),
    );
  if (!/^[-|: ]+$/.test(lines[1] ?? "")) return BLOCKS.text(lines);
  return h("table", row("th")(lines[0]), lines.slice(2).map(row("td")));
}

const BLOCKS = {
  blank: () => null,
  heading: (lines) => lines.map((line) => h("h4", inline(line.replace(HEADING, "")))),
  list: (lines) => h(lines[0].match(BULLET)[1] ? "ol" : "ul", lines.map(item)),
  quote: (lines) => h("blockquote", inline(lines.map((line) => line.slice(2)).join("\n"))),
  table,
  text: (lines) => h("p", inline(lines.join("\n"))),
};

function kindOf(line) {
  if (!line.trim()) return "blank";
  if (FENCE.test(line)) return "fence";
  if (HEADING.test(line)) return "heading";
  if (BULLET.test(line)) return "list";
  if (line.startsWith("> ")) return "quote";
  return line.startsWith("|") ? "table" : "text";
}

export function markdown(text) {
  const [lines, blocks] = [text.split(/\r?\n/), []];
  for (let start = 0, end; start < lines.length; start = end) {
    const kind = kindOf(lines[start]);
    const continues = (line) => (kind === "fence" ? !FENCE.test(line) : kindOf(line) === kind);
    for (end = start + 1; end < lines.length && continues(lines[end]);) end++;
    if (kind === "fence") blocks.push(h("pre", lines.slice(start + 1, end++).join("\n")));
    else blocks.push(BLOCKS[kind](lines.slice(start, end)));
  }
  return h("div.prose", blocks);
}
