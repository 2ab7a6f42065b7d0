"""What the engine answers to a host's panel."""

import json
from itertools import count

from tests.support.sidecar import Chat, Sidecar


def pages(chat, id=None):
    for page in count():
        yield (answer := chat.ask("explore", id=id, page=page))
        if not answer["more"]:
            return


def test_pages_add_up_to_the_whole_and_each_fits_openclaws_limit(home):
    output = "".join(f"行 {n} 😀\x01\n" for n in range(9000))
    with Sidecar() as sidecar:
        chat = Chat(sidecar)
        for number in range(40):
            chat.turn(f"Question {number}?")
        chat.prompt("List them.")
        shown = chat.run("list", output)
        chat.reply()
        (log,) = (home / "log/hot").iterdir()
        before = log.read_bytes()

        context = list(pages(chat))
        parts = [part for page in context for part in page["parts"]]
        assert len(context) == 2 and len({part["id"] for part in parts}) == 84
        assert sum(part["tokens"] for part in parts) == sum(context[0]["by_kind"].values())

        (reduced,) = [part["id"] for part in parts if part["reduced"]]
        sheets = list(pages(chat, reduced))
        assert sheets[0]["passages"][0]["text"] == shown
        assert "".join(sheet["passages"][-1]["text"] for sheet in sheets) == output
        assert all(len(json.dumps(sheet)) < 2**18 for sheet in sheets)
        assert log.read_bytes() == before


def test_every_message_is_in_the_context_or_under_one_of_its_summaries(home):
    def originals(id=None):
        for part in [part for page in pages(chat, id) for part in page["parts"]]:
            yield from originals(part["id"]) if part["kind"] == "summary" else [(part["kind"], part["text"])]

    prompts = [f"Question {number}?" for number in range(8)]
    with Sidecar() as sidecar:
        chat = Chat(sidecar)
        for prompt in prompts:
            chat.turn(prompt, " ".join(f"{prompt} Answer {n}." for n in range(100)))
        assert chat.ask("compact")["compacted"]
        assert "summary" in chat.ask("explore")["by_kind"]
        assert [text for kind, text in originals() if kind == "user"] == prompts


def test_a_session_with_nothing_stored_says_so(home):
    with Sidecar(statelessSessionPatterns=["passing"]) as sidecar:
        empty, stateless = Chat(sidecar), Chat(sidecar, "t", "passing")
        empty.sync()
        stateless.turn("Hello.")
        assert empty.ask("explore")["title"] == "Nothing is stored yet"
        assert stateless.ask("explore")["title"] == "This session is not stored"
