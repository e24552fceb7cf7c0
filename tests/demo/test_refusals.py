"""Each rule is shown twice: a request that breaks it, and the nearest one that does not."""

import anthropic
import pytest

from kiosk_tui.demo.replies import Raw, Reply, Say, searched
from kiosk_tui.demo.server import KEY, MAX_BODY_BYTES
from tests.demo.parts import MARK, MARK_1H, MODEL, answered, assistant, call, result, system, text, tool, user

HI, OK = user("Hi"), assistant("Ok")
PICTURE = {"type": "image", "source": {"type": "file", "file_id": "f"}}
DOCUMENT = {"type": "document", "source": {"type": "text", "media_type": "text/plain", "data": "x"}}
THOUGHT = {"type": "thinking", "thinking": "", "signature": "s"}
REFERENCE = {"type": "tool_reference", "tool_name": "Read"}
SEARCH = call("s", type="server_tool_use", name="web_search")
FOUND = {"type": "web_search_tool_result", "tool_use_id": "s", "content": []}
WEB = {"type": "web_search_20250305", "name": "web_search"}
CLOSED = {"type": "object", "additionalProperties": False}
BUDGET = {"type": "enabled", "budget_tokens": 1024}
OFF = {"type": "disabled"}
HAIKU = "claude-haiku-4-5"
CLEAR_AT = "mid-conversation-system-clear-at-2026-08-21"
MESSAGE_EFFORT = "mid-conversation-output-config-2026-07-01"
TOOL_CHANGES = "mid-conversation-tool-changes-2026-07-01"
LOW = system(output_config={"effort": "low"})
EXTRA = "Extra inputs are not permitted"


def marked(*markers):
    return user(*(text(cache_control=marker) for marker in markers))


def strict(count, **schema):
    return [tool(f"t{n}", strict=True, input_schema=CLOSED | schema) for n in range(count)]


def deferred(count):
    return [tool(), *(tool(f"t{n}", defer_loading=True) for n in range(count))]


def removal(name):
    return system({"type": "tool_removal", "tool": {"type": "tool_reference", "name": name}})


def effort(level, model=MODEL, **fields):
    return {"model": model, "output_config": {"effort": level}, **fields}


ADDITION = system({"type": "tool_addition", "tool": {"type": "tool_definition", "definition": tool("New")}})
CLEARED = system("Note", clear_at="next_user_message")

# name: (error fragment, the fields of a refused request, the changes that make it valid)
# A list stands for the messages alone.
RULES = {
    "unanswered call": ("ids were found without", answered("Go on"), answered(result())),
    "text ahead of a result": ("ids were found without", answered("Go", result()), answered(result(), "Go")),
    "one of two calls unanswered": (
        "ids were found without",
        [HI, assistant(call("a"), call("b")), user(result("b"))],
        [HI, assistant(call("a"), call("b")), user(result("b")), user(result("a"))],
    ),
    "result a turn late": (
        "ids were found without",
        [HI, assistant(call("a"), call("b")), user(result("a")), OK, user(result("b"))],
        [HI, assistant(call("a")), assistant(call("b")), user(result("a"), result("b"))],
    ),
    "result without a call": ("unexpected `tool_use_id`", [HI, OK, user(result())], answered(result())),
    "two results": ("unexpected `tool_use_id`", answered(result(), result()), answered(result())),
    "repeated call id": (
        "ids must be unique",
        [*answered(result()), assistant(call()), user(result())],
        [*answered(result()), assistant(call("b")), user(result("b"))],
    ),
    "odd call id": (
        "should match pattern",
        [HI, assistant(call("a.1")), user(result("a.1"))],
        [HI, assistant(call("a-_1")), user(result("a-_1"))],
    ),
    "input that is no object": (
        "input: Input should be",
        [HI, assistant(call(input="{")), user(result())],
        answered(result()),
    ),
    "empty error": (
        "cannot be empty if",
        answered(result(content="", is_error=True)),
        answered(result(content="")),
    ),
    "image in an error": (
        "must be type",
        answered(result(content=[PICTURE], is_error=True)),
        answered(result(content=[PICTURE])),
    ),
    "empty text": ("must be non-empty", [HI, assistant("", "Ok"), HI], [HI, OK, HI]),
    "blank text": ("non-whitespace text", [user(" \n")], [user(" .\n")]),
    "blank system text": ("non-whitespace text", {"system": [text(" ")]}, {"system": [text()]}),
    "empty text in a result": (
        "must be non-empty",
        answered(result(content=[text("")])),
        answered(result(content=[text()])),
    ),
    "empty message": ("non-empty content", [HI, assistant(), HI], [HI, HI]),
    "no message": ("at least one message", [], [HI]),
    "too many messages": ("at most 100000", [{"role": "user", "content": "."}] * 100_001, [HI] * 100),
    "ending on thinking": ("final block in an assistant message", [HI, assistant(THOUGHT), HI], [HI, HI]),
    "unknown field": (f"own: {EXTRA}", {"metadata": {"own": 1}}, {"metadata": {"user_id": "u"}}),
    "unknown message key": (f"messages.0.id: {EXTRA}", [user("Hi", id="m")], [HI]),
    "unknown block key": (EXTRA, [HI, assistant(text(parsed_output=None)), HI], [HI, OK, HI]),
    "unknown tool key": (EXTRA, {"tools": [tool(title="x")]}, {"tools": [tool(description="x")]}),
    "unknown role": ("role: Input should be", [HI | {"role": "tool"}], [HI]),
    "unknown block": ("does not match any", [HI, assistant({"type": "own"}), HI], [HI, OK, HI]),
    "call from the user": ("type: Input should be", [user(call())], [HI]),
    "document from the model": ("type: Input should be", [HI, assistant(DOCUMENT), HI], [user(DOCUMENT)]),
    "block without a type": ("type: Field required", [user({"text": "Hi"})], [HI]),
    "tool that is no object": ("valid dictionary", {"tools": ["Read"]}, {"tools": [tool()]}),
    "missing field": ("text: Field required", [user({"type": "text"})], [HI]),
    "citations on user text": (EXTRA, [user(text(citations=[]))], [HI, assistant(text(citations=[])), HI]),
    "beta field without its header": (
        EXTRA,
        {"context_management": {"edits": []}},
        {"betas": "other, context-management-2025-06-27"},
    ),
    "repeated tool name": ("names must be unique", {"tools": [tool(), tool()]}, {"tools": [tool()]}),
    "odd tool name": ("should match pattern", {"tools": [tool("a.b")]}, {"tools": [tool("a_b")]}),
    "long tool name": ("should match pattern", {"tools": [tool("a" * 129)]}, {"tools": [tool("a" * 128)]}),
    **{
        f"web search with {breach}": (fragment, {"tools": [WEB | breach]}, {"tools": [WEB | repair]})
        for fragment, breach, repair in [
            ("tools.0.name", {"name": "search"}, {}),
            ("greater than 0", {"max_uses": 0}, {"max_uses": 1}),
            ("together", {"allowed_domains": ["a"], "blocked_domains": ["b"]}, {"allowed_domains": ["a"]}),
        ]
    },
    "schema of another type": (
        "input_schema.type",
        {"tools": [tool(input_schema={"type": "array"})]},
        {"tools": [tool(), {"type": "web_search_20260318", "name": "web_search"}]},
    ),
    **{
        f"{word} at the root": (
            "at the top level",
            {"tools": [tool(input_schema={"type": "object", word: []})]},
            {"tools": [tool(input_schema={"type": "object", "properties": {"x": {word: []}}})]},
        )
        for word in ("oneOf", "allOf", "anyOf")
    },
    "open strict schema": (
        "additionalProperties",
        {"tools": strict(1, properties={"x": {"items": {"type": "object"}}})},
        {"tools": strict(1, properties={"x": {"items": CLOSED}})},
    ),
    "nullable in a strict schema": (
        "nullable",
        {"tools": strict(1, properties={"x": {"nullable": True}})},
        {"model": "claude-sonnet-5-5"},
    ),
    "21 strict tools": ("strict tools", {"model": HAIKU, "tools": strict(21)}, {"tools": strict(20)}),
    "257 strict tools": ("strict tools", {"tools": strict(257)}, {"tools": strict(256)}),
    "only deferred tools": ("At least one tool", {"tools": deferred(1)[1:]}, {"tools": deferred(1)}),
    "too many deferred tools": ("deferred tools", {"tools": deferred(10_001)}, {"tools": deferred(10_000)}),
    "five markers": ("maximum of 4 blocks", [marked(*[MARK] * 5)], [marked(*[MARK] * 4)]),
    "an automatic fifth marker": (
        "maximum of 4 blocks",
        {"messages": [marked(*[MARK] * 4), HI], "cache_control": MARK},
        {"cache_control": None},
    ),
    "automatic marker with another TTL": (
        "differs from the top-level",
        {"messages": [marked(MARK_1H)], "cache_control": MARK},
        {"cache_control": MARK_1H},
    ),
    "1h after 5m": (
        "must not come after",
        {"tools": [tool(cache_control=MARK)], "messages": [marked(MARK_1H)]},
        {"tools": [tool(cache_control=MARK_1H)], "messages": [marked(MARK)]},
    ),
    "unknown TTL": ("ttl: Input should be", [marked(MARK | {"ttl": "2h"})], [marked(MARK | {"ttl": "5m"})]),
    "marker on thinking": (
        f"cache_control: {EXTRA}",
        [HI, assistant(THOUGHT | {"cache_control": MARK}, "Ok"), HI],
        [HI, assistant(text(cache_control=MARK)), HI],
    ),
    "marker on a deferred tool": (
        "both defer_loading",
        {"tools": [tool(), tool("Late", defer_loading=True, cache_control=MARK)]},
        {"tools": [tool(cache_control=MARK), tool("Late", defer_loading=True)]},
    ),
    "marker inside a result": (
        "may not be specified within",
        answered(result(content=[text(cache_control=MARK)])),
        answered(result(content=[text()], cache_control=MARK)),
    ),
    "reference beside text": (
        "cannot be mixed with other content",
        {"tools": [tool()], "messages": answered(result(content=[REFERENCE, text()]))},
        answered(result(content=[REFERENCE])),
    ),
    "reference to no tool": ("not found", answered(result(content=[REFERENCE])), {"tools": [tool()]}),
    "text while a search is pending": (
        "without a corresponding",
        [HI, assistant(SEARCH, call()), user(result(), "Go on")],
        [HI, assistant(SEARCH, call()), user(result()), assistant(FOUND), HI],
    ),
    "system message first": ("cannot be first", [system("Note"), HI], [HI, system("Note"), system("More")]),
    "system message after the model": (
        "must follow a 'user'",
        [HI, OK, system("Note")],
        [*answered(result()), system("Note")],
    ),
    "user behind a system message": (
        "precede an 'assistant'",
        [HI, system("Note"), HI],
        [HI, system("Note"), OK, HI],
    ),
    "system message on an old model": (
        "role 'system' is not supported",
        {"model": "claude-opus-4-7", "messages": [HI, system("Note")]},
        {"model": "claude-opus-4-8"},
    ),
    "clear_at without its header": (EXTRA, [HI, CLEARED], {"betas": CLEAR_AT}),
    "marker with clear_at": (
        "without cache_control",
        {"betas": CLEAR_AT, "messages": [HI, CLEARED | {"content": [text(cache_control=MARK)]}]},
        [HI, CLEARED],
    ),
    "message effort without its header": (EXTRA, [HI, OK, LOW, HI], {"betas": MESSAGE_EFFORT}),
    "message effort on an old model": (
        "per-message effort",
        {"model": "claude-fable-5", "betas": MESSAGE_EFFORT, "messages": [HI, OK, LOW, HI]},
        {"model": "claude-fable-5-1"},
    ),
    "tool change without its header": (
        EXTRA,
        {"tools": [tool()], "messages": [HI, removal("Read")]},
        {"betas": TOOL_CHANGES},
    ),
    "change of an undeclared tool": (
        "not found",
        {"betas": TOOL_CHANGES, "messages": [HI, removal("Read")]},
        {"tools": [tool()]},
    ),
    "inline tool without its header": (
        EXTRA,
        {"betas": TOOL_CHANGES, "messages": [HI, ADDITION, removal("New")]},
        {"betas": f"{TOOL_CHANGES},inline-tools-2026-09-15"},
    ),
    "thinking off where it is always on": ("not supported", {"thinking": OFF}, {"model": "claude-opus-5"}),
    "a budget on a new model": ("not supported", {"thinking": BUDGET}, {"model": "claude-sonnet-4-6"}),
    "adaptive on an old model": (
        "not supported",
        {"model": HAIKU, "thinking": {"type": "adaptive"}},
        {"model": "claude-haiku-5-5"},
    ),
    "between_tools": (
        "not supported",
        {"thinking": {"type": "between_tools"}},
        {"model": "claude-sonnet-5-5"},
    ),
    "updates without their header": (
        "thinking.display",
        {"thinking": {"type": "adaptive", "display": "updates"}},
        {"betas": "thinking-display-updates-2026-08-18"},
    ),
    "small budget": (
        "1024",
        {"model": HAIKU, "thinking": BUDGET | {"budget_tokens": 1023}},
        {"thinking": BUDGET},
    ),
    "budget of max_tokens": (
        "must be greater than",
        {"model": HAIKU, "thinking": BUDGET, "max_tokens": 1024},
        {"max_tokens": 1025},
    ),
    "tool turn without its thinking": (
        "Expected `thinking`",
        {"model": HAIKU, "thinking": BUDGET, "messages": answered(result())},
        [*answered(result()), OK, HI],
    ),
    "unknown effort": ("effort: Input should be", effort("huge"), effort("xhigh")),
    "effort on haiku 4.5": ("effort parameter", effort("low", HAIKU), {"output_config": {}}),
    "xhigh on 4.6": ("effort level", effort("xhigh", "claude-opus-4-6"), effort("max", "claude-opus-4-6")),
    "max effort without thinking": (
        "thinking is disabled",
        effort("max", "claude-opus-5", thinking=OFF),
        {"model": "claude-sonnet-5"},
    ),
    "max_tokens over the limit": ("128001 > 128000", {"max_tokens": 128_001}, {"max_tokens": 128_000}),
    "max_tokens over an old limit": (
        "64001 > 64000",
        {"model": HAIKU, "max_tokens": 64_001},
        {"model": MODEL},
    ),
    "negative max_tokens": ("max_tokens", {"max_tokens": -1}, {"max_tokens": 0}),
    "streamed pre-warming": ("max_tokens: 0", {"max_tokens": 0, "stream": True}, {"stream": False}),
    "prefill": ("prefill", {"model": "claude-sonnet-4-6", "messages": [HI, OK]}, {"model": HAIKU}),
    "forced tool": (
        "not supported for this model",
        {"tools": [tool()], "tool_choice": {"type": "any"}},
        {"model": "claude-haiku-5-5"},
    ),
    "forced tool with a budget": (
        "forces tool use",
        {"model": HAIKU, "thinking": BUDGET, "tools": [tool()], "tool_choice": {"type": "any"}},
        {"tool_choice": {"type": "none"}},
    ),
    "choice of no tool": (
        "not found",
        {"model": HAIKU, "tools": [tool("Grep")], "tool_choice": {"type": "tool", "name": "Read"}},
        {"tools": [tool()]},
    ),
    "fast mode": ("`speed`", {"speed": "fast"}, {"model": "claude-opus-5-5"}),
    "fast mode without its header": (
        EXTRA,
        {"model": "claude-opus-5", "speed": "fast"},
        {"betas": "fast-mode-2026-02-01"},
    ),
}


def fields_of(case):
    return case if isinstance(case, dict) else {"messages": case}


@pytest.mark.parametrize(("fragment", "broken", "repair"), RULES.values(), ids=RULES)
def test_a_breach_is_refused_and_its_repair_accepted(api, fragment, broken, repair):
    assert fragment in api.refusal(**fields_of(broken))
    assert api.server.exchanges == []
    assert api.post(**fields_of(broken) | fields_of(repair))["type"] == "message"


@pytest.mark.parametrize("name", ["temperature", "top_p", "top_k"])
def test_sampling_parameters_are_refused(api, name):
    assert api.refusal(**{name: 1}) == f"{name}: {EXTRA}"


def test_an_unknown_model_is_not_found(api):
    with pytest.raises(anthropic.NotFoundError, match="model: claude-sonnet-4-5"):
        api.post(model="claude-sonnet-4-5")
    assert api.post(model="claude-haiku-4-5-20251001")["model"] == "claude-haiku-4-5-20251001"


def test_a_prompt_may_fill_the_window_and_no_more(serve):
    api = serve(window=50)
    assert api.post(user("x" * 100))["usage"]["input_tokens"] == 50
    assert api.refusal(user("x" * 101)) == "prompt is too long: 51 tokens > 50 maximum"


def test_the_window_is_the_models_own(api):
    assert api.refusal(user("x" * 500_000), model=HAIKU).endswith("> 200000 maximum")
    assert api.post(user("x" * 500_000))["usage"]["input_tokens"] > 200_000


def test_only_a_paused_reply_can_be_resumed(serve):
    api = serve([Reply(Say("Finished")), Reply(Say("Half"), stop_reason="pause_turn")])
    assert "prefill" in api.refusal(HI, assistant(*api.post()["content"]))
    assert api.post(HI, assistant(*api.post()["content"]))["content"] == [text("Done.")]


def test_search_results_are_billed_and_must_come_back_whole(serve):
    api = serve([Reply(*searched("tides", {"https://sea.test": "Tides"}))])
    answer = api.post(tools=[WEB])
    assert answer["usage"]["server_tool_use"] == {"web_search_requests": 1}
    del answer["content"][1]["content"][0]["encrypted_content"]
    assert "encrypted_content" in api.refusal(HI, assistant(*answer["content"]), HI, tools=[WEB])


def test_a_block_of_a_new_kind_must_come_back_as_it_was_sent(serve):
    novel = {"type": "novel", "payload": 1}
    api = serve([Reply(Raw(novel))])
    assert api.post()["content"] == [novel]
    assert "'novel'" in api.refusal(HI, assistant(novel | {"payload": 2}), HI)
    assert api.post(HI, assistant(novel), HI)["type"] == "message"


def body(words=b"Hi", extra=b""):
    start = b'{"model":"claude-sonnet-5-6","max_tokens":9,"messages":[{"role":"user","content":"'
    return start + words + b'"}]' + extra + b"}"


@pytest.mark.parametrize(
    "content",
    [
        body(b"\xff"),
        body(b"\xed\xa0\xbe"),
        body(rb"\ud83e"),
        body(extra=rb',"system":"\udd2a"'),
        body(extra=b',"metadata":NaN'),
        body().replace(b"}]", b"},]"),
        body()[:-1],
        body()[:-5],
        b"\xef\xbb\xbf" + body(),
    ],
)
def test_a_body_must_be_json_in_whole_utf8_characters(api, content):
    assert api.client.post("/v1/messages", cast_to=object, content=body(rb"\ud83e\udd2a"))["content"]
    with pytest.raises(anthropic.BadRequestError, match="not valid JSON"):
        api.client.post("/v1/messages", cast_to=object, content=content)


def test_an_oversized_body_is_too_large(api):
    with pytest.raises(anthropic.APIStatusError) as caught:
        api.client.post("/v1/messages", cast_to=object, content=bytes(MAX_BODY_BYTES + 1))
    assert (caught.value.status_code, caught.value.type) == (413, "request_too_large")


def test_a_wrong_key_is_refused(serve):
    with pytest.raises(anthropic.AuthenticationError, match="invalid x-api-key"):
        serve(key="another").post()


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"x-api-key": KEY, "anthropic-version": "2026-10-21"}, 200),
        ({"anthropic-version": "2026-10-21"}, 401),
        ({"x-api-key": KEY}, 400),
    ],
)
def test_the_key_and_the_version_are_required(api, http, headers, status):
    assert http.post(f"{api.server.url}/v1/messages", content=body(), headers=headers).status_code == status
