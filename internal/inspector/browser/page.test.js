// TestPage makes the threads, serves them, and runs this.
import assert from "node:assert/strict";
import { link } from "./chromium.js";
import "./people.js";
import { atStep, call, click, lit, scenario, sees, submit, valueOf } from "./scenario.js";

const MARKUP = `<img src=x onerror=alert(1)>"'&/../#?%`;
const BIG = "123456789012345678901234567890";

scenario("it asks for the token, and lists the threads that ask first", process.env.INSPECTOR, async (page) => {
  await submit(page, "Sign in", { Token: "wrong 用户" });
  await sees(page, "dialog .problem", "token");
  await submit(page, "Sign in", { Token: process.env.TOKEN });
  assert.equal(await page.locator(".threads h2").first().textContent(), "Waiting for an answer");
  await page.getByLabel("Waits for").selectOption("signal payment");
  await page.locator(".threads a").nth(1).waitFor({ state: "detached" });
  await sees(page, ".threads a", "paid waits for signal payment");
});

scenario("markup stays text, and big integers stay exact", link({ thread: MARKUP }), async (page) => {
  await atStep(page, 0);
  assert.ok(!page.url().includes(process.env.TOKEN));
  assert.equal(await page.locator("h1").textContent(), MARKUP);
  assert.equal(await valueOf(page, "big"), BIG);
  await sees(page, ".question", "</pre><script>alert(2)</script>");
  await sees(page, ".node .title", "<img src=x onerror=alert(1)>");

  await page.getByLabel("Acting as").fill("<b>editor</b>");
  await page.getByLabel("Answer", { exact: true }).fill(`[${BIG}1, "\\u202e"]`);
  await page.keyboard.press("Control+Enter");
  await sees(page, ".question .problem", "Choose Send as text or Send as JSON.");
  await click(page, "Send as JSON");
  await atStep(page, 1);
  assert.equal(await valueOf(page, "answer"), `[${BIG}1, "\\u202e"]`);
  await sees(page, ".incidents", "answered by <b>editor</b>");
  await sees(page, ".callout.failed", "<script>alert(2)</script>");
  await sees(page, ".node[data-state=failed]", "broken");

  await page.getByLabel("Search threads").fill("ONERROR #?%");
  await page.locator(".threads a").nth(1).waitFor({ state: "detached" });
  await page.locator(".threads a").click();
  assert.equal(await page.locator("h1").textContent(), MARKUP);
  assert.equal(await page.locator("body script, img[src=x], .incidents b").count(), 0);
});

scenario(
  "a step lights its nodes, and tells of attempts and branches",
  link({ thread: "tidal-power", step: 2 }),
  async (page) => {
    await sees(page, ".node[data-state=ran]");
    assert.deepEqual([await lit(page, "ran"), await lit(page, "next")], [["recall", "search"], ["write"]]);
    await sees(page, ".task", /3 attempts.*429 Too Many Requests/s);
    await sees(page, ".change[data-field=findings] .author", "search ×24");
    await click(page, "State");
    assert.deepEqual(await page.locator(".detail h3:visible").allTextContents(), ["State 4"]);
    await sees(page, "#step-3 .branch", "tidal-short");
    await sees(page, ".verify", "Verified");
    await sees(page, ".sealed", /^Sealed$/);
    assert.deepEqual(await page.locator(".row.abandoned .index").allTextContents(), ["5", "6", "7"]);
  },
);

scenario("the keyboard alone gets everywhere", link({ thread: "grid-storage" }), async (page) => {
  await atStep(page, 6);
  for (const [key, step] of Object.entries({ Home: 0, ArrowRight: 1, "Shift+ArrowRight": 6, ArrowLeft: 5 })) {
    await page.keyboard.press(key);
    await atStep(page, step);
  }
  await page.waitForURL(/step=5/);
  await page.getByRole("listbox").press("ArrowUp");
  await atStep(page, 4);
  await page.keyboard.press("Tab");
  await page.locator(".node[data-node=check]").press("Enter");
  await sees(page, ".kin", "subgraph of grid-storage");
  await sees(page, ".node", "extract");
  await page.keyboard.press("/");
  await page.keyboard.type("backfill\n");
  await sees(page, "h1", "backfill");
  await page.getByLabel("Search threads").press("Escape");
  await page.keyboard.press("?");
  await sees(page, "dialog", "Keyboard");
});

scenario("edit, resume, fork and rewind", link({ thread: "edited" }), async (page) => {
  await click(page, "Edit state");
  await page.getByLabel("Field", { exact: true }).selectOption("tokens");
  await page.waitForFunction(() => document.querySelector("dialog textarea").value === "2930");
  await submit(page, "Save", { Value: '"many"' });
  await sees(page, "dialog .problem", "tokens");
  await submit(page, "Save", { Value: BIG, Reason: "a correction" });
  await sees(page, ".detail .decision", /operator · claimed.*a correction/);
  assert.equal(await valueOf(page, "tokens"), BIG);
  assert.equal(await page.locator(".question").count(), 0);
  await sees(page, ".attention", "The edit is saved. The thread needs a resume");

  await click(page, "Resume");
  await submit(page, "Resume", { Reason: "the count is right now" });
  await sees(page, ".timeline", /Resumedoperator \(claimed\)the count is right now/);
  await click(page, "Yes");
  await sees(page, ".bar .pill", "done");
  await page.locator("#step-1").click();
  await atStep(page, 1);
  await click(page, "Rewind here");
  await submit(page, "Rewind", {});
  await sees(page, ".row[aria-selected=true]", "Rewind to step 1");

  await page.locator("#step-0").click();
  await atStep(page, 0);
  await click(page, "Fork here");
  await submit(page, "Fork", { "New thread": "../a fork" });
  await sees(page, ".kin", "fork of edited");
  await page.locator(".node[data-node=check]").click();
  await sees(page, ".crumbs", /facts.*has not run/);
});

scenario("it follows a run that another window starts, until a step is chosen", link({ thread: "live" }), async (page) => {
  const act = (action, body) => call(action, { thread: "live", ...body });
  await atStep(page, 1);
  await act("update", { step: 1, field: "until", value: "300", as_node: "tick" });
  await act("resume");
  await atStep(page, 301);
  await page.keyboard.press("Home");
  await act("rewind", { step: 7 });
  await sees(page, ".position", "0 / 302");
});

scenario("a waiting run is lit, and can be cancelled", link({ thread: "order-1042" }), async (page) => {
  await sees(page, ".node[data-state=waiting]", "paid");
  await click(page, "Cancel run");
  await submit(page, "Cancel the run", {});
  await sees(page, ".bar .pill", "cancelled");
});

scenario("a fan-out of 10,000 is one node, and its tasks are paged", link({ thread: "wide", step: 2 }), async (page) => {
  await sees(page, ".node[data-node=search] .badge", "×10,000");
  await click(page, "Next");
  await sees(page, ".detail .pager", "11–20 of 10,001");
  assert.ok((await page.locator("*").count()) < 2000);
});

scenario(
  "scrubbing 10,000 steps keeps the page small, and skips the steps passed over",
  link({ thread: "long" }),
  async (page) => {
    await atStep(page, "10,000");
    let asked = 0;
    page.on("request", (request) => (asked += Number(request.url().includes("/api/step"))));
    await page.getByRole("slider").evaluate((slider) => {
      for (let step = 5200; step >= 5000; step--) {
        slider.value = step;
        slider.dispatchEvent(new Event("input"));
      }
    });
    await atStep(page, "5,000");
    assert.equal(await valueOf(page, "n"), "5000");
    await sees(page, ".row[aria-selected=true]", "5,000");
    assert.ok(asked <= 2, `${asked} requests`);
    assert.ok((await page.locator(".row").count()) < 50);
  },
);

scenario("a large value is cut, and can be read to its end", link({ thread: "large" }), async (page) => {
  await atStep(page, 0);
  assert.ok((await page.locator("body").textContent()).length < 20_000);
  await page.locator(".question").getByText("Show all").click();
  await page.locator(".viewer").press("End");
  await sees(page, ".viewer", 'the end"');
  assert.ok((await page.locator(".viewer div").count()) < 100);
});

scenario("an export offers no action", link({}, process.env.EXPORTED), async (page) => {
  await sees(page, ".question", "Publish this draft?");
  await atStep(page, 8);
  assert.equal(await page.getByRole("button", { name: /^(yes|no)$|send|edit|resume|fork|rewind/i }).count(), 0);
});

scenario("a forged export is shown up to its fault", link({}, process.env.FORGED), async (page) => {
  await sees(page, ".callout.failed", "damaged");
  await atStep(page, 2);
  await page.locator(".verify.failed").click();
  await sees(page, "dialog", /step 3.*edited/);
});

scenario("an unknown thread is named", link({ thread: "nobody" }), (page) => sees(page, "main", 'unknown thread "nobody"'));

scenario(
  "it follows a dark system, and remembers a switch",
  link({ thread: "backfill" }),
  async (page) => {
    const red = () => page.evaluate(() => Number(getComputedStyle(document.body).backgroundColor.match(/\d+/)[0]));
    assert.ok((await red()) < 64);
    await click(page, "Switch between light and dark");
    await page.reload();
    await sees(page, "h1");
    assert.ok((await red()) > 192);
  },
  { colorScheme: "dark" },
);

scenario("two people approve, and a rewind asks for an override", link({ thread: "loan" }), async (page) => {
  const become = (name) => page.evaluate((name) => localStorage.setItem("foldgraph.actor", name), name);
  await sees(page, ".approvers", "It needs 2 approvals, not from <i>ann</i>");
  await become("bob");
  await page.getByLabel("Limit").fill("4,000");
  await click(page, "Approve");
  await sees(page, ".question .problem", "Limit needs a number");
  await page.getByLabel("Limit").fill("4000");
  await page.getByLabel("Note", { exact: true }).fill("within policy");
  await click(page, "Approve");
  await sees(page, ".approvers", "Approved so far by bob");
  await become("cat");
  await click(page, "Approve");
  await atStep(page, 1);
  assert.equal(await valueOf(page, "approved"), "true");
  assert.match(await valueOf(page, "answers"), /within policy/);
  await page.locator("#step-0").click();
  await atStep(page, 0);
  await sees(page, ".detail ol", /Approved approvebob · claimed.*within policy.*4000.*Approved approvecat/);
  await click(page, "Rewind here");
  await submit(page, "Rewind", {});
  await submit(page, "Override", { "Reason for the override": "a drill" });
  await atStep(page, 2);
  await sees(page, "#step-2", /override.*cat \(claimed\).*a drill/);
});
