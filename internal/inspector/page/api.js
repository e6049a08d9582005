/** @import { Routes } from "./types" */
import { h } from "./dom.js";
import { ask } from "./dialog.js";

const TOKEN = "foldgraph.token";
const ACTOR = "foldgraph.actor";

export class Refusal extends Error {
  /** @param {number} status @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** @param {string} token */
export const keepToken = (token) => sessionStorage.setItem(TOKEN, token);

/** The name that actions are recorded under; empty leaves it to the server. */
export const actor = {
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
  throw new Refusal(response.status, body.message ?? `The server answered ${response.status}.`);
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
 * @param {"answer" | "resume" | "cancel" | "update" | "fork" | "rewind"} action
 * @param {Record<string, string | number | boolean>} body A value goes as the text that was typed.
 */
export async function post(action, body) {
  await request(action, { method: "POST", body: JSON.stringify({ actor: actor.get(), ...body }) });
  dispatchEvent(new Event("acted"));
}
