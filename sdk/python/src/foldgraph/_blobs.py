"""Values that fit no message, in the object store FG_BLOBS."""

import base64
import hashlib

from nats.js.api import ObjectMeta, ObjectMetaOptions
from nats.js.errors import DigestMismatchError

from ._connection import Connection


async def get(connection: Connection, name: str) -> bytes:
    """Reads an object chunk by chunk.

    The library's reader needs the right to make consumers, and waits for ever for a chunk that has been erased.
    """
    bucket = connection.stream("BLOBS")
    store = await connection.js.object_store(bucket)
    info = await store.get_info(name)
    data, sequence = bytearray(), 0
    for _ in range(info.chunks or 0):
        subject = f"$O.{bucket}.C.{info.nuid}"
        chunk = await connection.js.get_msg("OBJ_" + bucket, seq=sequence + 1, subject=subject, next=True)
        data += chunk.data or b""
        sequence = chunk.seq or 0
    if info.digest != "SHA-256=" + base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode():
        raise DigestMismatchError
    return bytes(data)


async def put(connection: Connection, name: str, data: bytes) -> None:
    """Stores an object, in large chunks, since the server rewrites a block for each that is erased."""
    store = await connection.js.object_store(connection.stream("BLOBS"))
    options = ObjectMetaOptions(max_chunk_size=connection.max_message())
    await store.put(name, data, ObjectMeta(name=name, options=options))
