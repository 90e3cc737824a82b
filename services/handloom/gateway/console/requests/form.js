// Edits a call's arguments, through a field for each parameter in the tool's JSON Schema.

import { h } from "../dom.js";
import { drafts } from "../drafts.js";
import { json, parse, parseTyped } from "../format.js";

const NUMBERS = { integer: /^-?(0|[1-9]\d*)$/, number: /^-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d+)?$/ };
const EXAMPLES = { integer: "a whole number, such as 1200", number: "a number, such as 1200.50" };

/** Follows a reference, and sees through "or null". */
function resolved(schema, root) {
  const options = schema.anyOf?.filter((option) => option.type !== "null");
  if (options?.length === 1) return { ...schema, ...resolved(options[0], root), nullable: true };
  return { ...root.$defs?.[schema.$ref?.split("/").at(-1)], ...schema };
}

/** Gives the `input`, and `read(text)` for its value. An empty field leaves its argument out. */
function fieldOf(name, schema, value, required) {
  const written = value == null ? "" : json(value);
  const choices = schema.type === "boolean" ? [true, false] : schema.enum;
  if (choices) {
    const options = new Set([written, ...(required ? [] : [""]), ...choices.map(json)]);
    const label = (text) => (text.startsWith('"') ? parse(text) : text);
    const option = (text) => h("option", { value: text }, label(text));
    return { input: h("select", [...options].map(option)), read: parse };
  }
  if (Object.hasOwn(NUMBERS, schema.type)) {
    function read(text) {
      if (NUMBERS[schema.type].test(text.trim())) return parse(text);
      throw new Error(`${name} must be ${EXAMPLES[schema.type]}.`);
    }
    return { input: h("input", { inputmode: "decimal", value: written }), read };
  }
  // Text with invisible characters is edited as JSON, which spells them out.
  if (schema.type === "string" && typeof (value ?? "") === "string" && !/[\p{Cf}\r]/u.test(value))
    return { input: h("textarea", { rows: 1, dir: "auto" }, value), read: String };
  return {
    input: h("textarea.mono", { rows: 2 }, written),
    read: (text) => parseTyped(text, name),
  };
}

/** `edited()` gives all the arguments, or null if none has changed. Changes are kept under `key`. */
export function argumentsForm({ arguments: given, parameters }, key) {
  const [original, root] = [new Map(Object.entries(given ?? {})), parameters ?? {}];
  const changes = new Map(drafts.get(key));
  const names = new Set([...Object.keys(root.properties ?? {}), ...original.keys()]);

  const fields = [...names].map((name) => {
    const schema = resolved(root.properties?.[name] ?? {}, root);
    const required = root.required?.includes(name);
    const { input, read } = fieldOf(name, schema, original.get(name), required);
    const [asked, hint] = [input.value, h("span.muted")];
    const showHint = () =>
      (hint.textContent = changes.has(name)
        ? `Changed from ${asked || "nothing"}`
        : (schema.description ?? ""));
    input.value = changes.get(name) ?? asked;
    input.addEventListener("input", () => {
      if (input.value === asked) changes.delete(name);
      else changes.set(name, input.value);
      drafts.set(key, [...changes]);
      showHint();
    });
    showHint();

    function value() {
      if (!changes.has(name)) return original.get(name);
      if (input.value || (required && read === String)) return read(input.value);
      if (schema.nullable) return null;
      if (required) throw new Error(`${name} needs a value.`);
    }
    return { name, value, element: h("div.field", h("label", name, input), hint) };
  });

  return {
    element: h(
      "div.stack.form",
      { role: "group", "aria-label": "Arguments" },
      fields.map((field) => field.element),
    ),
    edited: () =>
      changes.size ? Object.fromEntries(fields.map((field) => [field.name, field.value()])) : null,
  };
}
