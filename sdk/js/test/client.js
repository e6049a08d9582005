// Drives the graph of e2e/protocol_node_test.go with the client, and prints what it sees.

import { Client } from "foldgraph";

const client = new Client();
const waiting = await client.run("relay", { text: "x".repeat(600_000) }, { thread: "t", timeoutMs: 50 });
const done = await client.signal("t", "go", { more: "y".repeat(600_000) }, { wait: true });
await client.run("relay", undefined, { thread: "u", wait: false });
const seen = [
  waiting.status,
  done.status,
  (done.values.text + done.values.more).length,
  (await client.state("t")).step,
  (await client.history("t")).length,
  (await client.cancel("u")).status,
  await client.state("nobody").catch((error) => error.code),
];
console.log(JSON.stringify(seen));
await client.close();
