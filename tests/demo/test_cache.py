import pytest

from kiosk_tui.demo.prompt import content_blocks
from tests.demo.parts import MARK, MARK_1H, assistant, call, png, result, text, tool, user


def sized(tokens, **extra):
    """A text block of exactly this many tokens."""
    return text("x" * (tokens * 5 // 2 - len('{"type":"text","text":""}')), **extra)


def spent(api, *messages, **fields):
    """Tokens read from the cache, written to it, and neither."""
    usage = api.post(*messages, **fields)["usage"]
    return usage["cache_read_input_tokens"], usage["cache_creation_input_tokens"], usage["input_tokens"]


START = user(sized(1000, cache_control=MARK))


def test_entries_are_written_only_at_markers(api):
    assert spent(api, user(sized(1000))) == (0, 0, 1000)
    assert spent(api, user(sized(1000), sized(100, cache_control=MARK), sized(20))) == (0, 1100, 20)
    assert spent(api, user(sized(1000), sized(100), sized(40)), cache_control=MARK) == (1100, 40, 0)
    assert spent(api, user(sized(1000), sized(200)), cache_control=MARK) == (0, 1200, 0)
    assert spent(api, user(sized(1000), sized(200))) == (0, 0, 1200)


@pytest.mark.parametrize(("model", "minimum"), [("claude-sonnet-5-6", 512), ("claude-haiku-4-5", 4096)])
def test_a_short_prefix_is_not_cached(api, model, minimum):
    assert spent(api, user(sized(minimum - 1)), model=model, cache_control=MARK) == (0, 0, minimum - 1)
    assert spent(api, user(sized(minimum)), model=model, cache_control=MARK) == (0, minimum, 0)


@pytest.mark.parametrize(("added", "read"), [(19, 1000), (20, 0)])
def test_a_marker_looks_back_twenty_positions(api, added, read):
    api.post(START)
    assert spent(api, user(sized(1000), *["More"] * added), cache_control=MARK)[0] == read


def test_a_run_of_calls_or_results_is_one_position(api):
    api.post(START)
    ids = [f"c{n}" for n in range(30)]
    messages = [user(sized(1000)), assistant(*map(call, ids)), user(*map(result, ids), *["More"] * 17)]
    assert spent(api, *messages, cache_control=MARK)[0] == 1000


@pytest.mark.parametrize(("marker", "lifetime"), [(MARK, 300), (MARK_1H, 3600)])
def test_an_entry_expires_unless_a_read_renews_it(serve, marker, lifetime):
    now = 0
    api = serve(clock=lambda: now)
    reads = []
    for gap in (0, lifetime - 1, lifetime - 1, lifetime + 1):
        now += gap
        reads.append(spent(api, user(sized(1000)), cache_control=marker)[0])
    assert reads == [0, 1000, 1000, 0]


def test_writes_are_reported_by_lifetime(api):
    usage = api.post(START, system=[sized(600, cache_control=MARK_1H)])["usage"]
    assert usage["cache_creation"] == {"ephemeral_1h_input_tokens": 600, "ephemeral_5m_input_tokens": 1000}
    assert api.server.exchanges[0].usage.items() <= usage.items()


TOOLS = [tool(description="x" * 1935, cache_control=MARK)]  # 800 tokens
LAYERED = {
    "model": "claude-opus-5-5",
    "tools": TOOLS,
    "system": [sized(200, cache_control=MARK)],
    "messages": [START],
}


@pytest.mark.parametrize(
    ("change", "read"),
    [
        ({"max_tokens": 5, "output_config": {"effort": "medium"}, "tool_choice": {"type": "auto"}}, 2000),
        ({"tools": [*TOOLS, tool("Late", defer_loading=True)]}, 2000),
        ({"output_config": {"effort": "low"}}, 1000),
        ({"thinking": {"type": "adaptive", "display": "summarized"}}, 1000),
        ({"tool_choice": {"type": "none"}}, 1000),
        ({"messages": [START, user(png())]}, 1000),
        ({"speed": "fast"}, 800),
        ({"system": [sized(202, cache_control=MARK)]}, 800),
        ({"tools": [tool("Grep"), *TOOLS]}, 0),
        ({"model": "claude-opus-5-6"}, 0),
    ],
)
def test_a_change_loses_its_layer_and_those_behind_it(api, change, read):
    api.post(**LAYERED)
    assert spent(api, **LAYERED | change)[0] == read


def test_the_cache_sees_key_order_only_in_a_calls_input(api):
    def read(block):
        return spent(api, START, assistant(block), user(result(cache_control=MARK)))[0]

    block = call(input={"a": 1, "b": 2})
    read(block)
    assert read(dict(reversed(block.items()))) > 1000
    assert read(call(input={"b": 2, "a": 1})) == 1000


def test_prewarming_writes_the_cache_and_says_nothing(api):
    reply = api.post(START, max_tokens=0)
    assert (reply["content"], reply["stop_reason"]) == ([], "max_tokens")
    assert spent(api, START) == (1000, 0, 0)


@pytest.mark.parametrize(("model", "speed"), [("claude-opus-5-5", "fast"), ("claude-opus-4-6", "standard")])
def test_usage_tells_the_speed_that_was_served(api, model, speed):
    assert api.post(model=model, speed="fast")["usage"]["speed"] == speed


def test_content_blocks_are_in_cache_order_without_markers():
    request = {
        "messages": [{"role": "user", "content": "Hi"}, assistant(call(cache_control=MARK))],
        "system": "Be brief",
        "tools": [tool(cache_control=MARK), tool("Late", defer_loading=True)],
    }
    assert content_blocks(request) == [
        ("tools", tool()),
        ("system", text("Be brief")),
        ("user", text("Hi")),
        ("assistant", call()),
    ]
