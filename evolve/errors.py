"""The errors that evolve raises on purpose. Each message names the cause."""


class EvolveError(Exception):
    """Something the user can understand and act on."""


class InvalidInput(EvolveError, ValueError):
    """A message, setting, pattern or query that cannot be used. Nothing was changed."""


class NotFound(EvolveError, LookupError):
    """No such session, message or summary."""


class Forgotten(EvolveError):
    """Nothing is stored under the id of a session that was forgotten."""


class DamagedLog(EvolveError):
    """Stored bytes fail their checksum or are missing."""


class NewerFormat(EvolveError):
    """The log was written by a later release. It is left untouched."""


class Busy(EvolveError):
    """Another process did not give up a lock in time."""
