"""Sending requests through the SDK, with the one retry loop."""

import asyncio
import os
import random
from collections.abc import Callable
from typing import NamedTuple

from kiosk_tui.contracts.errors import KioskError
from kiosk_tui.contracts.events import Listener, Requesting, Retrying
from kiosk_tui.model.catalogue import find_endpoint
from kiosk_tui.model.connection import Connection, connect
from kiosk_tui.model.credentials import KeyHelper, child_environment, number_in, protect_known, protect_sent
from kiosk_tui.model.failures import RequestFailed, classify
from kiosk_tui.model.message import Message

__all__ = ["NO_CREDENTIALS", "Client", "Request", "child_environment"]

LONGEST_WAIT = 300
NO_CREDENTIALS = (
    "Kiosk has no credentials. Set ANTHROPIC_API_KEY, or run `kiosk` and use /login to store a key or "
    "choose a local server. `kiosk --demo` needs neither."
)


class Request(NamedTuple):
    body: bytes
    betas: list[str]
    purpose: str


class Client:
    """The arguments are Kiosk's settings. `connect` ranks them among the environment's variables."""

    def __init__(
        self, base_url: str | None, api_key: str | None, endpoint: str | None, key_helper: str | None = None
    ) -> None:
        self.base_url = os.environ.get("ANTHROPIC_BASE_URL") or base_url
        self.endpoint = find_endpoint(self.base_url, endpoint)
        self._endpoint_setting = endpoint
        self._own_server = bool(base_url) and base_url == self.base_url
        self._api_key = api_key
        protect_known(api_key)
        self._helper = KeyHelper(key_helper) if key_helper else None
        self._opening: asyncio.Task[Connection | None] | None = None

    async def connected(self) -> bool:
        """Whether there are credentials. The first call imports the SDK, which is slow, in a thread."""
        return await self._connection() is not None

    async def send(self, request: Request, emit: Listener, begin: Callable[[], Message] = Message) -> Message:
        """Stream one answer. `begin` makes each attempt's message, so a caller can keep a partial one."""
        if (connection := await self._connection()) is None:
            raise KioskError(NO_CREDENTIALS)
        limit = int(number_in("CLAUDE_CODE_MAX_RETRIES", 10))
        attempt, renewed = 0, False
        while True:
            emit(Requesting(request.purpose))
            try:
                return await _stream(connection, request, begin(), emit)
            except RequestFailed as failure:
                if failure.status == 401 and connection.renews and not renewed:
                    renewed = True
                    continue
                if failure.kind != "transient":
                    raise
                attempt += 1
                delay = failure.wait or min(30, 2 ** (attempt - 2)) * random.uniform(0.75, 1)
                if attempt > limit or delay > LONGEST_WAIT:
                    when = f"in {delay / 60:.0f} minutes" if delay > LONGEST_WAIT else "later"
                    raise KioskError(f"{failure}. Nothing is lost: send a message {when} to go on.") from None
                begin()
                emit(Retrying(attempt, limit, delay, failure.status, str(failure)))
                await asyncio.sleep(delay)

    async def close(self) -> None:
        opening = self._opening
        if opening and opening.done() and not opening.exception() and (connection := opening.result()):
            await connection.sdk.close()

    async def _connection(self) -> Connection | None:
        # A failure is not kept: the user may have signed in to their cloud since.
        if not self._opening or (self._opening.done() and self._opening.exception()):
            self._opening = asyncio.create_task(asyncio.to_thread(self._open))
        return self._opening.result() if self._opening.done() else await asyncio.shield(self._opening)

    def _open(self) -> Connection | None:
        connection = connect(self.endpoint, self.base_url, self._api_key, self._own_server, self._helper)
        if connection:  # a profile can name a server
            self.endpoint = find_endpoint(str(connection.sdk.base_url), self._endpoint_setting)
        return connection


async def _stream(connection: Connection, request: Request, message: Message, emit: Listener) -> Message:
    import anthropic

    address, helper = connection.sdk.base_url, connection.helper
    key = await helper.key() if helper else ""
    try:
        async with await connection.post(request.body, request.betas, key) as events:
            protect_sent(events.response.request.headers)
            async for event in events:
                if isinstance(event, dict) and (delta := message.feed(event)):
                    emit(delta)
    except anthropic.APIStatusError as error:
        protect_sent(error.request.headers)
        if helper and error.status_code == 401:
            helper.refused(key)
        raise classify(error, connection.next_steps, key) from None
    except anthropic.APITimeoutError as error:
        raise RequestFailed(f"{address.host} went silent", "transient") from error
    except anthropic.APIConnectionError as error:
        what = "The connection dropped" if message.id else f"Cannot reach {address.netloc.decode()}"
        raise RequestFailed(f"{what} ({error.__cause__ or 'no answer'})", "transient") from error
    except anthropic.AnthropicError as error:
        raise KioskError(f"Signing in failed: {error}") from error
    except (KeyError, ValueError, TypeError) as error:
        raise RequestFailed(f"The server sent a malformed stream ({error!r})", "transient") from error
    if not message.complete:
        raise RequestFailed("The stream ended before the answer did", "transient")
    return message
