import anthropic
import pytest

from kiosk_tui.demo.replies import Call, Raw, Reply, Say, Think
from tests.demo.parts import MARK, MODEL, assistant, result, text, tool, user

BOUND = "The block is bound to a different conversation"
SUMMARIZED = {"type": "adaptive", "display": "summarized"}


def step(api, request):
    content = api.post(**request)["content"]
    request["messages"] += [assistant(*content), user(result(content[-1]["id"]))]


def signed(request):
    return [Think("Hm")]


def redacted(request):
    return [Raw({"type": "redacted_thinking", "data": f"opaque {len(request['messages'])}"})]


def converse(serve, model=MODEL, opening=signed):
    """Three tool steps: messages 1, 3 and 5 each begin with thinking."""
    api = serve(lambda request: Reply(*opening(request), Call("Read", {"a": 1, "b": 2})))
    request = {"model": model, "system": "Be brief", "tools": [tool()], "thinking": SUMMARIZED}
    request["messages"] = [user("Hi")]
    for _ in range(3):
        step(api, request)
    return api, request


def content(request, index):
    return request["messages"][index]["content"]


def strip(*indexes):
    return lambda request: [content(request, index).pop(0) for index in indexes]


HARMLESS = {
    "appending": lambda r: r["messages"].append(user("More")),
    "rewinding": lambda r: r.update(messages=r["messages"][:3]),
    "a marker": lambda r: content(r, 2)[0].update(cache_control=MARK),
    "key order": lambda r: content(r, 1)[1].update(input={"b": 2, "a": 1}),
    "a string for a text block": lambda r: r["messages"][0].update(content="Hi"),
    "settings": lambda r: r.update(
        output_config={"effort": "low"}, max_tokens=9, tool_choice={"type": "none"}, thinking=None
    ),
    "a deferred tool": lambda r: r["tools"].append(tool("Late", defer_loading=True)),
    "no thinking at the start": strip(1),
    "no thinking at the end": strip(3, 5),
    "no thinking": strip(1, 3, 5),
    "an edit with no thinking behind it": lambda r: (strip(5)(r), content(r, 4)[0].update(content="Gone")),
    "another model": lambda r: r.update(model="claude-opus-5-6", system="Be long"),
}
HARMFUL = {
    "an edited message": lambda r: content(r, 0)[0].update(text="Ho"),
    "a deleted turn": lambda r: r.update(messages=r["messages"][:1] + r["messages"][3:]),
    "a cleared result": lambda r: content(r, 2)[0].update(content="Gone"),
    "a shortened input": lambda r: content(r, 1)[1].update(input={}),
    "an inserted reminder": lambda r: content(r, 4).append(text("Remember")),
    "another system prompt": lambda r: r.update(system="Be long"),
    "another tool": lambda r: r["tools"].append(tool("Grep")),
    "no thinking in the middle": strip(3),
}


@pytest.mark.parametrize("change", HARMLESS.values(), ids=HARMLESS)
def test_thinking_survives(serve, change):
    api, request = converse(serve)
    change(request)
    step(api, request)
    assert api.post(**request)["stop_reason"] == "tool_use"


@pytest.mark.parametrize("opening", [signed, redacted])
@pytest.mark.parametrize("change", HARMFUL.values(), ids=HARMFUL)
def test_thinking_is_bound_to_its_prefix(serve, change, opening):
    api, request = converse(serve, opening=opening)
    change(request)
    assert BOUND in api.refusal(**request)


@pytest.mark.parametrize("change", HARMFUL.values(), ids=HARMFUL)
def test_older_models_do_not_bind_thinking(serve, change):
    api, request = converse(serve, "claude-opus-5")
    change(request)
    assert api.post(**request)["stop_reason"] == "tool_use"


def test_removed_thinking_cannot_return(serve):
    api, request = converse(serve)
    [removed] = strip(5)(request)
    step(api, request)
    content(request, 5).insert(0, removed)
    assert BOUND in api.refusal(**request)


def test_counting_tokens_checks_the_binding(serve):
    api, request = converse(serve)
    with pytest.raises(anthropic.BadRequestError, match=BOUND):
        api.client.messages.count_tokens(**request | {"system": "Be long"})


def test_a_mismatch_can_be_dropped_on_request(serve):
    api, request = converse(serve)
    request["system"] = "Be long"
    request["thinking"] = SUMMARIZED | {"block_binding": {"prefix_mismatch_behavior": "drop_block"}}
    assert "Extra inputs" in api.refusal(**request)
    assert api.post(**request, betas="thinking-binding-controls-2026-08-01")["content"]


@pytest.mark.parametrize(
    ("position", "alteration", "fragment"),
    [
        (0, {"thinking": "Hmm"}, "cannot be modified"),
        (0, {"signature": "forged"}, "Invalid `signature`"),
        (0, {"signature": ""}, "Invalid `signature`"),
        (1, {"data": "other"}, "cannot be modified"),
    ],
)
def test_thinking_cannot_be_altered(serve, position, alteration, fragment):
    api, request = converse(serve, opening=lambda request: signed(request) + redacted(request))
    content(request, 5)[position].update(alteration)
    message = api.refusal(**request)
    assert fragment in message
    assert BOUND not in message


@pytest.mark.parametrize(("model", "fragment"), [(MODEL, BOUND), ("claude-opus-5", "cannot be modified")])
def test_thinking_keeps_its_order(serve, model, fragment):
    api, request = converse(serve, model, lambda request: [Think("One"), Think("Two")])
    content(request, 5).insert(0, content(request, 5).pop(1))
    assert fragment in api.refusal(**request)


def test_a_signature_holds_at_another_server(serve):
    _, request = converse(serve)
    assert serve().post(**request)["content"] == [text("Done.")]


def test_another_models_thinking_is_not_billed(serve):
    api, request = converse(serve)
    own = api.client.messages.count_tokens(**request).input_tokens
    other = api.client.messages.count_tokens(**request | {"model": "claude-opus-5-6"}).input_tokens
    strip(1, 3, 5)(request)
    assert own > other == api.client.messages.count_tokens(**request).input_tokens


def test_dropping_empty_text_from_a_reply_leaves_its_thinking_valid(serve):
    api = serve([Reply(Say(""), Think("Hm"), Say("Ok"))])
    assert api.post(user("Hi"), assistant(*api.post()["content"][1:]), user("More"))["content"]


def test_a_tool_turn_on_a_thinking_budget_opens_with_thinking(serve):
    api = serve(lambda request: Reply(Call("Read", {})))
    request = {"model": "claude-haiku-4-5", "thinking": {"type": "enabled", "budget_tokens": 1024}}
    request["messages"] = [user("Hi")]
    for _ in range(3):
        step(api, request)
    assert [content(request, index)[0]["type"] for index in (1, 3, 5)] == ["thinking", "tool_use", "tool_use"]


@pytest.mark.parametrize(
    ("fields", "shown"),
    [
        ({}, [""]),
        ({"thinking": SUMMARIZED}, ["Hm"]),
        ({"model": "claude-sonnet-4-6", "thinking": {"type": "adaptive"}}, ["Hm"]),
        ({"model": "claude-sonnet-4-6"}, []),
    ],
)
def test_what_is_shown_of_thinking_follows_the_request(serve, fields, shown):
    *thoughts, _ = serve([Reply(Think("Hm"), Say("Ok"))]).post(**fields)["content"]
    assert [block["thinking"] for block in thoughts] == shown
    assert all(block["signature"] for block in thoughts)
