import asyncio
import json
import shlex
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from kiosk_tui.contracts.errors import KioskError
from kiosk_tui.contracts.tool import ToolError
from kiosk_tui.permissions.rules import names_tool, parse_rule

SCRIPT = str(Path(__file__).with_name("odd_server.py"))
TEXT = {"type": "string"}


def page(*names, then=None, **schemas):
    schemas = {name: {"type": "object"} for name in names} | schemas
    tools = [{"name": name, "inputSchema": schema} for name, schema in schemas.items()]
    return {"tools": tools} | ({"nextCursor": then} if then else {})


def odd(first, **pages):
    return {"command": sys.executable, "args": ["-IS", SCRIPT, json.dumps({"": first, **pages})]}


def shell(script):
    return {"command": "sh", "args": ["-c", script]}


def alive(pids):
    numbers = [int(pid) for pid in pids.read_text().split()]
    return [pid for pid in numbers if psutil.pid_exists(pid) and psutil.Process(pid).status() != "zombie"]


async def test_the_published_time_server_works(bench):
    await bench.connect(
        time={"command": sys.executable, "args": ["-m", "mcp_server_time", "--local-timezone=UTC"]}
    )
    zones = {"source_timezone": "UTC", "target_timezone": "Asia/Tokyo"}
    assert "T21:00:00+09:00" in await bench.call("mcp__time__convert_time", time="12:00", **zones)
    tool = bench.tools["mcp__time__convert_time"]
    assert (tool.deferred, tool.origin, tool.access({}).harmless) == (True, "MCP server time", False)


async def test_names_are_short_distinct_and_stable_and_rules_still_match(bench, root):
    names = ["x" * 80 + "a", "x" * 80 + "b", "get.it", "get_it"]
    await bench.connect(s=odd(page(*names)))
    aliases = list(bench.tools)
    assert len(aliases) == 4
    assert max(map(len, aliases)) <= 64
    assert [await bench.call(alias) for alias in aliases] == [f"{name} {{}}" for name in names]
    rule = parse_rule(f"mcp__s__{names[0]}", "deny", "test", root)
    assert names_tool(rule, bench.tools[aliases[0]].access({}).tool)
    await bench.connect(s=odd(page(*names[::-1])))
    assert list(bench.tools) == aliases[::-1]


async def test_a_schema_that_the_api_refuses_is_adapted_or_costs_only_its_tool(bench):
    either = {"oneOf": [{"properties": {name: TEXT}, "required": [name]} for name in ("id", "path")]}
    named = {"$ref": "#/$defs/A", "$defs": {"A": {"properties": {"a": TEXT}, "required": ["a"]}}}
    broken = {
        "typo": {"properties": {"a": {"type": "str"}}},
        "scalar": TEXT,
        "spaced": {"properties": {"a b": TEXT}},
        "circle": {"$ref": "#"},
    }
    await bench.connect(s=odd(page("plain", either=either, named=named, bare=None, **broken)))
    assert [name[8:] for name in bench.tools] == ["plain", "either", "named", "bare"]
    assert bench.tools["mcp__s__either"].definition()["input_schema"] == {
        "type": "object",
        "properties": {"id": TEXT, "path": TEXT},
        "description": "Give id, or path.",
    }
    assert bench.tools["mcp__s__named"].schema["required"] == ["a"]
    assert [problem.split('"')[3] for problem in bench["s"].problems] == list(broken)
    assert await bench.call("mcp__s__either", id="7") == 'either {"id": "7"}'


async def test_all_pages_load_and_endless_lists_end(bench, monkeypatch):
    monkeypatch.setattr("kiosk_tui.integrations.mcp.link.MAX_PAGES", 5)
    await bench.connect(
        paged=odd(page("a", then="two"), two=page("b", then="three"), three=page("c")),
        looping=odd(page("a", then="same"), same=page("a", "b", then="same")),
        endless=odd(page("a", then="x")),
    )
    listed = {
        name: "".join(tool.name for tool in each.tools) for name, each in bench.servers.connections.items()
    }
    assert listed == {"paged": "abc", "looping": "ab", "endless": "a"}
    assert not bench["paged"].problems
    assert "repeats a page" in bench["looping"].problems[0]
    assert "too many" in bench["endless"].problems[0]


async def test_roots_changes_and_broken_text(bench, root):
    await bench.connect(s=odd(page("roots", "grow", "halve")) | {"alwaysLoad": True})
    assert await bench.call("mcp__s__roots") == root.as_uri()
    assert await bench.call("mcp__s__halve") == "halve {}\ufffd"
    await bench.call("mcp__s__grow")
    await bench.until(lambda: "mcp__s__grown" in bench.tools)
    assert not bench.tools["mcp__s__grown"].deferred


async def test_variables_expand_but_the_models_credentials_never_do(bench, root, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-secret")
    monkeypatch.setenv("COLOUR", "red")
    env = {"A": "${COLOUR} ${UNSET:-blue} ${UNSET}", "B": "${ANTHROPIC_API_KEY}", "PORT": 80}
    await bench.connect(s=odd(page("env")) | {"env": env})
    seen = json.loads(text := await bench.call("mcp__s__env"))
    assert "sk-secret" not in text
    assert (seen["A"], seen["B"], seen["PORT"]) == ("red blue ${UNSET}", "", "80")
    assert seen["CLAUDE_PROJECT_DIR"] == str(root)
    assert ["is not set" in each for each in bench["s"].problems] == [True, False]


async def test_a_crash_fails_the_call_with_the_last_words_and_a_reconnect_mends_it(bench, capfd):
    await bench.connect(s=odd(page("crash", "echo")))
    with pytest.raises(ToolError, match=r"(?s)status 1.*\nout of cheese"):
        await bench.call("mcp__s__crash")
    assert (bench["s"].state, bench.tools) == ("failed", {})
    await bench.servers.reconnect("s")
    assert await bench.call("mcp__s__echo") == "echo {}"
    assert capfd.readouterr() == ("", "")


async def test_bad_servers_fail_with_a_cause_and_hold_up_no_other(bench, monkeypatch):
    monkeypatch.setenv("TOKEN", "a-long-secret")
    bench.configure(
        slow=shell("cat >/dev/null"),
        absent={"command": "no-such-program"},
        dead=shell("echo bad token ${TOKEN} >&2; exit 3"),
        noisy={"command": "yes"},
        good=odd(page("a")),
    )
    await bench.until(
        lambda: [each.state for each in bench.servers.connections.values()].count("connecting") == 1
    )
    await bench.servers.settled(0.01)
    assert (bench["slow"].state, list(bench.tools)) == ("connecting", ["mcp__good__a"])
    assert '"no-such-program" cannot run' in bench["absent"].error
    assert bench["dead"].error.endswith("status 3.\nbad token ${TOKEN}")
    assert "prints without end" in bench["noisy"].error
    monkeypatch.setenv("MCP_TIMEOUT", "50")
    await bench.servers.reconnect("slow")
    assert "No answer in 0.05 s" in bench["slow"].error
    with pytest.raises(KioskError, match="not a sign-in"):
        await bench.servers.sign_in("good", None)
    with pytest.raises(KioskError, match="The servers are: slow, absent"):
        await bench.servers.reconnect("typo")


async def test_a_wrapper_and_all_it_started_run_once_and_end_with_kiosk(bench, root):
    def wrapped(tool):
        server = odd(page(tool))
        return shell(f"sleep 600 & echo $$ $! >>pids; {shlex.join([server['command'], *server['args']])}; :")

    await bench.connect(s=wrapped("a"))
    first = alive(root / "pids")
    await bench.connect(s=wrapped("a"))
    assert alive(root / "pids") == first
    bench.configure(s=wrapped("b"))
    await asyncio.gather(bench.servers.reconnect("s"), bench.servers.reconnect("s"))
    assert list(bench.tools) == ["mcp__s__b"]
    assert len(alive(root / "pids")) == 2
    assert not set(first) & set(alive(root / "pids"))
    bench.configure(other=wrapped("c"))
    await bench.servers.settled(60)
    await bench.servers.close()
    assert alive(root / "pids") == []


def test_the_sdk_is_not_imported_until_a_server_needs_it():
    check = "import sys, kiosk_tui.tools.mcp; sys.exit('mcp' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0
