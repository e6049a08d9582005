// The JavaScript worker of BenchmarkWorkers in e2e.

import { Worker } from "foldgraph";

await new Worker().task(process.env.QUEUE ?? "count", () => ({ n: 1 })).run();
