// Takes the docs' pictures. The flag -screenshots of TestPage runs it.
import { join } from "node:path";
import { launch, link } from "./chromium.js";

const DESKTOP = { viewport: { width: 1440, height: 900 } };
const PHONE = { viewport: { width: 390, height: 844 }, isMobile: true };

const browser = await launch();
async function take(name, options, fragment, ...ready) {
  const page = await browser.newPage({ ...options, locale: "en-GB" });
  await page.addInitScript(() => (localStorage["foldgraph.actor"] = "operator"));
  await page.goto(link(fragment));
  for (const selector of ready) await page.waitForSelector(selector);
  await page.screenshot({ path: join(process.argv[2], `${name}.png`) });
  await page.close();
}
await take(
  "inspector",
  DESKTOP,
  { thread: "tidal-power", step: 2 },
  ".verify.done",
  ".sealed",
  ".node[data-state=ran]",
  ".row .branch",
  ".threads a",
);
await take("conversation", DESKTOP, { thread: "chat-58" }, ".verify.done", ".call", ".threads a");
await take("threads", { viewport: { width: 1200, height: 700 } }, {}, ".waits .pill");
await take("inbox", PHONE, { token: process.env.BOB }, ".question");
await browser.close();
