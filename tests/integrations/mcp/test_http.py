import asyncio
import socket
import stat

import httpx2
import pytest

from kiosk_tui.contracts.errors import KioskError
from kiosk_tui.contracts.tool import ToolError
from kiosk_tui.store.folders import data_folder
from kiosk_tui.tools.mcp import read_resource
from tests.integrations.mcp.shop import Shop


@pytest.fixture(scope="module")
def shop():
    with Shop().serving() as running:
        yield running


def at(shop, path="/mcp", **more):
    return {"type": "sse" if path == "/sse" else "http", "url": shop.url + path, **more}


async def browse(url):
    async with httpx2.AsyncClient(follow_redirects=True, verify=False) as browser:
        await browser.get(url)


@pytest.mark.parametrize("path", ["/mcp", "/modern", "/sse"])
async def test_tools_run_with_headers_and_progress(bench, shop, path, monkeypatch):
    monkeypatch.setenv("TEAM", "blue")
    await bench.connect(shop=at(shop, path, headers={"X-Team": "${TEAM}"}))
    assert await bench.call("mcp__shop__add", a=2, b=3) == "5"
    assert await bench.progress.get() == "1 of 2"
    assert await bench.call("mcp__shop__header", name="x-team") == "blue"
    assert len(bench["shop"].instructions) == 2048


async def test_a_new_tool_arrives_under_the_newer_protocol(bench, shop):
    await bench.connect(shop=at(shop, "/modern"))
    await bench.call("mcp__shop__learn", name="juggle")
    await bench.until(lambda: "mcp__shop__juggle" in bench.tools)


async def test_images_are_checked_and_an_error_is_text_only(bench, shop):
    await bench.connect(shop=at(shop))
    text, image = (await bench.outcome("mcp__shop__photo", fail=False)).content
    assert "shown at 2000×20" in text["text"]
    assert "damaged" in text["text"]
    assert image["source"]["media_type"] == "image/png"
    failed = await bench.outcome("mcp__shop__photo", fail=True)
    assert (failed.status, [block["type"] for block in failed.content]) == ("error", ["text"])


async def test_prompts_and_resources(bench, shop):
    await bench.connect(shop=at(shop))
    [prompt] = bench["shop"].prompts
    assert (prompt.command, prompt.hint) == ("mcp__shop__review", "<file> [focus]")
    assert (
        await bench.servers.prompt("shop", "review", '"a b.py" what\'s slow')
        == "Review a b.py for what's slow."
    )
    with pytest.raises(KioskError, match="Give file: /mcp__shop__review <file>"):
        await bench.servers.prompt("shop", "review", " ")
    listing = await bench.call("ListMcpResourcesTool")
    assert listing == "shop: 2 resources\nmenu://today menu What is on\ndish://{name} dish"
    assert await bench.call("ReadMcpResourceTool", server="shop", uri="dish://pie") == "pie"
    assert await read_resource(bench.servers, "shop", "menu://today") == [{"type": "text", "text": "soup"}]
    with pytest.raises(ToolError, match="menu://never"):
        await bench.call("ReadMcpResourceTool", server="shop", uri="menu://never")


async def test_a_call_that_hangs_can_be_cancelled_or_times_out_and_the_server_stays(bench, shop, monkeypatch):
    await bench.connect(shop=at(shop))
    call = asyncio.create_task(bench.call("mcp__shop__hang"))
    assert await bench.progress.get() == "waiting"
    call.cancel()
    for _ in range(3):  # turns of the loop, in which no server can answer
        await asyncio.sleep(0)
    assert call.cancelled()
    with monkeypatch.context() as patch, pytest.raises(ToolError, match=r"silent for 0\.05 s"):
        patch.setenv("MCP_TOOL_TIMEOUT", "50")
        await bench.call("mcp__shop__hang")
    assert await bench.call("mcp__shop__add", a=1, b=1) == "2"


async def test_a_restarted_server_is_tried_again_but_not_for_ever(bench, shop, monkeypatch):
    monkeypatch.setattr("kiosk_tui.integrations.mcp.connection.RETRIES", (0, 0, 0))
    await bench.connect(shop=at(shop))
    shop.forgotten.add(shop.session)
    shop.outage = 2
    assert await bench.call("mcp__shop__add", a=1, b=1) == "2"
    shop.forgotten.add(shop.session)
    shop.outage = 2
    with pytest.raises(ToolError, match=r"not connected.*HTTP 503"):
        await bench.call("mcp__shop__add", a=1, b=1)
    assert (bench["shop"].state, shop.outage) == ("failed", 0)


async def test_a_wrong_address_or_key_says_so(bench, shop):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        await bench.connect(
            down={"type": "http", "url": f"http://127.0.0.1:{closed.getsockname()[1]}/"},
            lost=at(shop, "/nowhere?key=secret"),
            wrong=at(shop, "/locked", headers={"Authorization": "Bearer secret"}),
        )
    assert {each.state for each in bench.servers.connections.values()} == {"failed"}
    assert "that it is up" in bench["down"].error
    assert bench["lost"].error == 'HTTP 404. Check its "url" and "headers".'
    assert "HTTP 401" in bench["wrong"].error


@pytest.mark.parametrize("client", ["registered", "ours"])
async def test_signing_in_waits_for_the_user_and_lasts(bench, shop, client):
    shop.grants.clear()
    await bench.connect(shop=at(shop, "/locked", oauth={"clientId": "ours"} if client == "ours" else {}))
    assert (bench["shop"].state, shop.grants) == ("needs sign-in", [])
    await bench.servers.sign_in("shop", browse)
    assert await bench.call("mcp__shop__header", name="authorization") == "Bearer token-1"
    [stored] = (data_folder() / "mcp").iterdir()
    assert stat.S_IMODE(stored.stat().st_mode) == 0o600
    shop.token = "expired"
    await bench.servers.reconnect("shop")
    assert bench["shop"].state == "ready"
    assert shop.grants == [("authorization_code", client), ("refresh_token", client)]
