import uuid
from itertools import count
from random import Random

import pytest

import evolve
from evolve.events import Image, Message, Text, Thinking
from tests.support.chats import assistant, call, result, shell, step, user
from tests.support.folding import HOUR, Run, edit, flat

FAILED = "FAILED tests/test_cart.py::test_sum - assert 7 == 8"


def cycle(period, rounds=4):
    return [step("read", f"text {i}", path=f"f{i}.py") for _ in range(rounds) for i in range(period)]


def failures(left):
    return "\n".join(f"FAILED tests/test_x.py::test_{n}" for n in range(left)) + f"\n{left} failed"


def times(number, make):
    return [make(i) for i in range(number)]


def picture(number):
    return [{"type": "image_url", "image_url": {"url": f"data:image/png;base64,AAA{number}"}}]


def scroll(number):
    return step("computer", picture(number), action="scroll")


def shown_apart(number):
    """A screenshot that follows its result in a message of the host's."""
    shown = Message(id=f"p{next(IDS)}", role="user", origin="harness", blocks=(Image(f"data:,{number}"),))
    return [step("computer", "Scrolled.", action="scroll"), shown]


def rebase(path):
    output = f"CONFLICT (content): Merge conflict in {path}\nerror: could not apply 3fa85f6... wip"
    return shell("git rebase --continue", output, 1)


IDS = count()
HOLDING = "<title>One moment</title> Please turn on JavaScript and cookies to continue."
DENIED = "Permission to use {} has been denied because Claude Code is running in don't ask mode."
PROMISE = "I will open the settings file now."
PARAGRAPH = " ".join(f"Point {n} needs another look, as I said." for n in range(30)) + "\n\n"

STUCK = {
    "same failure": (
        "repeated-error",
        times(5, lambda i: shell("pytest", f"{FAILED}\n1 failed in 0.{i}s", 1)),
    ),
    "edits change nothing": ("repeated-error", times(5, lambda i: [edit(i), shell("pytest", FAILED, 1)])),
    "a pipe hides the code": (
        "repeated-error",
        times(5, lambda i: [edit(i), shell("pytest | tail", FAILED)]),
    ),
    "the line moves": (
        "repeated-error",
        times(5, lambda i: [edit(i), shell("go build", f"./a.go:{10 + i}:2: undefined: total", 1)]),
    ),
    "many commands": (
        "repeated-error",
        times(
            5,
            lambda i: shell(f"git push -{'v' * i}u", f"debug1: key {i}\nPermission denied (publickey).", 128),
        ),
    ),
    "guessing ports": (
        "repeated-error",
        times(5, lambda i: shell(f"curl localhost:300{i}", f"Failed to connect to localhost port 300{i}", 7)),
    ),
    "edit never matches": (
        "repeated-error",
        times(5, lambda i: step("edit", "Error: no match", path="a.py", old_string=f"x{i}", new_string="y")),
    ),
    "request ids": (
        "repeated-error",
        times(
            5, lambda i: step("api", f'{{"error": "forbidden", "request": "{uuid.UUID(int=7**i)}"}}', to="/a")
        ),
    ),
    "sleep does not excuse a test": (
        "repeated-error",
        times(5, lambda i: shell("sleep 1; pytest", FAILED, 1)),
    ),
    "reworded": (
        "repeated-call",
        times(5, lambda i: step("bash", "a", command="ls", description=f"look {i}")),
    ),
    "recommented": ("repeated-call", times(5, lambda i: shell(f"# once more, {i}\nls", "a"))),
    "only a clock moves": (
        "repeated-call",
        times(5, lambda i: shell("./info", f"12:0{i}:07 idle, up {i}m 3s")),
    ),
    "long, with a clock": (
        "repeated-call",
        times(5, lambda i: shell("./dump", "row\n" * 9000 + f"took {9**i}ms")),
    ),
    "the host numbers its results": (
        "repeated-call",
        times(6, lambda i: shell("ls" if i else "pwd", f"{'a.py' if i else '/app'}\n[call {i} of 40]")),
    ),
    "one barrier, many targets": (
        "repeated-error",
        times(5, lambda i: shell(f"touch /etc/{'abcde'[i]}", f"/etc/{'abcde'[i]}: Read-only file system", 1)),
    ),
    "failures in any order": (
        "repeated-error",
        times(5, lambda i: shell("pytest -n5", "\n".join(f"FAILED t{(i + n) % 5}" for n in range(5)), 1)),
    ),
    "only a budget moves": ("repeated-call", times(5, lambda i: shell("ls", f"a.py\n{40 - i} turns left"))),
    "a service numbers each refusal": (
        "repeated-error",
        times(5, lambda i: shell("./submit", f"job {4100 + i} rejected (ref Qx{'ghijk'[i]}ZpLmw)", 1)),
    ),
    "a new process each time": (
        "repeated-error",
        times(5, lambda i: [edit(i), shell("./a.out", f"bash: {4100 + i} Segmentation fault", 139)]),
    ),
    "an error in a JSON body": (
        "repeated-error",
        times(5, lambda i: step("http", '{"ok": false, "error": "invalid_auth"}', header=f"v{i}")),
    ),
    "guessing flags": (
        "repeated-error",
        times(5, lambda i: shell(f"zip --{'abcde'[i]}", f"error: unknown option '--{'abcde'[i]}'", 2)),
    ),
    "respaced": ("repeated-call", times(5, lambda i: shell(f"ls {' ' * i}src", "a"))),
    "a Chinese clock": ("repeated-call", times(5, lambda i: shell("./info", f"10时0{i}分 空闲"))),
    "thoughts in between": (
        "repeated-call",
        times(5, lambda i: [step("think", "", thought=f"idea {i}"), shell("ls", "a")]),
    ),
    "searches that echo the question": (
        "no-progress",
        times(12, lambda i: step("web_search", f"No results for name{i}", query=f"name{i}")),
    ),
    "flip-flop": ("cycle", times(4, lambda i: [edit(1), edit(2)])),
    **{f"period {period}": ("cycle", cycle(period)) for period in (2, 3, 4, 5)},
    "fruitless searches": (
        "no-progress",
        times(12, lambda i: step("grep", "No matches", pattern=f"name{i}")),
    ),
    "empty poll": ("endless-wait", times(40, lambda i: step("process", "", action="poll", id="7"))),
    "endless sleep": ("endless-wait", times(40, lambda i: shell(f"sleep {10 + i}"))),
    "pending for ever": ("endless-wait", times(40, lambda i: shell("./job", f"status: running ({i}s)"))),
    "one screenshot": ("repeated-call", times(5, lambda i: scroll(0))),
    "one screenshot, sent apart": ("repeated-call", times(6, lambda i: shown_apart(0))),
    "clicks that change nothing": ("no-progress", times(12, lambda i: step("computer", picture(0), x=i))),
    "one page under many names": (
        "no-progress",
        times(12, lambda i: step("web_fetch", HOLDING, url=f"https://mirror{i}.example/kettle")),
    ),
    "a long page repeats the query and the time": (
        "no-progress",
        times(
            14,
            lambda i: shell(
                f"curl 'https://a.example/?try=n{i}'",
                f"OK https://a.example/?try=n{i} 12:00:{i:02}" + HOLDING * 20,
            ),
        ),
    ),
    "guesses, with thoughts in between": (
        "no-progress",
        times(12, lambda i: [step("think", "", thought=f"idea {i}"), shell(f"./unlock word{i}", "Wrong.")]),
    ),
    "a program says the same whatever it is given": (
        "no-progress",
        times(22, lambda i: shell(f"./solve {i}", "The model has 3 free variables and is left as it was")),
    ),
    "sentences in any order": (
        "looping-text",
        [assistant(" ".join(Random(1).choices([PROMISE, "Wait, the tests first.", "Doing it now."], k=200)))],
    ),
    "a list of one item": ("looping-text", [assistant("".join(f"{n}. {PROMISE}\n" for n in range(50)))]),
    "denied": ("repeated-error", times(4, lambda i: shell("make", DENIED.format("Bash")))),
    "denied, whatever the tool": (
        "repeated-error",
        times(5, lambda i: step(f"tool{i}", "Error: " + DENIED.format(f"tool{i}"), item=i)),
    ),
    "denied, whatever the command": (
        "repeated-error",
        times(
            5,
            lambda i: shell(
                f"rm {'abcde'[i]}", f"Permission to use Bash with command rm {'abcde'[i]} has been denied."
            ),
        ),
    ),
    "a mode is no wait": ("repeated-call", times(4, lambda i: shell("./up", "It is running in safe mode"))),
    "a sentence for ever": ("looping-text", [assistant(PARAGRAPH + f"{PROMISE} " * 40 + "Done.")]),
    "a paragraph for ever": ("looping-text", [assistant(PARAGRAPH * 9)]),
    "a phrase for ever": ("looping-text", [assistant("我先看一下配置" * 200)]),
    "a thought for ever": (
        "looping-text",
        [Message(id="t", role="assistant", origin="model", blocks=(Thinking("Wait, let me check. " * 99),))],
    ),
    "the same reply": ("repeated-reply", times(6, lambda i: [assistant(PROMISE), user(f"Go on {i}")])),
    **{
        f"the same reply to {name}": (
            "repeated-reply",
            [[assistant("The entry is in your list."), user(prompt)] for prompt in prompts * 2][:4],
        )
        for name, prompts in {
            "nudges": ["continue", "keep going please", "well? get on with it"],
            "complaints": ["that's wrong", "you forgot the eggs", "I don't see any eggs"],
            "Chinese nudges": ["继续", "请接着做吧", "再试一次"],
            "its own words": ["the entry", "list it", "my list, please"],
            "one request": ["add eggs", "add eggs"],
        }.items()
    },
    "a promise, whatever is asked": (
        "repeated-reply",
        [[user(f"change the {what}"), assistant(PROMISE)] for what in ("port", "theme", "font")],
    ),
    "one conflict": ("repeated-error", times(5, lambda i: [edit(i), rebase("a.py")])),
    "a key for ever": ("no-progress", times(12, lambda i: step("press_key", "ok", key="Down"))),
    "a key moves nothing in the picture": (
        "repeated-call",
        times(3, lambda i: step("computer", picture(0), action="key", text="Down")),
    ),
    "a key moves nothing on the screen": (
        "repeated-call",
        times(3, lambda i: step("press_key", HOLDING, key="Down")),
    ),
    "a key that is no move": ("repeated-call", times(3, lambda i: step("press_key", "ok", key="Enter"))),
    "an error in Chinese": (
        "repeated-error",
        times(5, lambda i: step("query", "错误：连接中断", q=f"订单{i}")),
    ),
    "one barrier in Chinese": (
        "repeated-error",
        times(5, lambda i: step("query", f"查询失败：表{'甲乙丙丁戊'[i]}权限不足", table=i)),
    ),
    "turned away in Chinese": ("no-progress", times(12, lambda i: step("query", "权限不足", q=f"订单{i}"))),
    "two replies in turn": (
        "repeated-reply",
        times(8, lambda i: [assistant(PROMISE + "!" * (i % 2)), user("continue")]),
    ),
}

HEALTHY = {
    "failures shrink": times(12, lambda i: [edit(i), shell("pytest", failures(40 - i), 1)]),
    "failures shrink slowly": times(12, lambda i: [edit(i), shell("pytest", failures(9 - i // 3), 1)]),
    "a list without error words shrinks": times(
        8, lambda i: [edit(i), shell("make lint", "would reformat\n" * (9 - i) + "make: *** Error 1", 2)]
    ),
    "more pass": times(8, lambda i: [edit(i), shell("./check", f"{i}/10 passed\nError: not all", 1)]),
    "a lock is held": times(6, lambda i: shell("sleep 20; apt-get update", "E: Could not get lock", 100)),
    "slow progress": times(40, lambda i: shell("./job", f"progress: {i // 4 * 10}%")),
    "a pod starts": times(8, lambda i: shell("kubectl get pods", f"api 0/1 ContainerCreating {i}s")),
    "batch of comments": times(9, lambda i: step("add_comment", "ok", issue=1, comment=f"Point {i}")),
    "errors change": times(8, lambda i: [edit(i), shell("go build", f"./a.go:3:2: undefined: name{i}", 1)]),
    "passes after each edit": times(
        30, lambda i: [edit(i), shell("pytest", "9 passed"), shell("git status", "M a")]
    ),
    "each error is fixed": times(
        8, lambda i: [shell("make", "error: stale", 2), edit(i), shell("make", "ok")]
    ),
    "counter moves": times(50, lambda i: shell("./job", f"12:00:{i:02} copied {i}/50")),
    "counter moves in a long page": times(
        9, lambda i: shell("./job", "row\n" * 300 + f"{i}%\n" + "row\n" * 300)
    ),
    "a job numbers its steps": times(20, lambda i: shell("./job", f"Job import\nStep {i} of 20")),
    "the host numbers a job's progress": times(
        20, lambda i: shell("./job" if i else "ls", f"Turn {i}\ncopied {i} of 20")
    ),
    "some of a batch fail": times(
        30, lambda i: shell(f"fetch page{i}", "saved" if i % 3 else "error: gone", 0 if i % 3 else 1)
    ),
    "a file grows": times(9, lambda i: shell("du -h image.iso", f"{100 + 50 * i}M image.iso")),
    "a solver iterates": times(9, lambda i: shell("tail -1 solver.log", f"iteration {i}")),
    "paging": times(40, lambda i: step("read", f"line {i}", path="big.log", offset=i * 100)),
    "batch of changes": times(40, lambda i: shell(f"git mv a{i} b{i}")),
    "batch of messages": times(40, lambda i: step("send", '{"ok": true}', to=f"user{i}")),
    "batch of folders": times(9, lambda i: step("bash", "ok", command="make", workdir=f"lib{i}")),
    "one search in many files": times(20, lambda i: shell(f"grep TODO f{i}.py", "", 1)),
    "one search tool in many files": times(20, lambda i: step("grep", "None", pattern="TODO", path=f"f{i}")),
    "a short wait": times(12, lambda i: shell("sleep 30 && ./job", "no news")),
    "sleep, then look": times(10, lambda i: [shell("sleep 30"), shell("cat job.log", "step 1")]),
    "pending": times(12, lambda i: shell("gh pr checks", f"build\tpending\t{i}s", 8)),
    "server starts": times(8, lambda i: shell("sleep 2; curl localhost", "curl: Connection refused", 7)),
    "an outage passes": [times(3, lambda i: shell("git push", "error: 503", 1)), shell("git push", "done")],
    "asked again": times(8, lambda i: [user("Status?"), shell("git status", "clean"), assistant("Clean.")]),
    "rejected calls": times(6, lambda i: step("bash", "Error: rejected by user", command=f"rm {i}")),
    "screenshots change": times(20, scroll),
    "screenshots change, sent apart": times(20, shown_apart),
    "each file is clean": times(
        20, lambda i: shell(f"mypy f{i}.py", "Success: no issues found in 1 source file")
    ),
    **{
        f"a silent batch in {host}'s frame": times(
            20, lambda i, frame=frame: shell(f"git mv a{i} b{i}", frame)
        )
        for host, frame in {
            "Codex": "Chunk ID: 3742c2\nWall time: 4.2 seconds\nProcess exited with code 0\nOutput:\n",
            "a script": '{"stdout": "", "stderr": "", "exit_code": 0, "timed_out": false}',
            "mini-swe-agent": "<returncode>0</returncode>\n<output>\n</output>",
        }.items()
    },
    "a warning for each file": times(
        15, lambda i: shell(f"convert {i}.png {i}.jpg", "This command is deprecated, use magick instead")
    ),
    "a document in parts": times(
        9, lambda i: [user(f"{i} {PARAGRAPH}"), assistant("Got it, send the next.")]
    ),
    "files that are alike": times(20, lambda i: shell(f"cat lib{i}/LICENSE", HOLDING)),
    "each item is in order": times(20, lambda i: step("get_order", "shipped", id=i)),
    "each change is acknowledged": times(20, lambda i: step("add_label", HOLDING, issue=i)),
    "pages differ": times(20, lambda i: step("fetch", f"{HOLDING} {i}", url=f"https://a.example/?page={i}")),
    "one denial at a time": times(
        9, lambda i: [shell(f"make {i}", DENIED.format("Bash")), shell(f"make {i}", f"{i}")]
    ),
    "a list": [
        assistant("\n".join(f"- The test of module {n} passes without a warning." for n in range(99)))
    ],
    "a table and code": [assistant("| yes | no |\n" * 200 + "```\n" + "row.append(None)\n" * 200 + "```")],
    **{
        f"each request is acknowledged: {reply}": [[user(asked), assistant(reply)] for asked in requests]
        for reply, requests in {
            "Added to your list.": ["add eggs", "add milk", "tea too", "and rice"],
            "I'll keep that in mind.": ["I live in Oslo", "My dog is Rex", "I like jazz"],
            "That is in your diary.": ["log 72 kg", "log 73 kg", "log 71 kg"],
            "已经加到购物清单里了。": ["加鸡蛋", "加牛奶", "再加点茶叶"],
        }.items()
    },
    "each conflict is in another file": times(8, lambda i: [edit(i), rebase(f"f{i}.py")]),
    "down a menu": times(6, lambda i: step("press_key", "ok", key="ArrowDown")),
    "logs that open with an error in Chinese": times(
        6, lambda i: shell(f"head -1 {i}.log", "错误：权限不足")
    ),
    "a heartbeat": times(9, lambda i: [user("Anything?"), assistant("HEARTBEAT_OK")]),
    "a scheduled question": times(9, lambda i: [user(PARAGRAPH), assistant("Nothing needs your attention.")]),
    "the same report of new work": times(
        9, lambda i: [user("Next"), edit(i), assistant("I have made the change.")]
    ),
}


@pytest.mark.parametrize("name", STUCK)
def test_a_loop_gives_one_signal(name):
    kind, steps = STUCK[name]
    assert [signal.kind for signal in Run(user("Go"), steps).signals] == [kind]


@pytest.mark.parametrize("name", HEALTHY)
def test_healthy_work_gives_none(name):
    assert Run(user("Go"), HEALTHY[name]).signals == []


def test_a_long_loop_is_reported_again():
    assert len(Run(times(110, lambda i: shell("ls", "a"))).signals) == 3
    assert len(Run(times(60, lambda i: [edit(i), shell("pytest", FAILED, 1)])).signals) == 2


def test_a_second_loop_is_a_second_signal():
    signals = Run(
        times(4, lambda i: shell("ls", "a")), times(4, lambda i: shell("make", "error: no", 2))
    ).signals
    assert [signal.kind for signal in signals] == ["repeated-call", "repeated-error"]


def test_calls_made_together_count_as_one_try():
    calls = [call("api", f"c{i}", item=i)["tool_calls"][0] for i in range(8)]
    answers = times(8, lambda i: result(f"c{i}", "Error: forbidden"))
    assert Run({"role": "assistant", "tool_calls": calls}, answers).signals == []


def test_evidence_names_the_call_and_the_error_but_no_secret():
    (signal,) = Run(
        times(3, lambda i: shell("API_TOKEN=hunter22 ./deploy", "error: no such stack", 1))
    ).signals
    assert signal.seq == 5
    assert signal.event_ids == ("#1", "#3", "#5")
    assert "./deploy" in signal.evidence and "no such stack" in signal.evidence
    assert "hunter22" not in signal.evidence


def test_thresholds_are_settings():
    steps = times(5, lambda i: shell("ls", "a"))
    assert Run(steps, settings={"stuck": {"repeats": 6}}).signals == []
    assert Run(steps, settings={"stuck": {"repeats": 2}}).signals[0].seq == 3


def test_guesses_made_together_count_as_one():
    def together(first):
        calls = [
            call("fetch", f"c{i}", url=f"https://{i}.example")["tool_calls"][0]
            for i in range(first, first + 12)
        ]
        return [{"role": "assistant", "tool_calls": calls}, [result(made["id"], HOLDING) for made in calls]]

    assert Run(together(0)).signals == []
    assert len(Run(times(11, lambda i: together(12 * i))).signals) >= 1


@pytest.mark.parametrize("asked", [[], [user("And?")]])
@pytest.mark.parametrize("name", ["a sentence for ever", "the same reply"])
def test_a_loop_in_words_gets_one_reset_when_the_model_is_next_asked(home, name, asked):
    replies = flat(STUCK[name][1])[:5]
    with evolve.open(home) as memory, memory.session("s") as session:
        for message in [user("Go"), *replies, *asked]:
            session.append(message)
        assert "STRATEGY_RESET" in str(session.context()[-2:])
        session.append(assistant("The settings are in order."))
        session.append(user("Good."))
        assert str(session.context()).count("STRATEGY_RESET") <= 1


def test_a_loop_in_words_is_over_with_a_sound_reply_or_a_new_task():
    def stuck():
        return Run(user("Go"), assistant(PROMISE * 50), resumed=True)

    assert stuck().feed(user("And?")).ask()
    later = stuck()
    later.at += HOUR
    assert not later.feed(user("Something else")).ask()
    sound = Message(id="m", role="assistant", origin="model", blocks=(Text("Done."),))
    assert not stuck().feed(sound).ask()


@pytest.mark.parametrize(
    ("reply", "loops"),
    [
        ("Sorry, something went wrong. Please try again later.", True),
        ("An unexpected error occurred while processing the request.", True),
        ("That is now on the list of errors.", False),
    ],
)
def test_a_notice_of_a_fault_answers_no_request(reply, loops):
    requests = ["Add a footer", "Are the servers up?", "Draw a map", "Order paper", "Book a room"]
    run = Run([[user(request), assistant(reply)] for request in requests])
    assert [signal.kind for signal in run.signals] == ["repeated-reply"] * loops


@pytest.mark.parametrize(("output", "loops"), [("Error: Cannot reach the daemon", True), ("Pulling", False)])
def test_an_error_before_an_abort_is_one(output, loops):
    steps = [step("bash", f"{output}\nCommand aborted", command=f"docker run image{n}") for n in range(6)]
    assert [signal.kind for signal in Run(user("Build"), steps).signals] == ["repeated-error"] * loops
