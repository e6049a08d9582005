"""Finds the server and its credentials, in the order that the commands do."""

import json
import os
import ssl
from pathlib import Path
from typing import Any, TypedDict

from ._errors import Error


class Options(TypedDict, total=False):
    """How to reach the store. An option beats its variable, and a variable beats the context."""

    url: str  # NATS_URL; several have commas between them
    context: str  # NATS_CONTEXT: the name or the file of a context of the nats CLI
    data: str  # FOLDGRAPH_DATA: without a URL, the directory that `engine serve` has open
    namespace: str  # FOLDGRAPH_NAMESPACE
    token: str  # NATS_TOKEN
    user: str  # NATS_USER
    password: str  # NATS_PASSWORD
    creds: str  # NATS_CREDS, a file
    nkey: str  # NATS_NKEY, a file
    ca: str  # NATS_CA, a file
    cert: str  # NATS_CERT, a file
    key: str  # NATS_KEY, a file
    tls_first: bool
    inbox_prefix: str
    jetstream_domain: str


_NATS_VARIABLES = ("url", "context", "token", "user", "password", "creds", "nkey", "ca", "cert", "key")
_FILES = ("creds", "nkey", "ca", "cert", "key")


def resolve(options: Options) -> dict[str, Any]:
    """Returns the options with what the environment adds. They have a URL and a namespace."""
    given: dict[str, Any] = {name: value for name, value in options.items() if value}
    found: dict[str, Any] = {name: os.environ.get("NATS_" + name.upper()) for name in _NATS_VARIABLES}
    if "context" in given:
        del found["url"]
    settings = {name: value for name, value in found.items() if value} | given
    if "data" in given or not ("url" in settings or "context" in settings):
        settings = _of_directory(Path(given.get("data") or os.environ.get("FOLDGRAPH_DATA") or ".foldgraph"))
    elif "context" in settings:
        settings = _of_context(settings["context"]) | settings
    if "url" not in settings:
        raise Error("wrong_call", f"the NATS context {settings['context']!r} has no URL; set NATS_URL")
    settings["namespace"] = (given.get("namespace") or os.environ.get("FOLDGRAPH_NAMESPACE") or "fg").lower()
    return settings


def _of_directory(directory: Path) -> dict[str, Any]:
    try:
        owner = json.loads((directory / "foldgraph.owner").read_bytes())
        stored = json.loads((directory / "foldgraph.json").read_bytes())
        return {"url": "nats://" + owner["address"], "token": stored["token"]}
    except (OSError, ValueError, KeyError):
        raise Error(
            "unavailable",
            f"nothing serves the store in {directory}; start `engine serve` there, or set NATS_URL and NATS_TOKEN",
        ) from None


def _of_context(name: str) -> dict[str, Any]:
    path = Path(name)
    if not (name.endswith(".json") and path.exists()):
        path = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "nats", "context", name + ".json")
    try:
        return {key: value for key, value in json.loads(path.read_bytes()).items() if value}
    except (OSError, ValueError) as error:
        raise Error("wrong_call", f"cannot read the NATS context {name!r}: {error}") from None


def connect_arguments(settings: dict[str, Any]) -> dict[str, Any]:
    """Returns resolved options as the arguments of nats.connect."""
    files = {name: os.path.expanduser(settings[name]) for name in _FILES if name in settings}
    for name, path in files.items():
        if not os.path.isfile(path):
            raise Error("wrong_call", f"NATS_{name.upper()}: there is no file {path}")
    if ("cert" in files) != ("key" in files):
        raise Error("wrong_call", "NATS_CERT and NATS_KEY go together; give both")
    tls = None
    if "ca" in files or "cert" in files:
        tls = ssl.create_default_context(cafile=files.get("ca"))
        if "cert" in files:
            tls.load_cert_chain(files["cert"], files["key"])
    return {
        "servers": [url.strip() for url in settings["url"].split(",") if url.strip()],
        "token": settings.get("token"),
        "user": settings.get("user"),
        "password": settings.get("password"),
        "user_credentials": files.get("creds"),
        "nkeys_seed": files.get("nkey"),
        "tls": tls,
        "tls_handshake_first": settings.get("tls_first", False),
        "inbox_prefix": settings.get("inbox_prefix", "_INBOX"),
    }
