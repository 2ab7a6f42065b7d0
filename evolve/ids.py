"""Short ids that are unique across a store and the same on every machine."""

from hashlib import blake2b


def digest(*parts: str, size: int = 7) -> str:
    return blake2b("\0".join(parts).encode(), digest_size=size).hexdigest()


def message_id(session_id: str, event_id: str) -> str:
    return "msg_" + digest(session_id, event_id)


def summary_id(*parts: str) -> str:
    return "sum_" + digest(*parts)
