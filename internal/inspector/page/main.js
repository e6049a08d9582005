/** @import { About } from "./types" */
import { actor, get } from "./api.js";
import { button, fill, h, named } from "./dom.js";
import { Inbox } from "./inbox.js";
import { listenToKeys, showKeys } from "./keys.js";
import { comeBack, signOut, token } from "./login.js";
import { currentRoute, linkTo, linkWith } from "./route.js";
import { themeSwitch } from "./theme.js";
import { ThreadView } from "./thread.js";
import { ThreadList } from "./threads.js";
import { messageOf, notice } from "./work.js";

/** Moves a token out of the address, and so out of the history and of copied links. Reports whether there was one. */
function takeToken() {
  const given = currentRoute().token;
  if (!given) return false;
  token.set(given);
  history.replaceState(null, "", linkWith({ token: "" }));
  return true;
}

/** @param {About} about */
function identity({ writable, actor: user, role }) {
  if (role) return h("small", { class: "identity", title: "Your token gives this name and role" }, named(user), ` · ${role}`);
  if (!writable) return h("span", "pill cancelled", "read-only");
  /** @type {HTMLInputElement} */
  const name = h("input", {
    value: actor.get(),
    placeholder: "your name",
    oninput: () => actor.set(name.value),
    onchange: () => dispatchEvent(new Event("acted")), // the inbox is that name's
  });
  // All tabs share the name, so each must show a change that another makes.
  for (const event of ["named", "storage"]) addEventListener(event, () => (name.value = actor.get()));
  return h("label", { class: "identity", title: "The name that your answers and edits are recorded under" }, "Acting as", name);
}

/** @param {About} about @param {HTMLElement} theme */
function start(about, theme) {
  /** @type {ThreadView | Inbox | undefined} */
  let view;
  actor.role = about.role ?? "";
  const home = about.role === "user" && about.writable ? "inbox" : "threads";
  // An export of one thread opens on that.
  const list = new ThreadList(
    about.writable,
    (only) => !about.writable && !location.hash.slice(1) && location.replace(linkTo(only)),
  );
  const tab = (/** @type {string} */ name, /** @type {string} */ label) => {
    const go = () => (location.hash = linkWith({ view: name === home ? "" : name, thread: "", step: "" }));
    return button(label, go, { "data-view": name });
  };
  const tabs = [...(about.writable ? [tab("inbox", "Inbox")] : []), tab("threads", "Threads")];
  const top = h(
    "header",
    "top",
    h("img", { src: "icon.svg", alt: "" }),
    h("b", {}, "foldgraph"),
    h("nav", { class: "grow", "aria-label": "Views" }, ...tabs),
    identity(about),
    !!about.role && button("Sign out", signOut, { class: "quiet" }),
    theme,
    button("?", showKeys, { class: "icon quiet keys-help", "aria-label": "Keyboard shortcuts" }),
  );
  fill(document.body, top, list.element, notice);

  function navigate() {
    if (takeToken()) return location.reload();
    const { thread, step, view: wanted = home } = currentRoute();
    const name = thread ? "thread" : wanted === "inbox" && about.writable ? "inbox" : "threads";
    document.body.dataset.view = name;
    document.title = `${thread || (name === "inbox" ? "Inbox" : "Threads")} · foldgraph`;
    for (const tab of tabs) tab.ariaPressed = String(tab.dataset.view?.startsWith(name));
    list.follow();
    if (view instanceof ThreadView && view.id === thread) return view.choose(step ?? Infinity);
    view?.close();
    view?.element.remove();
    view = thread ? new ThreadView(thread, step, about.writable) : name === "inbox" ? new Inbox() : undefined;
    if (view) list.element.after(view.element);
  }
  addEventListener("hashchange", navigate);
  listenToKeys(list, () => (view instanceof ThreadView ? view : undefined));
  navigate();
}

const theme = themeSwitch();
document.body.append(notice);
takeToken();
comeBack()
  .then(() => get("about"))
  .then(
    (about) => start(about, theme),
    (error) => fill(document.body, h("p", "empty", messageOf(error))),
  );
