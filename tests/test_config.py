import pytest

import evolve
from evolve import config


def test_an_argument_beats_evolves_variable_which_beats_lcms_which_beats_the_file(cli, home, monkeypatch):
    def value(**arguments):
        return config.override(config.load(home), arguments).fresh_tail_count

    cli("config", "set", "fresh_tail_count", 10)
    assert value() == 10
    monkeypatch.setenv("LCM_FRESH_TAIL_COUNT", "20")
    assert value() == 20
    monkeypatch.setenv("EVOLVE_FRESH_TAIL_COUNT", "30")
    assert (value(), value(fresh_tail_count=40)) == (30, 40)
    assert "EVOLVE_FRESH_TAIL_COUNT" in cli("config", "set", "fresh_tail_count", 11).stderr


@pytest.mark.parametrize(
    ("key", "typed", "value"),
    [
        ("context_threshold", "0.5", 0.5),
        ("new_session_retain_depth", "-1", -1),
        ("evolution.enabled", "false", False),
        ("summary_model", "123", "123"),
        ("ignore_session_patterns", "a:*, b:**", ["a:*", "b:**"]),
        ("ignore_session_patterns", "[]", []),
    ],
)
def test_what_is_set_can_be_got(cli, key, typed, value):
    cli("config", "set", key, typed)
    assert cli.json("config", "get", key) == config.flatten(cli.json("config", "show"))[key] == value


def test_setting_keeps_the_rest_of_a_file_as_windows_saved_it(cli, home):
    home.mkdir()
    (home / "config.toml").write_bytes("\ufeff# 我的\r\n[prices]\r\ncached = 0.02 # flash\r\n".encode())
    cli("config", "set", "budget", 9000)
    assert (config.load(home).budget, config.load(home).prices.cached) == (9000, 0.02)
    assert all(part in (home / "config.toml").read_text("utf-8") for part in ("# 我的", "# flash"))


@pytest.mark.parametrize(
    ("key", "value", "cause"),
    [
        ("context_threshold", "7", "<= 1"),
        ("budget", "lots", "int"),
        ("budgte", "900", "mean budget"),
        ("recipe", "x", "recipe"),
    ],
)
def test_a_bad_value_is_refused_and_changes_nothing(cli, home, key, value, cause):
    cli("config", "set", "budget", 9000)
    before = (home / "config.toml").read_bytes()
    assert cause in cli("config", "set", key, value, code=1).stderr
    assert (home / "config.toml").read_bytes() == before


@pytest.mark.parametrize("text", ["budget = ", "budget = -1", "colour = 'red'"])
def test_a_bad_file_is_named(cli, home, text):
    home.mkdir()
    (home / "config.toml").write_text(text)
    assert "config.toml" in cli("status", code=1).stderr


def test_a_bad_variable_is_named(monkeypatch):
    monkeypatch.setenv("LCM_CONTEXT_THRESHOLD", "high")
    with pytest.raises(evolve.InvalidInput, match="LCM_CONTEXT_THRESHOLD"):
        evolve.open()
