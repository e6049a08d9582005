/** @import { Routes } from "./types" */
import { h } from "./dom.js";
import { ask } from "./dialog.js";

const TOKEN = "foldgraph.token";
const ACTOR = "foldgraph.actor";

export class Refusal extends Error {
  /** @param {number} status @param {string} message @param {string} [code] */
  constructor(status, message, code) {
    super(message);
    this.status = status;
    this.code = code;
  }
}

/** @param {string} token */
export const keepToken = (token) => sessionStorage.setItem(TOKEN, token);

/** The name that actions are recorded under; empty leaves it to the server. */
export const actor = {
  /** That of a user's token, which also fixes the name. */
  role: "",
  get: () => localStorage.getItem(ACTOR) ?? "",
  set: (/** @type {string} */ name) => localStorage.setItem(ACTOR, name.trim()),
};

/** @param {string} url @param {RequestInit} [init] */
async function send(url, init) {
  const token = sessionStorage.getItem(TOKEN) ?? "";
  const headers = { "Content-Type": "application/json", Authorization: `Bearer ${token.replace(/[^ -~]/g, "?")}` };
  const response = await fetch(`api/${url}`, { ...init, headers }).catch(() => {
    throw new Refusal(0, "The server cannot be reached.");
  });
  if (response.ok) return response.json();
  const body = await response.json().catch(() => ({}));
  throw new Refusal(response.status, body.message ?? `The server answered ${response.status}.`, body.code);
}

/** @type {Promise<unknown> | undefined} */
let unlocking;

function unlock() {
  const input = h("input", { type: "password", required: true, autocomplete: "off" });
  unlocking ??= ask({
    title: "Enter the token",
    note: "The server printed a link when it started. Open that link, or paste its token here.",
    fields: [["Token", input]],
    verb: "Unlock",
    required: true,
    submit() {
      keepToken(input.value.trim());
      return send("about");
    },
  }).finally(() => (unlocking = undefined));
  return unlocking;
}

/** @param {string} url @param {RequestInit} [init] */
async function request(url, init) {
  try {
    return await send(url, init);
  } catch (error) {
    if (!(error instanceof Refusal) || error.status !== 401) throw error;
    await unlock();
    return send(url, init);
  }
}

/**
 * @template {keyof Routes} R
 * @param {R} route
 * @param {Record<string, string | number | string[]>} query
 * @returns {Promise<Routes[R]>}
 */
export function get(route, query = {}) {
  const pairs = Object.entries(query).flatMap(([name, values]) => [values].flat().map((value) => [name, String(value)]));
  return request(`${route}?${new URLSearchParams(pairs)}`);
}

/**
 * @param {"answer" | "approve" | "resume" | "cancel" | "update" | "fork" | "rewind"} action
 * @param {Record<string, string | number | boolean>} body A value goes as the text that was typed.
 */
export async function post(action, body) {
  const act = (more = {}) => request(action, { method: "POST", body: JSON.stringify({ actor: actor.get(), ...body, ...more }) });
  try {
    await act();
  } catch (error) {
    if (!(error instanceof Refusal) || error.code !== "needs_override") throw error;
    await override(error, String(body.reason ?? ""), (reason) => act({ override: true, reason }));
  }
  dispatchEvent(new Event("acted"));
}

/**
 * Asks whether to go ahead past an approval. If not, it fails with the refusal.
 * @param {Refusal} refusal @param {string} typed @param {(reason: string) => Promise<unknown>} act
 */
async function override(refusal, typed, act) {
  const reason = h("input", { required: true, value: typed, placeholder: "It is kept in the log" });
  let done = false;
  await ask({
    title: "Override the approval?",
    note: `This was refused: ${refusal.message}. The history will show the override.`,
    fields: [["Reason for the override", reason]],
    verb: "Override",
    submit: () => act(reason.value).then(() => (done = true)),
  });
  if (!done) throw refusal;
}
