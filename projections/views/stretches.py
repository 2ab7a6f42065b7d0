"""A stretch of one session for reading, and the places in it that are worth going to."""

from collections import defaultdict
from collections.abc import Sequence

from evolve.errors import NotFound
from evolve.projections.connections import Connection
from evolve.projections.sql import Row, fetch
from evolve.projections.views.milestones import Milestone

PREVIEW = 1500
"""Characters of each text."""
_CALLS = 30
"""Of one message. The results of any more stand alone."""

_MARKED = {
    "error": "result_seq from tool_calls where is_error and",
    "correction": "seq from corrections where",
    "loop": "seq from stuck_signals where",
    "reset": "seq from injections where type = 'reset' and",
}
_MARK_OF = {"new": "reset", "reset": "reset", "cut": "compaction", "compaction": "compaction"}

_HERE = "session_id = $id and seq >= $start and seq < $end"
_MESSAGES = f"""
select message_id, seq, turn, role, origin, sender, tokens, created_at, abandoned, aside,
    if(length(text) > {PREVIEW}
            and seq in (select result_seq from tool_calls where session_id = $id and is_error),
        left(text, {PREVIEW // 3}) || '\n…\n' || right(text, {PREVIEW * 2 // 3 - 3}),
        left(text, {PREVIEW})) as text,
    length(text) as length, thinking is not null as reasoned
from messages where {_HERE} order by seq
"""
_TOOL_CALLS = f"""
select seq, position, tool, left(coalesce(command, path), 300) as subject, result_seq, is_error, exit_code,
    rejected, left(arguments, {PREVIEW}) as arguments, length(arguments) as length
from tool_calls where session_id = $id and seq < $end and greatest(seq, result_seq) >= $start
    and (position < {_CALLS} or result_seq between $start and $end - 1)
order by seq, position
"""
_NOTES = f"""
select seq, 'correction' as kind, cue as name, null as text from corrections where {_HERE}
union all select seq, 'loop', kind, left(evidence, {PREVIEW}) from stuck_signals where {_HERE}
union all select seq, 'injection', type, text from injections where {_HERE}
"""
_REDUCED = """
select message_id, min(tokens) from reductions where message_id in (select unnest(?::varchar[])) group by 1
"""


def marks(connection: Connection, session_id: str, passed: Sequence[Milestone]) -> dict[str, list[int]]:
    """For each kind of mark, the messages that have one, in order."""
    found: dict[str, set[int]] = {
        kind: {seq for (seq,) in connection.execute(f"select {rows} session_id = ?", [session_id]).fetchall()}
        for kind, rows in _MARKED.items()
    } | {"compaction": set()}
    for milestone in passed:
        if kind := _MARK_OF.get(milestone.kind):
            found[kind].add(max(milestone.seq, 0))
    return {kind: sorted(places) for kind, places in found.items()}


def stretch(
    connection: Connection, session_id: str, passed: Sequence[Milestone], start: int, end: int
) -> list[Row]:
    """The messages from `start` up to `end`.

    Each has its `calls`, the call that it `answers`, and the `notes` and `milestones` that follow it. A call
    has its `result` if that is in the stretch.
    """
    values = {"id": session_id, "start": start, "end": end}
    rows = fetch(connection, _MESSAGES, values)
    reduced = dict(connection.execute(_REDUCED, [[row["message_id"] for row in rows]]).fetchall())
    lists = defaultdict[int, Row](lambda: {"calls": [], "notes": [], "milestones": []})
    by_seq = {
        row["seq"]: row | lists[row["seq"]] | {"reduced": reduced.get(row["message_id"]), "answers": None}
        for row in rows
    }
    for call in fetch(connection, _TOOL_CALLS, values):
        call["result"] = by_seq.get(call["result_seq"])
        lists[call["seq"]]["calls"].append(call)
        if call["result"]:
            call["result"]["answers"] = call
    for note in fetch(connection, _NOTES, values):
        lists[note["seq"]]["notes"].append(note)
    for milestone in passed:
        lists[max(milestone.seq, 0)]["milestones"].append(milestone)
    return list(by_seq.values())


def message(connection: Connection, message_id: str) -> Row:
    """Whole, with its calls, the call that it answers, its latest reduction and the summaries over it."""
    if not (rows := fetch(connection, "from messages where message_id = ?", [message_id])):
        raise NotFound(f"there is no message {message_id!r:.80}")
    place = [rows[0]["session_id"], rows[0]["seq"]]
    calls = "from tool_calls where session_id = ? and {} = ? order by position"
    # One that was made after the model had answered, as for an import, is not what the model saw.
    reduction = """
        select r.*, r.seq < coalesce((select min(seq) from messages
            where session_id = r.session_id and origin = 'model' and seq > $seq), 0) as was_seen
        from reductions r where message_id = $id order by r.seq desc, r.rowid desc limit 1"""
    parents = "select summary_id from summary_sources where source_id = ? order by 1"
    return rows[0] | {
        "calls": fetch(connection, calls.format("seq"), place),
        "answers": next(iter(fetch(connection, calls.format("result_seq"), place)), None),
        "reduction": next(iter(fetch(connection, reduction, {"id": message_id, "seq": place[1]})), None),
        "parents": [name for (name,) in connection.execute(parents, [message_id]).fetchall()],
    }


def neighbours(connection: Connection, session_id: str, seq: int) -> list[Row]:
    """The start of the two messages on each side."""
    query = f"""
        select message_id, seq, origin, sender, left(coalesce(nullif(text, ''), calls, ''), 300) as text
        from messages where {_HERE} and seq <> $seq order by seq"""
    return fetch(connection, query, {"id": session_id, "seq": seq, "start": seq - 2, "end": seq + 3})


def previews(
    connection: Connection, session_id: str, names: Sequence[str], span: tuple[int, int]
) -> list[Row]:
    """The start of each of these messages and summaries, in the order given.

    The messages lie within `span`, which spares reading the text of the others.
    """
    query = f"""
        select message_id as id, seq, origin, sender, tokens,
            left(coalesce(nullif(text, ''), calls, ''), 300) as text
        from messages where {_HERE} and message_id in $names
        union all
        select summary_id, seq, 'summary', null, tokens, left(text, 300)
        from summaries where summary_id in $names"""
    values = {"id": session_id, "names": names, "start": span[0], "end": span[1]}
    found = {row["id"]: row for row in fetch(connection, query, values)}
    return [found[name] for name in names if name in found]


def reductions(connection: Connection, session_id: str, *, limit: int, offset: int) -> list[Row]:
    """Those that saved most come first."""
    query = """
        select message_id, m.seq, arg_min(reducer, r.tokens) as reducer, m.tokens as original_tokens,
            min(r.tokens) as tokens, any_value(tool) as tool,
            any_value(left(coalesce(command, path), 300)) as subject
        from reductions r join messages m using (message_id)
        left join tool_calls c on c.session_id = m.session_id and c.result_seq = m.seq
        where r.session_id = ? group by message_id, m.seq, m.tokens
        order by min(r.tokens) - m.tokens, m.seq limit ? offset ?"""
    return fetch(connection, query, [session_id, limit, offset])
