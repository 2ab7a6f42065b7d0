"""Claude Code sessions in which each response has its provider's usage."""

from tests.support.transcripts import claude

SONNET = "claude-sonnet-4-5-20250929"
"""For a million tokens: $3 in, $15 out, $0.30 to read the cache, $3.75 to write it and $6 for an hour."""
DAY = 86_400


def used(uncached=0, output=0, read=0, written=0, hourly=0, **more):
    return {
        "input_tokens": uncached,
        "output_tokens": output,
        "cache_read_input_tokens": read,
        "cache_creation_input_tokens": written + hourly,
        "cache_creation": {"ephemeral_5m_input_tokens": written, "ephemeral_1h_input_tokens": hourly},
        **more,
    }


class Billing:
    def __init__(self, session="s", cwd="/Users/a/shop"):
        self.session, self.cwd, self.records, self.second = session, cwd, [], 0

    def _add(self, kind, content, **message):
        uuid, last = f"{self.session}-{len(self.records)}", self.records[-1]["uuid"] if self.records else None
        self.second += 1
        where = {"second": self.second, "session": self.session, "cwd": self.cwd}
        self.records.append(claude(uuid, last, kind, content, message=message, **where))

    def _respond(self, content, usage, model):
        self._add("assistant", content, id=f"{self.session}-m{len(self.records)}", model=model, usage=usage)

    def turn(self, usage, model=SONNET, day=0, asked=None):
        self.second += day * DAY
        self._add("user", asked or f"Request {len(self.records)} of {self.session}")
        self._respond("Done.", usage, model)
        return self

    def fail(self, times, usage):
        self._add("user", f"Start {self.session}")
        for n in range(times):
            call = {"type": "tool_use", "id": f"c{n}", "name": "Bash", "input": {"command": "npm start"}}
            self._respond([call], usage, SONNET)
            error = {"content": "Exit code 1\nError: Cannot find module 'express'", "is_error": True}
            self._add("user", [{"type": "tool_result", "tool_use_id": f"c{n}", **error}])
        self._respond("It fails.", usage, SONNET)
        return self
