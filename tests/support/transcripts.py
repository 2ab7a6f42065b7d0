"""Short ways to write each host's records, and to look at what became of them."""

import json
from datetime import UTC, datetime

from evolve.events import Message
from evolve.folds.order import arrange
from evolve.importing.reader import transcripts

T0 = 1_760_000_000_000


def iso(second):
    return datetime.fromtimestamp(T0 / 1000 + second, UTC).isoformat()


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def write(path, records):
    path.parent.mkdir(parents=True, exist_ok=True)
    data = records if isinstance(records, str | bytes) else lines(records)
    path.write_bytes(data.encode() if isinstance(data, str) else data)
    return path


def read(path, records):
    """The one transcript in a file of these records, which must hold no problem."""
    problems = []
    (transcript,) = transcripts([write(path, records)], problems.append)
    assert problems == []
    return transcript


def messages(events):
    """The conversation: in order, without asides and abandoned branches."""
    arranged = arrange(events)
    kept = [event for event in arranged.events if event.id not in arranged.abandoned]
    return [event for event in kept if isinstance(event, Message) and not event.aside]


def texts(events):
    return [message.text for message in messages(events)]


def asides(events):
    return [event for event in events if isinstance(event, Message) and event.aside]


def only(kind, events):
    return [event for event in events if isinstance(event, kind)]


def text(words):
    return {"type": "text", "text": words}


def role_of(index):
    return ("user", "assistant")[index % 2]


def claude(uuid, parent, kind, content=None, *, second=0, session="s", message=None, **more):
    record = {"parentUuid": parent, "type": kind, "uuid": uuid, "sessionId": session, "cwd": "/Users/a/shop"}
    if content is not None:
        record["message"] = {"role": kind, "content": content, **(message or {})}
    return record | {"timestamp": iso(second), **more}


def claude_chat(session, *said):
    """Each message's uuid is its text."""
    return [
        claude(
            words, said[index - 1] if index else None, role_of(index), words, second=index, session=session
        )
        for index, words in enumerate(said)
    ]


def codex(kind, second=0, **payload):
    return {"timestamp": iso(second), "type": kind, "payload": payload}


def codex_message(role, words, second=0):
    block = {"type": "output_text" if role == "assistant" else "input_text", "text": words}
    return codex("response_item", second, type="message", role=role, content=[block])


def codex_chat(session, *said, start=0, **meta):
    header = codex("session_meta", start, id=session, cwd="/home/a/shop", **meta)
    return [
        header,
        *(codex_message(role_of(index), words, start + index) for index, words in enumerate(said)),
    ]


def dsh(session, *rows, timed=True, **header):
    """`rows` are (type, data) or (type, data, further fields)."""
    records = [{"type": "session", "version": 4, "id": session, "createdAt": T0, "cwd": "/shop", **header}]
    for seq, (kind, data, *more) in enumerate(rows):
        place = {"seq": seq, "time": T0 + seq} if timed else {}
        records.append({"type": kind, **place, "data": data, **(more[0] if more else {})})
    return records


def dsh_user(words, kind="user", id=None):
    data = {"id": id or words, "role": "user", "content": [text(words)], "source": {"kind": kind}}
    return "user/message", data, {"surfaceOp": "append"}


def dsh_reply(id, *blocks, **data):
    message = {"id": id, "role": "assistant", "content": list(blocks), "source": {"model": "flash"}}
    return "assistant/message", {"message": message, **data}, {"surfaceOp": "append"}


def claw_header(session="s", **more):
    return {"type": "session", "version": 3, "id": session, "timestamp": iso(0), "cwd": "/shop", **more}


def claw(id, parent, role, content, second=0, **more):
    message = {"role": role, "content": content, "timestamp": T0 + int(1000 * second), **more}
    return {"type": "message", "id": id, "parentId": parent, "timestamp": iso(second), "message": message}


def claw_chat(session, *said, ids="e", **header):
    entries = [
        claw(f"{ids}{index}", f"{ids}{index - 1}" if index else None, role_of(index), [text(words)], index)
        for index, words in enumerate(said)
    ]
    return [claw_header(session, **header), *entries]


def plain_chat(*said):
    return [{"role": role_of(index), "content": words} for index, words in enumerate(said)]
