"""A secret, and sessions that hold it or quote it."""

from tests.support.chats import assistant, call, result, user

SECRET = "zqxjkv"

RULE = f"No, use pnpm here, not npm, because of {SECRET}"


def forget(cli, *arguments):
    return cli.json("forget", *arguments, "--yes")


def recall(session, tool, call_id, **arguments):
    session.append(call(tool, call_id, **arguments))
    name = session.append(result(call_id, found := session.call(tool, arguments)))
    assert SECRET in found
    return name


def chatter(count):
    return [[user(f"Step {n}: " + "go on " * 150), assistant(f"Did {n}. " * 60)] for n in range(count)]
