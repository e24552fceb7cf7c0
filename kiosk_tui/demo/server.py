"""A Messages server that answers from a script and refuses what the real service refuses."""

import json
import threading
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Self

from kiosk_tui.demo import shapes
from kiosk_tui.demo.answer import Answer
from kiosk_tui.demo.body import BodyReader
from kiosk_tui.demo.cache import Cache
from kiosk_tui.demo.connection import Connection, Listener
from kiosk_tui.demo.notary import Notary
from kiosk_tui.demo.prompt import Prompt, PromptReader
from kiosk_tui.demo.replies import Failure, Reply, Say
from kiosk_tui.demo.settings import read_settings
from kiosk_tui.demo.wire import Json, Refusal

KEY = "kiosk-demo-key"
MAX_BODY_BYTES = 128 * 2**20

Script = Callable[[Json], Reply | Failure]

_ROUTES = {"/v1/messages": shapes.REQUEST, "/v1/messages/count_tokens": shapes.COUNT_REQUEST}
_PIECE_BYTES = 4096


@dataclass
class Exchange:
    """A valid request and what it got."""

    pieces: list[bytes] = field(repr=False)  # of the body, shared with the requests that it repeats
    headers: dict[str, str] = field(repr=False)
    reply: Reply | Failure
    usage: Json = field(default_factory=dict)  # the input side; empty for a failure
    message_id: str = ""
    finished: bool = False  # the whole reply was sent

    @property
    def raw(self) -> bytes:
        return b"".join(self.pieces)

    @property
    def request(self) -> Json:
        """Parsed anew on each use."""
        request: Json = json.loads(self.raw)
        return request

    def finish(self) -> None:
        self.finished = True


class MessagesServer:
    """Serves while it is entered. An exception in the script fails its request and is raised again on exit.

    A script must not change the request that it is given. `window` stands in for every model's own,
    and `clock` ages the cache.
    """

    def __init__(
        self,
        script: Script | Iterable[Reply | Failure],
        *,
        window: int | None = None,
        key: str = KEY,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self.exchanges: list[Exchange] = []
        self.refusals: list[str] = []
        self._script = script if callable(script) else _in_order(script)
        self._window = window
        self._key = key
        self._lock = threading.Lock()
        self._notary = Notary()
        self._bodies = BodyReader()
        self._prompts = PromptReader(self._notary)
        self._cache = Cache(clock)
        self._pieces: dict[bytes, bytes] = {}
        self._crash: Exception | None = None
        self._listener = Listener(self._respond)
        self.url = f"http://127.0.0.1:{self._listener.port}"

    def __enter__(self) -> Self:
        self._listener.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._listener.stop()
        if self._crash:
            raise self._crash

    def _respond(self, connection: Connection, raw: bytes) -> None:
        shape = _ROUTES.get(connection.path.partition("?")[0])
        if shape is None or connection.command != "POST":
            connection.send_failure(Failure(404, "not_found_error", "Not found"))
            return
        try:
            self._serve(connection, raw, shape)
        except Refusal as refusal:
            self.refusals.append(refusal.message)
            connection.send_failure(Failure(refusal.status, refusal.type, refusal.message))
        except ConnectionError:
            raise
        except Exception as error:
            self._crash = self._crash or error
            message = f"The scripted server failed: {error!r}"
            connection.send_failure(Failure(400, "invalid_request_error", message))

    def _serve(self, connection: Connection, raw: bytes, shape: shapes.Shape) -> None:
        headers = {name.lower(): value for name, value in connection.headers.items()}
        self._check_envelope(headers, raw)
        betas = frozenset(name.strip() for name in headers.get("anthropic-beta", "").split(","))
        with self._lock:
            request = self._bodies.read(raw)
            prompt = self._prompts.read(request, read_settings(request, shape, betas))
        size, window = prompt.prefix.tokens, self._window or prompt.settings.model.window
        if shape is shapes.COUNT_REQUEST:
            connection.send_json({"input_tokens": size})
            return
        if size > window:
            raise Refusal(f"prompt is too long: {size} tokens > {window} maximum")
        reply = self._script(request) if request["max_tokens"] else Reply(stop_reason="max_tokens")
        exchange = Exchange(self._share(raw), headers, reply)
        if isinstance(reply, Failure):
            self.exchanges.append(exchange)
            connection.send_failure(reply)
            return
        answer = self._answer(reply, request["model"], prompt)
        exchange.usage, exchange.message_id = answer.usage, answer.id
        self.exchanges.append(exchange)
        if request.get("stream"):
            connection.send_stream(answer, exchange.finish)
        else:
            exchange.finish()
            connection.send_json(answer.message())

    def _check_envelope(self, headers: dict[str, str], raw: bytes) -> None:
        key = headers.get("x-api-key") or headers.get("authorization", "").removeprefix("Bearer ")
        if key != self._key:
            raise Refusal(
                "invalid x-api-key" if key else "x-api-key header is required", 401, "authentication_error"
            )
        if not headers.get("anthropic-version"):
            raise Refusal("anthropic-version: header is required")
        if len(raw) > MAX_BODY_BYTES:
            raise Refusal("Request exceeds the maximum allowed number of bytes.", 413, "request_too_large")

    def _answer(self, reply: Reply, model_id: str, prompt: Prompt) -> Answer:
        settings = prompt.settings
        with self._lock:
            usage = self._cache.use(
                prompt.prefix, prompt.markers, settings, has_images=prompt.media.images > 0
            )
            answer = Answer(reply, prompt, model_id, usage | {"speed": settings.speed})
            paused = reply.stop_reason == "pause_turn"
            self._notary.sign(answer.content, prompt.binding.place(settings), paused=paused)
        return answer

    def _share(self, raw: bytes) -> list[bytes]:
        """Each request repeats the last, so whole copies would grow with the square of a conversation."""
        pieces = (raw[at : at + _PIECE_BYTES] for at in range(0, len(raw), _PIECE_BYTES))
        return [self._pieces.setdefault(piece, piece) for piece in pieces]


def _in_order(replies: Iterable[Reply | Failure]) -> Script:
    remaining, lock = iter(replies), threading.Lock()

    def script(request: Json) -> Reply | Failure:
        with lock:
            return next(remaining, Reply(Say("Done.")))

    return script
