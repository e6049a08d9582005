// The program of a worker's second thread, which has the connection.

import { parentPort, workerData } from "node:worker_threads";

import { Connection } from "./connection.js";
import { FoldgraphError } from "./errors.js";
import type { Plan, ToUser } from "./messages.js";
import { Publisher } from "./publisher.js";
import { Puller } from "./queue.js";
import { Runner } from "./runner.js";

async function work(plan: Plan, runner: Runner): Promise<void> {
  const connection = await Connection.open(plan.options);
  const publisher = new Publisher(connection);
  const pullers = plan.queues.map((queue) => new Puller(queue.name, queue.concurrency, connection, publisher, runner));
  const pulling = Promise.all(pullers.map((puller) => puller.pullAll()));
  const lost = await Promise.race([runner.stopped, connection.nats.closed().then((error) => ({ error }))]);
  for (const puller of pullers) puller.stop();
  await pulling;
  await Promise.all(pullers.map((puller) => puller.drain(lost ? 0 : plan.drainMs))); // nothing could store their writes
  await connection.close();
  if (lost) throw new FoldgraphError("unavailable", `the NATS server has closed the connection: ${lost.error}`);
}

const port = parentPort!;
try {
  await work(workerData, new Runner(port));
} catch (error) {
  if (!(error instanceof FoldgraphError)) throw error;
  port.postMessage({ type: "failed", code: error.code, message: error.message } satisfies ToUser);
}
port.close();
