/** @import { Input } from "./types" */
import { labelled } from "./dialog.js";
import { button, h, option } from "./dom.js";
import { draft, kept, saveDraft } from "./drafts.js";
import { capital, words } from "./format.js";

/** @typedef {{element: HTMLElement, read: () => string | undefined}} Part It reads as JSON, or as nothing if it is empty. */

const NUMBER = /^-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?$/;
const YES_OR_NO = [
  { label: "Yes", json: "true" },
  { label: "No", json: "false" },
];

/** Reads what looks like JSON as that, and anything else as text. @param {string} label @param {string} text */
export function anyValue(label, text) {
  if (NUMBER.test(text) || /^(true|false|null)$/.test(text)) return text;
  if (!/^["[{]/.test(text)) return JSON.stringify(text);
  try {
    // eslint-disable-next-line no-restricted-properties -- it only checks the text, so nothing is rounded
    JSON.parse(text);
  } catch (cause) {
    throw new Error(`${label} begins like JSON, but is not. Mend it, or put text in "quotes".`, { cause });
  }
  return text;
}

/** @param {Input} input */
const rangeOf = ({ minimum, maximum }) =>
  [minimum && `at least ${minimum}`, maximum && `at most ${maximum}`].filter(Boolean).join(" and ");

/** @param {Input} input @param {string} label @param {string} text */
function checkedNumber(input, label, text) {
  if (!NUMBER.test(text)) throw new Error(`${label} needs a number, such as 1200, with no commas or units.`);
  const value = Number(text);
  if (input.type === "integer" && !Number.isInteger(value)) throw new Error(`${label} needs a whole number.`);
  if (value < Number(input.minimum) || value > Number(input.maximum)) throw new Error(`${label} must be ${rangeOf(input)}.`);
  return text;
}

/** @param {Input} input @param {string} label @param {string} text */
function encode(input, label, text) {
  const { type } = input;
  if (type === "choice" || type === "boolean") return text;
  if (type === "string" || type === "date") return JSON.stringify(text);
  if (type === "message") return JSON.stringify([{ role: "user", content: text }]);
  if (type === "number" || type === "integer") return checkedNumber(input, label, text.trim());
  return anyValue(label, text.trim());
}

/** @param {Input} input */
function controlFor({ type, choices = YES_OR_NO, default: preset = "" }) {
  if (type === "choice" || type === "boolean") {
    const select = h("select", {}, option("", "Choose…"), ...choices.map(({ json, label }) => option(json, label)));
    select.value = choices.find(({ json }) => json === preset || json === JSON.stringify(preset))?.json ?? "";
    return select;
  }
  if (type === "date") return h("input", { type, value: preset });
  if (type === "number" || type === "integer") return h("input", { inputmode: "decimal", value: preset });
  const placeholder = (type === "list" || type === "object") && `The ${type}, as JSON`;
  return h("textarea", { rows: 1, dir: "auto", placeholder }, preset);
}

/** @param {Input} input @param {string} key @param {HTMLElement} group @returns {Part} */
function listOf(input, key, group) {
  /** @type {Part[]} */
  const parts = [];
  const more = button("Add another", () => add().querySelector("input, select, textarea")?.focus(), { class: "quiet" });
  /** @returns {{querySelector(selectors: string): HTMLElement | null}} */
  function add() {
    const title = `${input.title ?? words(input.name)} ${parts.length + 1}`;
    const part = formPart({ ...(input.inputs ?? [])[0], title, default: "" }, `${key}/${parts.length}`);
    saveDraft(key, String(parts.push(part)));
    return group.insertBefore(part.element, more);
  }
  group.append(more);
  for (let count = Number(draft(key) ?? 1); count > 0; count--) add();
  function read() {
    const items = parts.flatMap((part) => part.read() ?? []);
    return items.length || input.required ? `[${items.join()}]` : undefined;
  }
  return { element: group, read };
}

/** @param {Input} input @param {string} key @param {HTMLElement} group @returns {Part} */
function objectOf({ inputs = [], required }, key, group) {
  const parts = inputs.map((input) => ({ input, ...formPart(input, `${key}/${input.name}`) }));
  group.append(...parts.map((part) => part.element));
  function read() {
    const values = parts.map((part) => part.read());
    if (!required && !values.some(Boolean)) return undefined;
    const missing = parts.find(({ input }, i) => input.required && !values[i])?.input;
    if (missing) throw new Error(`${missing.title ?? words(missing.name)} is needed.`);
    return `{${parts.flatMap(({ input }, i) => (values[i] ? `${JSON.stringify(input.name)}: ${values[i]}` : [])).join()}}`;
  }
  return { element: group, read };
}

/**
 * Makes the controls for a value. A number goes as it was typed, so that it is not rounded.
 * @param {Input} input
 * @param {string} key Of its drafts.
 * @returns {Part}
 */
export function formPart(input, key) {
  const label = input.title ?? words(input.name);
  const hint = [input.help, capital(rangeOf(input))].filter(Boolean).join(" · ");
  const help = hint && h("small", { dir: "auto" }, hint);
  if (input.inputs) {
    const group = h("fieldset", input.type === "array" ? "list" : {}, label && h("legend", {}, label), help);
    return (input.type === "array" ? listOf : objectOf)(input, key, group);
  }
  const control = kept(key, controlFor(input));
  control.ariaRequired = String(!!input.required);
  const element = labelled(label || "Details", control);
  if (input.required) control.before(h("small", "needed", "required"));
  if (help) element.append(help);
  return { element, read: () => (control.value.trim() ? encode(input, label || "Details", control.value) : undefined) };
}
