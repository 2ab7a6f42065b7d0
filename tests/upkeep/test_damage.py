"""Cut and flipped files: damage is never misread, doctor names it, and a repair keeps all that is intact."""

import json
import random
import shutil
from itertools import accumulate

import duckdb
import pyarrow.parquet as pq
import pytest
import zstandard

import evolve
from evolve.cli.commands.demo import SAMPLES
from evolve.errors import DamagedLog, NewerFormat
from evolve.events import DECISIONS, START, Retraction, Summary
from evolve.ids import message_id
from evolve.log import segments
from evolve.log.log import Log
from evolve.log.sealing import seal
from evolve.upkeep.doctor import examine
from evolve.upkeep.repair import repair
from tests.support.chats import events_of, user
from tests.support.durability import (
    assert_sound,
    contents,
    files_in,
    flip,
    flipped,
    projector,
    segments_in,
    talk,
    texts,
    transcript,
)


def stored(home, sealed=False, **sessions):
    for name, events in sessions.items():
        Log(home).append(name, events)
    if sealed:
        seal(Log(home))
    return sessions


def noise(size, seed=0):
    return random.Random(seed).randbytes(size // 2).hex()


def test_a_log_cut_at_every_byte_of_its_last_events(home):
    events = talk("a", 1)
    stored(home, sealed=True, a=events[:-3])
    stored(home, a=events)
    log = Log(home)
    path = log.stream("a").path
    whole = path.read_bytes()
    ends = list(accumulate(map(len, whole.splitlines(keepends=True))))
    for size in range(len(whole)):
        path.write_bytes(whole[:size])
        gone = sum(end > size for end in ends)
        assert log.read("a") == events[:-gone]
        if size in (ends[0] - 1, ends[1]):
            assert_sound(home)
            shutil.rmtree(log.store.projections)  # or they would know of the next cut
        assert log.append("a", events) == gone
        assert path.read_bytes() == whole


def each_flip(home, path, sessions, step):
    """Flips a bit in byte after byte. Yields the events that a repair then could not keep."""
    whole, pristine = path.read_bytes(), files_in(home / "log")
    for position in range(0, len(whole), step):
        path.write_bytes(damaged := flipped(whole, position, 1 << position % 8))
        assert any(path.stem in problem for problem in examine(Log(home)).damage), position
        for name, events in sessions.items():
            try:
                assert Log(home).read(name) == events
            except DamagedLog as error:
                assert path.stem in str(error)
        aside = repair(home).set_aside
        assert (aside / path.relative_to(home)).read_bytes() == damaged
        assert examine(Log(home)).damage == []
        kept = contents(home)
        assert all(e in sessions[name] or e.id == START for name in kept for e in kept[name])
        yield [e for name in sessions for e in sessions[name] if e not in kept.get(name, ())]
        shutil.rmtree(aside)
        for file in files_in(home / "log").keys() - pristine.keys():
            (home / "log" / file).unlink()
        for file, data in pristine.items():
            (home / "log" / file).write_bytes(data)


def test_a_flipped_byte_in_a_hot_file_costs_at_most_its_line(home):
    sessions = stored(home, a=events_of([user("one"), user("two")]), b=talk("b", 1))
    lost = list(each_flip(home, Log(home).stream("a").path, sessions, 1))
    assert max(map(len, lost)) == 1 and lost.count([]) == 6  # the newlines, and the format's numbers


def test_a_flipped_byte_in_an_index_costs_nothing(home):
    sessions = stored(home, sealed=True, a=talk("a", 1), b=talk("b", 1))
    assert not any(list(each_flip(home, segments_in(home)[0].with_suffix(".json"), sessions, 19)))


def test_a_flipped_byte_in_a_segment_costs_at_most_its_row_group(home, monkeypatch):
    monkeypatch.setattr(segments, "_ROW_GROUP_BYTES", 700)
    sessions = stored(home, sealed=True, a=talk("a", 1), b=talk("b", 1))
    (groups,) = (
        json.loads(path.with_suffix(".json").read_bytes())["row_groups"] for path in segments_in(home)
    )
    lost = list(each_flip(home, segments_in(home)[0], sessions, 59))
    assert len(groups) > 1 and 0 < max(map(len, lost)) <= max(groups)


def test_a_flipped_byte_in_a_blob_costs_its_event(home):
    sessions = stored(home, sealed=True, a=events_of([user(noise(300_000)), user("small")]), b=talk("b", 1))
    (blob,) = (home / "log" / "blobs").rglob("*.gz")
    assert {event.id for (event,) in each_flip(home, blob, sessions, 20_000)} == {"#0"}


def test_a_segment_that_is_cut_short_keeps_the_row_groups_before_the_cut(home):
    sessions = stored(
        home, sealed=True, **{s: events_of(user(noise(200_000, f"{s}{n}")) for n in range(11)) for s in "ab"}
    )
    (segment,) = segments_in(home)
    segment.write_bytes(segment.read_bytes()[: -(2**19)])
    assert Log(home).read("a") == sessions["a"]
    assert repair(home).lost == {"b": 12}
    assert contents(home) == {"a": sessions["a"]}


def without_line(path, number):
    lines = path.read_bytes().splitlines(keepends=True)
    path.write_bytes(b"".join(lines[:number] + lines[number + 1 :]))


def damage(home, kind, session):
    """Returns a name that doctor must give."""
    hot, (segment,) = Log(home).stream(session).path, segments_in(home)
    (blob,) = (home / "log" / "blobs").rglob("*.gz")
    match kind:
        case "line":
            flip(hot, b"said 7")
            return hot.name
        case "every line":
            hot.write_bytes(b"\0" * 500 + b"\n")
            return hot.name
        case "missing line":
            without_line(hot, 1)
            return session
        case "row group":
            events = pq.read_metadata(segment).row_group(0).column(5).data_page_offset
            flip(segment, segment.read_bytes().index(zstandard.FRAME_HEADER, events))
        case "index":
            segment.with_suffix(".json").write_bytes(b"")
        case "missing index":
            segment.with_suffix(".json").unlink()
        case "missing segment":
            segment.unlink()
        case "missing blob":
            blob.unlink()
            return blob.name
    return segment.stem


KINDS = ["line", "every line", "missing line", "row group", "index", "missing index", "missing segment"]
SAID = [f"said {n}" + " " * 300_000 * (n == 2) for n in range(10)]


def imported(home, tmp_path, cli):
    """`a` has a blob and is part sealed, part hot. `b` shares its segment, and `c` is all hot."""
    folder = transcript(tmp_path / "in", "a", SAID[:5]).parent
    transcript(folder, "b", ["b asks", "b answers"])
    cli("import", folder)
    seal(Log(home))
    transcript(folder, "a", SAID)
    transcript(folder, "c", ["c asks", "c answers"])
    cli("import", folder)
    for name in "ac":
        assert Log(home).stream(f"claude-code:{name}").path.exists()
    return folder


@pytest.mark.parametrize("kind", [*KINDS, "missing blob"])
def test_a_repair_deletes_nothing_and_the_next_import_fills_the_gap(home, tmp_path, cli, kind):
    folder = imported(home, tmp_path, cli)
    shutil.rmtree(home / "projections", ignore_errors=True)
    name = damage(home, kind, "claude-code:a")
    before = files_in(home / "log")
    shown = cli("doctor", code=1).stdout
    assert name in shown and "--repair" in shown and files_in(home / "log") == before

    report = cli.json("doctor", "--repair")
    assert report["ok"] and bool(report["lost"]) == ("index" not in kind)
    after = files_in(home / "log") | files_in(next((home / "backups").glob("damaged-*")) / "log")
    assert {path: after[path] for path in before} == before
    cli("import", folder)
    with evolve.open(evolution={"enabled": False}) as memory, memory.session("claude-code:a") as session:
        session.append(user("and more"))
    query = "select text from messages where session_id = 'claude-code:a' and not abandoned order by seq"
    assert [text for (text,) in cli.sql(query)] == [*SAID, "and more"]
    assert texts(home, "claude-code:b") == ["b asks", "b answers"]
    assert examine(Log(home)).damage == []


@pytest.mark.parametrize("kind", ["line", "missing segment"])
def test_what_the_tables_still_have_is_not_lost(home, tmp_path, cli, kind):
    imported(home, tmp_path, cli)
    projector(home).catch_up()
    before = contents(home)
    damage(home, kind, "claude-code:a")
    assert cli.json("doctor", "--repair")["lost"] == {}
    assert contents(home) == before


def test_a_session_that_began_again_while_its_index_was_missing_keeps_both_parts(home):
    for said in ("first", "second"):
        with evolve.open(evolution={"enabled": False}) as memory, memory.session("s") as session:
            session.append(user(said))
        if said == "first":
            seal(Log(home))
            segments_in(home)[0].with_suffix(".json").unlink()
    seal(Log(home))
    repair(home)
    assert sorted(texts(home, "s")) == ["first", "second"]
    assert_sound(home)


def test_a_live_session_goes_on_across_a_repair_and_reuses_no_id(home):
    with evolve.open(evolution={"enabled": False}) as memory, memory.session("s") as session:
        ids = [session.append(user(text)) for text in ("one", "two", "three")]
        flip(Log(home).stream("s").path, b"one")
        flip(Log(home).stream("s").path, b"three")
        assert repair(home).lost == {"s": 2}
        assert session.append(user("four")) not in ids
        assert [message["content"] for message in session.context()] == ["two", "four"]


def test_a_summary_whose_source_was_lost_is_kept_and_opens_again_after_an_import(home, cli):
    events = talk("a", 1)
    sources = tuple(message_id("a", event.id) for event in events[1:3])
    summary = Summary(id="x", summary_id="sum_x", depth=0, sources=sources, text="", fallback=True)
    ring = Summary(id="y", summary_id="sum_y", depth=1, sources=("sum_y",), text="")
    stored(home, a=[*events, summary], b=[*talk("b", 1), ring])
    assert examine(Log(home)).damage == ["b: summary sum_y has lost its source sum_y"]
    flip(Log(home).stream("a").path, b"asks 0")
    repaired = cli("doctor", "--repair")
    assert "a has lost 1 event" in repaired.stdout and "summary_model" in repaired.stderr
    assert len(cli.json("expand", "sum_x")) == 1
    stored(home, a=events)
    assert len(cli.json("expand", "sum_x")) == 2
    assert "summary_model" in cli("doctor", "--repair", code=1).stderr


@pytest.mark.parametrize("change", ["update messages set text = 'x' where seq = 1", None])
def test_tables_that_differ_from_a_rebuild_are_named_and_made_again(home, cli, change):
    stored(home, a=talk("a"))
    projector(home).catch_up()
    (tables,) = projector(home).database.files()
    if change:
        with duckdb.connect(tables) as connection:
            connection.execute(change)
    else:
        data = tables.read_bytes()
        tables.write_bytes(data.replace(b"make a1", b"make a7"))
        assert tables.read_bytes() != data
    stored(home, b=talk("b"))
    before = files_in(home / "projections")
    assert tables.name in cli("doctor", code=1).stdout
    assert files_in(home / "projections") == before
    assert cli.json("doctor", "--repair")["ok"]
    assert cli.sql("select count(*) from messages where text in ('x', 'made a1')") == [(1,)]


@pytest.mark.parametrize("kind", ["session", "segment", "index", "decisions"])
def test_damage_leaves_the_other_sessions_to_every_command(home, tmp_path, cli, kind):
    cli("import", SAMPLES)
    seal(Log(home))
    (segment,), victim = segments_in(home), next(iter(Log(home).sessions()))
    stored(home, **{victim: talk("more", 1), "sound": talk("sound")})
    stored(home, **{DECISIONS: [Retraction(id=id, experience_id=id, evidence=()) for id in ("one", "two")]})
    projector(home).catch_up()
    match kind:
        case "session":
            flip(Log(home).stream(victim).path, b"more asks")
        case "segment":
            segment.write_bytes(b"")
        case "index":
            flip(segment.with_suffix(".json"), 0)
        case "decisions":
            flip(Log(home).stream(DECISIONS).path, b"two")

    with evolve.open() as memory, memory.session("new") as session:
        session.append(user("a new session"))
    cli("import", transcript(tmp_path / "in", "later", ["a later import"]))
    for said in ("sound asks 1", "a new session", "a later import"):
        (hit,) = cli.json("grep", said)
        assert cli.json("expand", hit["id"])[0]["text"] == said
    commands = ["status", "sessions list", "export sound", "stuck sweep", "bench replay", "backup"]
    for command in commands + ["experience backtest"] * (kind != "decisions"):
        cli(*command.split())
    assert cli.json("doctor", code=1)["damage"]


@pytest.mark.parametrize("where", ["first line", "last line", "index"])
def test_every_command_refuses_a_later_format_and_leaves_it_untouched(home, tmp_path, cli, where):
    stored(home, sealed=True, old=talk("old"))
    stored(home, a=talk("a"), z=talk("z"))
    projector(home).catch_up()
    path, later = Log(home).stream("z").path, b'{"v":2,"sessions":"of another shape"}\n'
    if where == "index":
        (path := segments_in(home)[0].with_suffix(".json")).write_bytes(later)
    else:
        path.write_bytes(later if where == "first line" else path.read_bytes() + later)
    before = files_in(home / "log")
    new = transcript(tmp_path / "in", "new", ["Hello."])
    commands = ["status", "grep a", "export a", "project --rebuild", "seal --all", "compact --budget 1000"]
    commands += ["doctor", "doctor --repair", "backup", "bench replay", "experience retract x", "audit"]
    for command in [*map(str.split, commands), ["import", new], ["forget", "a", "--yes"]]:
        shown = cli(*command, code=1).output
        assert "upgrade evolve" in shown and path.name in shown, command
    with pytest.raises(NewerFormat), evolve.open() as memory:
        memory.session("new").append(user("x" * 300_000))
    assert files_in(home / "log") == before


@pytest.mark.parametrize("lines", [0, 3])
def test_a_hot_file_that_lost_its_end_is_named_and_restored_from_the_tables(home, tmp_path, cli, lines):
    cli("import", transcript(tmp_path, "s", [f"message {n}" for n in range(8)]))
    cli("project")
    before, (path,) = contents(home), (home / "log" / "hot").iterdir()

    def shorten():
        kept = path.read_bytes().splitlines(keepends=True)[:lines]
        path.write_bytes(b"".join(kept)) if kept else path.unlink()

    shorten()
    assert f"{path} has lost the last {9 - lines} events" in cli("doctor", code=1).stdout
    cli("doctor", "--repair")
    assert contents(home) == before
    shorten()
    for _ in range(2):
        assert f"has lost {9 - lines} events" in cli("sql", "from sessions").stderr
        cli("project", "--rebuild", code=1)
        assert f"has lost {9 - lines} events" in cli("doctor", code=1).stdout
    cli("doctor", "--repair")
    assert contents(home) == before
    assert_sound(home)


@pytest.mark.parametrize("sealed", [False, True])
@pytest.mark.parametrize("number", b"0359")
def test_a_flipped_bit_in_the_format_number_is_damage_and_costs_nothing(home, cli, sealed, number):
    sessions = stored(home, sealed, a=talk("a", 1))
    sessions |= stored(home, b=talk("b", 1))
    (path,) = home.glob("log/sealed/*.json" if sealed else "log/hot/a-*")
    before, opening, after = path.read_bytes().rpartition(b'{"v":')
    path.write_bytes(before + opening + bytes([number]) + after[1:])
    assert path.stem in cli("doctor", code=1).output
    cli("export", "b")
    assert cli.json("doctor", "--repair")["lost"] == {}
    assert contents(home) == sessions
