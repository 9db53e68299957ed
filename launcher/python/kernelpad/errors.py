"""What a call to the service raises."""


class KernelpadError(Exception):
    """`status` is that of the last HTTP answer, if there was one. `hint` may say what to do."""

    def __init__(self, detail: str, status: int | None = None, hint: str | None = None) -> None:
        super().__init__(f"{detail} ({hint})" if hint else detail)
        self.detail = detail
        self.status = status
        self.hint = hint


class Refused(KernelpadError):
    """The service will not do that, and asking again would not help."""


class Unavailable(KernelpadError):
    """The service was away or busy for longer than the client's patience."""
