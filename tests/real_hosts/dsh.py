"""The real DeepSeek Harness in a scratch home, with nothing that leaves the machine."""

import json
import os
import re
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import zstandard

from evolve.hosts.install.plugin import FOLDER
from tests.real_hosts.openclaw import free_port, until
from tests.support.model import Call

HOSTS = Path(__file__).parents[2] / "build" / "hosts"
ONLINE = (
    *("session-telemetry-otel", "session-log-deepseek", "plugin-package-inventory-deepseek", "tool-web"),
    *("web-search-deepseek", "web-deepseek-api", "web-fetch-http", "deepseek-account"),
    *("llm-deepseek-account", "session-title-llm"),
)
KEY = "key-of-the-host"
PATIENCE = 60_000
"""Milliseconds. On a busy machine, the engine may take longer than the default to start."""

_SDK = """
import sys
from deepseek_harness import DeepSeekHarness
with DeepSeekHarness(patches=(sys.argv[1],), initialize_timeout_seconds=120) as harness:
    for prompt in sys.argv[2:]:
        assert harness.run(prompt, session_id="by-sdk").finish_reason == "completed"
"""

_SUPPLYING = """
const lacking = "@deepseek-ai/dsh-host-directory-picker";
const url = require("node:url").pathToFileURL(require.resolve(lacking, { paths: [FOLDER] })).href;
require("node:module").registerHooks({
  resolve: (name, context, next) => (name === lacking ? { url, shortCircuit: true } : next(name, context)),
});
"""
"""Without this package, which the wheel lacks, DSH's page does not start."""


def bash(command):
    return Call("bash", {"command": command, "description": "Run a command"})


def session_of(request):
    return request.headers.get("x-deepseek-harness-session-id")


def steps(*replies):
    """A script that gives these replies in turn, and then "Done.". One may be a function of the request."""
    left = iter(replies)

    def script(request):
        reply = next(left, "Done.")
        return reply(request) if callable(reply) else reply

    return script


class Dsh:
    def __init__(self, root, model):
        self.root, self.model = root, model
        self.home, self.work = root / "dsh", root / "work"
        self.work.mkdir()
        self.rows = []
        """Further patches of DSH's configuration."""
        self.env = {
            "PATH": os.pathsep.join([str(HOSTS / "tools/bin"), str(Path(sys.executable).parent), os.defpath]),
            "HOME": str(root),
            "EVOLVE_HOME": str(root / "store"),
            "DSH_HOME": str(self.home),
            "DSH_TELEMETRY_DISABLED": "1",
            "DEEPSEEK_API_KEY": KEY,
            "DEEPSEEK_BASE_URL": model.url,
            "npm_config_offline": "true",
            "npm_config_update_notifier": "false",
        }

    def install(self):
        self.evolve("install", "dsh")
        path = self.home / "cordis.patch.yml"
        path.write_text(re.sub(r"( +)command:", rf"\1timeoutMs: {PATIENCE}\n\g<0>", path.read_text()))

    def add_plugin(self):
        """By DSH's own command. pnpm hard-links what it installs, and OpenClaw refuses linked files."""
        copy = shutil.copytree(FOLDER, self.root / "package")
        self.dsh("plugin", "--profile", "headless", "add", f"file:{copy}")

    def signalling(self, number, reply):
        """A step of a script that first sends this signal to the engine."""

        def step(_):
            [pid] = self.engines()
            os.kill(pid, number)
            return reply

        return step

    def configure(self, **config):
        """Patch the row that `evolve install` wrote."""
        self.rows.append({"id": "evolve", "config": config})

    def override(self, profile, config, **row):
        """In YAML, in a profile's patch or else in the home patch."""
        path = (self.home / "profiles" / profile if profile else self.home) / "cordis.patch.yml"
        path.parent.mkdir(parents=True, exist_ok=True)
        before = path.read_text() if path.exists() else ""
        more = "".join(f"  {key}: {json.dumps(value)}\n" for key, value in row.items())
        path.write_text(f"{before}- id: evolve\n  config: {config}\n{more}")

    def execute(self, *command, check=True):
        done = subprocess.run(
            command,
            cwd=self.work,
            env=self.env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=180,
        )
        assert not check or done.returncode == 0, done.stdout + done.stderr
        return done

    def evolve(self, *args, check=True):
        return json.loads(self.execute(sys.executable, "-m", "evolve", *args, "--json", check=check).stdout)

    def dsh(self, *args):
        return self.execute(HOSTS / "dsh/bin/dsh", *args)

    def run(self, prompt, script=None, resume=None):
        """One headless turn. The result also has the model's `requests`, and the `session`."""
        self.model.script, before = script or steps(), len(self.model.requests)
        resuming = ("--session-id", resume) if resume else ()
        done = self.dsh("--profile", "headless", "--patch", self._patch(), *resuming, prompt)
        done.requests = self.model.requests[before:]
        done.session = resume or next(map(session_of, done.requests), None)
        done.notices = [line for line in done.stderr.splitlines() if line.startswith("evolve: ")]
        return done

    def converse(self, prompts, script=None):
        """Several turns in one process, through DSH's Python SDK. Returns the model's requests."""
        self.model.script, before = script or steps(), len(self.model.requests)
        self.execute(HOSTS / "dsh/bin/python", "-c", _SDK, self._patch(), *prompts)
        self.settle()
        return self.model.requests[before:]

    @contextmanager
    def web(self):
        """The `web` profile. Yields the printed address, which sets the cookie."""
        log = self.root / "web.log"
        command = [HOSTS / "dsh/bin/dsh", "--profile", "web", "--patch", self._patch(), "--no-open"]
        (hook := self.root / "supplying.cjs").write_text(
            _SUPPLYING.replace("FOLDER", json.dumps(str(HOSTS / "dsh-web")))
        )
        env = self.env | {"NODE_OPTIONS": f"--require {json.dumps(str(hook))}"}
        with log.open("w") as file:
            streams = {"stdin": subprocess.DEVNULL, "stdout": file, "stderr": file}
            process = subprocess.Popen(
                [*command, "--port", str(free_port())], cwd=self.work, env=env, **streams
            )
        try:
            until(lambda: "dsh web: " in log.read_text() or process.poll() is not None)
            assert process.poll() is None, log.read_text()
            yield re.search(r"dsh web: (\S+)", log.read_text())[1]
        finally:
            process.terminate()
            try:
                process.wait(60)
            finally:
                process.kill()

    def log(self, session):
        """DSH's own."""
        [path] = self.home.glob(f"sessions/*/{session}/session.v4.jsonl.zstd")
        with zstandard.open(path, "rt", encoding="utf-8") as file:
            return file.read()

    def messages(self, session):
        """evolve's."""
        return self.evolve("export", f"dsh:{session}")

    def engines(self):
        """The pid and the environment of each `evolve serve` on this store."""
        found = {}
        for folder in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                if (folder / "cmdline").read_bytes().endswith(b"\0serve\0"):
                    environment = (folder / "environ").read_text()
                    if f"EVOLVE_HOME={self.env['EVOLVE_HOME']}\0" in environment:
                        found[int(folder.name)] = environment
        return found

    def settle(self):
        """The SDK gives DSH one second to leave, so an engine may still be saving its work."""
        deadline = time.monotonic() + 60
        while self.engines():
            assert time.monotonic() < deadline, "a process was left behind"
            time.sleep(0.05)

    def _patch(self):
        path = self.root / "patch.yml"
        path.write_text(json.dumps([*({"id": row, "disabled": True} for row in ONLINE), *self.rows]))
        return path
