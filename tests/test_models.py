"""The HTTP client, against scripts that refuse what the providers refuse."""

import subprocess
import sys
import time
from email.utils import formatdate

import pytest

from evolve.models import HttpClient, ModelFailed, limit_name
from evolve.settings import Endpoint
from tests.support.model import Model, Refusal

ASKED = [{"role": "user", "content": "Which port?"}]
KEY = 'sk-"test"-1'


@pytest.fixture
def model(monkeypatch):
    monkeypatch.setenv("EVOLVE_API_KEY", KEY)
    with Model() as model:
        model.waits = []
        yield model


def client_of(model, *replies, **settings):
    """The last reply is repeated."""
    if replies:
        model.script = lambda _: replies[min(len(model.requests), len(replies)) - 1]
    return HttpClient(Endpoint(url=model.url, **settings), sleep=model.waits.append)


def ask(client):
    return client.chat("m", ASKED, (), 100)


def failure(client):
    with pytest.raises(ModelFailed) as caught:
        ask(client)
    return caught.value


@pytest.mark.parametrize(
    ("api", "usage"),
    [
        ("openai", {"prompt_tokens": 7, "completion_tokens": 3}),
        ("anthropic", {"input_tokens": 7, "output_tokens": 3}),
    ],
)
def test_a_request_has_no_temperature_and_room_to_reason(model, api, usage):
    reply = ask(client_of(model, "8412", api=api))
    assert (reply.message, reply.usage) == ({"role": "assistant", "content": "8412"}, usage)
    (request,) = model.requests
    assert request.body.keys() - {"system"} == {"model", "messages", "max_tokens"}
    assert request.body["max_tokens"] == 16_100


@pytest.mark.parametrize(
    ("url", "name"),
    [
        ("https://api.openai.com/v1", "max_completion_tokens"),
        ("https://eu.api.openai.com/v1", "max_completion_tokens"),
        ("https://shop.openai.azure.com/openai/v1", "max_completion_tokens"),
        ("https://api.deepseek.com", "max_tokens"),
        ("https://generativelanguage.googleapis.com/v1beta/openai/", "max_tokens"),
        ("http://127.0.0.1:11434/v1", "max_tokens"),
    ],
)
def test_the_limit_has_the_name_that_the_provider_reads(url, name):
    assert limit_name(Endpoint(url=url)) == name


def test_a_gateway_that_asks_for_the_new_name_gets_it_from_then_on(model):
    refusal = Refusal("'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.")
    model.script = lambda request: refusal if "max_tokens" in request.body else "8412"
    client = client_of(model)
    assert ask(client) == ask(client)
    assert [request.body.get("max_completion_tokens") for request in model.requests] == [None, 16_100, 16_100]


@pytest.mark.parametrize(
    ("most", "words", "limits"),
    [
        (8192, "Invalid max_tokens value, the valid range is [1, 8192]", [16_100, 4100]),
        (2000, "'max_tokens' or 'max_completion_tokens' is too large", [16_100, 4100, 100]),
    ],
)
def test_a_small_model_gets_the_room_that_it_has(model, most, words, limits):
    model.script = lambda request: Refusal(words) if request.body["max_tokens"] > most else "8412"
    assert ask(client_of(model)).message["content"] == "8412"
    assert [request.body["max_tokens"] for request in model.requests] == limits


def test_a_prompt_that_never_fits_fails_with_the_providers_words(model):
    error = failure(client_of(model, Refusal("The prompt has 9000 tokens.")))
    assert "9000 tokens" in str(error) and len(model.requests) == 3


@pytest.mark.parametrize(
    ("api", "body", "reason"),
    [
        ("openai", {"choices": [{"message": {"content": ""}, "finish_reason": "length"}]}, "output limit"),
        ("anthropic", {"content": [], "stop_reason": "max_tokens"}, "output limit"),
        ("openai", {"choices": [{"message": {"content": None, "refusal": "No."}}]}, "declined"),
        ("anthropic", {"content": [], "stop_reason": "refusal"}, "declined"),
        ("openai", {"choices": [{"message": "8412"}]}, "bad reply"),
    ],
)
def test_a_reply_without_an_answer_says_why(model, api, body, reason):
    assert failure(client_of(model, body, api=api)).reason == reason


def test_fields_that_say_nothing_are_not_kept(model):
    message = {"content": "8412", "refusal": None, "annotations": [], "tool_calls": [], "reasoning": "Hm."}
    reply = ask(client_of(model, {"choices": [{"message": message}]}))
    assert reply.message == {"role": "assistant", "content": "8412", "reasoning": "Hm."}


WORDS = f"The key {KEY} has no such model."


@pytest.mark.parametrize(
    "reply",
    [
        Refusal(WORDS, 404),
        Refusal([{"error": {"details": ["x" * 2000], "message": WORDS}}]),
        Refusal({"error": WORDS}),
        Refusal({"object": "error", "message": WORDS}),
        Refusal({"error": {"message": "Provider returned error", "metadata": {"raw": WORDS}}}),
        {"error": {"message": WORDS}},
    ],
)
def test_an_error_has_the_providers_message_and_not_the_key(model, reply):
    error = failure(client_of(model, reply))
    assert "The key [key] has no such model." in str(error) and "such model" not in error.reason
    assert len(model.requests) == 1


@pytest.mark.parametrize(
    "busy",
    [
        Refusal("Slow down.", 429, {"retry-after": "20"}),
        Refusal("Overloaded.", 529, {"retry-after": "20"}),
        Refusal([{"error": {"message": "Quota.", "details": [{"retryDelay": "20s"}]}}], 429),
    ],
)
def test_a_busy_server_is_left_alone_as_long_as_it_asks(model, busy):
    assert ask(client_of(model, *[busy] * 4, "8412")).message["content"] == "8412"
    assert model.waits == [20] * 4


def test_retry_after_may_be_a_date(model):
    busy = Refusal("Slow down.", 429, {"retry-after": formatdate(time.time() + 1000, usegmt=True)})
    ask(client_of(model, busy, "8412", timeout=3600))
    assert model.waits == [pytest.approx(1000, abs=100)]


@pytest.mark.parametrize("asked", ["", "0", "-1", "nan", "soon"])
def test_without_a_usable_wait_the_pauses_double(model, asked):
    ask(client_of(model, *[Refusal("Slow down.", 429, {"retry-after": asked})] * 3, "8412"))
    assert model.waits == pytest.approx([0.625, 1.125, 2.125], abs=0.125)


@pytest.mark.parametrize(
    ("refusal", "attempts"),
    [
        (Refusal("Tomorrow.", 429, {"retry-after": "61"}), 1),
        (Refusal({"error": {"message": "No credit.", "code": "insufficient_quota"}}, 429), 1),
        (Refusal("Who are you?", 401), 1),
        (Refusal("It broke.", 500), 3),
    ],
)
def test_what_waiting_cannot_mend_fails_soon(model, refusal, attempts):
    assert failure(client_of(model, refusal)).reason == f"HTTP {refusal.status}"
    assert len(model.requests) == attempts


@pytest.mark.parametrize("api", ["openai", "anthropic"])
def test_the_providers_own_variables_are_not_read(model, monkeypatch, api):
    monkeypatch.delenv("EVOLVE_API_KEY")
    monkeypatch.setenv(f"{api.upper()}_API_KEY", "sk-other")
    monkeypatch.setenv(f"{api.upper()}_BASE_URL", f"{model.url}/other")
    ask(client_of(model, api=api))
    assert "other" not in repr(model.requests)


def test_the_libraries_are_loaded_only_for_a_call():
    code = "import sys, evolve.models; sys.exit(bool({'httpx', 'tenacity'} & sys.modules.keys()))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
