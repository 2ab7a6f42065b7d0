"""A small database of lossless-claw's, and the transcript that it came from."""

import json
import sqlite3
from contextlib import closing

from tests.support.transcripts import claw, claw_header, iso, text

SCHEMA = """
create table conversations(conversation_id, session_id, session_key);
create table messages(message_id, conversation_id, seq, role, content, created_at, transcript_entry_id);
create table message_parts(
    message_id, ordinal, part_type, text_content, tool_call_id, tool_name, tool_input, metadata
);
create table summaries(summary_id, conversation_id, content, created_at);
create table summary_messages(summary_id, message_id, ordinal);
create table summary_parents(summary_id, parent_summary_id, ordinal);
create table context_items(conversation_id, ordinal, message_id, summary_id);
create table large_files(file_id, conversation_id, file_name, mime_type, storage_uri, exploration_summary);
insert into conversations values (1, 's', 'agent:main:main');
"""

SUMMARIES = """
insert into summaries values ('top', 1, 'all of it', 0), ('a', 1, 'asked', 1), ('b', 1, 'ran', 2);
insert into summary_messages values ('a', 0, 0), ('b', 2, 1), ('b', 1, 0);
insert into summary_parents values ('top', 'a', 0), ('top', 'b', 1);
insert into context_items values (1, 0, null, 'top'), (1, 1, 3, null);
"""

TRANSCRIPT = [
    claw_header(),
    claw("e0", None, "user", [text("list")], 0.5),
    claw(
        "e1", "e0", "assistant", [{"type": "toolCall", "id": "c", "name": "ls", "arguments": {"a": 1}}], 1.5
    ),
    claw("e2", "e1", "toolResult", [text("a.py")], 2.5, toolCallId="c"),
    claw("beat", "e2", "assistant", [text("HEARTBEAT_OK")], 3.5),
    claw("e3", "beat", "user", [text("thanks")], 4.5),
]

ROWS = [
    (0, "user", ("text", "list", None, None, None, None)),
    (1, "assistant", ("tool", None, "c", "ls", '{"a":1}', None)),
    (2, "tool", ("text", "a.py", "c", "ls", None, json.dumps({"isError": True, "raw": text("a.py")}))),
    (4, "user", ("text", "thanks", None, None, None, None)),
]


def database(path, rows, script="", entry_ids=True):
    with closing(sqlite3.connect(path)) as db, db:
        db.executescript(SCHEMA + script)
        for number, (second, role, part) in enumerate(rows):
            time = iso(second if entry_ids else second + 60)[:19].replace("T", " ")
            entry = f"e{number}" if entry_ids else None
            db.execute(
                "insert into messages values (?, 1, ?, ?, '', ?, ?)", (number, number, role, time, entry)
            )
            db.execute("insert into message_parts values (?, 0, ?, ?, ?, ?, ?, ?)", (number, *part))
    return path
