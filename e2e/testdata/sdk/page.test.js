// Drives page.js in Chromium. e2e/clients_test.go starts the server, and scripts the model.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:http";
import { after, test } from "node:test";
import { Client } from "@langchain/langgraph-sdk";
import { build } from "esbuild";
import { chromium } from "playwright-core";

/** @typedef {import("playwright-core").Page} Page */

const { FOLDGRAPH_URL: url, FOLDGRAPH_TOKEN: key, RELEASE_URL: releaseUrl } = process.env;
assert(url && key && releaseUrl, "set FOLDGRAPH_URL, FOLDGRAPH_TOKEN and RELEASE_URL");
const server = { url, key };
const client = new Client({ apiUrl: url, apiKey: key });

const bundle = await build({ entryPoints: [`${import.meta.dirname}/page.js`], bundle: true, write: false, format: "esm" });
const site = createServer((request, response) => {
  const isScript = request.url === "/page.js";
  response.setHeader("content-type", isScript ? "text/javascript" : "text/html");
  response.end(isScript ? bundle.outputFiles[0].text : `<div id="chat"></div><script type="module" src="/page.js"></script>`);
});
await once(site.listen(0, "127.0.0.1"), "listening");
const { port } = /** @type {import("node:net").AddressInfo} */ (site.address());

const browser = await chromium.launch({
  executablePath: process.env.CHROMIUM ?? execFileSync("which", ["chromium"], { encoding: "utf8" }).trim(),
  args: ["--disable-gpu", "--disable-background-networking", "--disable-component-update"],
});
after(() => Promise.all([browser.close(), site.close()]));

/**
 * Runs a test on a new page, which must raise no error and have no request refused.
 * @param {string} name @param {Record<string, string>} options @param {(page: Page) => Promise<void>} body
 */
function scenario(name, options, body) {
  test(name, async () => {
    const page = await browser.newPage();
    /** @type {string[]} */
    const problems = [];
    page.setDefaultTimeout(60_000);
    page.on("pageerror", (error) => problems.push(String(error)));
    page.on("console", (line) => line.type() === "error" && problems.push(line.text()));
    try {
      await page.goto(`http://127.0.0.1:${port}/?${new URLSearchParams({ ...server, ...options })}`);
      await body(page);
    } finally {
      await page.close();
      assert.deepEqual(problems, []);
    }
  });
}

/** @param {Page} page @param {string} name */
const click = (page, name) => page.getByRole("button", { name, exact: true }).first().click();

/** @param {Page} page @param {string} text @param {string} [button] */
async function say(page, text, button = "Send") {
  await page.locator("input").fill(text);
  await click(page, button);
}

/** Waits for the last of some messages, and then wants no others. @param {Page} page @param {string[]} messages */
async function shows(page, messages, busy = false) {
  const last = page.locator(`main[aria-busy=${busy}] li:last-child`).getByText(messages.at(-1) ?? "", { exact: true });
  await last.waitFor();
  assert.deepEqual(await page.locator("li p").allTextContents(), messages);
}

scenario("send, and reload in mid-answer", {}, async (page) => {
  await say(page, "hello");
  const earlier = ["human: hello", "ai: Reply 1 to hello"];
  await shows(page, earlier);
  await say(page, "slowly");
  await shows(page, [...earlier, "human: slowly", "ai: Reply"], true);
  await page.reload();
  await shows(page, [...earlier, "human: slowly", "ai: Reply"], true);
  await fetch(releaseUrl);
  await shows(page, [...earlier, "human: slowly", "ai: Reply 1 to slowly"]);
});

scenario("stop, and go on", {}, async (page) => {
  await say(page, "stall");
  await shows(page, ["human: stall", "ai: Reply"], true);
  await Promise.all([page.waitForResponse(/\/cancel/), click(page, "Stop")]);
  await shows(page, ["human: stall"]);
  await say(page, "again");
  await shows(page, ["human: stall", "human: again", "ai: Reply 1 to again"]);
  const thread = await page.evaluate("sessionStorage.thread");
  assert.deepEqual((await client.runs.list(String(thread))).map((run) => run.status), ["success", "interrupted"]);
});

scenario("regenerate", { history: "" }, async (page) => {
  await say(page, "twice");
  await shows(page, ["human: twice", "ai: Reply 1 to twice"]);
  await click(page, "Regenerate");
  await shows(page, ["human: twice", "ai: Reply 2 to twice"]);
  await click(page, "Other branch");
  await shows(page, ["human: twice", "ai: Reply 1 to twice"]);
});

scenario("edit the first message", { history: "" }, async (page) => {
  await say(page, "typo");
  await shows(page, ["human: typo", "ai: Reply 1 to typo"]);
  await say(page, "mended", "Edit");
  await shows(page, ["human: mended", "ai: Reply 1 to mended"]);
  await page.reload();
  await shows(page, ["human: mended", "ai: Reply 1 to mended"]);
  await click(page, "Other branch");
  await shows(page, ["human: typo", "ai: Reply 1 to typo"]);
});

scenario("approve one of two tools", {}, async (page) => {
  await say(page, "refund");
  await page.getByRole("button", { name: "Approve refund" }).waitFor();
  await shows(page, ["human: refund", "ai:"]);
  await click(page, "Approve refund");
  await shows(page, ["human: refund", "ai:", "tool: found 7", "tool: refunded 7", "ai: All done"]);
  assert.equal(await page.locator("output").textContent(), "lookup completed, refund completed");
});
