/** @import { Approval } from "./types" */
import { submitting } from "./dialog.js";
import { fill, h, named } from "./dom.js";
import { plural } from "./format.js";
import { inline } from "./value.js";

/** @param {string[]} names */
const list = (names) => names.flatMap((name, i) => [i > 0 && ", ", named(name)]);

/** Who may answer, and who has. @param {Approval} approval */
export function approvers({ group, not, need, by, signed }) {
  return h(
    "p",
    "approvers",
    `It needs ${plural(need, signed ? "signed approval" : "approval")}`,
    ...(group ? [" from ", named(group)] : []),
    ...(not.length ? [", not from ", ...list(not)] : []),
    ...(by.length ? [". Approved so far by ", ...list(by)] : []),
    ".",
  );
}

/**
 * @param {Pick<Approval, "form" | "signed">} approval
 * @param {(answer: {value: string, reason: string}) => Promise<unknown>} send
 */
export function approvalForm({ form: schema, signed }, send) {
  if (signed) return h("small", {}, "Only your own key can sign an answer: use ", h("code", {}, "engine resume --sign"), ".");
  const data = h("textarea", { rows: 2, spellcheck: "false", "aria-label": "Data", placeholder: "Data for the form, as JSON" });
  const reason = h("input", { "aria-label": "Note", placeholder: "A note; it is kept in the log" });
  const form = h("form");
  const problem = submitting(form, async (button) => {
    const approved = button?.dataset.answer;
    if (!approved) throw new Error("Choose Approve or Decline.");
    const typed = data.value.trim();
    const value = typed ? `{"approved": ${approved}, "data": ${typed}}` : approved;
    return send({ value, reason: reason.value });
  });
  // Enter in the note would press the first button, and so approve.
  reason.addEventListener("keydown", (event) => event.key === "Enter" && event.preventDefault());
  return fill(
    form,
    schema && h("small", {}, "Its form: ", inline(schema)),
    schema && data,
    reason,
    h(
      "div",
      "line",
      h("button", { class: "primary", "data-answer": "true" }, "Approve"),
      h("button", { "data-answer": "false" }, "Decline"),
    ),
    problem,
  );
}
