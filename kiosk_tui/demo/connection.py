"""The HTTP side of the server: bodies, errors, event streams and the ways in which they break."""

import contextlib
import json
import socket
import socketserver
import threading
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler
from typing import Any

from kiosk_tui.demo.answer import Answer, new_id
from kiosk_tui.demo.replies import Failure, Reply
from kiosk_tui.demo.wire import Json


class Connection(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    wbufsize = 2**16
    server: "Listener"

    def do_POST(self) -> None:
        length = int(self.headers.get("content-length", 0))
        if len(body := self.rfile.read(length)) == length:  # or the client left in mid-request
            self.server.respond(self, body)

    do_GET = do_POST

    def log_message(self, format: str, *args: Any) -> None:
        """The demo shares its terminal with the screen."""

    def send_json(self, body: Json, status: int = 200, headers: dict[str, str] | None = None) -> None:
        data = json.dumps(body).encode()
        described = {"content-type": "application/json", "content-length": str(len(data))}
        self._send_head(status, described | (headers or {}))
        self.wfile.write(data)

    def send_failure(self, failure: Failure) -> None:
        body = _error(failure.type, failure.message)
        if failure.error_code:
            body["error"]["details"] = {"error_code": failure.error_code}
        self.send_json(body, failure.status, {"request-id": body["request_id"], **failure.headers})

    def send_stream(self, answer: Answer, finishing: Callable[[], None]) -> None:
        """Calls `finishing` before `message_stop`, so that a client never learns of the end first."""
        reply = answer.reply
        self._send_head(200, {"content-type": "text/event-stream", "transfer-encoding": "chunked"})
        deltas, mishap_due = 0, bool(reply.fault or reply.wait)
        for event in answer.events():
            if mishap_due and event["type"] == "message_delta" and not self._survives(reply):
                return
            self._send_event(event)
            if event["type"] == "content_block_delta":
                deltas += 1
                if reply.pause:
                    self._hold(reply.pause)
            if mishap_due and deltas == reply.after:
                mishap_due = False
                if not self._survives(reply):
                    return
        self._hold(0)
        finishing()
        self._send_event({"type": "message_stop"})
        self._send_chunk(b"")

    def _survives(self, reply: Reply) -> bool:
        """Plays the reply's wait and its fault."""
        while reply.wait and not reply.wait.is_set():
            self._hold(0.005)
        if reply.fault is None:
            return True
        if reply.fault == "silence":
            self._hold(None)
        elif reply.fault == "drop":
            self.close_connection = True
        else:
            if reply.fault != "close":
                self._send_event(_error(reply.fault, reply.fault.removesuffix("_error").capitalize()))
            self._send_chunk(b"")
        return False

    def _hold(self, seconds: float | None) -> None:
        """Sends what is ready and lets time pass. Raises as soon as either side hangs up."""
        self.wfile.flush()
        self.connection.settimeout(seconds)
        try:
            self.connection.recv(1, socket.MSG_PEEK)
        except (TimeoutError, BlockingIOError):
            return
        finally:
            self.connection.settimeout(None)
        raise ConnectionAbortedError

    def _send_head(self, status: int, headers: dict[str, str]) -> None:
        self.send_response_only(status)
        for name, value in ({"request-id": new_id("req")} | headers).items():
            self.send_header(name, value)
        self.end_headers()

    def _send_event(self, event: Json) -> None:
        self._send_chunk(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode())

    def _send_chunk(self, data: bytes) -> None:
        self.wfile.write(b"%x\r\n%b\r\n" % (len(data), data))


def _error(type: str, message: str) -> Json:
    return {"type": "error", "error": {"type": type, "message": message}, "request_id": new_id("req")}


class Listener(socketserver.ThreadingTCPServer):
    """A thread for each connection, on a free loopback port. It stops at once, whatever they are doing."""

    daemon_threads = True
    request_queue_size = 128

    def __init__(self, respond: Callable[[Connection, bytes], None]) -> None:
        super().__init__(("127.0.0.1", 0), Connection)
        self.respond = respond
        self.port: int = self.socket.getsockname()[1]
        self._open: set[socket.socket] = set()
        self._stopping = False
        self._thread = threading.Thread(target=self._accept, name="messages-server", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopping = True
        with socket.create_connection(("127.0.0.1", self.port)):  # wakes the thread
            self._thread.join()
        self.server_close()
        for connection in self._open.copy():
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def _accept(self) -> None:
        while not self._stopping:
            self.handle_request()

    def process_request(self, request: Any, client_address: Any) -> None:
        self._open.add(request)
        super().process_request(request, client_address)

    def finish_request(self, request: Any, client_address: Any) -> None:
        with contextlib.suppress(OSError):  # a client may leave at any moment
            super().finish_request(request, client_address)
        self._open.discard(request)
