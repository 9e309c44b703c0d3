"""What can go wrong. Each message gives the cause and the way forward."""


class TlsyncError(Exception):
    """The base of every error that tlsync raises on purpose."""


class UsageError(TlsyncError):
    """An argument or option cannot be used as given. Exit status 2."""


class NotALog(TlsyncError):
    """The file is understood and holds no run. It is skipped, and no other reader is asked.

    `notable` is for a file that its owner probably takes for a log, so a sync mentions it.
    """

    def __init__(self, reason: str, *, notable: bool = False) -> None:
        super().__init__(reason)
        self.notable = notable


class ReadError(TlsyncError):
    """The file is plainly a log, but cannot be read. The caller adds its name. Exit status 1."""


class SinkError(TlsyncError):
    """The destination refused a run or cannot be reached. Exit status 1."""
