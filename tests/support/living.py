"""Sessions run through the public API, and stored ones with times of the test's choosing."""

import evolve
from evolve.log.log import Log
from tests.support.chats import assistant, events_of, shell, user
from tests.support.folding import HOUR, NPM_ERROR, flat

PNPM = "No, use pnpm here, not npm"
INSTALL = "Install the dependencies"
TOKEN = "ghp_" + "a1B2" * 9


def loop(count):
    return [shell("npm install", NPM_ERROR, 1) for _ in range(count)]


def play(session, *items):
    """As an agent's loop does, ask for the context before each of the model's messages."""
    for chat in flat(items):
        if chat["role"] == "assistant":
            session.context()
        session.append(chat)
    return text_of(session)


def text_of(session):
    return "\n".join(chat["content"] or "" for chat in session.context())


def task(name, *items, project="shop", **settings):
    """The context at the end of a task in the test's store."""
    with evolve.open(**settings) as memory, memory.session(name, project=project) as session:
        return play(session, *items)


def teach(text=PNPM, request=INSTALL, name="teach", project="shop"):
    with evolve.open() as memory, memory.session(name, project=project) as session:
        play(session, user(request), assistant("Done."))
        session.correct(text)


def record(home, name, *items, hour=0, project="shop"):
    Log(home).append(name, events_of(flat(items), project, 1_760_000_000_000 + hour * HOUR))


def only_id(cli, *filters):
    (row,) = cli.json("experience", "list", *filters)
    return row["experience_id"]


def drafted(cli, *arguments):
    (row,) = cli.json("skills", "distill", *arguments)
    return row["mutation_id"]


def approved(cli, *arguments):
    return cli.json("mutations", "approve", drafted(cli, *arguments), "--yes")["mutation_id"]


def statuses(cli):
    return dict(cli.sql("select mutation_id, status from mutations"))


def rebuilds_alike(cli):
    return cli.json("project")["digest"] == cli.json("project", "--rebuild")["digest"]
