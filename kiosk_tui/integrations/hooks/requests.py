"""Hooks that ask a server or a model."""

import asyncio
import json
import re
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

from kiosk_tui.contracts.text import decode, prompt
from kiosk_tui.integrations.hooks.answers import Reply
from kiosk_tui.project.hooks import Hook

if TYPE_CHECKING:
    import httpx2

MAX_OUTPUT = 4_000_000  # characters kept of a stream; bytes of a body
MAX_ASKED = 100_000  # characters of the input that a model is shown

AskModel = Callable[[str, str | None], Awaitable[str]]


async def post(hook: Hook, input: bytes, environment: dict[str, str]) -> Reply:
    def expand(found: re.Match[str]) -> str:
        name = found[1] or found[2]
        return environment.get(name, "") if name in hook.allowed_variables else ""

    headers = {"content-type": b"application/json"}
    for name, template in hook.headers:
        value = re.sub(r"\$(?:\{(\w+)\}|(\w+))", expand, template).strip()
        if not value.isprintable():  # the library's own error would show the value
            return Reply(None, fault=f"its {name} header holds a line break or a control character")
        headers[name.lower()] = value.encode()
    client = await asyncio.to_thread(_client, hook.target)
    sent = [(name.encode(), value) for name, value in headers.items()]
    async with client, client.stream("POST", hook.target, content=input, headers=sent) as response:
        body = bytearray()
        async for chunk in response.aiter_bytes():
            body += chunk
            if len(body) > MAX_OUTPUT:
                return Reply(None, fault=f"its answer is over {MAX_OUTPUT:,} bytes")
    if response.is_success:
        return Reply(0, decode(bytes(body)))
    advice = "; redirects are not followed, so give the final URL" if response.is_redirect else ""
    fault = f"the server answered {response.status_code}{advice}"
    return Reply(None, stderr=decode(bytes(body)), fault=fault)


def _client(url: str) -> "httpx2.AsyncClient":
    """Slow, since it imports the library and loads certificates."""
    import httpx2

    is_local = httpx2.URL(url).host in ("localhost", "127.0.0.1", "::1")  # and so not for a proxy
    return httpx2.AsyncClient(follow_redirects=False, timeout=None, trust_env=not is_local)


async def consult(hook: Hook, input: bytes, ask_model: AskModel) -> Reply:
    text, half = input.decode().strip(), MAX_ASKED // 2
    if len(text) > MAX_ASKED:
        text = f"{text[:half]}[{len(text) - MAX_ASKED:,} characters left out]{text[-half:]}"
    question = hook.target if "$ARGUMENTS" in hook.target else f"{hook.target}\n\n$ARGUMENTS"
    question = prompt("hook").format(event=hook.event, question=question.replace("$ARGUMENTS", text))
    answer = await ask_model(question, hook.model or None)
    try:
        verdict, _ = json.JSONDecoder(strict=False).raw_decode(answer, answer.index("{"))
    except ValueError:
        verdict = {}
    if not isinstance(verdict.get("ok"), bool):
        return Reply(None, stderr=answer, fault='the model did not answer with {"ok": true or false}')
    if verdict["ok"]:
        return Reply()
    reason = str(verdict.get("reason") or "")
    halts = hook.event in ("PreToolUse", "PostToolUse") and not hook.continue_on_block
    return Reply(2, json.dumps({"continue": not halts, "stopReason": reason}), reason)
