/** @import { Piece, Routes } from "./types" */
import { h } from "./dom.js";
import { ask } from "./dialog.js";
import { signIn, token } from "./login.js";

const ACTOR = "foldgraph.actor";

export class Refusal extends Error {
  /** @param {number} status @param {string} message @param {string} [code] */
  constructor(status, message, code) {
    super(message);
    this.status = status;
    this.code = code;
  }
}

/** The name that actions are recorded under. */
export const actor = {
  /** That of a user's token, which also fixes the name. */
  role: "",
  get: () => localStorage.getItem(ACTOR) ?? "",
  set: (/** @type {string} */ name) => localStorage.setItem(ACTOR, name.trim()),
};

/** @param {string} url @param {RequestInit} [init] */
async function send(url, init) {
  const headers = { "Content-Type": "application/json", Authorization: `Bearer ${token.get().replace(/[^ -~]/g, "?")}` };
  const response = await fetch(`api/${url}`, { ...init, headers }).catch(() => {
    throw new Refusal(0, "The server cannot be reached.");
  });
  if (response.ok) return response;
  const body = await response.json().catch(() => ({}));
  throw new Refusal(response.status, body.message ?? `The server answered ${response.status}.`, body.code);
}

/** @type {Promise<Response> | undefined} It ends in a reload. */
let signingIn;

/** @param {string} url @param {RequestInit} [init] */
function request(url, init) {
  return send(url, init).catch((error) => {
    if (error.status !== 401) throw error;
    return (signingIn ??= signIn(() => send("about")));
  });
}

/**
 * @template {keyof Routes} R
 * @param {R} route
 * @param {Record<string, string | number | string[]>} query
 * @returns {Promise<Routes[R]>}
 */
export async function get(route, query = {}) {
  const pairs = Object.entries(query).flatMap(([name, values]) => [values].flat().map((value) => [name, String(value)]));
  return (await request(`${route}?${new URLSearchParams(pairs)}`)).json();
}

/**
 * Yields what a thread's models write, until its run stops.
 * @param {string} id @param {AbortSignal} signal
 * @returns {AsyncGenerator<Piece[]>}
 */
export async function* live(id, signal) {
  const { body } = await request(`live?${new URLSearchParams({ id })}`, { signal });
  const reader = body?.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let read = await reader?.read(); read?.value; read = await reader?.read()) {
    const lines = (rest + read.value).split("\n");
    rest = lines.pop() ?? "";
    yield await new Response(`[${lines.join()}]`).json();
  }
}

/** The server's own token names nobody, so nothing is done with it before the person has given a name. */
export async function needName() {
  if (actor.role || actor.get()) return;
  const name = h("input", { required: true, pattern: ".*\\S.*", autocomplete: "username" });
  await ask({
    title: "Who are you?",
    note: "What you do here is recorded under this name.",
    fields: [["Your name", name]],
    verb: "Go on",
    submit: async () => actor.set(name.value),
  });
  if (!actor.get()) throw new Error("Nothing was recorded, since you gave no name.");
  dispatchEvent(new Event("named"));
}

/**
 * @param {"answer" | "approve" | "start" | "signal" | "resume" | "cancel" | "update" | "fork" | "rewind"} action
 * @param {Record<string, string | number | boolean>} body A value goes as the text that was typed.
 * @returns {Promise<{thread: string}>}
 */
export async function post(action, body) {
  await needName();
  const act = (more = {}) => request(action, { method: "POST", body: JSON.stringify({ actor: actor.get(), ...body, ...more }) });
  const response = await act().catch((error) => {
    if (error.code !== "needs_override") throw error;
    return override(error, String(body.reason ?? ""), (reason) => act({ override: true, reason }));
  });
  dispatchEvent(new Event("acted"));
  return response.json();
}

/**
 * Asks whether to go ahead past an approval. If not, it fails with the refusal.
 * @param {Refusal} refusal @param {string} typed @param {(reason: string) => Promise<Response>} act
 */
async function override(refusal, typed, act) {
  const reason = h("input", { required: true, value: typed, placeholder: "It is kept in the log" });
  /** @type {Response | undefined} */
  let done;
  await ask({
    title: "Override the approval?",
    note: `This was refused: ${refusal.message}. The history will show the override.`,
    fields: [["Reason for the override", reason]],
    verb: "Override",
    submit: () => act(reason.value).then((response) => (done = response)),
  });
  if (!done) throw refusal;
  return done;
}
