/** @import { Child } from "./dom.js" */
import { button, fill, h } from "./dom.js";
import { forget, kept } from "./drafts.js";
import { messageOf } from "./work.js";

/** Opens a modal dialog, which removes itself when it closes. @param {string} title @param {Child[]} children */
export function modal(title, ...children) {
  /** @type {HTMLDialogElement} */
  const dialog = h("dialog", { "aria-label": title, onclose: () => dialog.remove() }, h("h2", {}, title), ...children);
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/** @param {HTMLElement} inside */
export const closeButton = (inside, label = "Close") => button(label, () => inside.closest("dialog")?.close());

/**
 * Makes a form submit once at a time, also by Ctrl+Enter, and show a refusal without losing what was typed.
 * @param {HTMLFormElement} form
 * @param {(submitter: HTMLElement | null) => Promise<unknown>} submit
 */
export function submitting(form, submit) {
  const problem = h("p", { class: "problem", role: "alert" });
  form.addEventListener("keydown", (event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && form.requestSubmit());
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (form.ariaBusy) return;
    form.ariaBusy = "true";
    fill(problem);
    await submit(event.submitter).catch((error) => fill(problem, messageOf(error)));
    form.ariaBusy = null;
  });
  return problem;
}

/** @param {string} label @param {HTMLElement} control */
export function labelled(label, control) {
  control.ariaLabel = label;
  return h("label", {}, h("span", {}, label), control);
}

/**
 * Shows a form in a dialog, and resolves when that closes. With a draft, which is a key, what is typed is kept until it is sent.
 * @param {{title: string, note: string, fields: [string, HTMLElement][], verb: string, required?: boolean,
 *   draft?: string, before?: Child[], after?: Child[], submit: () => Promise<unknown>}} spec
 */
export function ask({ title, note, fields, verb, required, draft, before = [], after = [], submit }) {
  const form = h("form");
  const problem = submitting(form, async () => {
    await submit();
    if (draft) forget(`${draft}/`);
    dialog.close();
  });
  for (const [label, control] of fields) if (draft && control instanceof HTMLInputElement) kept(`${draft}/${label}`, control);
  fill(
    form,
    ...before,
    h("p", "muted", note),
    ...fields.map(([label, control]) => labelled(label, control)),
    ...after,
    problem,
    h("footer", {}, !required && closeButton(form, "Cancel"), h("button", "primary", verb)),
  );
  const dialog = modal(title, form);
  if (required) dialog.setAttribute("closedby", "none");
  return new Promise((resolve) => dialog.addEventListener("close", resolve));
}
