// Signing in: with a token, or at the OIDC issuer by an authorization code with PKCE.
import { ask } from "./dialog.js";
import { button, h } from "./dom.js";
import { messageOf, report } from "./work.js";

const TOKEN = "foldgraph.token";
const LOGIN = "foldgraph.login";

export const token = {
  get: () => sessionStorage.getItem(TOKEN) ?? "",
  set: (/** @type {string} */ text) => sessionStorage.setItem(TOKEN, text),
};

/** @param {Uint8Array} bytes */
const base64url = (bytes) =>
  btoa(String.fromCharCode(...bytes))
    .replaceAll("+", "-")
    .replaceAll("/", "_")
    .replaceAll("=", "");
const secret = () => base64url(crypto.getRandomValues(new Uint8Array(32)));
const redirect = location.origin + location.pathname;

/** @param {URL} issuer */
async function leaveFor(issuer) {
  if (!isSecureContext) throw new Error("To sign in this way, the page must be served over HTTPS.");
  const [state, verifier] = [secret(), secret()];
  sessionStorage.setItem(LOGIN, String(new URLSearchParams({ state, verifier, view: location.hash })));
  const challenge = base64url(new Uint8Array(await crypto.subtle.digest("SHA-256", new TextEncoder().encode(verifier))));
  const more = { redirect_uri: redirect, state, code_challenge: challenge, code_challenge_method: "S256" };
  for (const [name, value] of Object.entries(more)) issuer.searchParams.set(name, value);
  location.assign(issuer);
}

let failure = "";

/** Finishes a sign-in, if the issuer has just sent the browser back. */
export async function comeBack() {
  const reply = new URLSearchParams(location.search);
  if (!reply.has("state")) return;
  const begun = new URLSearchParams(sessionStorage.getItem(LOGIN) ?? "");
  sessionStorage.removeItem(LOGIN);
  history.replaceState(null, "", redirect + (begun.get("view") ?? ""));
  try {
    if (reply.get("state") !== begun.get("state")) throw new Error("it was not begun in this tab");
    if (reply.has("error")) throw new Error(reply.get("error_description") ?? reply.get("error") ?? "");
    const body = JSON.stringify({ code: reply.get("code"), verifier: begun.get("verifier"), redirect });
    const answer = await (await fetch("login", { method: "POST", body })).json();
    if (!answer.token) throw new Error(answer.message);
    token.set(answer.token);
  } catch (error) {
    failure = `The sign-in failed: ${messageOf(error)}`;
  }
}

/** Asks who this is, and then loads the page again as them. @param {() => Promise<unknown>} check Tries the token. */
export async function signIn(check) {
  const { url } = await (await fetch("login")).json();
  const issuer = url && new URL(url);
  const input = h("input", { type: "password", required: true, autocomplete: "off" });
  await ask({
    title: "Sign in to foldgraph",
    before: [
      failure && h("p", "problem", failure),
      issuer && button(`Sign in with ${issuer.host}`, () => leaveFor(issuer).catch(report), { class: "primary" }),
    ],
    note: `${issuer ? "Or paste" : "Paste"} the token that you were given.`,
    fields: [["Token", input]],
    verb: "Sign in",
    required: true,
    submit() {
      token.set(input.value.trim());
      return check();
    },
  });
  location.reload();
  return new Promise(() => {});
}

/** Forgets the token, and all that was typed with it. */
export function signOut() {
  sessionStorage.clear();
  location.replace(redirect);
}
