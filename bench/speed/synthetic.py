"""Seeded coding sessions of about 1 KB a message, and the transcripts that hosts would keep of them."""

import json
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from functools import cache
from itertools import accumulate, islice, product
from pathlib import Path
from random import Random
from typing import Any

from evolve.formats.openai import Chat

NEEDLES = {
    "old": "quokkaold_1041 蓝色穿山甲",
    "middle": "quokkamid_1042 橙色鸭嘴兽",
    "new": "quokkanew_1043 绿豹纹壁虎",
}
"""A rare name and a rare Chinese word in the first request, in one halfway, and in one of the last."""

_ENGLISH = """the to a and of is in it that for not with this error return file test function value config
    request database handler migration timeout cache index retry build schema parser module session token
    server client result query branch commit class import buffer async lock stream"""
_EASTERN = """缓存 连接中断 数据表 请重试 配置项 构建失败 回滚版本 权限 队列 日志级别
    接続できません 再試行します 빌드 실패 확인"""
_CODE = (
    "def {}_{}({}, {}):",
    "    {} = {}({}.{})",
    "    if {} in {}: return {}[{}]",
    "    # {} {} {} {}",
    "DEBUG {}.{}: {} {}",
)
_EPOCH = 1_770_000_000


@cache
def _vocabulary() -> list[str]:
    """English words and 20,000 made-up ones, each as often as Zipf's law has it."""
    random, syllables = Random(0), ["".join(pair) for pair in product("bdfghjklmnprstvz", "aeiou")]
    words = _ENGLISH.split() + ["".join(random.choices(syllables, k=2 + n % 3)) for n in range(20_000)]
    weights = list(accumulate(1 / rank for rank in range(2, len(words) + 2)))
    return random.choices(words, cum_weights=weights, k=2**20)


class _Author:
    def __init__(self, seed: int) -> None:
        self._random = Random(seed)

    def turn(self) -> Iterator[Chat]:
        yield {"role": "user", "content": self._prose(350)}
        for _ in range(self._random.randint(1, 5)):
            id, path = f"call_{self._random.getrandbits(96):024x}", "lib/{}/{}.py".format(*self._words(2))
            name = self._random.choice(("read", "exec", "edit"))
            arguments = {"command": f"pytest {path}"} if name == "exec" else {"path": path}
            arguments |= {"newText": self._code(400)} if name == "edit" else {}
            call = {
                "id": id,
                "type": "function",
                "function": {"name": name, "arguments": json.dumps(arguments)},
            }
            remark = self._prose(150) if self._random.random() < 0.6 else None
            yield {"role": "assistant", "content": remark, "tool_calls": [call]}
            yield {"role": "tool", "tool_call_id": id, "content": self._code(1400)}
        yield {"role": "assistant", "content": self._prose(650)}

    def _words(self, number: int) -> list[str]:
        return self._random.choices(_vocabulary(), k=number)

    def _pieces(self, mean_bytes: int, piece_bytes: int) -> range:
        """Most texts are shorter than the mean, and a few are many times as long."""
        return range(
            max(round(min(self._random.lognormvariate(-0.32, 0.8), 12) * mean_bytes / piece_bytes), 1)
        )

    def _prose(self, mean_bytes: int) -> str:
        if self._random.random() < 0.1:
            runs = (
                "".join(self._random.choices(_EASTERN.split(), k=4)) for _ in self._pieces(mean_bytes, 48)
            )
            return " ".join(f"{run}。{self._words(1)[0]}" for run in runs)
        sentences = (self._words(self._random.randint(6, 14)) for _ in self._pieces(mean_bytes, 60))
        return " ".join(f"{' '.join(words).capitalize()}." for words in sentences)

    def _code(self, mean_bytes: int) -> str:
        return "\n".join(
            self._random.choice(_CODE).format(*self._words(4)) for _ in self._pieces(mean_bytes, 32)
        )


def turns(seed: int) -> Iterator[list[Chat]]:
    author = _Author(seed)
    while True:
        yield list(author.turn())


def messages(number: int, seed: int = 1) -> Iterator[Chat]:
    """As OpenAI chat messages, with the needles in them if there are 50 or more."""
    due = list(zip((0, number // 2, number - 15), NEEDLES.values(), strict=True))
    for index, message in enumerate(islice((chat for turn in turns(seed) for chat in turn), number)):
        if due and index >= due[0][0] and message["role"] == "user":
            message["content"] += f" {due.pop(0)[1]}"
        yield message


def write(path: Path, records: Iterable[dict[str, Any]]) -> None:
    """Adds to the file."""
    with path.open("a", encoding="utf-8", newline="\n") as file:
        file.writelines(
            json.dumps(record, ensure_ascii=False, separators=(",", ":")) + "\n" for record in records
        )


def _time(index: int) -> str:
    return datetime.fromtimestamp(_EPOCH + 5 * index, UTC).isoformat(timespec="milliseconds")


def _blocks(chat: Chat, call_type: str, arguments_key: str) -> list[dict[str, Any]]:
    blocks = [{"type": "text", "text": chat["content"]}] if chat["content"] else []
    for call in chat.get("tool_calls", ()):
        name, arguments = call["function"]["name"], json.loads(call["function"]["arguments"])
        blocks.append({"type": call_type, "id": call["id"], "name": name, arguments_key: arguments})
    return blocks


def openclaw(session: str, chats: Iterable[Chat]) -> Iterator[dict[str, Any]]:
    yield {"type": "session", "version": 3, "id": session, "timestamp": _time(0), "cwd": "/speed"}
    parent, tool, ids = None, "", Random(session)
    for index, chat in enumerate(chats):
        blocks, id = _blocks(chat, "toolCall", "arguments"), f"{ids.getrandbits(48):012x}"
        message = {"role": chat["role"], "content": blocks, "timestamp": 1000 * (_EPOCH + 5 * index)}
        if chat["role"] == "assistant":
            tool = blocks[-1].get("name", "")
            message |= {"provider": "none", "model": "none", "stopReason": "toolUse" if tool else "stop"}
        elif chat["role"] == "tool":
            message |= {"role": "toolResult", "toolCallId": chat["tool_call_id"], "toolName": tool}
            message |= {"isError": False}
        yield {"type": "message", "id": id, "parentId": parent, "timestamp": _time(index), "message": message}
        parent = id


def claude_code(session: str, chats: Iterable[Chat]) -> Iterator[dict[str, Any]]:
    for index, chat in enumerate(chats):
        role = "assistant" if chat["role"] == "assistant" else "user"
        blocks = _blocks(chat, "tool_use", "input")
        if chat["role"] == "tool":
            blocks = [
                {"type": "tool_result", "tool_use_id": chat["tool_call_id"], "content": chat["content"]}
            ]
        yield {
            "type": role,
            "uuid": f"{session}-{index}",
            "parentUuid": f"{session}-{index - 1}" if index else None,
            "sessionId": session,
            "timestamp": _time(index),
            "cwd": "/speed",
            "message": {"role": role, "content": blocks},
        }
