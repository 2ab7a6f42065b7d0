"""What an erasing did, or would do."""

from msgspec import Struct


class ErasingReport(Struct):
    sessions: list[str] = []
    events: int = 0
    experiences: list[str] = []
    """Those that the sessions were evidence for."""
    skills: list[str] = []
    """The ids of the mutations that were drafted from those."""
    quotations: dict[str, int] = {}
    """By session that stays, the events that lose some text."""
    forks: list[str] = []
    """The relatives that stay."""
    handed_over: dict[str, int] = {}
    """By original that stays, the messages of its own that it gets from a fork that goes."""
    backups: list[str] = []
    """Those in the store that lose the same."""
    unreached: list[str] = []
