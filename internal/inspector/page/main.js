import { actor, get, keepToken } from "./api.js";
import { button, fill, h, named } from "./dom.js";
import { showInbox } from "./inbox.js";
import { listenToKeys, showKeys } from "./keys.js";
import { currentRoute, linkTo } from "./route.js";
import { themeSwitch } from "./theme.js";
import { ThreadView } from "./thread.js";
import { ThreadList } from "./threads.js";
import { messageOf, notice } from "./work.js";

/** Moves a token out of the address, and so out of the history and of copied links. */
function takeToken() {
  const { token, thread, step } = currentRoute();
  if (!token) return;
  keepToken(token);
  history.replaceState(null, "", thread ? linkTo(thread, step) : location.pathname);
}

/** @param {import("./types").About} about */
function identity({ writable, actor: fallback, role }) {
  if (role) return h("small", { title: "Your token gives this name and role" }, named(fallback), ` · ${role}`);
  if (!writable) return h("span", "pill cancelled", "read-only");
  /** @type {HTMLInputElement} */
  const name = h("input", { value: actor.get(), placeholder: fallback, oninput: () => actor.set(name.value) });
  return h("label", { title: "The name that your answers and edits are recorded under" }, "Acting as", name);
}

/** @param {import("./types").About} about @param {HTMLElement} theme */
function start(about, theme) {
  /** @type {ThreadView | undefined} */
  let view;
  actor.role = about.role ?? "";
  const welcome = h("main", "thread", h("p", "empty", "Threads appear here as soon as they run."));
  const list = new ThreadList((first) => !view && first && location.replace(linkTo(first)));
  const keys = button("?", showKeys, { class: "icon quiet", "aria-label": "Keyboard shortcuts" });
  const brand = h(
    "header",
    {},
    h("img", { src: "icon.svg", alt: "" }),
    h("b", {}, "foldgraph"),
    h("span", "muted grow", "inspector"),
    !!about.role && about.writable && button("Approvals", showInbox),
  );
  fill(
    document.body,
    h("aside", {}, brand, list.element, h("footer", {}, identity(about), h("span", "grow"), theme, keys)),
    welcome,
    notice,
  );

  function navigate() {
    takeToken();
    const { thread, step } = currentRoute();
    if (!thread) return;
    if (thread === view?.id) return view.choose(step ?? Infinity);
    const old = view?.element ?? welcome;
    view?.close();
    view = new ThreadView(thread, step, about.writable);
    old.replaceWith(view.element);
    list.mark(thread);
    document.title = `${thread} · foldgraph`;
  }
  addEventListener("hashchange", navigate);
  listenToKeys(list, () => view);
  navigate();
}

const theme = themeSwitch();
takeToken();
get("about").then(
  (about) => start(about, theme),
  (error) => fill(document.body, h("p", "empty", messageOf(error))),
);
