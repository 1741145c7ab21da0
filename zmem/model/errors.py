"""Errors that a person can act on. Each carries the exit code that the command line gives it."""


class ZmemError(Exception):
    exit_code = 1


class InvalidInput(ZmemError):
    """Text or a value that cannot be stored or read."""


class UnknownShape(InvalidInput):
    """A host's payload or transcript is not as zmem knows it. Doctor looks for this name in the log."""


class Refused(ZmemError):
    """A request that is wrong as it stands: usage, a setting, a namespace, a location."""

    exit_code = 2


class NotFound(ZmemError):
    """No memory, candidate or other item has this id, or several do."""


class Busy(ZmemError):
    """Another process holds a lock."""


class StoreError(ZmemError):
    """The store cannot be read or written."""


class StoreCorrupt(StoreError):
    """The store's file is damaged."""


class StoreTooNew(StoreError):
    """The store has a format that only a later zmem reads."""

    exit_code = 2


class Forbidden(Refused):
    """The caller's token does not allow it."""


class Changed(ZmemError):
    """Someone else has changed it since it was read."""


class Unreachable(ZmemError):
    """A server does not answer, or cannot serve just now."""
