"""Failures, in the shape that OpenAI clients read."""

from __future__ import annotations

from typing import Any

from callsieve.errors import Error


class ProxyError(Error):
    def __init__(
        self, status: int, code: str, message: str, *, param: str | None = None, retry_after: str | None = None
    ) -> None:
        super().__init__(message)
        self.status, self.code, self.param = status, code, param
        self.headers = {"retry-after": retry_after} if retry_after else {}

    def body(self) -> dict[str, Any]:
        kind = "invalid_request_error" if self.status < 500 else "server_error"
        return {"error": {"message": str(self), "type": kind, "param": self.param, "code": self.code}}


def bad_request(message: str, param: str | None = None) -> ProxyError:
    return ProxyError(400, "invalid_request", message, param=param)


def bad_answer(what: str) -> ProxyError:
    return ProxyError(502, "upstream_invalid", f"the upstream's answer is not a completion: {what}")


def cut_short() -> ProxyError:
    return ProxyError(502, "upstream_cut", "the upstream's answer ended before the model had finished")
