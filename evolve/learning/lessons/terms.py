"""The words by which a task and a lesson are matched, in English and Chinese."""

from functools import cache

from evolve import regex
from evolve.folds.actions import Action
from evolve.folds.shell import Command, commands_of
from evolve.folds.words import STOP_WORDS, humps, stem, unaccented, words_in
from evolve.tokens import CJK

_STOP = frozenset(STOP_WORDS.split())
_FILLERS = """
above actually add already always another anymore anything avoid back bad better both cannot change check code
codebase done else even ever every everything file first fix forget forgot future get give go going good got
help hey hmm idea incorrect instead keep know last like look make maybe mean meant most much must nah need
never new next no nope not nothing now off ok okay once one only other over own prefer probably project put
rather really remember repo repository right run running said same see something sorry start still stop stuff
sure take tell thank thing think time told try use used using wait want way well whether without work wrong
yeah yes yet
"""
"""Beside the stop words, those that any request or correction may have."""
_COMMON = """
application broken button command common correct current default different example existing explain feature
finish folder following function implement improve message method module number option output please problem
question refactor result return review script second server should simple support system version
修改 问题 功能 实现 解释 方法 函数 一些 没有 已经 还是 时候 进行 处理 支持 更新 检查 看看 用户 数据 工作
"""
"""Long words that come up in any kind of task."""
_STOP_CJK = regex.lazy(
    "不对|不是|不要|不用|不能|不行|错了|而是|应该|必须|以后|下次|今后|一律|记得|记住|使用|改用|改成|换成|"
    "这里|这个|那个|这样|那样|项目|仓库|我们|一下|一个|帮我|可以|需要|现在|然后|什么|怎么|直接|添加|运行|"
    "执行|代码|文件|所有|[的了吗吧呢啊请我你把都要别用在和是就也再这那不给，。！？：；、（）]"
)
_UNREAD = regex.lazy(r"https?://[!-~]+|\b(?:[a-z]{2,7}n['’]t|dont)\b")
"""Addresses and negations."""
_COMPOUND = regex.lazy(r"\b[a-z]{2,30}(?:[-_][a-z0-9]{2,30}){1,4}\b")
_HAN = regex.lazy(f"[{CJK}]")

# A request seldom names the tool that a lesson is about, so both are also matched by topic.
_TOPICS = {
    "#packages": "install reinstall dependency deps package library lockfile 安装 依赖 装包",
    "#test": "test pytest jest vitest mocha unittest rspec tox nextest phpunit ctest 测试 单测 用例",
    "#build": "build rebuild compile bundle cmake webpack 构建 编译 打包",
    "#lint": "lint linter eslint ruff flake8 pylint clippy golangci vet typecheck mypy pyright tsc biome",
    "#format": "fmt formatter reformat gofmt prettier rustfmt indent indentation tabs 格式化 缩进",
    "#logging": "logging logger 日志",
    "#comments": "comment docstring 注释",
    "#commit": "commit 提交",
    "#push": "push 推送",
    "#deploy": "deploy deployment redeploy 部署 上线",
    "#release": "release publish 发布 发版",
    "#database": "database db sql migration migrate postgres mysql sqlite 数据库 迁移",
    "#docs": "doc documentation readme 文档",
    "#python": "python python3 py pip pip3",
    "#docker": "docker dockerfile container podman 容器 镜像",
}
_MANAGERS = "bun conda npm pdm pip pipenv pnpm poetry uv yarn"
"""To name one, and no other topic, is to speak of packages."""
# "Add lodash", but not "add a button" or "add pagination".
_ADDS_PACKAGE = regex.lazy(
    r"(?:\badd |(?:添加|加上|加个|加一下|加入|引入|装一?[下个]?) ?)"
    r"(?!\w+(?:ing|tion|ment|ity)\b|th[aie]|some)"
    r"@?[a-z][a-z0-9/_-]{2,}(?:[.!。]?$|,|，| ?[库包到]"
    r"| (?:and|as|please|too|to (?:the|this|our) (?:project|repo|app))\b)"
)

_PROGRAMS = f"""{_MANAGERS} ansible aws brew cargo curl docker eslint gcloud gradle helm jest kubectl mise mvn
mypy npx podman prettier psql pytest rsync ruff scp ssh sudo terraform vitest"""
"""A sentence that has one of these words is about that program."""
_MANIFOLD = "git gh go make python python3 node"
"""A lesson is about one of their subcommands, and never about them all."""
_QUOTED, _SPELLED = (
    regex.lazy(r"`([^`]{2,400})`"),
    regex.lazy(r"\bgit (?:add|commit|push|pull|merge|rebase|stash|reset|checkout|tag)\b"),
)
_PATH = regex.lazy(
    r"(?<![\w./-])(?:[\w.~-]*/)*(?:[\w-]{2,}\.(?!com|org|net|io)(?:[a-z]{2,4}|[ch])|\.[a-z]{3,12}|(?i:makefile|dockerfile))"
    r"(?![\w/-])|(?<![\w.-])[\w-]{3,}/(?![\w.])"
)
_READ = 2000


@cache
def _stems(words: str) -> frozenset[str]:
    """On first use, since most hooks match nothing."""
    return frozenset(map(stem, words.split()))


@cache
def _forms(words: str) -> frozenset[str]:
    """With their inflections. A stem is too wide for a list: "container" has that of "contains"."""
    endings = ("", "s", "es", "d", "ed", "ing")
    return frozenset(
        form
        for word in words.split()
        for form in (
            *(word + ending for ending in endings),
            *(word + word[-1] + ending for ending in ("ed", "ing")),
            *([word[:-1] + "ing"] if word[-1] == "e" else []),
            *([word[:-1] + "ies", word[:-1] + "ied"] if word[-1] == "y" else []),
        )
    )


def _meaningful(text: str) -> list[str]:
    text = _UNREAD.sub(" ", unaccented(f"{text} {humps(text)}").lower()).replace("c++", "cpp")
    words, passed = words_in(text if text.isascii() else _STOP_CJK.sub(" ", text)), _forms(_FILLERS)
    return [w for w in words if len(w) > 1 and not w.isdigit() and w not in passed and w not in _STOP]


def words_of(text: str) -> list[str]:
    """The stems of the words that carry meaning."""
    return list(dict.fromkeys(map(stem, _meaningful(text))))


def terms_of(text: str) -> tuple[str, ...]:
    """A text's words, its names of several words, and its topics, which start with `#`."""
    words = _meaningful(text)
    topics = {topic for topic, named in _TOPICS.items() if not _forms(named).isdisjoint(words)}
    if "node_modules" in text:
        topics.add("#packages")
    if not text.isascii():
        topics.update(
            topic
            for topic, named in _TOPICS.items()
            if any(w in text for w in named.split() if not w.isascii())
        )
    if topics <= {"#python"} and (
        set(_MANAGERS.split()).intersection(words) or _ADDS_PACKAGE.search(text.lower().strip())
    ):
        topics.add("#packages")
    names = _COMPOUND.findall(_UNREAD.sub(" ", text.lower()))
    return (*sorted(topics), *dict.fromkeys([*map(stem, words), *names]))


def is_telling(term: str) -> bool:
    """Whether a word names a subject by itself, as "timestamp" does and "store" does not."""
    return term[0] != "#" and (len(term) >= 6 or bool(_HAN.match(term))) and term not in _stems(_COMMON)


def topics_in(terms: tuple[str, ...]) -> set[str]:
    return {term for term in terms if term[0] == "#"}


def touched_by(lesson: str) -> tuple[str, ...]:
    """The programs and files that a lesson names, as `touched_in` gives those of a call."""
    plain = _UNREAD.sub(" ", lesson.lower())
    lines = [quoted for quoted in _QUOTED.findall(plain) if " " in quoted] + _SPELLED.findall(plain)
    commands = [command for line in lines for command in commands_of(line)]
    programs = set(_PROGRAMS.split()).intersection(words_in(plain))
    files = (name.rpartition("/")[2] or name for name in _PATH.findall(plain))
    return tuple(sorted({*map(_called, commands), *programs, *files} - set(_MANIFOLD.split())))


def touched_in(action: Action) -> set[str]:
    commands = commands_of(action.command[:_READ]) if action.kind == "shell" else ()
    paths = [*action.paths[:20], *(_PATH.findall(action.command[:_READ]) if action.kind == "shell" else ())]
    steps = [path[-200:].lower().replace("\\", "/").split("/") for path in paths]
    return {
        *(_called(command).lower() for command in commands),
        *(command.program.lower() for command in commands),
        *(path[-1] for path in steps),
        *(f"{folder}/" for path in steps for folder in path[:-1]),
        *(folder[1:] for path in steps for folder in path[:-1] if folder.startswith(".")),
    }


def _called(command: Command) -> str:
    return " ".join(command.head.split()[:2]) if command.program in _MANIFOLD.split() else command.program
