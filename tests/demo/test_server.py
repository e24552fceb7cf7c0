import json
import random
import threading
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from itertools import islice

import anthropic
import pytest

from kiosk_tui.demo.replies import Call, Failure, Raw, Reply, Say, Think
from kiosk_tui.demo.server import KEY, MessagesServer
from tests.demo.parts import MODEL, Api, assistant, call, result, text, tool, user

HELLO = {"model": MODEL, "max_tokens": 100, "messages": [user("Hi")]}


def deltas(stream):
    return (event["delta"] for event in stream if event["type"] == "content_block_delta")


def test_the_sdk_assembles_a_streamed_reply_and_can_send_it_back(serve):
    redacted = {"type": "redacted_thinking", "data": "opaque"}
    api = serve([Reply(Think("Hm, é"), Raw(redacted), Say("Look 🤪"), Call("Read", {"path": "é"}), chunk=2)])
    request = HELLO | {"thinking": {"type": "adaptive", "display": "summarized"}}
    with api.client.messages.stream(**request) as stream:
        reply = stream.get_final_message()
    thought, hidden, said, called = reply.content
    assert (thought.thinking, hidden.to_dict(), said.text) == ("Hm, é", redacted, "Look 🤪")
    assert (called.name, called.input, reply.stop_reason) == ("Read", {"path": "é"}, "tool_use")
    assert reply.usage.output_tokens > reply.usage.output_tokens_details.thinking_tokens > 0

    request["messages"] = [
        user("Hi"),
        {"role": "assistant", "content": reply.content},
        user(result(called.id)),
    ]
    last = api.client.messages.create(**request)
    assert (last.content[0].text, last.stop_reason) == ("Done.", "end_turn")


def test_an_exchange_records_the_request_and_its_reply(serve):
    reply = Reply(Say("Hello"), stop_reason="max_tokens")
    api = serve([reply])
    events = list(api.post(user("x" * 9000), stream=True))
    [exchange] = api.server.exchanges
    assert exchange.request["messages"] == [user("x" * 9000)]
    assert len(exchange.raw) == int(exchange.headers["content-length"])
    assert exchange.usage == {k: v for k, v in events[0]["message"]["usage"].items() if k != "output_tokens"}
    assert (exchange.reply, exchange.finished) == (reply, True)
    assert (events[-2]["delta"]["stop_reason"], events[-1]["type"]) == ("max_tokens", "message_stop")


def test_a_string_input_is_streamed_as_it_is(serve):
    stream = serve([Reply(Call("Write", '{"a": "b'), chunk=5)]).post(stream=True)
    assert [delta["partial_json"] for delta in deltas(stream)] == ['{"a":', ' "b']


def test_a_failure_is_an_http_error_but_no_refusal(serve):
    api = serve([Failure(429, "rate_limit_error", "Slow down", {"retry-after": "7"}, "spent")])
    with pytest.raises(anthropic.RateLimitError) as caught:
        api.post(stream=True)
    error = caught.value
    assert error.body["error"] == {
        "type": "rate_limit_error",
        "message": "Slow down",
        "details": {"error_code": "spent"},
    }
    assert (error.response.headers["retry-after"], error.request_id) == ("7", error.body["request_id"])
    assert (len(api.server.exchanges), api.server.refusals) == (1, [])


@pytest.mark.parametrize(("after", "said"), [(0, ""), (2, "ab"), (99, "abc")])
@pytest.mark.parametrize(
    ("fault", "error", "words"),
    [
        ("drop", anthropic.APIConnectionError, "(?i)connection"),
        ("overloaded_error", anthropic.APIStatusError, "overloaded_error"),
    ],
)
def test_a_stream_can_break(serve, fault, error, words, after, said):
    api = serve([Reply(Say("abc"), chunk=1, fault=fault, after=after)])
    received = []
    with pytest.raises(error, match=words):
        received.extend(delta["text"] for delta in deltas(api.post(stream=True)))
    assert "".join(received) == said
    assert not api.server.exchanges[0].finished
    assert api.post()["content"] == [text("Done.")]


def test_a_stream_can_end_cleanly_too_soon(serve):
    api = serve([Reply(Say("abc"), chunk=1, fault="close", after=1)])
    assert list(api.post(stream=True))[-1]["delta"]["text"] == "a"
    assert not api.server.exchanges[0].finished


def test_a_silent_stream_stays_open(serve):
    api = serve([Reply(Say("abc"), chunk=1, fault="silence", after=1)])
    api.client = api.client.with_options(timeout=0.3)
    stream = deltas(api.post(stream=True))
    assert next(stream)["text"] == "a"
    with pytest.raises(anthropic.APITimeoutError):
        next(stream)


@pytest.mark.parametrize("stall", [{"fault": "silence"}, {"wait": threading.Event()}, {"pause": 600}])
def test_closing_the_server_cuts_a_stalled_stream(http, stall):
    with MessagesServer([Reply(Say("abc"), chunk=1, after=1, **stall)]) as server:
        stream = deltas(Api(server, http).post(stream=True))
        assert next(stream)["text"] == "a"
    with pytest.raises(anthropic.APIConnectionError):
        next(stream)


def test_a_stream_waits_for_its_event_while_others_are_served(serve):
    go = threading.Event()
    api = serve([Reply(Say("abc"), chunk=1, after=2, wait=go)])
    stream = deltas(api.post(stream=True))
    assert [delta["text"] for delta in islice(stream, 2)] == ["a", "b"]
    assert api.post()["content"] == [text("Done.")]
    assert not api.server.exchanges[0].finished
    go.set()
    assert [delta["text"] for delta in stream] == ["c"]
    assert api.server.exchanges[0].finished


def test_one_connection_serves_streams_and_errors(api):
    connection = HTTPConnection(api.server.url.removeprefix("http://"))
    connection.connect()
    first, statuses = connection.sock, []
    for fields in ({"stream": True}, {"top_k": 1}, {}):
        headers = {"x-api-key": KEY, "anthropic-version": "2026-10-21"}
        connection.request("POST", "/v1/messages", json.dumps(HELLO | fields, indent=1), headers)
        with connection.getresponse() as response:
            response.read()
            statuses.append(response.status)
    assert (statuses, connection.sock) == ([200, 400, 200], first)
    connection.close()


def test_counting_agrees_with_usage_and_leaves_the_script_alone(serve):
    api = serve([Reply(Say("First"))])
    prompt = {"model": MODEL, "system": "Be brief", "tools": [tool()], "messages": [user("Hi")]}
    counted = api.client.messages.count_tokens(**prompt).input_tokens
    reply = api.post(**prompt)
    assert (reply["usage"]["input_tokens"], reply["content"]) == (counted, [text("First")])


def test_another_path_is_not_found(api):
    with pytest.raises(anthropic.NotFoundError):
        api.client.models.list()
    assert api.server.refusals == []


def test_an_error_in_the_script_is_not_lost(http):
    with pytest.raises(KeyError, match="absent"), MessagesServer(lambda request: request["absent"]) as server:
        with pytest.raises(anthropic.BadRequestError, match="absent"):
            Api(server, http).post()
        assert server.refusals == []


def test_conversations_can_run_side_by_side(serve):
    api = serve(lambda request: Reply(Think("Hm"), Say(request["messages"][0]["content"][0]["text"])))

    def converse(name):
        messages = [user(name)]
        for _ in range(5):
            messages += [assistant(*api.post(*messages)["content"]), user("More")]
        return {message["content"][1]["text"] for message in messages[1::2]}

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(converse, "abcd")) == [{"a"}, {"b"}, {"c"}, {"d"}]


def test_a_verdict_does_not_depend_on_earlier_requests(serve, http):
    def verdict(api, request):
        try:
            return api.client.post("/v1/messages/count_tokens", cast_to=object, body=request)
        except anthropic.BadRequestError as error:
            return error.body["error"]

    chance, seasoned, messages, verdicts = random.Random(1), serve(), [user("Hi")], []
    tools = [tool(input_schema={"type": "object", "default": {"messages": [{}]}})]
    for _ in range(60):
        id = chance.choice("abcdef")
        pair = [assistant(call(id)), user(result(id))]
        news = chance.choice([pair, pair, [assistant("Ok"), user("é")], [user(result(id))], [user("")], []])
        messages = messages[: max(1, len(messages) - chance.choice([0, 0, 2, 4]))] + news
        request = {"tools": tools, "messages": messages, "model": MODEL}
        verdicts.append(verdict(seasoned, request))
        with MessagesServer(()) as fresh:
            assert verdicts[-1] == verdict(Api(fresh, http), request)
    assert 10 < sum("input_tokens" in each for each in verdicts) < 50


def test_a_long_conversation_is_not_stored_once_for_each_request(api):
    messages = []
    for n in range(40):
        messages.append(user(f"{n} " * 2000))
        api.post(*messages)
    exchanges = api.server.exchanges
    stored = {id(piece): len(piece) for exchange in exchanges for piece in exchange.pieces}
    assert sum(stored.values()) < 2 * len(exchanges[-1].raw)
    assert exchanges[20].request["messages"] == messages[:21]
