"""The ways to a server: its pipes, or HTTP with headers or OAuth."""

import asyncio
import json
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from typing import Any

import anyio
import httpx2
from mcp.client import oauth
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.message import SessionMessage
from mcp.types import jsonrpc_message_adapter

from kiosk_tui.contracts.errors import KioskError
from kiosk_tui.contracts.text import to_json
from kiosk_tui.integrations.mcp.launch import MAX_MESSAGE, Child, Launch
from kiosk_tui.store.folders import data_folder, make_private

MAX_NOISE = 10_000  # lines in a row that are not messages

_AS_SENT: Any = {"by_alias": True, "exclude_unset": True}


@asynccontextmanager
async def over_pipes(child: Child) -> AsyncIterator[Any]:
    deliver, incoming = anyio.create_memory_object_stream[SessionMessage]()
    outgoing, to_send = anyio.create_memory_object_stream[SessionMessage]()

    async def read() -> None:
        noise = 0
        while line := await child.output.readline():
            try:  # `to_json` mends the half of an emoji that a server's own truncation leaves
                data = to_json(json.loads(line))
                message = jsonrpc_message_adapter.validate_json(data, by_name=False)
            except ValueError:
                child.log(line.decode())
                noise += 1
                if noise > MAX_NOISE:
                    raise KioskError("It prints without end, and not in MCP.") from None
                continue
            noise = 0
            with suppress(anyio.BrokenResourceError):
                await deliver.send(SessionMessage(message))
        raise KioskError("The server has stopped.")

    async def write() -> None:
        async for each in to_send:
            if not child.input.is_closing():  # else `read` reports it
                child.input.write(to_json(each.message.model_dump(mode="json", **_AS_SENT)) + b"\n")

    async with deliver, incoming, outgoing, to_send, anyio.create_task_group() as tasks:
        tasks.start_soon(read)
        tasks.start_soon(write)
        yield incoming, outgoing
        tasks.cancel_scope.cancel()


@asynccontextmanager
async def over_http(launch: Launch, on_status: Callable[[int], None]) -> AsyncIterator[Any]:
    async def note(response: httpx2.Response) -> None:
        if response.request.method == "POST":
            on_status(response.status_code)

    server = launch.server
    http = await asyncio.to_thread(  # it loads certificates
        httpx2.AsyncClient,
        headers=server.headers,
        auth=await stored_auth(launch) if launch.signs_in else None,
        timeout=httpx2.Timeout(30, read=None),
        event_hooks={"response": [note]},
    )
    if server.type == "sse":
        factory: Any = lambda **_: http  # noqa: E731
        async with sse_client(
            server.url, httpx_client_factory=factory, max_sse_event_size=MAX_MESSAGE
        ) as ends:
            yield ends
    else:
        async with (
            http,
            streamable_http_client(server.url, http_client=http, max_sse_event_size=MAX_MESSAGE) as ends,
        ):
            yield ends


async def stored_auth(launch: Launch) -> oauth.UserAuth:
    """It sends and refreshes stored tokens, but never starts a sign-in."""
    url, options = launch.server.url, launch.server.oauth
    store = oauth.FileOAuthStore(make_private(data_folder() / "mcp"), encryption_key=None)

    def auth(settings: oauth.ServerSettings) -> oauth.UserAuth:
        app = oauth.OAuthApp("Kiosk", store=store, server_settings={url: settings})
        return app.auth(url, user_id="local")

    settings = oauth.ServerSettings(scopes=options.get("scopes", "").split() or None)
    if port := options.get("callbackport"):  # the address that was registered for Claude Code
        redirect = f"http://localhost:{port}/callback"
        settings = replace(settings, redirect_uri=redirect, allow_fixed_redirect_uri=True)
    if client_id := options.get("clientid"):
        issuer = (await auth(settings).discover()).authorization_server.issuer
        secret = options.get("clientsecret")
        client = oauth.RegisteredClient(issuer=issuer, client_id=client_id, client_secret=secret)
        settings = replace(settings, client=client)
    return auth(settings)
