"""MCP through the engine, with the protocol maintainers' time server."""

import json
import sys

from kiosk_tui.contracts.events import PermissionRequest
from kiosk_tui.demo.replies import Call, Reply, Say, Think
from tests.harness import assert_cache_held, results, sent, until, write

NOW = "mcp__time__get_current_time"


async def test_a_server_that_connects_late_is_found_called_and_costs_no_cache(serve, kiosk, root):
    servers = {
        "time": {"command": sys.executable, "args": ["-m", "mcp_server_time"]},
        "dead": {"command": "no-such-program"},
    }
    thinks = Think("Hm.")
    steps = [
        Reply(thinks, Call("ToolSearch", {"query": "current time"})),
        Reply(thinks, Call(NOW, {"timezone": "Asia/Tokyo"})),
    ]
    server = serve([Reply(thinks, Say("Hello.")), *steps])
    driver = await kiosk(trust=True)
    driver.workbench.watch()
    await driver.say("before there is a server")
    write(root, ".mcp.json", json.dumps({"mcpServers": servers}))
    await until(lambda: NOW in driver.session.toolbox.borrowed)
    await driver.say("what time is it?")
    listed, loaded, called = server.exchanges[1:]
    assert NOW in sent(listed) and NOW not in json.dumps(listed.request["tools"])
    assert next(tool for tool in loaded.request["tools"] if tool["name"] == NOW)["defer_loading"]
    assert "+09:00" in results(called)[0] and "Asia/Tokyo" in driver.of(PermissionRequest)[0].target
    assert_cache_held(server)
    report = await driver.command("/mcp")
    assert (
        "ready" in report
        and "2 tools" in report
        and "no-such-program" in report
        and "dead" in driver.notices()
    )
    assert "MCP server time" in await driver.command("/usage")
    write(root, ".mcp.json", "{}")
    await until(lambda: not driver.session.toolbox.borrowed)
    assert await driver.say("it is gone") == "done"
    assert_cache_held(server)
