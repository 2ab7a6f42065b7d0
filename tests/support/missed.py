"""Transcripts with all that release 2b90612 missed or misread.

`tests/released/upgrade/2b90612.zip` has the log that it made of `write_all`, which must not change.
"""

from tests.support.transcripts import claude, claw, claw_header, codex, codex_message, iso, text, write

REJECTED = (
    "The user doesn't want to proceed with this tool use. The tool use was rejected (eg. if it was a file "
    "edit, the new_string was NOT written to the file). To tell you how to proceed, the user said:\n"
)
RULE = "No, always use pnpm in this repo, never npm."


class Records(list):
    """A Claude Code transcript, one record a second."""

    def __init__(self, session="s"):
        self.session, self.last = session, None

    def add(self, kind, content=None, **more):
        uuid = f"{self.session}{len(self)}"
        self.append(claude(uuid, self.last, kind, content, second=len(self), session=self.session, **more))
        self.last = self.last if more.get("isSidechain") else uuid
        return self

    def says(self, content, id=None, **more):
        usage = {"input_tokens": 100, "output_tokens": 7}
        return self.add("assistant", content, message={"id": id or f"m{len(self)}", "usage": usage}, **more)

    def calls(self, call="c", tool="Bash", id=None, **arguments):
        return self.says([{"type": "tool_use", "id": call, "name": tool, "input": arguments}], id)

    def gets(self, words, call="c", failed=False, **more):
        block = {"type": "tool_result", "tool_use_id": call, "content": words, "is_error": failed}
        return self.add("user", [block], **more)

    def note(self, kind, **fields):
        self.append({"type": kind, "sessionId": self.session, "timestamp": iso(len(self)), **fields})
        return self

    def queue(self, operation, content=None, **more):
        return self.note("queue-operation", operation=operation, content=content, **more)

    def attach(self, prompt):
        return self.add("attachment", attachment={"type": "queued_command", "prompt": prompt})


def preview(path):
    return f"<persisted-output>\nToo large. Full output saved to: {path}\n\nPreview:\nli\n</persisted-output>"


def script(call, *items, output="Script completed\nWall time 0.1 seconds\nOutput:\n{}"):
    """One of Codex's, and the display log's items for what it did."""
    done = [
        codex("event_msg", type="item_completed", item=it | {"id": f"exec-{call}{n}"})
        for n, it in enumerate(items)
    ]
    return [
        codex(
            "response_item",
            type="custom_tool_call",
            name="exec",
            call_id=call,
            input=f"await tools.x('{call}')",
        ),
        *done,
        codex("response_item", type="custom_tool_call_output", call_id=call, output=output),
    ]


def ran(command, code, output):
    command = ["/bin/bash", "-lc", command]
    return {"type": "CommandExecution", "command": command, "exit_code": code, "aggregated_output": output}


def spent(last, total, second=0):
    info = {"last_token_usage": {"input_tokens": last}, "total_token_usage": {"input_tokens": total}}
    return codex("event_msg", second, type="token_count", info=info)


def between_agents(*parts):
    return codex("response_item", type="agent_message", content=list(parts))


def spawned(id, parent, second=0, **meta):
    source = {"subagent": {"thread_spawn": {"parent_thread_id": parent}}}
    return codex("session_meta", second, id=id, cwd="/shop", source=source, **meta)


def write_all(folder):
    code = Records().add("user", "Add dates.").note("ai-title", aiTitle="Dates for the shop")
    code.calls("a", command="npm i").gets(REJECTED + RULE, "a", True)
    code.calls("b", command="pnpm i").queue("enqueue", "And times.").gets(
        preview("/old/tool-results/b.txt"), "b"
    )
    code.queue("remove").says("Both, then.").add("user", "Look.", isSidechain=True).says(
        "Seen.", isSidechain=True
    )
    write(folder / "s.jsonl", code.says("Done.").add("user", "Thanks."))
    write(folder / "s/tool-results/b.txt", "line\nthe very end")

    parent = [codex("session_meta", id="p", cwd="/shop"), codex_message("user", "Fix it.")]
    parent += [*script("c", ran("pytest", 1, "FAILED test_a")), spent(1000, 1000)]
    task = {"type": "encrypted_content", "encrypted_content": "Review the cart."}
    own = [between_agents(task), codex_message("assistant", "Fine."), spent(500, 1500)]
    for name, meta in (("k1", {"forked_from_id": "p"}), ("k2", {})):
        child = [spawned(name, "p", subagent_history_start_ordinal=len(parent) + 1, **meta), *parent, *own]
        write(folder / f"rollout-2-{name}.jsonl", [record | {"ordinal": n} for n, record in enumerate(child)])
    answer = [between_agents(text("It is fine.")), codex_message("assistant", "Fixed.")]
    write(folder / "rollout-1.jsonl", parent + answer)

    said = claw("e0", None, "user", "I pay.", __openclaw={"senderId": "7", "senderName": "Bob"})
    write(folder / "group.jsonl", [claw_header("g"), said, claw("e1", "e0", "assistant", "Noted.", 1)])
    write(
        folder / "--shop--/2026-01-01T00-00-00-000Z_pi.jsonl",
        [claw_header("pi"), claw("f0", None, "user", "hi")],
    )
    shown = ["Count.", "```ls```", "<returncode>0</returncode>\n<output>a</output>"]
    write(
        folder / "run.json",
        [[{"role": r, "content": c} for r, c in zip(("user", "assistant", "user"), shown, strict=True)]],
    )
    return folder
