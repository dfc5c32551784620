"""What the operator chose."""

from __future__ import annotations

from dataclasses import dataclass
from urllib.parse import urlsplit

from callsieve import Format
from callsieve.adapters.reply import Problems
from callsieve.errors import UsageError


@dataclass(frozen=True)
class Settings:
    upstream: str
    format: Format | None = None
    template: str = ""
    eos_token: str = ""
    grammars: bool = True
    problems: Problems = "pass"
    stream_arguments: bool = False
    timeout: float = 600
    keep_alive: float = 2
    max_request_bytes: int = 32 * 2**20


def root_url(upstream: str) -> str:
    """The URL without its /v1. Errors never quote it, since it may hold a password."""
    try:
        parts = urlsplit(upstream)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid or parts.query or parts.fragment:
        raise UsageError("the upstream must be an http or https URL with no query, such as http://127.0.0.1:8080/v1")
    if parts.username is not None:
        raise UsageError("the upstream's URL must not hold a user or password: each client's API key is passed on")
    return upstream.rstrip("/").removesuffix("/v1")
