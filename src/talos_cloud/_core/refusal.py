from talos._base.errors import TalosError

_CODES = {
    400: "invalid_request", 401: "invalid_api_key", 402: "insufficient_credit", 403: "forbidden", 404: "not_found",
    405: "method_not_allowed", 409: "conflict", 413: "request_too_large", 429: "rate_limit_exceeded",
}  # fmt: skip


class Refused(TalosError):
    """Its message is for the caller, and is never logged."""

    def __init__(self, status: int, message: str, code: str = "", wait: int = 0) -> None:
        super().__init__(message)
        self.status, self.code, self.wait = status, code or _CODES.get(status, "server_error"), wait
        self.exit_status = 2 if status < 500 else 1

    def body(self) -> dict[str, object]:
        """In the form that OpenAI's clients read."""
        kind = "invalid_request_error" if self.status < 500 else "server_error"
        return {"error": {"message": str(self), "type": kind, "code": self.code, "status": self.status}}
