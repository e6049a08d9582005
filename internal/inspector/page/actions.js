/** @import { Drawing, Wait } from "./types" */
import { actor, get, needName, post } from "./api.js";
import { ask } from "./dialog.js";
import { fill, h, option } from "./dom.js";
import { draft, kept, saveDraft } from "./drafts.js";
import { anyValue, formPart } from "./form.js";
import { plural } from "./format.js";
import { linkTo } from "./route.js";
import { coalesce, messageOf } from "./work.js";

const MAX_EDITABLE = 1e6; // characters, beyond which a text area crawls

const reasonInput = () => h("input", { placeholder: "Optional; it is kept in the log" });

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
    draft: `fork ${step} ${thread}`,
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
    draft: `rewind ${step} ${thread}`,
    submit: () => post("rewind", { thread, step, reason: reason.value }).then(done),
  });
}

/**
 * Asks for an action on some threads. One that refuses stops none of the others, and a second try is only for those that did.
 * @param {"cancel" | "resume" | "signal"} action
 * @param {string[]} threads
 * @param {{verb: string, note: string, fields?: [string, HTMLElement][], body?: () => Record<string, string>,
 *   done?: () => void}} spec
 */
function actOn(action, threads, { verb, note, fields = [], body, done }) {
  const reason = reasonInput();
  let left = threads;
  async function submit() {
    await needName();
    const shared = { reason: reason.value, ...body?.() };
    const refusals = new Map();
    for (const thread of left) await post(action, { thread, ...shared }).catch((error) => refusals.set(thread, messageOf(error)));
    left = [...refusals.keys()];
    const tally = threads.length > 1 ? [`Done for ${threads.length - left.length} of ${threads.length}. These refused:`] : [];
    if (left.length) throw new Error([...tally, ...left.map((thread) => `${thread}: ${refusals.get(thread)}`)].join("\n"));
    done?.();
  }
  const title = `${verb}: ${threads.length > 1 ? plural(threads.length, "thread") : threads[0]}`;
  ask({ title, note, fields: [...fields, ["Reason", reason]], verb, draft: `${action} ${threads}`, submit });
}

/** @param {string[]} threads */
export function cancel(threads) {
  const note = "Whatever has an undo is undone, and that is final. A run with nothing to undo can be resumed later.";
  actOn("cancel", threads, { verb: threads.length > 1 ? "Cancel the runs" : "Cancel the run", note });
}

/** @param {string[]} threads @param {() => void} [done] */
export const resume = (threads, done) =>
  actOn("resume", threads, { verb: "Resume", note: "A run goes on from where it stopped. This answers no question.", done });

/** @param {string[]} threads @param {Wait[]} waits */
export function signal(threads, waits) {
  const name = h("input", { required: true, class: "name", value: waits.find(({ kind }) => kind === "signal")?.name });
  const value = h("input", { placeholder: "Optional: text, a number or JSON" });
  actOn("signal", threads, {
    verb: "Send the signal",
    note: "It is kept until a node that waits for it takes it.",
    fields: [
      ["Signal", name],
      ["Value", value],
    ],
    body: () => ({ name: name.value, value: anyValue("Value", value.value.trim() || "null") }),
  });
}

export async function startRun() {
  const graphs = await get("graphs");
  if (!graphs.length) throw new Error("No graph is deployed. Deploy one with engine deploy FILE.");
  const graph = kept("start/graph", h("select", { onchange: () => chooseGraph() }, ...graphs.map(({ name }) => option(name))));
  const thread = h("input", { class: "name", placeholder: "Optional; by default a new ID" });
  const inputs = h("div");
  /** @type {import("./form.js").Part} */
  let input;
  function chooseGraph() {
    graph.selectedIndex = Math.max(0, graph.selectedIndex);
    input = formPart({ inputs: [], ...graphs[graph.selectedIndex], title: "Input" }, `start/input/${graph.value}`);
    fill(inputs, input.element);
  }
  chooseGraph();
  ask({
    title: "Start a run",
    note: "It runs on a new thread. A field that you leave empty keeps its default.",
    fields: [
      ["Graph", graph],
      ["Thread", thread],
    ],
    after: [inputs],
    verb: "Start",
    draft: "start",
    async submit() {
      const started = await post("start", { name: graph.value, thread: thread.value, value: input.read() ?? "{}" });
      location.hash = linkTo(started.thread);
    },
  });
}

/** @param {string} thread @param {number} step The last. @param {Drawing} drawing @param {() => void} done */
export function edit(thread, step, drawing, done) {
  const key = `edit ${step} ${thread}`;
  const field = kept(
    `${key}/field`,
    h("select", { onchange: () => chooseField() }, ...drawing.fields.map(({ name }) => option(name))),
  );
  const how = h("select", { onchange: () => prefill() });
  const valueKey = () => `${key}/${how.value}/${field.value}`;
  const oninput = () => saveDraft(valueKey(), value.value);
  /** @type {HTMLTextAreaElement} */
  const value = h("textarea", { required: true, rows: 9, spellcheck: "false", class: "name", oninput });
  const names = drawing.nodes.filter(({ kind }) => kind !== "terminal").map(({ name }) => option(name));
  const node = h("select", {}, option("", "No node: the scheduled tasks stay"), ...names);
  const reason = reasonInput();
  const prefill = coalesce(async () => {
    value.value = draft(valueKey()) ?? "";
    if (value.value) return;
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
    note: "This adds a checkpoint and runs nothing. The thread then needs a resume, which asks any open question again.",
    fields: [
      ["Field", field],
      ["How", how],
      ["Value", value],
      ["As if written by", node],
      ["Reason", reason],
    ],
    verb: "Save",
    draft: key,
    submit() {
      const change = { field: field.value, value: value.value, replace: how.value === "replace", as_node: node.value };
      return post("update", { thread, step, ...change, reason: reason.value }).then(done);
    },
  });
}
