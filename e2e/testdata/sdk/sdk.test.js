// Drives a server with LangGraph's own client. e2e/clients_test.go starts the server,
// with the graphs of internal/httpapi/testdata/graphs.
import assert from "node:assert/strict";
import { test } from "node:test";
import { Client } from "@langchain/langgraph-sdk";

const { FOLDGRAPH_URL: apiUrl, FOLDGRAPH_TOKEN: apiKey } = process.env;
assert(apiUrl && apiKey, "set FOLDGRAPH_URL and FOLDGRAPH_TOKEN");

/** @type {Client<any>} */
const client = new Client({ apiUrl, apiKey });
const { assistants, threads, runs, store } = client;

const newThread = async () => (await threads.create()).thread_id;

/** @param {AsyncIterable<{event: string, data: any, id?: string}>} stream */
async function collect(stream) {
  const parts = [];
  for await (const part of stream) parts.push(part);
  return parts;
}

/** @param {{event: string, data: any}[]} parts @param {string} event */
const dataOf = (parts, event) => parts.filter((part) => part.event === event).map((part) => part.data);

/** Lets the run of the graph "hold" go on. @param {string} thread */
async function release(thread) {
  const response = await fetch(`${apiUrl}/threads/${encodeURIComponent(thread)}/signal`, {
    method: "POST",
    headers: { authorization: `Bearer ${apiKey}` },
    body: JSON.stringify({ name: "go" }),
  });
  assert.equal(response.status, 200, await response.text());
}

/** @param {string} thread @param {string} run @param {string} status */
async function until(thread, run, status) {
  while ((await runs.get(thread, run)).status !== status) await new Promise((resolve) => setTimeout(resolve, 20));
}

test("a wrong token is refused", async () => {
  await assert.rejects(new Client({ apiUrl, apiKey: "wrong" }).threads.search(), { status: 401 });
});

test("assistants", async () => {
  const page = await assistants.search({ sortBy: "name", sortOrder: "asc", limit: 2, includePagination: true });
  assert.deepEqual([page.assistants.map((a) => a.graph_id), page.next], [["ask", "count"], "2"]);
  assert.equal((await assistants.get("count")).assistant_id, "count");
  assert.deepEqual((await assistants.getGraph("ask")).edges, [
    { source: "__start__", target: "approve", conditional: false },
    { source: "approve", target: "__end__", conditional: false },
  ]);
});

test("threads and search", async () => {
  const threadId = "用户 1/a.b*?";
  await threads.create({ threadId, metadata: { team: "search" } });
  await assert.rejects(threads.create({ threadId }), { status: 409 });
  await threads.create({ threadId, ifExists: "do_nothing" });
  assert.equal((await threads.getState(threadId)).checkpoint, null);
  await runs.wait(threadId, "count", { input: { n: 41 } });

  const copy = await threads.copy(threadId);
  const found = await threads.search({ metadata: { team: "search" }, values: { n: 42 }, status: "idle", sortBy: "thread_id", sortOrder: "asc" });
  assert.deepEqual(found.map((t) => t.thread_id), [copy.thread_id, threadId]);
  await threads.delete(threadId);
  await assert.rejects(threads.get(threadId), { status: 404 });
});

test("a streamed run, in every mode", async () => {
  const thread = await newThread();
  let created = "";
  const parts = await collect(runs.stream(thread, "count", {
    input: {},
    context: { user: "ann" },
    streamMode: ["values", "updates", "custom", "tasks", "checkpoints", "messages-tuple"],
    onRunCreated: (run) => { created = run.run_id; },
  }));
  assert.deepEqual([parts[0].event, parts[0].data.run_id], ["metadata", created]);
  assert.deepEqual(parts.at(-1)?.data, { run_id: created, status: "success" });
  assert.deepEqual(dataOf(parts, "values").at(-1), { log: ["first", "second"], n: 1, user: "ann" });
  assert.deepEqual(dataOf(parts, "updates").flatMap(Object.keys), ["first", "second"]);
  assert.deepEqual(dataOf(parts, "custom"), ["Hel", { content: "lo" }, { percent: 50 }]);
  assert.equal(dataOf(parts, "messages").map(([chunk]) => chunk.content).join(""), "lo");
  assert.deepEqual(dataOf(parts, "tasks").map((task) => task.name), ["first", "first", "second", "second"]);
  assert.deepEqual(dataOf(parts, "checkpoints").map((c) => c.next), [["first"], ["second"], []]);

  const lastEventId = parts.find((part) => part.event === "updates")?.id;
  const rest = await collect(runs.joinStream(thread, created, { lastEventId, streamMode: ["updates"] }));
  assert.deepEqual(dataOf(rest, "updates").flatMap(Object.keys), ["second"]);
});

test("a stream reconnects after its connection breaks", async () => {
  const thread = await newThread();
  let requests = 0;
  /** Breaks the first response after its first values. @type {typeof fetch} */
  const fragile = async (url, init) => {
    const response = await fetch(url, init);
    if (requests++ > 0 || !response.body) return response;
    const reader = response.body.getReader();
    let seen = "";
    const body = new ReadableStream({
      async pull(controller) {
        if (seen.includes("event: values")) {
          await release(thread);
          await reader.cancel();
          return controller.error(new TypeError("terminated"));
        }
        const { value } = await reader.read();
        seen += new TextDecoder().decode(value);
        controller.enqueue(value);
      },
    });
    return new Response(body, response);
  };
  const flaky = new Client({ apiUrl, apiKey, callerOptions: { fetch: fragile } });
  const parts = await collect(flaky.runs.stream(thread, "hold", { input: {}, reconnectDelayMs: () => 1 }));
  assert.equal(requests, 2);
  assert.deepEqual(parts.map((part) => part.event), ["metadata", "values", "values", "end"]);
  assert.deepEqual(dataOf(parts, "values"), [{ log: [] }, { log: ["went"] }]);
});

test("stateless runs, and failures", async () => {
  assert.deepEqual(await runs.wait(null, "count", { input: {} }), { log: ["first", "second"], n: 1, user: null });
  const run = await runs.create(null, "count", { input: {} });
  assert.equal(dataOf(await collect(runs.joinStream(null, run.run_id)), "values").length, 3);
  await assert.rejects(runs.wait(null, "count", { input: { n: -5 } }), /node_error: .*n is negative/);
  const [failure] = dataOf(await collect(runs.stream(null, "count", { input: { n: -5 } })), "error");
  assert.equal(failure.error, "node_error");
  await assert.rejects(runs.create(null, "count", { streamMode: "events" }), /422.*stream_mode/);
});

test("interrupts and resume", async () => {
  const thread = await newThread();
  const [pause] = dataOf(await collect(runs.stream(thread, "ask", { input: {}, streamMode: "updates" })), "updates");
  const state = await threads.getState(thread);
  assert.deepEqual(state.next, ["approve"]);
  assert.deepEqual(state.tasks[0].interrupts, pause.__interrupt__);
  assert.deepEqual((await threads.get(thread)).interrupts, { [state.tasks[0].id]: pause.__interrupt__ });
  const done = await runs.wait(thread, "ask", { command: { resume: false, update: { draft: "v2" } }, checkpoint: state.checkpoint });
  assert.deepEqual(done, { answer: false, draft: "v2", seen: "v2" });

  const poll = await newThread();
  /** @type {{__interrupt__: {id: string, value: string}[]}} */
  const { __interrupt__: asks } = /** @type {any} */ (await runs.wait(poll, "poll", { input: {} }));
  const resume = Object.fromEntries(asks.map(({ id, value }) => [id, value.toUpperCase()]));
  assert.deepEqual(await runs.wait(poll, "poll", { command: { resume } }), { votes: ["LEFT", "RIGHT"] });
});

test("a run's own breakpoint", async () => {
  const thread = await newThread();
  const parts = await collect(runs.stream(thread, "count", { input: {}, interruptBefore: ["second"], streamMode: "updates" }));
  assert.deepEqual(dataOf(parts, "updates").at(-1), { __interrupt__: [] });
  assert.deepEqual((await threads.getState(thread)).next, ["second"]);
  await runs.wait(thread, "count", { input: null, config: { recursion_limit: 25 } });
  assert.deepEqual((await threads.getState(thread)).values.log, ["first", "second"]);
});

test("subgraphs", async () => {
  const thread = await newThread();
  const parts = await collect(runs.stream(thread, "outer", { input: {}, streamMode: "updates", streamSubgraphs: true }));
  const [task] = (await threads.getState(thread, undefined, { subgraphs: true })).tasks;
  assert.deepEqual(parts.map((part) => part.event), ["metadata", `updates|inner:${task.id}`, "updates", "end"]);
  assert.deepEqual(task.state?.next, ["approve"]);
});

test("history, and time travel from a checkpoint", async () => {
  const thread = await newThread();
  await runs.wait(thread, "count", { input: {} });
  const history = await threads.getHistory(thread);
  assert.deepEqual(history.map((state) => state.next), [[], ["second"], ["first"]]);
  const { checkpoint } = history[1];
  assert.deepEqual(await threads.getState(thread, checkpoint), history[1]);
  assert.deepEqual(await threads.getState(thread, checkpoint.checkpoint_id ?? ""), history[1]);
  assert.deepEqual(await threads.getHistory(thread, { before: { configurable: checkpoint } }), [history[2]]);

  const { configurable } = await threads.updateState(thread, { values: { log: ["edit"] }, checkpoint });
  await runs.wait(thread, "count", { checkpointId: configurable?.checkpoint_id ?? undefined });
  assert.deepEqual((await threads.getState(thread)).values.log, ["first", "edit", "second"]);
  await collect(runs.stream(thread, "count", { input: null, checkpoint }));
  assert.deepEqual((await threads.getState(thread)).values.log, ["first", "second"]);
});

for (const [strategy, statuses, log] of /** @type {const} */ ([
  ["enqueue", ["success", "success"], ["one", "went", "two", "went"]],
  ["interrupt", ["success", "interrupted"], ["one", "two", "went"]],
  ["rollback", ["success", "interrupted"], ["two", "went"]],
])) {
  test(`double-texting with ${strategy}`, async () => {
    const thread = await newThread();
    await runs.create(thread, "hold", { input: { log: ["one"] } });
    await assert.rejects(runs.create(thread, "hold", { input: {}, multitaskStrategy: "reject" }), { status: 409 });
    const second = await runs.create(thread, "hold", { input: { log: ["two"] }, multitaskStrategy: strategy });
    if (strategy === "enqueue") {
      assert.equal(second.status, "pending");
      await release(thread);
    }
    await until(thread, second.run_id, "running");
    await release(thread);
    assert.deepEqual(await runs.join(thread, second.run_id), { log });
    assert.deepEqual((await runs.list(thread)).map((run) => run.status), statuses);
  });
}

for (const [action, log] of /** @type {const} */ ([["interrupt", ["one"]], ["rollback", []]])) {
  test(`cancel with ${action}`, async () => {
    const thread = await newThread();
    const { run_id: run } = await runs.create(thread, "hold", { input: { log: ["one"] } });
    assert.equal((await threads.get(thread)).status, "busy");
    const streamed = collect(runs.joinStream(thread, run));
    await runs.cancel(thread, run, true, action);
    assert.equal((await streamed).at(-1)?.data.status, "interrupted");
    assert.equal((await runs.get(thread, run)).status, "interrupted");
    assert.deepEqual((await threads.getState(thread)).values, { log });
  });
}

test("the store", async () => {
  const ann = ["users", "ann * >"];
  assert.equal(await store.getItem(ann, "drink"), null);
  await store.putItem(ann, "drink", { text: "likes green tea", rank: 1 }, { ttl: 60 });
  await store.putItem(["users", "bo"], "food", { text: "likes toast", rank: 2 });
  assert.deepEqual((await store.getItem(ann, "drink"))?.value, { text: "likes green tea", rank: 1 });
  const [best] = (await store.searchItems(["users"], { query: "tea" })).items;
  assert.deepEqual([best.key, typeof best.score], ["drink", "number"]);
  assert.deepEqual((await store.searchItems(["users"], { filter: { rank: { $gt: 1 } } })).items.map((item) => item.key), ["food"]);
  await store.deleteItem(ann, "drink");
  assert.deepEqual(await store.listNamespaces({ prefix: ["users"] }), { namespaces: [["users", "bo"]] });
});

test("what a chat page asks for besides runs", async () => {
  for (const path of ["/ok", "/info"]) assert.equal((await fetch(apiUrl + path)).status, 200);
  const thread = await newThread();
  const renamed = await threads.update(thread, { metadata: { title: "Hi 😀".slice(0, 4) } });
  assert.equal(renamed.metadata?.title, "Hi \ufffd");
  assert.equal(await threads.count({ metadata: renamed.metadata }), 1);
  assert.equal(await assistants.count({ graphId: "ask" }), 1);
  assert.equal((await assistants.getSchemas("ask")).graph_id, "ask");
  assert.deepEqual(Object.keys(await assistants.getSubgraphs("outer")), ["inner"]);

  const run = await runs.create(thread, "count", { input: {}, afterSeconds: 3600, config: { tags: ["a"] } });
  assert.equal(run.status, "pending");
  await runs.cancelMany({ threadId: thread, runIds: [run.run_id] });
  assert.equal((await runs.get(thread, run.run_id)).status, "interrupted");
  assert.deepEqual(await threads.prune([thread]), { pruned_count: 1 });
});
