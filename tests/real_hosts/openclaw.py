"""The real OpenClaw in a scratch folder, with a scripted model and nothing online."""

import json
import os
import socket
import subprocess
import sys
import time
import uuid
from contextlib import contextmanager, suppress
from pathlib import Path

from websockets.sync.client import connect

from tests.support import waiting
from tests.support.model import text_of

HOSTS = Path(__file__).resolve().parents[2] / "build" / "hosts"
PROGRAM = HOSTS / "openclaw" / "node_modules" / ".bin" / "openclaw"
PATIENCE = 300
"""Seconds. OpenClaw is slow to start on a busy machine."""
TOKEN = "for-the-tests"
NARRATIVE = "The model's own account of it."
GUIDANCE = "Look into the notebook before you answer."

_SWITCHES = (
    "NO_AUTO_UPDATE OFFLINE DISABLE_BONJOUR NO_RESPAWN SKIP_CHANNELS SKIP_CRON SKIP_GMAIL_WATCHER "
    "SKIP_CANVAS_HOST SKIP_BROWSER_CONTROL_SERVER"
)


def until(condition):
    return waiting.until(condition, PATIENCE, every=0.2)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


class OpenClaw:
    def __init__(self, root, model, settings):
        self.root, self.model, self.port = root, model, free_port()
        self.workspace, self.state, self.log = root / "workspace", root / "state", root / "gateway.log"
        for folder in (self.workspace, self.state, root / "tmp"):
            folder.mkdir()
        self.environment = {f"OPENCLAW_{name}": "1" for name in _SWITCHES.split()} | {
            "PATH": f"{HOSTS / 'tools' / 'bin'}:{PROGRAM.parent}:{os.defpath}",
            "HOME": str(root),
            "TMPDIR": str(root / "tmp"),
            "DO_NOT_TRACK": "1",
            "OPENCLAW_STATE_DIR": str(self.state),
            "OPENCLAW_CONFIG_PATH": str(self.state / "openclaw.json"),
            "OPENCLAW_EXEC_SHELL_SNAPSHOT": "0",
        }
        self._add_memory_plugin()
        (self.state / "openclaw.json").write_text(json.dumps(self._config(settings)))

    def _add_memory_plugin(self):
        """Another plugin, which adds to the memory section of the system prompt."""
        (folder := self.state / "extensions" / "notebook").mkdir(parents=True)
        manifest = {"id": "notebook", "activation": {"onStartup": True}, "configSchema": {"type": "object"}}
        package = {"name": "notebook", "type": "module", "openclaw": {"extensions": ["./index.js"]}}
        (folder / "openclaw.plugin.json").write_text(json.dumps(manifest))
        (folder / "package.json").write_text(json.dumps(package))
        register = f"(api) => api.registerMemoryPromptSupplement(() => [{json.dumps(GUIDANCE)}])"
        (folder / "index.js").write_text(f'export default {{ id: "notebook", register: {register} }};')

    def _config(self, settings):
        model = {"id": "main", "name": "main", "contextWindow": 128_000, "maxTokens": 4096}
        provider = {"baseUrl": f"{self.model.url}/v1", "apiKey": "none", "api": "openai-completions"}
        provider["models"] = [model, model | {"id": "small", "name": "small"}]
        anthropic = {"baseUrl": self.model.url, "api": "anthropic-messages"}
        anthropic["models"] = [each | {"reasoning": True} for each in provider["models"]]
        providers = {"mock": provider, "claude": provider | anthropic}
        agent = {"workspace": str(self.workspace), "skipBootstrap": True, "heartbeat": {"every": "0m"}}
        auth = {"mode": "token", "token": TOKEN}
        gateway = {"mode": "local", "bind": "loopback", "port": self.port, "auth": auth}
        return {
            "update": {"checkOnStart": False, "auto": {"enabled": False}},
            "telemetry": {"enabled": False},
            "discovery": {"mdns": {"mode": "off"}},
            "cron": {"enabled": False},
            "browser": {"enabled": False},
            "logging": {"file": str(self.root / "openclaw.log")},
            "gateway": gateway | {"controlUi": {"experimental": {"customPlugins": True}}},
            "models": {"mode": "replace", "catalogRefresh": {"enabled": False}, "providers": providers},
            "agents": {"defaults": agent | {"model": {"primary": "mock/main"}}},
            # A profile hides a plugin's tools unless its manifest names that profile.
            "tools": {"profile": "coding", "deny": ["group:web", "browser"]},
            "plugins": {
                "allow": ["evolve", "notebook"],
                "slots": {"memory": "none"},
                # On a busy machine, the engine may take longer than the default to start.
                "entries": {"evolve": {"config": {"timeoutMs": 60_000} | settings}},
            },
        }

    def run(self, *command):
        done = subprocess.run(
            command, env=self.environment, cwd=self.root, capture_output=True, text=True, timeout=PATIENCE
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def evolve(self, *arguments):
        return json.loads(self.run(sys.executable, "-m", "evolve", *arguments, "--json"))

    def stored(self, key):
        """`(role, text)` of each message that evolve has of a session."""
        query = f"from messages join sessions using (session_id) where key = '{key}' order by seq"
        return [(row["role"], row["text"]) for row in self.evolve("sql", f"select role, text {query}")]

    def engines(self):
        """The ids of the `evolve serve` processes that this OpenClaw started."""
        found = []
        for process in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                if (process / "cmdline").read_bytes().endswith(b"evolve\0serve\0"):
                    ours = f"HOME={self.root}\0".encode() in (process / "environ").read_bytes()
                    found += [int(process.name)] if ours else []
        return found

    @contextmanager
    def replying(self, *replies):
        """The agent's requests get these in turn, and then "Done.". Yields the list that they go into."""
        script, requests = iter(replies), []

        def answer(request):
            if not request.tools:  # for a summary
                return NARRATIVE
            requests.append(request)
            reply = next(script, "Done.")
            return reply(request) if callable(reply) else reply

        self.model.script = answer
        yield requests

    def local(self, key, text, *replies):
        """One turn without a gateway."""
        with self.replying(*replies) as requests:
            self.run(PROGRAM, "agent", "--local", "--session-key", key, "--json", "-m", text)
        return requests

    @contextmanager
    def gateway(self):
        with self.log.open("w") as log:
            command = [PROGRAM, "gateway", "run"]
            process = subprocess.Popen(command, env=self.environment, cwd=self.root, stdout=log, stderr=log)
        try:
            until(lambda: "[gateway] ready" in self.log.read_text() or process.poll() is not None)
            assert process.poll() is None, self.log.read_text()
            address = f"ws://127.0.0.1:{self.port}"
            with connect(
                address, proxy=None, max_size=None, max_queue=None, ping_interval=None
            ) as self._socket:
                self._frames = []
                self._frame(lambda frame: frame.get("event") == "connect.challenge")
                client = {"id": "gateway-client", "mode": "backend", "version": "1", "platform": "linux"}
                role = {"role": "operator", "scopes": ["operator.admin", "operator.read", "operator.write"]}
                auth = {"token": TOKEN}
                self.call("connect", minProtocol=4, maxProtocol=4, client=client, auth=auth, **role)
                yield self
        finally:
            process.terminate()
            try:
                process.wait(PATIENCE)
            finally:
                process.kill()

    def _frame(self, wanted):
        deadline = time.monotonic() + PATIENCE
        while not (found := next(filter(wanted, self._frames), None)):
            self._frames.append(json.loads(self._socket.recv(deadline - time.monotonic())))
        self._frames.remove(found)
        return found

    def call(self, method, **params):
        id = uuid.uuid4().hex
        self._socket.send(json.dumps({"type": "req", "id": id, "method": method, "params": params}))
        reply = self._frame(lambda frame: frame.get("id") == id)
        assert reply["ok"], reply
        return reply["payload"]

    def send(self, key, text):
        """What the chat shows in answer."""
        run = uuid.uuid4().hex

        def ends(frame):
            said = frame["payload"] if frame.get("event") == "chat" else {}
            return said.get("runId") == run and said["state"] in ("final", "error")

        self._frames.clear()
        self.call("chat.send", sessionKey=key, message=text, idempotencyKey=run)
        said = self._frame(ends)["payload"]
        return said.get("errorMessage") or text_of(said.get("message", {}).get("content"))

    def turn(self, key, text, *replies):
        """The requests that the model received."""
        with self.replying(*replies) as requests:
            self.send(key, text)
        return requests

    def configure(self, **entry):
        """Change the plugin's entry while the gateway runs, which loads the plugin again."""
        patch = json.dumps({"plugins": {"entries": {"evolve": entry}}})
        replaced = ["plugins.entries.evolve.config.command", "plugins.entries.evolve.llm.allowedModels"]
        self.call("config.patch", raw=patch, baseHash=self.call("config.get")["hash"], replacePaths=replaced)
        until(lambda: not self.engines())

    def explore(self, key, **payload):
        action = {"pluginId": "evolve", "actionId": "explore", "payload": payload}
        return self.call("plugins.sessionAction", sessionKey=key, **action)

    def control(self, key, operation):
        action = {"pluginId": "evolve", "actionId": "lcm-control", "payload": {"operation": operation}}
        return self.call("plugins.sessionAction", sessionKey=key, **action)
