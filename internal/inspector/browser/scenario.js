import assert from "node:assert/strict";
import { after, test } from "node:test";
import { launch } from "./chromium.js";

const browser = await launch();
after(() => browser.close());

/** Runs a test on a new page, which must raise no error, open no alert and ask no other host. */
export function scenario(name, url, body, { actor = "operator", ...options } = {}) {
  test(name, async () => {
    const page = await browser.newPage({ viewport: { width: 1440, height: 900 }, ...options });
    const problems = [];
    page.setDefaultTimeout(90_000);
    page.on("pageerror", (error) => problems.push(error.stack));
    page.on("dialog", (dialog) => problems.push(`alert ${dialog.message()}`) && dialog.dismiss());
    page.on("console", (line) => line.type() === "error" && !/status of 4\d\d/.test(line.text()) && problems.push(line.text()));
    page.on(
      "request",
      (request) =>
        [url, process.env.ISSUER].some((own) => request.url().startsWith(new URL(own).origin)) || problems.push(request.url()),
    );
    await page.addInitScript(() => {
      const note = () =>
        document.querySelector(".notice")?.textContent && console.error(document.querySelector(".notice").textContent);
      new MutationObserver(note).observe(document, { childList: true, subtree: true });
    });
    await page.addInitScript((actor) => actor && (localStorage["foldgraph.actor"] ??= actor), actor);
    try {
      await page.goto(url);
      await body(page);
    } finally {
      await page.close();
      assert.deepEqual(problems, []);
    }
  });
}

export const sees = (page, selector, hasText) => page.locator(selector, { hasText }).first().waitFor();
export const click = (page, name) => page.getByRole("button", { name, exact: true }).click();
export const atStep = (page, step) => sees(page, ".detail h2", new RegExp(`^Step ${step}$`));
export const valueOf = (page, field) => page.locator(`.field[data-field=${field}] pre`).textContent();
export const lit = (page, state) =>
  page.locator(`.node[data-state=${state}]`).evaluateAll((nodes) => nodes.map((node) => node.dataset.node));

export async function submit(page, verb, fields) {
  for (const [label, value] of Object.entries(fields))
    await page.getByRole("dialog").getByLabel(label, { exact: true }).fill(value);
  await page.getByRole("dialog").getByRole("button", { name: verb, exact: true }).click();
}

/** Calls the page's routes as another window would. With a body it is an action. */
export async function call(route, body, token = process.env.TOKEN) {
  const init = { method: body ? "POST" : "GET", headers: { Authorization: `Bearer ${token}` }, body: JSON.stringify(body) };
  const response = await fetch(`${process.env.INSPECTOR}/ui/api/${route}`, init);
  assert.equal(response.status, 200, await response.clone().text());
  return response.json();
}
