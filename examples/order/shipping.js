// A worker for the queue "shipping", on the stock NATS client.
import { env } from "node:process";
import { clearInterval, setInterval } from "node:timers";
import { jetstream } from "@nats-io/jetstream";
import { connect } from "@nats-io/transport-node";

/** @typedef {{key: string, ticket: string, publish_to: string, state: {order: {order_id: string}}}} Task */

const nc = await connect({ servers: env.NATS_URL?.split(","), token: env.NATS_TOKEN, maxReconnectAttempts: -1 });
const js = jetstream(nc);
const queue = await js.consumers.get("FG_TASKS", "shipping");

for await (const msg of await queue.consume({ max_messages: 1 })) {
  const task = /** @type {Task} */ (msg.json());
  const heartbeat = setInterval(() => msg.working(), 5000);
  const tracking = `JS-${task.state.order.order_id}`; // book the parcel here, with task.key as its idempotency key
  await js
    .publish(task.publish_to, JSON.stringify({ ticket: task.ticket, update: { tracking } }))
    .then(() => msg.ack(), () => msg.nak(1000))
    .finally(() => clearInterval(heartbeat));
}
