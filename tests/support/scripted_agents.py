"""Scripts for the model. They answer by rule, and only from the texts that were sent."""

import re
from contextlib import contextmanager

from tests.support.model import Call, Model, Refusal

_FACT = re.compile(
    r"(activation code|calibration key|shutdown token|work order|fault code|spare part)"
    r"(?: to order)?(?: is)? ([A-Z]{2}-\d{4})"
)


def reader(texts):
    """Does the built-in scenarios. Gives an answer, or a list of (tool, arguments)."""
    last, sent = texts[-1], "\n".join(texts)
    if last.startswith("Read manual.md"):
        return [("read", {"path": "manual.md"})]
    names = sorted(set(re.findall(r"^\w+\.py$", sent, re.M)))
    if last.startswith("Read every module"):
        return [("read", {"path": name}) for name in names]
    if "Read every module" in sent:
        versions = re.findall(r'VERSION = "(\d+)\.(\d+)\.(\d+)"', sent)
        highest = ".".join(max(versions, key=lambda parts: [*map(int, parts)], default=()))
        return f"TODOs: {sent.count('# TODO')}\nVersion: {highest}\nName: {max(names, key=len, default='')}"
    return "\n".join(f"{label}: {value}" for label, value in sorted(set(_FACT.findall(sent)))) or "Unknown."


def searcher(texts):
    """As `reader`, but with one search for each fact of large-read that a shortened manual lacks."""
    sent = {label for label, _ in _FACT.findall("\n".join(texts))}
    lacking = [name for name in ("activation code", "calibration key", "shutdown token") if name not in sent]
    if lacking and texts[-2].startswith("Read manual.md"):
        return [("lcm_grep", {"pattern": label}) for label in lacking]
    return reader(texts)


def by_texts(script):
    """A script of the texts sent, which may also give an HTTP status, as one of the request."""

    def answer(request):
        reply = script([text for _, text in request.parts])
        if isinstance(reply, int):
            return Refusal(f"refused {request.headers.get('authorization')}", reply)
        return [Call(*call) for call in reply] if isinstance(reply, list) else reply

    return answer


@contextmanager
def agent_server(script=reader):
    """Yields the URL and the requests received."""
    with Model(by_texts(script)) as model:
        yield f"{model.url}/v1", model.requests
