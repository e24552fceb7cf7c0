"""A real MCP server, written with the SDK, behind an authorization server of its own."""

import asyncio
import base64
import contextlib
import hashlib
import io
import socket
import threading
import time
from urllib.parse import parse_qsl, urlencode

import uvicorn
from mcp import types
from mcp.server.mcpserver import Context, MCPServer
from PIL import Image
from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse, Response


def _picture(data):
    return types.ImageContent(type="image", data=base64.b64encode(data).decode(), mime_type="image/jpeg")


def _tools():
    server = MCPServer("shop", instructions="Prices are in euros. " * 200, log_level="CRITICAL")

    @server.tool()
    async def add(a: int, b: int, ctx: Context) -> int:
        """Add two numbers."""
        await ctx.report_progress(1, 2)
        return a + b

    @server.tool()
    def header(name: str, ctx: Context) -> str:
        return ctx.headers.get(name, "")

    @server.tool()
    def photo(fail: bool) -> types.CallToolResult:
        Image.new("L", (3000, 30)).save(wide := io.BytesIO(), "PNG")
        return types.CallToolResult(content=[_picture(wide.getvalue()), _picture(b"junk")], is_error=fail)

    @server.tool()
    async def learn(name: str, ctx: Context) -> str:
        server.add_tool(lambda: "new", name)
        await ctx.notify_tools_changed()
        return "learnt"

    @server.tool()
    async def hang(ctx: Context) -> str:
        await ctx.report_progress(0, message="waiting")
        return await asyncio.Future()

    @server.prompt()
    def review(file: str, focus: str = "all") -> str:
        return f"Review {file} for {focus}."

    @server.resource("menu://today", description="What is on")
    def menu() -> str:
        return "soup"

    @server.resource("dish://{name}")
    def dish(name: str) -> str:
        return name

    return server


class Shop:
    """/mcp is open, /modern refuses the old handshake, /locked takes a token, and /sse is the old transport."""

    def __init__(self):
        self.socket = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self.socket.getsockname()[1]}"
        self.token = "none yet"
        self.grants = []
        self.forgotten = set()
        self.outage = 0  # handshakes still to refuse
        self.session = self.challenge = None
        self._mcp, self._sse = _tools().streamable_http_app(), _tools().sse_app()

    @contextlib.contextmanager
    def serving(self):
        options = {"log_config": None, "interface": "asgi3", "ws": "none", "timeout_graceful_shutdown": 1}
        server = uvicorn.Server(uvicorn.Config(self, **options))
        thread = threading.Thread(target=server.run, args=([self.socket],), daemon=True)
        thread.start()
        while not server.started and thread.is_alive():
            time.sleep(0.01)
        yield self
        server.should_exit = True
        thread.join()

    async def __call__(self, scope, receive, send):
        if scope["type"] != "http":
            return await self._mcp(scope, receive, send)
        if scope["path"].startswith(("/sse", "/messages")):
            return await self._sse(scope, receive, send)
        if response := await self._answer(Request(scope, receive)):
            return await response(scope, receive, send)
        return await self._mcp(scope | {"path": "/mcp"}, receive, send)

    async def _answer(self, request):
        path, headers = request.url.path, request.headers
        self.session = headers.get("mcp-session-id", self.session)
        if headers.get("mcp-session-id") in self.forgotten:
            return Response(status_code=404)
        if self.outage:
            self.outage -= request.method == "POST" and b'"initialize"' in await request.body()
            return Response(status_code=503)
        if path == "/locked" and headers.get("authorization") != f"Bearer {self.token}":
            return Response(status_code=401, headers={"WWW-Authenticate": "Bearer"})
        if path == "/modern" and headers.get("mcp-protocol-version", "") < "2026":
            return Response(status_code=400)
        return None if path in ("/mcp", "/locked", "/modern") else await self._authorize(request)

    async def _authorize(self, request):
        match request.url.path:
            case "/.well-known/oauth-protected-resource/locked":
                return JSONResponse({"resource": f"{self.url}/locked", "authorization_servers": [self.url]})
            case "/.well-known/oauth-authorization-server":
                steps = {
                    f"{name}_endpoint": f"{self.url}/{name}"
                    for name in ("authorization", "token", "registration")
                }
                methods = {"response_types_supported": ["code"], "code_challenge_methods_supported": ["S256"]}
                return JSONResponse({"issuer": self.url, **steps, **methods})
            case "/registration":
                return JSONResponse(await request.json() | {"client_id": "registered"}, 201)
            case "/authorization":
                query = request.query_params
                self.challenge = query["code_challenge"]
                return RedirectResponse(
                    f"{query['redirect_uri']}?{urlencode({'code': 'c', 'state': query['state']})}"
                )
            case "/token":
                form = dict(parse_qsl((await request.body()).decode()))
                proof = base64.urlsafe_b64encode(
                    hashlib.sha256(form.get("code_verifier", "").encode()).digest()
                )
                if form.get("refresh_token") != "again" and proof.decode().rstrip("=") != self.challenge:
                    return JSONResponse({"error": "invalid_grant"}, 400)
                self.grants.append((form["grant_type"], form["client_id"]))
                self.token = f"token-{len(self.grants)}"
                return JSONResponse(
                    {"access_token": self.token, "token_type": "Bearer", "refresh_token": "again"}
                )
        return Response(status_code=404)
