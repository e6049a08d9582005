// What approvers and operators do. Each test that can starts its own threads.
import assert from "node:assert/strict";
import { link } from "./chromium.js";
import { atStep, call, click, scenario, sees, submit, valueOf } from "./scenario.js";

const { BOB, DAN } = process.env;
const PHONE = { viewport: { width: 360, height: 740 }, isMobile: true };
const HOME = link({});

const stateOf = (thread) => call(`thread?id=${thread}`);
const answersOf = async (thread) => (await stateOf(thread)).decisions.filter(({ kind }) => kind === "answer");
const go = (page, fragment) => page.evaluate((hash) => (location.hash = hash), String(new URLSearchParams(fragment)));
const fitsAcross = async (page) =>
  assert.ok((await page.evaluate(() => document.documentElement.scrollWidth)) <= page.viewportSize().width);
const press = (card, name) => card.getByRole("button", { name, exact: true }).click();

async function open(page, name, thread, input = {}) {
  await call("start", { name, thread, value: JSON.stringify(input) });
  await page.locator(".top").waitFor();
  await go(page, { thread });
}

scenario("a double click answers only the question that was seen", HOME, async (page) => {
  await open(page, "twice", "double");
  await click(page, "Yes");
  await sees(page, ".question", "Delete the account?");
  // However slow the double click, and even if the next button is under the pointer by then.
  const next = page.getByRole("button", { name: "Yes", exact: true });
  await next.click({ trial: true });
  await next.hover();
  await page.mouse.down({ clickCount: 2 });
  await page.mouse.up({ clickCount: 2 });
  await page.getByRole("button", { name: "No", exact: true }).dblclick();
  await sees(page, ".bar .pill", "done");
  assert.deepEqual(
    (await answersOf("double")).map(({ value }) => value.text),
    ["true", "false"],
  );
});

scenario("the loser of two answers is told who won, for good", HOME, async (page) => {
  await open(page, "twice", "contested");
  await page.route("**/api/answer", async (route) => {
    await call("answer", { ...route.request().postDataJSON(), actor: "ann", value: "false" });
    await route.continue();
  });
  await click(page, "Yes");
  await sees(page, ".question", "Delete the account?");
  await call("answer", {
    thread: "contested",
    interrupt: (await stateOf("contested")).questions[0].id,
    actor: "cat",
    value: "1",
  });
  await sees(page, ".verify", "Verified");
  await sees(page, ".receipt", "cat answered it");
  await sees(page, ".receipt.lost", "Your answer was not recorded. ann answered it: false");
});

scenario(
  "a note goes with any answer, under a name that the person gave",
  HOME,
  async (page) => {
    await open(page, "twice", "noted");
    await page.getByLabel("Answer", { exact: true }).fill("too long");
    await page.getByLabel("Note", { exact: true }).fill("and rude");
    await click(page, "No");
    await press(page.getByRole("dialog"), "Cancel");
    await sees(page, ".question .problem", "you gave no name");
    await click(page, "No");
    await submit(page, "Go on", { "Your name": "ann" });
    await sees(page, ".receipt.declined", "You answered no");
    assert.deepEqual(
      (await answersOf("noted")).map(({ actor, reason }) => [actor, reason]),
      [["ann", "too long\nand rude"]],
    );
  },
  { actor: "" },
);

scenario("a long draft leaves its question in view, and a change at its end shows", HOME, async (page) => {
  const draft = "Dear customer, ".repeat(140);
  await open(page, "twice", "letter", { draft: `${draft}yours truly` });
  await sees(page, ".question .long", "yours truly");
  const pane = await page.locator(".attention").boundingBox();
  for (const part of [
    page.locator(".question").getByText("Send the letter?"),
    page.getByRole("button", { name: "Yes", exact: true }),
  ]) {
    const { y, height } = await part.boundingBox();
    assert.ok(y >= pane.y && y + height <= pane.y + pane.height);
  }
  await call("update", { thread: "letter", step: 0, field: "draft", value: JSON.stringify(`${draft}yours never`) });
  await sees(page, ".change del", "yours truly");
  await sees(page, ".change ins", "yours never");
});

scenario("a forged last record gives a warning, and not its values", link({}, process.env.RENAMED), async (page) => {
  await sees(page, ".damage[role=alert]", /Do not rely on it.*it was edited/);
  await atStep(page, 3);
  await sees(page, ".bar .pill", "damaged");
  assert.doesNotMatch(await page.locator("body").textContent(), /mallory/);
});

scenario(
  "on a phone, an approver fills in a form, declines, and comes too late",
  link({ token: DAN }),
  async (page) => {
    const card = (customer) => page.locator(".callout", { hasText: customer });
    const [bakery, cycles, pottery] = ["12500", "4800", "900"].map((amount) => card(new RegExp(`Amount ?${amount}`)));
    await sees(page, ".identity", "<b>dan · user");
    await sees(page, ".question", /Approve payout.*CustomerHarbour BakeryIdentity checkedYes/);
    assert.doesNotMatch(await page.locator("main").textContent(), /[{}"]|not for approvers|payout-3/);
    await fitsAcross(page);

    await press(bakery, "Approve");
    await sees(page, ".problem", "Credit limit is needed.");
    await bakery.getByLabel("Credit limit").fill("5");
    await bakery.getByLabel("Credit limit").press("Enter");
    await press(bakery, "Approve");
    await sees(page, ".problem", "Credit limit must be at least 100.");
    await bakery.getByLabel("Credit limit").fill("105");
    await press(bakery, "Approve");
    await sees(page, ".problem", "data.limit");
    await bakery.getByLabel("Credit limit").fill("12345678901234567890");
    await bakery.getByLabel("Risk").selectOption("low");
    await bakery.getByLabel("Conditions 1").fill('a "guarantor"');
    await press(bakery, "Add another");
    await page.keyboard.type("7");
    await page.reload();
    await bakery.getByLabel("Note", { exact: true }).focus();
    for (const key of ["Tab", "Enter"]) await page.keyboard.press(key);
    await sees(page, ".receipt.approved", "You approved it");
    const [{ actor, grade, value }] = await answersOf("payout-311");
    const data = value.items.map(({ text, items }) => text ?? items.map((item) => item.text));
    assert.deepEqual([actor, grade, data], ["<b>dan", "authenticated", ["12345678901234567890", "low", ['a "guarantor"', "7"]]]);

    await cycles.getByLabel("Note", { exact: true }).fill("no accounts");
    await press(cycles, "Decline");
    await sees(page, ".receipt.declined", "You declined it");
    assert.equal((await answersOf("payout-312"))[0].reason, "no accounts");

    await pottery.getByLabel("Note", { exact: true }).fill("too small");
    const [{ id }] = (await stateOf("payout-313")).questions;
    await call("approve", { interrupt: id, value: '{"approved": true, "data": {"limit": 900}}' }, BOB);
    await click(page, "Refresh");
    await sees(page, ".inbox header", "Nothing is waiting for you.");
    await press(pottery, "Decline");
    await sees(page, ".receipt.lost", "Your answer was not recorded. bob approved it first");
    await click(page, "Threads");
    await sees(page, ".threads", "No threads found.");
  },
  PHONE,
);

scenario(
  "plain questions are answered in the inbox without JSON, and no button takes a press while cards move",
  link({ token: process.env.FAY }),
  async (page) => {
    const start = (draft) => call("start", { name: "twice", value: JSON.stringify({ draft }) }, process.env.FAY);
    const [{ thread }] = [await start("first"), await start("second")];
    const card = (hasText) => page.locator(".question", { hasText });
    async function appears(text) {
      do await click(page, "Refresh");
      while (!(await card(text).count()));
      return card(text);
    }
    await appears("second");
    await (await appears("first")).getByLabel("Answer", { exact: true }).fill('Say "hi"\nfirst');
    await fitsAcross(page);
    const liveAfterMove = page.evaluate(async () => {
      const { promise, resolve } = Promise.withResolvers();
      const look = () => document.querySelector(".receipt") && resolve(document.querySelectorAll("[data-answer]:enabled").length);
      new MutationObserver(look).observe(document.body, { childList: true, subtree: true });
      return promise;
    });
    await page.keyboard.press("Control+Enter");
    assert.equal(await liveAfterMove, 0);

    const next = await appears("Delete the account?");
    await next.getByLabel("Answer", { exact: true }).fill("42");
    await next.getByRole("button", { name: "Send as text" }).waitFor();
    await press(next, "Send as a number");
    await next.waitFor({ state: "detached" });
    await press(card("second"), "Yes");
    await sees(page, ".receipt.approved", "You answered yes");
    assert.deepEqual(
      (await answersOf(thread)).map(({ actor, value }) => [actor, value.kind, value.text]),
      [
        ["fay", "string", 'Say "hi"\nfirst'],
        ["fay", "integer", "42"],
      ],
    );
  },
  PHONE,
);

scenario("the name that is shown is the one that is recorded, when another tab changes it", HOME, async (page) => {
  await page.locator(".top").waitFor();
  await page.evaluate(() => window.open().localStorage.setItem("foldgraph.actor", "ann"));
  await page.waitForFunction(() => document.querySelector(".identity input").value === "ann");
});

scenario("an approver signs in at the issuer, and signs out", `${process.env.INSPECTOR}/#view=threads`, async (page) => {
  await page.getByRole("button", { name: "Sign in with 127.0.0.1" }).click();
  await sees(page, ".identity", "oidc:eve · user");
  assert.equal(page.url(), `${process.env.INSPECTOR}/ui/#view=threads`);
  await click(page, "Sign out");
  await sees(page, "dialog", "Sign in");
  await page.goto(`${process.env.INSPECTOR}/ui/?code=stale&state=other`);
  await sees(page, "dialog .problem", "it was not begun in this tab");
});

scenario("a conversation has its calls, and a call is confirmed in the inbox", link({ thread: "chat-58" }), async (page) => {
  await sees(page, ".call", /lookup.*OrderA-1042.*Result.*Delivered on 3 May/);
  assert.equal(await page.locator(".message").first().innerText(), "USER\nMy teapot came broken.\nThe order is A-1042.");
  await sees(page, ".conversation > footer", "36 tokens spent");
  await click(page, "Inbox");
  const card = page.locator(".question", { hasText: /Allow refund\?.*Amount49.9/ });
  await card.getByLabel("Note", { exact: true }).fill("Past the deadline.");
  await press(card, "Decline");
  await sees(page, ".receipt.declined");
  await page.goBack();
  await sees(page, ".call", /refund.*Past the deadline/s);
  await sees(page, ".row.declined", /Declined refund.*operator \(claimed\)/);
});

scenario(
  "a run is started, and its tokens come live as text",
  HOME,
  async (page) => {
    await click(page, "Start a run");
    await page.getByRole("dialog").getByLabel("Graph").selectOption("support");
    await submit(page, "Start", { Messages: `مرحبا slowly\n${"字".repeat(200)}${"x".repeat(200)}` });
    await sees(page, ".writing .message", "Patience");
    assert.equal(
      await page
        .locator(".message .prose")
        .first()
        .evaluate((text) => text.matches(":dir(rtl)") && text.scrollWidth <= text.clientWidth),
      true,
    );
    await fitsAcross(page);
    await fetch(process.env.RELEASE);
    await sees(page, ".bar .pill", "done");
    await sees(page, ".messages > :first-child .message", "Patience is <b>rewarded</b>.");
    await page.locator(".writing .message").waitFor({ state: "detached" });
  },
  PHONE,
);

scenario("filters are kept in the address, and a queue with no worker is marked", HOME, async (page) => {
  await sees(page, ".listed", /invoice-77.*no worker/);
  await page.getByLabel("Graph").selectOption("payout");
  await page.getByLabel("State field").fill("amount > 5000");
  await page.keyboard.press("Enter");
  await page.reload();
  await sees(page, ".listed", "payout-311");
  assert.equal(await page.locator(".listed").count(), 1);
  await page.locator(".listed a").click();
  await sees(page, "h1", "payout-311");
  assert.match(page.url(), /graph=payout&where=amount\+%3E\+5000&thread=payout-311/);
  await click(page, "Remove amount > 5000");
  await sees(page, ".listed", "payout-312");
});

scenario("a selection is signalled and cancelled, and the timeline tells of it", link({ graph: "booking" }), async (page) => {
  for (const thread of ["b1", "b2", "b3"]) await call("start", { name: "booking", thread, value: "{}" });
  await page.locator(".listed", { hasText: "signal confirmation" }).nth(2).waitFor();
  await page.getByLabel("Select b1").check();
  await click(page, "Signal");
  await submit(page, "Send the signal", { Value: "[by] phone" });
  await sees(page, "dialog .problem", "Value begins like JSON");
  await submit(page, "Send the signal", { Value: "by phone" });
  await sees(page, ".listed.done", "b1");
  await page.getByLabel("Select b1").uncheck();
  for (const thread of ["b2", "b3"]) await page.getByLabel(`Select ${thread}`).check();
  await click(page, "Cancel runs");
  await submit(page, "Cancel the runs", { Reason: "a duplicate" });
  await sees(page, ".listed.cancelled", "b3");
  await page.locator(".listed.cancelled a", { hasText: "b2" }).click();
  await sees(page, ".timeline", /abandoned slow.*Cancelled, to be undoneoperator \(claimed\)a duplicate.*reverse undoes pay/);
});

scenario("typed text survives a change of view", HOME, async (page) => {
  await open(page, "twice", "typed");
  await page.getByLabel("Note", { exact: true }).fill("half a thought");
  await click(page, "Edit state");
  await page.waitForFunction(() => document.querySelector("dialog textarea")?.value);
  await page.getByLabel("Value").fill('"half an edit"');
  await page.keyboard.press("Escape");
  await click(page, "Inbox");
  await sees(page, "h1", "Inbox");
  await page.goBack();
  await sees(page, "h1", "typed");
  assert.equal(await page.getByLabel("Note", { exact: true }).inputValue(), "half a thought");
  await click(page, "Edit state");
  await submit(page, "Save", {});
  await atStep(page, 1);
  assert.equal(await valueOf(page, "draft"), '"half an edit"');
});
