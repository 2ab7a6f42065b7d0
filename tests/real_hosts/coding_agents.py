"""The real Claude Code and Codex in a scratch home, with nothing that leaves the machine."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import tomlkit

from tests.support.claude_code import settle
from tests.support.model import Call

HOSTS = Path(__file__).parents[2] / "build" / "hosts"
SECONDS = 180
KEY = "sk-" + "a1B2" * 8
BUILD = f"seq -f 'module %g compiled fine' {{}} | sed '2s/compiled/{KEY}/; 700s/.*/error: cannot link/'"
"""Prints so many lines. One has a secret, which only its own session gets back."""
RULE = "Always use pnpm to install dependencies in this repo."


def lines_in(result):
    return set(map(int, re.findall(r"module (\d+) ", result)))


def shortened_id(result):
    return re.search(r"Shortened .* lcm_expand (msg_\w+)", result)[1]


def expansion(agent, first, last):
    """A step that asks for these lines of the latest result."""
    return lambda request: agent.recall(
        "lcm_expand", id=shortened_id(request.results[-1]), startLine=first, endLine=last, tokenCap=6000
    )


class Agent:
    """The store is not the default one, and the host's environment does not name it."""

    def __init__(self, root, model):
        self.root, self.model, self.store, self.work = root, model, root / "my store", root / "work"
        for folder in (self.work, root / "tmp"):
            folder.mkdir()
        subprocess.run(["git", "init", "--quiet", self.work], check=True)
        folders = [HOSTS / self.HOST / "node_modules/.bin", HOSTS / "tools/bin", os.defpath]
        self.env = {
            "PATH": os.pathsep.join(map(str, folders)),
            "HOME": str(root),
            "TMPDIR": str(root / "tmp"),
        }

    def command(self, *words, check=True):
        done = subprocess.run(
            list(map(str, words)),
            cwd=self.work,
            env=self.env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=SECONDS,
        )
        assert not (check and done.returncode), done.stdout + done.stderr
        return done

    def evolve(self, *words, check=True):
        command = [sys.executable, "-m", "evolve", *words, "--home", self.store, "--json"]
        return json.loads(self.command(*command, check=check).stdout)

    def sql(self, query):
        return [tuple(row.values()) for row in self.evolve("sql", query)]

    def checked(self):
        (check,) = self.evolve("doctor", check=False)["plugins"]
        return check

    def imports_nothing(self):
        command = [sys.executable, "-m", "evolve", "import", "--home", self.store, "--json"]
        done = self.command(*command)
        report = json.loads(done.stdout)
        assert report["unchanged"] and (report["events"], report["problems"], done.stderr) == (0, [], "")

    def run(self, prompt, *replies, flags=()):
        """The requests that the model got. It gives these replies in turn. One may be a function."""
        left, before = iter(replies), len(self.model.requests)

        def script(request):
            reply = next(left, "Done.")
            return reply(request) if callable(reply) else reply

        self.model.script = script
        self.command(*self.line(prompt, flags))
        settle(self.store)
        return self.model.requests[before:]


class ClaudeCode(Agent):
    HOST = "claude-code"

    def __init__(self, root, model):
        super().__init__(root, model)
        self.env |= {"ANTHROPIC_BASE_URL": model.url, "ANTHROPIC_API_KEY": "dummy"}
        quiet = ("TELEMETRY", "ERROR_REPORTING", "AUTOUPDATER")
        self.env |= {f"DISABLE_{name}": "1" for name in quiet}
        self.env["CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC"] = "1"

    def line(self, prompt, flags):
        """Nothing allows evolve's tools but what install wrote."""
        allowed = ["--permission-mode", "dontAsk", "--allowedTools", "Bash,Read,Edit,Grep,Agent,mcp__other"]
        return ["claude", "-p", prompt, *flags, *allowed]

    def shell(self, command):
        return Call("Bash", {"command": command})

    def recall(self, tool, **arguments):
        return Call(f"mcp__evolve__{tool}", arguments)


class Codex(Agent):
    """Its default model writes scripts that call the tools. One that it does not know calls them directly."""

    HOST = "codex"

    def __init__(self, root, model, *, direct):
        super().__init__(root, model)
        self.direct, self.config = direct, root / ".codex/config.toml"
        self.env["SCRIPTED_KEY"] = "dummy"
        provider = {"name": "scripted", "base_url": f"{model.url}/v1", "env_key": "SCRIPTED_KEY"}
        self.config.parent.mkdir()
        settings = {
            **({"model": "scripted"} if direct else {}),
            "model_provider": "scripted",
            "check_for_update_on_startup": False,
            "sandbox_mode": "workspace-write",
            "analytics": {"enabled": False},
            "features": {"plugins": False, "apps": False},
            "model_providers": {"scripted": provider | {"wire_api": "responses"}},
        }
        self.config.write_text(tomlkit.dumps(settings))

    def line(self, prompt, flags):
        return ["codex", "exec", *flags, prompt]

    def call(self, tool, arguments, namespace=None):
        if self.direct:
            return Call(tool, arguments, namespace=namespace)
        name = f"{namespace}__{tool}" if namespace else tool
        return Call("exec", f"text(await tools.{name}({json.dumps(arguments)}))")

    def shell(self, command, **more):
        return self.call("exec_command", {"cmd": command, **more})

    def recall(self, tool, **arguments):
        return self.call(tool, arguments, "mcp__evolve")

    def hooks(self):
        """As Codex itself lists them."""
        hello = {"clientInfo": {"name": "test", "version": "1"}}
        requests = [("initialize", hello), ("hooks/list", {"cwds": [str(self.work)]})]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        with subprocess.Popen(["codex", "app-server"], env=self.env, text=True, **pipes) as server:
            for id, (method, params) in enumerate(requests):
                print(
                    json.dumps({"id": id, "method": method, "params": params}), file=server.stdin, flush=True
                )
                reply = next(one for one in map(json.loads, server.stdout) if one.get("id") == id)
        return reply["result"]["data"][0]["hooks"]

    def trust(self):
        """What the user does in `/hooks`."""
        settings = tomlkit.parse(self.config.read_text())
        settings["hooks"] = {"state": {h["key"]: {"trusted_hash": h["currentHash"]} for h in self.hooks()}}
        self.config.write_text(tomlkit.dumps(settings))
