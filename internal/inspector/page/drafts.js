// What is typed stays in the tab until it is sent, through any change of view and a reload.
const DRAFT = "foldgraph.draft:";

/** @param {string} key */
export const draft = (key) => sessionStorage.getItem(DRAFT + key);

/** @param {string} key @param {string} text */
export const saveDraft = (key, text) => sessionStorage.setItem(DRAFT + key, text);

/**
 * @template {HTMLInputElement | HTMLTextAreaElement | HTMLSelectElement} C
 * @param {string} key
 * @param {C} control
 */
export function kept(key, control) {
  control.value = draft(key) ?? control.value;
  control.addEventListener("input", () => saveDraft(key, control.value));
  return control;
}

/** @param {string} prefix Of the keys. */
export function forget(prefix) {
  for (const key of Object.keys(sessionStorage)) if (key.startsWith(DRAFT + prefix)) sessionStorage.removeItem(key);
}
