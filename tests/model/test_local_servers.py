"""What llama.cpp does otherwise than the API, played back. tests/live meets the server itself."""

import json

import pytest
from PIL import Image

from kiosk_tui.contracts.events import Retrying
from kiosk_tui.contracts.records import Compaction
from kiosk_tui.model.discovery import discover
from kiosk_tui.model.message import Message

WINDOW = 16_000


def stream(block, *deltas, stop="end_turn", prompt=5000, output=5):
    return [
        {"type": "message_start", "message": {"id": "chatcmpl-1", "usage": {"input_tokens": prompt}}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        *({"type": "content_block_delta", "index": 0, "delta": delta} for delta in deltas),
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"output_tokens": output}},
        {"type": "message_stop"},
    ]


def words(text, **how):
    return stream({"type": "text", "text": ""}, {"type": "text_delta", "text": text}, **how)


@pytest.fixture
def llama(listen, env):
    """Give the answers in order: a stream's events, or a status and a message. Returns the requests."""

    def start(*answers):
        waiting, requests = list(answers), []

        def respond(connection, body):
            if connection.command == "GET":
                return connection.send_json({"default_generation_settings": {"n_ctx": WINDOW}})
            requests.append(json.loads(body))
            if isinstance(answer := waiting.pop(0), tuple):
                return connection.send_json({"error": {"code": answer[0], "message": answer[1]}}, answer[0])
            data = "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in answer)
            head = f"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ncontent-length: {len(data)}"
            return connection.wfile.write(f"{head}\r\n\r\n{data}".encode())

        env(ANTHROPIC_BASE_URL=listen(respond), ANTHROPIC_API_KEY="none", ANTHROPIC_MODEL="local")
        return requests

    return start


async def test_the_window_is_found_and_a_full_one_still_gets_its_summary(llama, kiosk):
    requests = llama(words("Hi."), words("Tas", stop="max_tokens", prompt=WINDOW - 5), words("Task: none."))
    driver = await kiosk()
    await driver.say("Hello")
    assert requests[0]["max_tokens"] == WINDOW // 5
    await driver.command("/compact")
    assert driver.of(Compaction), driver.notices()


async def test_an_image_or_a_message_that_can_never_be_sent_is_taken_out(llama, kiosk, root):
    Image.new("RGB", (8, 8)).save(root / "dot.png")
    requests = llama(
        (500, "image input is not supported - hint: you may need to provide the mmproj"),
        words("I see none."),
        (400, f"request (20000 tokens) exceeds the available context size ({WINDOW} tokens)"),
        words("Hi."),
    )
    driver = await kiosk()
    assert await driver.say("What is in @dot.png ?") == "done" and not driver.of(Retrying)
    assert await driver.say("7" * 15_000) == "error" and "about 15k tokens" in driver.notices()
    assert await driver.say("Hello") == "done" and "777" not in json.dumps(requests[-1])


async def test_a_message_is_taken_out_even_after_the_compaction_that_it_caused(llama, kiosk):
    refusal = (400, f"request (21000 tokens) exceeds the available context size ({WINDOW} tokens)")
    llama(words("Hi.", output=4000), words("Task: none."), refusal, words("Hi."))
    driver = await kiosk()
    await driver.say("Hello")
    assert await driver.say("7" * 15_000) == "error" and "Save it as a file" in driver.notices()
    assert driver.of(Compaction) and await driver.say("Hello") == "done"


async def test_the_window_is_that_of_the_model_in_use(listen):
    pages = {
        "/v1/models": {
            "data": [{"id": "a", "max_input_tokens": 1000}, {"id": "b", "max_input_tokens": 2000}]
        },
        "/api/ps": {"models": [{"name": "c:latest", "context_length": 3000}]},
    }
    url = listen(lambda connection, body: connection.send_json(pages.get(connection.path, {})))
    assert [(await discover(url, name)).window for name in "bcd"] == [2000, 3000, None]


def assembled(events):
    message = Message()
    for event in events:
        message.feed(event)
    return message.content()


@pytest.mark.parametrize("deltas", [[], [{"type": "input_json_delta", "partial_json": '{"cut'}]])
def test_a_call_always_has_an_input(deltas):
    call = {"type": "tool_use", "id": "1", "name": "Read"}
    assert assembled(stream(call, *deltas, stop="max_tokens")) == [call | {"input": {}}]


def test_citations_stay_with_their_text():
    cited = {"type": "web_search_result_location", "url": "https://sea.test"}
    block = {"type": "text", "text": "Noon.", "citations": []}
    assert assembled(stream(block, {"type": "citations_delta", "citation": cited}))[0]["citations"] == [cited]
