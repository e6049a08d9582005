"""The Python worker of BenchmarkWorkers in e2e."""

import os

from foldgraph import Task, Worker

worker = Worker()


@worker.task(os.environ.get("QUEUE", "count"))
def count(task: Task) -> dict[str, int]:
    return {"n": 1}


worker.run()
