// Takes the README's picture. The flag -screenshot of TestPage runs it.
import { launch, link } from "./chromium.js";

const browser = await launch();
const page = await browser.newPage({ viewport: { width: 1440, height: 900 }, locale: "en-GB" });
await page.goto(link({ thread: "tidal-power", step: 2 }));
for (const ready of [".verify.done", ".task", ".node[data-state=ran]", ".row .branch", ".threads a"])
  await page.waitForSelector(ready);
await page.screenshot({ path: process.argv[2] });
await browser.close();
