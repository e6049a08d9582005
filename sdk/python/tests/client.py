"""Drives the graph of e2e/protocol_node_test.go with the client, and prints what it sees."""

import asyncio
import json

from foldgraph import Client, Error


async def main(client: Client) -> list[object]:
    waiting = await client.arun("relay", {"text": "x" * 600_000}, thread="t", timeout=0.05)
    done = await client.asignal("t", "go", {"more": "y" * 600_000}, wait=True)
    return [waiting["status"], done["status"], len(done["values"]["text"] + done["values"]["more"])]


with Client() as client:
    seen = asyncio.run(main(client))
    seen += [client.state("t")["step"], len(client.history("t"))]
    client.run("relay", thread="u", wait=False)
    seen.append(client.cancel("u")["status"])
    try:
        client.state("nobody")
    except Error as error:
        seen.append(error.code)
    print(json.dumps(seen))
