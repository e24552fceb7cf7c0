"""One session with a server, through the SDK. Importing this takes a second."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, suppress
from typing import Any

import httpx2
import mcp
from mcp import types
from mcp.client import oauth
from mcp.client.subscriptions import ListenNotSupportedError, SubscriptionLost

from kiosk_tui import __version__
from kiosk_tui.contracts.errors import KioskError
from kiosk_tui.contracts.text import Json
from kiosk_tui.integrations.mcp.launch import Child, Launch, NeedsSignIn, SessionLost
from kiosk_tui.integrations.mcp.offers import Offers, Prompt, RemoteTool, adapt, capped, full_name
from kiosk_tui.integrations.mcp.transports import over_http, over_pipes, stored_auth

MAX_PAGES = 200
MAX_ITEMS = 2_000  # of each kind, from one server
PAUSE = 0.1  # seconds for a burst of changes to end

_CHANGES = (types.ToolListChangedNotification, types.PromptListChangedNotification)
_ENDINGS = (mcp.ConnectionClosedError, mcp.SessionNotFoundError, oauth.AuthorizationRequiredError)


class Link:
    """`ready` is called with what the server offers: once it is up, and after each change."""

    _client: mcp.Client

    def __init__(self, launch: Launch, child: Child, ready: Callable[["Link", Offers], None]) -> None:
        self.launch = launch
        self._child = child
        self._ready = ready
        self._wake = asyncio.Event()
        self.ending: Exception | None = None
        self._status = 200  # of the last HTTP answer
        self._problems: dict[str, None] = {}

    async def serve(self, seconds: float) -> None:
        """Ends only with an error."""
        try:
            async with asyncio.timeout(seconds) as deadline, AsyncExitStack() as stack:
                await self._open(stack)
                stack.callback(asyncio.create_task(self._listen()).cancel)
                self._ready(self, await self._offers())
                deadline.reschedule(None)
                while not self.ending:
                    await self._follow_change(seconds)
                raise self.ending
        except Exception as error:
            if isinstance(cause := _cause(error), TimeoutError):
                advice = "MCP_TIMEOUT, in ms, gives it longer."
                raise KioskError(f"No answer in {seconds:g} s. {advice}") from error
            if type(cause) is mcp.MCPError and self._status >= 400:
                raise KioskError(f'HTTP {self._status}. Check its "url" and "headers".') from error
            self.launch.challenge = getattr(cause, "challenge", None)
            raise explain(error) from error

    def failure(self, error: Exception) -> KioskError:
        """Explains a request's error, and ends the session if it shows that to be of no more use."""
        if isinstance(_cause(error), _ENDINGS):
            self.ending = error
            self._wake.set()
        return explain(error)

    async def call(self, name: str, input: Json, show: Callable[[str], None]) -> Json:
        async def report(progress: float, total: float | None, message: str | None) -> None:
            show(message or f"{progress:g}" + (f" of {total:g}" if total else ""))

        return _plain(await self._client.call_tool(name, input, progress_callback=report))

    async def prompt(self, name: str, values: dict[str, str]) -> str:
        answer = await self._client.get_prompt(name, values)
        parts = [_plain(message.content) for message in answer.messages]
        parts = [part.get("resource", part) for part in parts]
        return "\n\n".join(str(part.get("text", part.get("uri", "[media left out]"))) for part in parts)

    async def read(self, uri: str) -> list[Json]:
        return [_plain(each) for each in (await self._client.read_resource(uri)).contents]

    async def resources(self) -> list[Json]:
        found = await self._pages(self._client.list_resources, "resources", "uri")
        with suppress(mcp.MCPError):  # many servers lack the method
            found += await self._pages(
                self._client.list_resource_templates, "resource_templates", "uri_template"
            )
        return [_plain(each) for each in found]

    async def _open(self, stack: AsyncExitStack) -> None:
        """The handshake comes first, since many servers die of the newer protocol's probe, or ignore it."""
        try:
            self._client = await stack.enter_async_context(self._new_client("legacy"))
        except Exception as error:
            if type(_cause(error)) is not mcp.MCPError:
                raise
            self._client = await stack.enter_async_context(self._new_client("auto"))

    def _new_client(self, mode: str) -> mcp.Client:
        async def roots(context: object) -> types.ListRootsResult:
            return types.ListRootsResult.model_validate({"roots": [{"uri": self.launch.root.as_uri()}]})

        async def notice(message: object) -> None:
            if isinstance(message, _CHANGES):
                self._wake.set()

        def answered(status: int) -> None:
            self._status = status

        return mcp.Client(
            over_http(self.launch, answered) if self.launch.server.url else over_pipes(self._child),
            mode=mode,
            client_info=types.Implementation(name="kiosk", version=__version__),
            list_roots_callback=roots,
            message_handler=notice,
            middleware=[self._vet_tools],
            validate_tool_results=False,
        )

    async def _follow_change(self, seconds: float) -> None:
        """If the new lists do not come, the old ones stay."""
        await self._wake.wait()
        await asyncio.sleep(0 if self.ending else PAUSE)
        self._wake.clear()
        try:
            if not self.ending:
                self._ready(self, await asyncio.wait_for(self._offers(), seconds))
        except TimeoutError:  # it may be busy with a long call
            self._wake.set()
        except (mcp.MCPError, ValueError) as error:
            self.failure(error)

    async def _listen(self) -> None:
        """Under the newer protocol, a server tells of changes only when asked to."""
        try:
            while True:
                with suppress(SubscriptionLost):
                    async with self._client.listen(
                        tools_list_changed=True, prompts_list_changed=True
                    ) as news:
                        async for _ in news:
                            self._wake.set()
                    return
                await asyncio.sleep(5)
                self._wake.set()
        except (ListenNotSupportedError, mcp.MCPError, oauth.OAuthError):
            return

    async def _vet_tools(self, message: Any, call_next: Any) -> Any:
        """This runs ahead of the SDK's check, where one bad schema would cost the whole list."""
        result = await call_next(message)
        if message.method == "tools/list":
            vetted = await asyncio.to_thread(list, map(self._vet, result.get("tools") or ()))
            return result | {"tools": [tool for tool in vetted if tool]}
        return result

    def _vet(self, tool: Json) -> Json | None:
        try:
            kept = {key: tool[key] for key in ("name", "description", "_meta") if tool.get(key)}
            return kept | {"name": tool["name"], "inputSchema": adapt(tool.get("inputSchema"))}
        except (ValueError, KeyError) as cause:
            self._problems[f'the tool "{tool.get("name")}" is off: {cause}. Tell its maker.'] = None
            return None

    async def _offers(self) -> Offers:
        client, able, self._problems = self._client, self._client.server_capabilities, {}
        tools = await self._pages(client.list_tools, "tools", "name") if able.tools else []
        prompts = []
        try:
            prompts = await self._pages(client.list_prompts, "prompts", "name") if able.prompts else []
        except (mcp.MCPError, ValueError) as error:
            if isinstance(error, _ENDINGS):
                raise
            self._problems[f"its prompts could not be listed. {explain(error)}"] = None
        return Offers(
            capped(client.instructions),
            tuple(map(_tool, tools)),
            tuple(_prompt(self.launch.server.name, prompt) for prompt in prompts),
            able.resources is not None,
            tuple(self._problems),
        )

    async def _pages(self, fetch: Callable[..., Awaitable[Any]], kind: str, key: str) -> list[Any]:
        found: dict[str, Any] = {}
        cursors: list[str | None] = [None]
        while True:
            page = await fetch(cursor=cursors[-1])
            found |= {getattr(item, key): item for item in getattr(page, kind)}
            if len(found) > MAX_ITEMS or len(cursors) > MAX_PAGES:
                self._problems[f"it lists too many {kind}. Only the first ones are used."] = None
            elif page.next_cursor and page.next_cursor in cursors:
                self._problems[f"its list of {kind} repeats a page, so some may be missing."] = None
            elif page.next_cursor:
                cursors.append(page.next_cursor)
                continue
            return list(found.values())[:MAX_ITEMS]


async def sign_in(launch: Launch, show_url: Callable[[str], Awaitable[None]]) -> None:
    try:
        await oauth.authorize_in_browser(await stored_auth(launch), launch.challenge, open_url=show_url)
    except Exception as error:
        raise KioskError(launch.redact(f"Not signed in. {explain(error)}")) from error


def explain(error: Exception) -> KioskError:
    cause = _cause(error)
    if isinstance(cause, KioskError):
        return cause
    if isinstance(cause, oauth.AuthorizationRequiredError):
        return NeedsSignIn("It needs the user to sign in, with /mcp.")
    if isinstance(cause, mcp.SessionNotFoundError):
        return SessionLost("It has forgotten the session.")
    if isinstance(cause, oauth.PreRegistrationRequiredError):
        return KioskError('It takes only registered clients. Give "clientId" and "callbackPort" in "oauth".')
    if isinstance(cause, httpx2.HTTPStatusError):  # its own message quotes the URL
        return KioskError(f'HTTP {cause.response.status_code}. Check its "url" and "headers".')
    if isinstance(cause, httpx2.LocalProtocolError):  # and this one a header
        return KioskError('The request cannot be sent. Check its "headers" for odd characters.')
    text = str(cause) if isinstance(cause, mcp.MCPError | oauth.OAuthError) else repr(cause)
    advice = ' Check its "url", and that it is up.' if isinstance(cause, httpx2.TransportError) else ""
    return KioskError(f"{capped(text).rstrip('.')}.{advice}")


def _cause(error: BaseException) -> BaseException:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error


def _plain(model: Any) -> Json:
    data: Json = model.model_dump(by_alias=True, mode="json", exclude_none=True)
    return data


def _tool(tool: types.Tool) -> RemoteTool:
    always_load = (tool.meta or {}).get("anthropic/alwaysLoad") is True
    return RemoteTool(tool.name, capped(tool.description), tool.input_schema, always_load)


def _prompt(server: str, prompt: types.Prompt) -> Prompt:
    arguments = {argument.name: bool(argument.required) for argument in prompt.arguments or ()}
    return Prompt(prompt.name, full_name(server, prompt.name), capped(prompt.description), arguments)
