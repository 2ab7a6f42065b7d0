"""The fold that knows what is in the context. It decides nothing: it applies what the log says was done."""

from msgspec import Struct, field, structs

from evolve import ids
from evolve.context.entries import Entry, answer_of
from evolve.context.facts import Facts, combined, facts_of
from evolve.context.notes import WorkingSet
from evolve.events import (
    Boundary,
    Cut,
    Extra,
    Image,
    Injection,
    Message,
    Reduction,
    Reread,
    Summary,
    Text,
    Thinking,
    Usage,
    Withdrawal,
)
from evolve.folds.timeline import Moment, joined
from evolve.formats.extras import noted
from evolve.formats.thinking import is_signed
from evolve.settings import Settings
from evolve.tokens import size

_KEPT_ORIGINAL = 64_000
"""Tokens. Past this, summaries draw on a message's reduction, which keeps snapshots small."""


_WATCHED = 200
"""Of the messages that one cut takes, so many are known again if they are fetched once more."""


class SummaryNode(Struct, frozen=True):
    summary: Summary
    facts: Facts


class Window(Struct):
    session: str
    system: list[Entry] = []
    """System messages from before the latest cut."""
    front: list[SummaryNode] = []
    """The summaries that the model sees."""
    notes: str = ""
    offers: list[Entry] = []
    """The task's experiences and skills from before the latest cut."""
    tail: list[Entry] = []
    draft: list[SummaryNode] = []
    """`front` as the next cut will have it. Summaries wait here, so the prefix changes only at a cut."""
    drafted: int = 0
    """How many entries of the tail the draft covers."""
    sources: dict[str, str] = {}
    """Which of those are under which summary; the others are system messages and injections."""
    working: WorkingSet = field(default_factory=WorkingSet)
    reported: tuple[tuple[int, int], tuple[int, int]] | None = None
    """The sizes of the smallest prompt and of the latest, each by our estimate and by the provider."""
    outdated: set[str] = set()
    """The responses whose signed thinking followed other messages than it does now."""
    interrupted: str | None = None
    """Of those, the one whose calls were the latest step when that changed."""
    request: str = ""
    answered_at: int | None = None
    """When the model last answered, and so when the provider last had the context. -1 if undated."""
    just_reset: bool = False
    task: int = 0
    cuts: int = 0

    def add(self, moment: Moment, settings: Settings) -> None:
        if moment.abandoned:
            return
        match moment.event:
            case Message(aside=False) as message:
                self._message(moment, message)
            case Message(interjected=True) as typed:  # into a nested call, so only summaries show it
                name, blank = ids.message_id(self.session, typed.id), structs.replace(typed, blocks=())
                self.tail.append(Entry(name, moment.seq, blank, 0, original=typed))
            case Boundary(reason="close"):
                self._end_task()
            case Boundary(reason="new"):
                self._forget(settings.new_session_retain_depth)
            case Boundary(reason="reset"):
                self._forget(None)
                self.just_reset = True
            case Injection() as injection:
                self._inject(moment, injection)
            case Withdrawal(injection_id=injection_id, text=text):
                shown = ids.message_id(self.session, injection_id)
                self._reduce(Reduction(id="", message_id=shown, reducer="withdrawal", text=text))
            case Reduction() as reduction:
                self._reduce(reduction)
            case Reread(message_id=message_id):
                for entry in (entry for entry in self.tail if entry.id == message_id):
                    entry.reread = True
                    self.working.hidden.want(entry)
            case Summary() as summary:
                self._summarise(summary)
            case Cut() as cut if cut.summaries == tuple(node.summary.summary_id for node in self.draft):
                self._cut(cut)
            case Usage(estimate=int(estimate), input_tokens=reported) if estimate > 0 and reported > 0:
                latest = estimate, reported
                self.reported = min(self.reported[0], latest) if self.reported else latest, latest

    def _message(self, moment: Moment, message: Message) -> None:
        if moment.task != self.task:
            self.task = moment.task
            self._end_task()
        if self.just_reset and message.role == "system":  # the new conversation brings its own prompt
            self.system = []
        self.just_reset = False
        if message.role == "system":  # for Anthropic, it goes in front
            self._rewritten()
        if moment.continues:
            for entry in reversed(self.tail[self.drafted :]):
                if entry.seq == moment.seq and not entry.injected:
                    entry.message = joined(entry.message, message)
                    entry.original = entry.original and joined(entry.original, message)
                    entry.tokens, entry.surplus = size(entry.message), None
                    return
            return  # the rest of it is under a summary, which expands to the whole response
        name = ids.message_id(self.session, message.id)
        briefs = (
            message.role == "user"
            and message.origin == "harness"
            and not self.answered_at
            and not moment.turn
        )
        opens = briefs and not message.text.lstrip().startswith(("<", "# AGENTS"))
        self.tail.append(
            Entry(name, moment.seq, message, size(message), answer=answer_of(moment), opens=opens)
        )
        self.working.hidden.outdate(self.tail[-1])
        if message.origin == "human" or opens:
            self.request = request_after(self.request, message.text)
        if message.role == "assistant":
            self.answered_at = message.at or self.answered_at or -1

    def _inject(self, moment: Moment, injection: Injection) -> None:
        blocks = (Text(injection.text),)
        message = Message(id=injection.type, role="user", origin="evolve", blocks=blocks)
        entry = Entry(
            ids.message_id(self.session, injection.id),
            moment.seq,
            message,
            size(message),
            injected=injection.type,
        )
        # An offer goes in front of the request that it is for, which the model has not seen yet either.
        if entry.is_offer and len(self.tail) > self.drafted and self.tail[-1].message.origin == "human":
            self.tail.insert(-1, entry)
        else:
            self.tail.append(entry)

    def _rewritten(self) -> None:
        replies = [entry.message for entry in self.tail if entry.message.role == "assistant"]
        self.outdated = {reply.id for reply in replies if is_signed(reply)}
        self.interrupted = next((r.id for r in replies[-1:] if r.calls and r.id in self.outdated), None)

    def _end_task(self) -> None:
        if self.offers or any(entry.is_offer for entry in self.tail):
            self._rewritten()
        self.offers = []
        self.drafted -= sum(entry.is_offer for entry in self.tail[: self.drafted])
        self.tail = [entry for entry in self.tail if not entry.is_offer]

    def _forget(self, retain_depth: int | None) -> None:
        self._end_task()
        if retain_depth == -1:
            return
        self.system += [entry for entry in self.tail if entry.message.role == "system"]
        self.system = list({entry.message.text: entry for entry in self.system}.values())
        kept = [
            node for node in self.front if retain_depth is not None and node.summary.depth >= retain_depth
        ]
        self.front, self.draft, self.drafted, self.sources = kept, list(kept), 0, {}
        self.tail, self.notes, self.working = [], "", WorkingSet()

    def _reduce(self, reduction: Reduction) -> None:
        seen = False
        for entries in (self.tail, self.system, self.offers):
            for entry in reversed(entries):
                seen = seen or entry.message.role == "assistant"
                if entry.id == reduction.message_id:
                    if seen:
                        self._rewritten()
                    shown = reduced(entry.message, reduction)
                    entry.original = entry.original or (
                        entry.message if entry.tokens <= _KEPT_ORIGINAL else shown
                    )
                    entry.message, entry.tokens, entry.surplus = shown, size(shown), None
                    if entry.answer:
                        self.working.hidden.hide([entry], f"reduction:{reduction.reducer}")
                        self.working.hidden.show(shown.text)
                    return

    def _summarise(self, summary: Summary) -> None:
        """A summary whose sources are not next in line, as after a gap was filled late, is left out."""
        names = [node.summary.summary_id for node in self.draft]
        if summary.summary_id in names:
            index = names.index(summary.summary_id)
            self.draft[index] = SummaryNode(summary, self.draft[index].facts)
        elif summary.sources and summary.sources[0] in names:
            start = names.index(summary.sources[0])
            run = slice(start, start + len(summary.sources))
            if tuple(names[run]) == summary.sources:
                self.draft[run] = [SummaryNode(summary, combined([node.facts for node in self.draft[run]]))]
        elif found := self._next_in_line(summary.sources):
            self.drafted, entries = found
            self.sources |= dict.fromkeys(summary.sources, summary.summary_id)
            self.draft.append(SummaryNode(summary, facts_of(entries)))
            self.working.absorb(entries)

    def _next_in_line(self, sources: tuple[str, ...]) -> tuple[int, list[Entry]] | None:
        entries: list[Entry] = []
        for index in range(self.drafted, len(self.tail) if sources else 0):
            entry = self.tail[index]
            if entry.id == sources[len(entries)]:
                entries.append(entry)
                if len(entries) == len(sources):
                    return index + 1, entries
            elif not entry.injected and entry.message.role != "system":
                break
        return None

    def _cut(self, cut: Cut) -> None:
        passed = [entry for entry in self.tail[: self.drafted] if entry.id not in self.sources]
        self.system += [entry for entry in passed if entry.message.role == "system"]
        self.offers += [entry for entry in passed if entry.is_offer]
        self._hide(cut)
        self.front, self.notes = list(self.draft), cut.notes
        self.cuts += 1
        self.tail, self.drafted, self.sources = self.tail[self.drafted :], 0, {}
        self._rewritten()

    def _hide(self, cut: Cut) -> None:
        hidden, staying = self.working.hidden, self.tail[self.drafted :]
        for entry in self.tail[: self.drafted][-_WATCHED:]:
            if entry.id in self.sources:
                hidden.hide([entry], self.sources[entry.id])
        for text in (cut.notes, *(entry.message.text for entry in staying)):
            hidden.show(text)
        hidden.age(staying)


def reduced(message: Message, reduction: Reduction) -> Message:
    """The reduction's text in place of all but the message's calls. Only a clip gives up images."""
    arguments = reduction.arguments + tuple(
        call.arguments for call in message.calls[len(reduction.arguments) :]
    )
    calls = [
        structs.replace(call, arguments=new) for call, new in zip(message.calls, arguments, strict=False)
    ]
    first = next((block for block in message.blocks if isinstance(block, Text)), Text(""))
    text = [Text(reduction.text, _slim(first.extra))] if reduction.text else []
    if reduction.reducer != "clip":
        images = [block for block in message.blocks if isinstance(block, Image)]
        return structs.replace(message, blocks=(*text, *images, *calls))
    # Providers want a call's reasoning back with it: unchanged if it is theirs, and else at least the field.
    thoughts = [
        b if b.signature or b.extra else Thinking()
        for b in message.blocks
        if calls and isinstance(b, Thinking)
    ]
    signed = {"thinking_blocks": blocks} if calls and (blocks := noted(message, "thinking_blocks")) else {}
    return structs.replace(
        message, blocks=(*thoughts, *text, *calls), extra=(_slim(message.extra) or {}) | signed or None
    )


def _slim(extra: Extra) -> Extra:
    """Ids, names and marks, without whatever could hold the text again."""
    return {key: value for key, value in (extra or {}).items() if len(str(value)) < 200} or None


def request_after(request: str, said: str) -> str:
    """A "go on" or a "yes" leaves the request as it was."""
    return said[:2000] if len(said) > 30 else f"{request[:2000]}\n{said}"
