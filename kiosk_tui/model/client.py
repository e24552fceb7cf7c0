"""Sending requests through the SDK, with the one retry loop."""

import asyncio
import os
import random
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import urlsplit

from kiosk_tui.contracts.errors import KioskError
from kiosk_tui.contracts.events import Listener, Requesting, Retrying
from kiosk_tui.model.catalogue import find_endpoint
from kiosk_tui.model.failures import RequestFailed, classify
from kiosk_tui.model.message import Message

if TYPE_CHECKING:
    import anthropic

LONGEST_WAIT = 300
NO_CREDENTIALS = (
    "Kiosk has no credentials. Set ANTHROPIC_API_KEY, or run `kiosk` and use /login to store a key or "
    "choose a local server. `kiosk --demo` needs neither."
)
_CREDENTIALS = (
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_AUTH_TOKEN",
    "ANTHROPIC_AWS_API_KEY",
    "ANTHROPIC_CUSTOM_HEADERS",
    "ANTHROPIC_FOUNDRY_API_KEY",
    "ANTHROPIC_IDENTITY_TOKEN",
    "ANTHROPIC_IDENTITY_TOKEN_FILE",
    "AWS_BEARER_TOKEN_BEDROCK",
    "CLAUDE_CODE_OAUTH_TOKEN",
)


class Request(NamedTuple):
    body: bytes
    betas: list[str]
    purpose: str


def child_environment() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name not in _CREDENTIALS}


class Client:
    """`base_url` and `api_key` are Kiosk's settings; the SDK's variables and profiles come first."""

    def __init__(self, base_url: str | None, api_key: str | None, endpoint: str | None) -> None:
        from_environment = os.environ.get("ANTHROPIC_BASE_URL")
        self.base_url = from_environment or base_url
        self.endpoint = find_endpoint(self.base_url, endpoint)
        self._endpoint_setting = endpoint
        self._own_server = bool(base_url) and base_url == self.base_url
        self._api_key = api_key
        self._opening: asyncio.Task[anthropic.AsyncAnthropic | None] | None = None

    async def connected(self) -> bool:
        """Whether there are credentials. The first call imports the SDK, which is slow, in a thread."""
        return await self._sdk() is not None

    async def send(self, request: Request, emit: Listener, begin: Callable[[], Message] = Message) -> Message:
        """Stream one answer. `begin` makes each attempt's message, so a caller can keep a partial one."""
        limit = int(_setting("CLAUDE_CODE_MAX_RETRIES", 10))
        attempt = 0
        while True:
            emit(Requesting(request.purpose))
            try:
                return await self._stream(request, begin(), emit)
            except RequestFailed as failure:
                attempt += 1
                sdk = await self._sdk()
                # The SDK has dropped a profile's refused token, so a second try fetches a new one.
                stale_token = failure.status == 401 and attempt == 1 and sdk and sdk.credentials
                if failure.kind != "transient" and not stale_token:
                    raise
                delay = failure.wait or min(30, 2 ** (attempt - 2)) * random.uniform(0.75, 1)
                if attempt > limit or delay > LONGEST_WAIT:
                    when = f"in {delay / 60:.0f} minutes" if delay > LONGEST_WAIT else "later"
                    raise KioskError(f"{failure}. Nothing is lost: send a message {when} to go on.") from None
                begin()
                emit(Retrying(attempt, limit, delay, failure.status, str(failure)))
                await asyncio.sleep(delay)

    async def close(self) -> None:
        opening = self._opening
        if opening and opening.done() and not opening.exception() and (sdk := opening.result()):
            await sdk.close()

    async def _stream(self, request: Request, message: Message, emit: Listener) -> Message:
        if (sdk := await self._sdk()) is None:
            raise KioskError(NO_CREDENTIALS)
        import anthropic

        try:
            events = await sdk.post(
                "/v1/messages",
                cast_to=object,
                content=request.body,
                options={"headers": {"anthropic-beta": ",".join(request.betas)} if request.betas else {}},
                stream=True,
                stream_cls=anthropic.AsyncStream[object],
            )
            async with events:
                async for event in events:
                    if isinstance(event, dict) and (delta := message.feed(event)):
                        emit(delta)
        except anthropic.APIStatusError as error:
            raise classify(error) from error
        except anthropic.APITimeoutError as error:
            raise RequestFailed(f"{sdk.base_url.host} went silent", "transient") from error
        except anthropic.APIConnectionError as error:
            what = "The connection dropped" if message.id else f"Cannot reach {sdk.base_url.netloc.decode()}"
            raise RequestFailed(f"{what} ({error.__cause__ or 'no answer'})", "transient") from error
        except anthropic.AnthropicError as error:
            raise KioskError(f"Signing in failed: {error}") from error
        except (KeyError, ValueError, TypeError) as error:
            raise RequestFailed(f"The server sent a malformed stream ({error!r})", "transient") from error
        if not message.complete:
            raise RequestFailed("The stream ended before the answer did", "transient")
        return message

    async def _sdk(self) -> "anthropic.AsyncAnthropic | None":
        self._opening = self._opening or asyncio.create_task(asyncio.to_thread(self._open))
        return self._opening.result() if self._opening.done() else await asyncio.shield(self._opening)

    def _open(self) -> "anthropic.AsyncAnthropic | None":
        import anthropic

        if self.base_url and urlsplit(self.base_url).scheme not in ("http", "https"):
            raise KioskError(f"The server address {self.base_url!r} must start with http:// or https://.")
        timeout = anthropic.Timeout(_setting("KIOSK_IDLE_TIMEOUT", self.endpoint.idle_seconds), connect=10)
        # A key that was stored for a server goes with it, and keeps the SDK's own keys away from it.
        key = self._api_key if self._own_server else None
        try:
            sdk = anthropic.AsyncAnthropic(
                api_key=key, base_url=self.base_url, timeout=timeout, max_retries=0
            )
        except anthropic.AnthropicError as error:
            raise KioskError(f"The Anthropic profile cannot be used: {error}") from error
        if not (sdk.api_key or sdk.auth_token or sdk.credentials):
            if not (self._api_key or self._own_server):
                return None
            sdk.api_key = self._api_key or "none"  # the SDK insists on one; a local server does not
        if not (sdk.api_key or "").isascii() or any(letter.isspace() for letter in sdk.api_key or ""):
            raise KioskError("The API key holds a space, a line break or a foreign character. Copy it again.")
        self.endpoint = find_endpoint(
            str(sdk.base_url), self._endpoint_setting
        )  # a profile can name a server
        return sdk


def _setting(name: str, default: float) -> float:
    try:
        return float(os.environ.get(name) or default)
    except ValueError:
        raise KioskError(f"{name} must be a number, not {os.environ[name]!r}.") from None
