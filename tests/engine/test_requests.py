"""Failures of the API, and what each model and endpoint is sent."""

import pytest
from PIL import Image

from kiosk_tui.contracts.events import Retrying, TurnEnded
from kiosk_tui.contracts.records import Rebuild
from kiosk_tui.contracts.records import Reply as Stored
from kiosk_tui.demo.replies import Call, Failure, Reply, Say, Think
from tests.harness import sent, until

SOON = {"retry-after-ms": "1"}


@pytest.mark.parametrize(
    ("trouble", "cause"),
    [
        (Failure(429, "rate_limit_error", "slow down", SOON), "Rate limited"),
        (Failure(529, "overloaded_error", "busy", SOON), "overloaded"),
        (Failure(502, "gateway", "bad gateway", SOON), "502"),
        (Reply(Say("lost " * 20), fault="overloaded_error", after=2), "overloaded"),
        (Reply(Say("lost " * 20), fault="drop", after=2), "dropped"),
        (Reply(Say("lost " * 20), fault="close", after=2), "ended before"),
        (Reply(Say("lost " * 20), fault="silence", after=2), "silent"),
    ],
    ids=["429", "529", "502", "error frame", "drop", "early end", "silence"],
)
async def test_passing_trouble_is_retried_in_sight(serve, kiosk, monkeypatch, trouble, cause):
    if cause == "silent":
        monkeypatch.setenv("KIOSK_IDLE_TIMEOUT", "0.5")
    server = serve([trouble, Reply(Say("whole"))])
    driver = await kiosk()
    assert await driver.say("go") == "done"
    assert cause in driver.of(Retrying)[0].cause
    assert server.exchanges[0].raw == server.exchanges[1].raw
    assert [reply.content for reply in driver.of(Stored)] == [[{"type": "text", "text": "whole"}]]


async def test_esc_during_a_retry_does_not_start_the_queued_message(serve, kiosk, monkeypatch):
    monkeypatch.setenv("KIOSK_IDLE_TIMEOUT", "0.3")
    server = serve(lambda request: Reply(Say("lost " * 20), fault="silence", after=2))
    driver = await kiosk()
    driver.session.submit("go")
    await until(lambda: server.exchanges)
    driver.session.submit("queued")
    await until(lambda: driver.of(Retrying))
    driver.session.interrupt()
    await driver.ended()
    assert driver.of(TurnEnded) == [TurnEnded("interrupted", ("queued",))]
    assert not any("queued" in sent(exchange) for exchange in server.exchanges)


@pytest.mark.parametrize(
    ("failure", "told", "requests"),
    [
        (Failure(529, "overloaded_error", "busy", SOON), "overloaded", 11),
        (Failure(429, "rate_limit_error", "wait", {"retry-after": "3600"}), "in 60 minutes", 1),
        (Failure(429, "rate_limit_error", "cap", error_code="enforced_spend_limit_reached"), "cap", 1),
        (Failure(401, "authentication_error", "invalid x-api-key"), "/login", 1),
        (Failure(404, "not_found_error", "model: x"), "--model", 1),
    ],
)
async def test_lasting_trouble_ends_the_turn_with_its_cause(serve, kiosk, failure, told, requests):
    server = serve(lambda request: failure)
    driver = await kiosk()
    assert await driver.say("go") == "error"
    assert told in driver.notices() and len(server.exchanges) == requests


async def test_refused_thinking_is_stripped_for_good(serve, kiosk):
    bound = Failure(400, "invalid_request_error", "The block is bound to a different conversation")
    server = serve([Reply(Think("old"), Say("one")), bound])
    driver = await kiosk()
    await driver.say("go")
    assert await driver.say("more") == "done"
    await (await kiosk(latest=True)).say("resumed")
    assert ["old" in sent(exchange) for exchange in server.exchanges[1:]] == [True, False, False]


async def test_an_image_that_the_api_refuses_becomes_a_note(serve, kiosk, root):
    Image.new("RGB", (40, 40)).save(root / "a.png")
    refused = Failure(400, "invalid_request_error", "Could not process image")
    server = serve([Reply(Call("Read", {"file_path": "a.png"})), refused])
    driver = await kiosk()
    assert await driver.say("look") == await driver.say("plain text") == "done"
    assert "base64" in sent(server.exchanges[1]) and "base64" not in sent(server.exchanges[3])
    assert "left out" in sent(server.exchanges[3]) and driver.of(Rebuild)


async def test_a_tall_image_and_a_broken_one_do_not_end_the_conversation(serve, kiosk, root):
    Image.new("RGB", (30, 9000)).save(root / "tall.png")
    (root / "cut.png").write_bytes((root / "tall.png").read_bytes()[:60])
    serve([Reply(*(Call("Read", {"file_path": name}) for name in ("cut.png", "tall.png")))])
    driver = await kiosk()
    assert await driver.say("look") == await driver.say("plain text") == "done"
    assert sorted(driver.statuses()) == ["error", "ok"]


@pytest.mark.parametrize(
    "model", ["opus", "haiku", "fable", "sonnet-5", "opus-4-8", "sonnet-4-6", "haiku-4-5"]
)
async def test_every_kind_of_model_accepts_its_requests(serve, kiosk, model):
    server = serve([Reply(Think("Hm."), Call("Bash", {"command": "pwd"}))])
    assert await (await kiosk(model=model, effort="xhigh")).say("go") == "done"
    assert server.exchanges[0].request["model"].startswith(f"claude-{model}")


async def test_an_unknown_endpoint_gets_the_plain_subset(serve, kiosk, monkeypatch):
    server = serve([])
    await (await kiosk()).say("gateway")
    monkeypatch.delenv("KIOSK_ENDPOINT")
    await (await kiosk()).say("unknown")
    gateway, unknown = server.exchanges
    assert "eager_input_streaming" in gateway.request["tools"][0]
    assert all(set(tool) == {"name", "description", "input_schema"} for tool in unknown.request["tools"])
    assert "anthropic-beta" not in unknown.headers


async def test_without_credentials_the_message_is_handed_back(serve, kiosk, monkeypatch):
    server = serve([])
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    driver = await kiosk()
    assert await driver.say("precious") == "error"
    assert driver.of(TurnEnded)[0].unsent == ("precious",)
    assert "ANTHROPIC_API_KEY" in driver.notices() and not server.exchanges
