"""WebFetch and WebSearch."""

import asyncio
import importlib
from collections.abc import Awaitable, Callable
from functools import partial

from kiosk_tui.contracts.access import Access
from kiosk_tui.contracts.text import Json, count, prompt, text_block, thousands
from kiosk_tui.contracts.tool import Outcome, Progress, Tool, ToolError, Workspace
from kiosk_tui.integrations import web
from kiosk_tui.model.message import Message
from kiosk_tui.permissions.policy import judge
from kiosk_tui.tools.schema import COUNT, STRING, inputs

# In characters: a result; a page that is not worth a side request; what the side model reads at once.
PART, SHORT, EXTRACTED = 24_000, 8_000, 150_000
KEPT_PAGES, MAX_CALLS, SEARCHES_A_CALL, MAX_PAUSES = 8, 200, 3, 3

SideModel = Callable[[str, Json], Awaitable[Message]]  # takes a purpose, and a request's messages and tools


class _WebTool(Tool):
    deferred = True

    def __init__(self, workspace: Workspace, side_model: SideModel) -> None:
        super().__init__(workspace)
        self.side_model = side_model

    def access(self, input: Json) -> Access:
        return Access(self.name, input)


class WebFetch(_WebTool):
    name = "WebFetch"
    main_input = "url"
    schema = inputs({"url": STRING}, {"prompt": STRING, "offset": COUNT})

    def __init__(
        self, workspace: Workspace, side_model: SideModel, exceeded: Callable[[Access], str]
    ) -> None:
        super().__init__(workspace, side_model)
        self._exceeded = exceeded  # of a subagent's own limits
        self._pages: dict[str, web.Page] = {}  # so that an offset is into the same text

    async def run(self, input: Json, progress: Progress) -> Outcome:
        url, start, question = input["url"].strip(), input.get("offset", 0), input.get("prompt", "").strip()
        page = self._pages.pop(url, None)
        if not (start and page):
            await asyncio.to_thread(importlib.import_module, "httpx2")
            page = await web.fetch(url, partial(self._check_redirect, input))
        self._pages = dict([*self._pages.items(), (url, page)][-KEPT_PAGES:])
        size = len(page.text)
        if start >= size:
            why = f"has only {size:,} characters" if size else "has no text; it may need JavaScript"
            raise ToolError(f"{page.url} {why}.")
        extracts = question and self.workspace.anthropic and size - start > SHORT
        end = min(size, start + (EXTRACTED if extracts else PART))
        text, about = page.text[start:end], f"{page.url}, characters {start:,} to {end:,} of {size:,}."
        if extracts:
            asked = prompt("web-extract").format(page=web.untrusted(text), question=question)
            answer = await self.side_model("web fetch", {"messages": [{"role": "user", "content": asked}]})
            text = answer.text() or "(no answer)"
            about += " A small model read them for your prompt; leave `prompt` out for the text itself."
        more = f"\nThere is more: call again with offset={end}." * (end < size)
        summary = f"{'extract' if extracts else thousands(end - start)} of {thousands(size)} characters"
        return Outcome([text_block(f"{about}\n{web.untrusted(text)}{more}")], summary)

    def _check_redirect(self, input: Json, url: str) -> None:
        """The approval of this call covers its own host, and no other."""
        assert self.workspace.policy
        verdict = judge(access := self.access(input | {"url": url}), self.workspace.policy())
        if limit := self._exceeded(access):
            raise ToolError(f"It redirects to {web.host_in(url)}, and this agent has only {limit}.")
        if verdict.decision == "deny":
            raise ToolError(f"It redirects to {web.host_in(url)}, which is denied: {verdict.reason}.")
        if verdict.decision == "ask" and web.host_in(url) != web.host_in(input["url"]):
            raise ToolError(f"It redirects to another host. To go on, call WebFetch with {url[:2000]}")


class WebSearch(_WebTool):
    name = "WebSearch"
    main_input = "query"
    schema = inputs(
        {"query": STRING},
        {name: {"type": "array", "items": STRING} for name in ("allowed_domains", "blocked_domains")},
    )
    _calls = 0

    @staticmethod
    def obstacle(workspace: Workspace) -> str:
        return "only Anthropic's API searches; elsewhere, add an MCP search server" * (
            not workspace.anthropic
        )

    async def run(self, input: Json, progress: Progress) -> Outcome:
        domains = {name: value for name, value in input.items() if name != "query" and value}
        if len(domains) > 1 or not input["query"].strip():
            raise ToolError("Give a `query`, and `allowed_domains` or `blocked_domains` but not both.")
        self._calls += 1
        if self._calls > MAX_CALLS:
            raise ToolError(f"The limit of {MAX_CALLS} searches is reached. Go on with what you have.")
        # The plain version needs no code execution, so every model takes it.
        tool = {"type": "web_search_20250305", "name": "web_search", "max_uses": SEARCHES_A_CALL, **domains}
        asked = {"role": "user", "content": prompt("web-search").format(query=input["query"])}
        blocks: list[Json] = []
        for _ in range(MAX_PAUSES + 1):
            messages = [asked] + [{"role": "assistant", "content": blocks}] * bool(blocks)
            answer = await self.side_model("web search", {"messages": messages, "tools": [tool]})
            blocks += answer.content()
            if answer.stop_reason != "pause_turn":
                break
        return _findings(blocks)


def _findings(blocks: list[Json]) -> Outcome:
    found = [block["content"] for block in blocks if block["type"] == "web_search_tool_result"]
    if not (lists := [hits for hits in found if isinstance(hits, list)]):  # a failure comes inside a 200
        cause = found[0].get("error_code") if found else "none was made"
        raise ToolError(f"The search failed ({cause}). Try once more in other words, or go on without it.")
    titles = {hit["url"]: hit.get("title") or "" for hits in lists for hit in hits}
    if not titles:
        return Outcome([text_block("Nothing was found. Try other words.")], "no results")
    digest = "".join(block["text"] for block in blocks if block["type"] == "text")  # split at each citation
    sources = "\n".join(f"- {title}: {url}" for url, title in titles.items())
    text = web.untrusted(f"{digest}\n\nSources:\n{sources}".strip())
    return Outcome([text_block(text)], count(len(titles), "result"))
