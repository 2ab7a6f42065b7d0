"""One agent talks to several people, and each one's words stay with them."""

import pytest

import evolve
from tests.support.chats import assistant, user
from tests.support.living import INSTALL, PNPM, approved, only_id, play
from tests.support.sidecar import Chat, Sidecar, said
from tests.support.transcripts import text

OWNER = {"senderId": "1", "senderName": "Olga", "senderIsOwner": True}
ANN, BEN = ({"senderId": name, "senderName": name, "senderIsOwner": False} for name in ("Ann", "Ben"))


def talk(name, key, sender, *prompts, spawned_by=None):
    """Whether the last prompt was shown the lesson, and whether recall then finds it."""
    with Sidecar(evolution={"enabled": True, "skillInjection": True}) as sidecar:
        chat = Chat(sidecar, name, key)
        chat.ask("record", position=0, records=chat.records, key=key, spawned_by=spawned_by)
        chat.sent = 1
        for words in prompts:
            shown = said(chat.ask("assemble", prompt=words)["items"])
            chat.add("user", [text(words)], __openclaw=sender)
            chat.reply()
        found = chat.ask("call", name="lcm_grep", arguments={"pattern": "use pnp.", "allConversations": True})
    return "pnpm" in shown, "pnpm" in found["text"]


@pytest.mark.parametrize(
    ("teacher", "asker", "shared"),
    [
        (("main:telegram:direct:ann", ANN), ("main:telegram:direct:ann:thread:7", ANN), True),
        (("main:telegram:direct:ann", ANN), ("main:telegram:direct:ben", BEN), False),
        (("main:telegram:direct:ann", None), ("main:main", None), False),
        (("main:telegram:group:42", ANN), ("main:telegram:group:42:topic:3", BEN), True),
        (("main:telegram:group:42", ANN), ("main:main", OWNER), False),
        (("main:main", OWNER), ("main:discord:channel:9", OWNER), False),
        (("main:main", OWNER), ("main:telegram:direct:ben", BEN), False),
        (("main:main", OWNER), ("other:main", OWNER), False),
        (("main:telegram:direct:1", OWNER), ("main:main", None), True),
        (("main:main", ANN), ("main:main", ANN), True),
        (("main:main", ANN), ("main:cron:daily", None), False),
    ],
)
def test_lessons_and_recall_keep_to_the_audience(teacher, asker, shared):
    talk("a", f"agent:{teacher[0]}", teacher[1], INSTALL, PNPM)
    assert talk("b", f"agent:{asker[0]}", asker[1], INSTALL) == (shared, shared)


def test_people_who_take_turns_in_the_main_session_are_kept_apart():
    talk("a", "agent:main:main", ANN, INSTALL, PNPM)
    assert talk("b", "agent:main:main", BEN, "Hello", INSTALL) == (False, False)
    assert not talk("c", "agent:main:main", BEN, INSTALL)[0]


def test_a_subagent_has_its_parents_audience():
    talk("a", "agent:main:telegram:direct:ann", ANN, INSTALL, PNPM)
    talk("b", "agent:main:telegram:direct:ben", BEN, "Hello")
    found = [
        talk(f"s{by}", f"agent:main:subagent:{by}", None, "Go", spawned_by=by)[1] for by in ("a", "b", None)
    ]
    assert found == [True, False, False]


def test_a_chat_without_senders_is_the_owners_once_the_owner_speaks_there(cli):
    talk("old", "agent:main:telegram:direct:1", None, INSTALL, PNPM)
    assert cli.sql("select agent, party from experiences") == [("main", "telegram:direct:1")]
    cli("experience", "retract", only_id(cli))
    talk("new", "agent:main:telegram:direct:1", OWNER, "Hello")
    assert cli.sql("select party, status from experiences") == [(None, "retracted")]


def test_only_the_owner_can_widen_a_guests_lesson(cli):
    talk("a", "agent:main:telegram:direct:ann", ANN, INSTALL, PNPM)
    assert cli.json("skills", "distill") == []
    approved(cli, only_id(cli))
    assert talk("b", "agent:main:main", OWNER, INSTALL) == (True, False)


def test_agents_of_the_python_api_learn_apart():
    def shown(name, agent, *said):
        with evolve.open() as memory, memory.session(name, project="shop", agent=agent) as session:
            return play(session, *said)

    shown("a", "one", user(INSTALL), assistant("Done."), user(PNPM))
    assert ["pnpm" in shown(agent, agent, user(INSTALL)) for agent in ("one", "two")] == [True, False]
