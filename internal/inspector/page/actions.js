/** @import { Drawing } from "./types" */
import { actor, get, post } from "./api.js";
import { ask } from "./dialog.js";
import { fill, h } from "./dom.js";
import { linkTo } from "./route.js";
import { coalesce } from "./work.js";

const MAX_EDITABLE = 1e6; // characters, beyond which a text area crawls

const reasonInput = () => h("input", { placeholder: "Optional; it is kept in the log" });

/** @param {string} value @param {string} [text] */
const option = (value, text = value) => h("option", { value }, text);

/** @param {string} thread @param {number} step */
export function fork(thread, step) {
  // A user's new thread needs a UUID, which a browser makes only over TLS or on loopback.
  const value = actor.role === "user" ? (crypto.randomUUID?.() ?? "") : `${thread}-fork-${step}`;
  const to = h("input", { required: true, class: "name", value });
  const reason = reasonInput();
  ask({
    title: `Fork at step ${step}`,
    note: "The new thread gets the history up to this step. Nothing runs until you resume it.",
    fields: [
      ["New thread", to],
      ["Reason", reason],
    ],
    verb: "Fork",
    async submit() {
      await post("fork", { thread, step, to: to.value, reason: reason.value });
      location.hash = linkTo(to.value);
    },
  });
}

/** @param {string} thread @param {number} step @param {() => void} done */
export function rewind(thread, step, done) {
  const reason = reasonInput();
  ask({
    title: `Rewind to step ${step}`,
    note: "A copy of this checkpoint becomes the newest. The later steps stay in the log, and nothing runs until you resume.",
    fields: [["Reason", reason]],
    verb: "Rewind",
    submit: () => post("rewind", { thread, step, reason: reason.value }).then(done),
  });
}

/** @param {string} thread */
export function cancel(thread) {
  const reason = reasonInput();
  ask({
    title: "Cancel the run",
    note: "Finished tasks are kept, and you can resume later.",
    fields: [["Reason", reason]],
    verb: "Cancel the run",
    submit: () => post("cancel", { thread, reason: reason.value }),
  });
}

/** @param {string} thread @param {number} step The last. @param {Drawing} drawing @param {() => void} done */
export function edit(thread, step, drawing, done) {
  const field = h("select", { onchange: () => chooseField() }, ...drawing.fields.map(({ name }) => option(name)));
  const how = h("select", { onchange: () => prefill() });
  const value = h("textarea", { required: true, rows: 9, spellcheck: "false" });
  const names = drawing.nodes.filter(({ kind }) => kind !== "terminal").map(({ name }) => option(name));
  const node = h("select", {}, option("", "No node: the scheduled tasks stay"), ...names);
  const reason = reasonInput();
  const prefill = coalesce(async () => {
    value.value = "";
    value.readOnly = true;
    const wanted = how.value === "replace" && get("value", { id: thread, step, field: field.value });
    const current = await Promise.resolve(wanted).finally(() => (value.readOnly = false));
    const tooLarge = current && current.json.length > MAX_EDITABLE;
    value.placeholder = tooLarge ? "The value is too large to edit here. What you type replaces it." : "JSON";
    if (current && !tooLarge) value.value = current.json;
  });
  function chooseField() {
    const reducer = drawing.fields[field.selectedIndex]?.reducer;
    fill(how, option("replace", "Replace the value"), reducer && option("reduce", `Write through its reducer (${reducer})`));
    prefill();
  }
  chooseField();
  ask({
    title: "Edit state",
    note: "This adds a checkpoint and runs nothing. Open questions are asked again when you resume.",
    fields: [
      ["Field", field],
      ["How", how],
      ["Value", value],
      ["As if written by", node],
      ["Reason", reason],
    ],
    verb: "Save",
    submit() {
      const change = { field: field.value, value: value.value, replace: how.value === "replace", as_node: node.value };
      return post("update", { thread, step, ...change, reason: reason.value }).then(done);
    },
  });
}
