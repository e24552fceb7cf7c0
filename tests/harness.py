"""The real engine against the scripted server."""

import asyncio
import itertools
import json
import time

from kiosk_tui.commands.registry import parse
from kiosk_tui.contracts.events import Answer, PermissionRequest, TurnEnded
from kiosk_tui.contracts.records import Compaction, Notice, Result, Rewind
from kiosk_tui.demo.prompt import content_blocks
from kiosk_tui.engine.options import Options
from kiosk_tui.engine.workbench import Workbench

PATIENCE = 20


async def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        await asyncio.sleep(0.002)
    return value


def write(root, name, text):
    path = root / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def sent(exchange):
    """All of a request's messages as one string to search."""
    return json.dumps(exchange.request["messages"], ensure_ascii=False)


def results(exchange):
    """The text of each result in a request's last message."""
    blocks = exchange.request["messages"][-1]["content"]
    return [block["content"][0].get("text") for block in blocks if block["type"] == "tool_result"]


def is_summary_request(request):
    return "summarise the conversation" in request["messages"][-1]["content"][-1].get("text", "")


def extends(earlier, later):
    blocks = content_blocks(earlier.request)
    return content_blocks(later.request)[: len(blocks)] == blocks


def assert_cache_held(server):
    """Each answered request extends the last, and reads all that the last one cached."""
    answered = [exchange for exchange in server.exchanges if exchange.finished]
    assert len(answered) > 1
    for earlier, later in itertools.pairwise(answered):
        assert extends(earlier, later)
        cached = earlier.usage["cache_read_input_tokens"] + earlier.usage["cache_creation_input_tokens"]
        assert later.usage["cache_read_input_tokens"] >= cached > 0


class Driver:
    """A front end that remembers everything. `answer` replies to prompts; None leaves them open."""

    attended = False  # as a command's host

    def __init__(self, root, answer=Answer(allow=True), **options):  # noqa: B008
        self.workbench = Workbench(Options(root=root, **options), attended=True)
        self.answer = answer
        self.agrees, self.choice = True, None
        self.events = []

    async def open(self, *stored):
        if not self.workbench.is_open:
            await self.workbench.load()
        await self.workbench.open(self._receive, *stored or [self.workbench.requested()])
        await self.workbench.conversation.ledger.load_prices()
        self.replayed, self.events = self.events, []
        return self

    @property
    def session(self):
        return self.workbench.session

    @property
    def window(self):
        return self.workbench.conversation.window

    async def say(self, text):
        self.session.submit(text)
        return await self.ended()

    async def command(self, text, wait=True):
        """Run a slash command, as its host. Returns what it showed."""
        self.shown, first = [], len(self.events)
        command, argument = parse(text)
        await command.run(self, argument)
        if wait:
            await self.session.finished()
        return "\n".join(
            self.shown
            + [event.report for event in self.events[first:] if isinstance(event, Compaction | Rewind)]
        )

    def show(self, title, text, markdown=False):
        self.shown.append(f"{title}\n{text}".strip())

    def show_diff(self, file, diff):
        self.show(file, diff)

    def watch_tasks(self):
        return False

    def draft(self, text):
        self.drafted = text

    async def report(self, title, text, keys):
        self.show(title, text)

    async def choose(self, title, choices, about="", diffs=()):
        self.show(title, about)
        return self.choice

    async def confirm(self, title, about):
        self.show(title, about)
        return self.agrees

    async def ended(self):
        await asyncio.wait_for(self.session.finished(), PATIENCE)
        await until(lambda: not self.session.busy)
        return self.of(TurnEnded)[-1].ending

    def of(self, kind):
        return [event for event in self.events if isinstance(event, kind)]

    def statuses(self):
        return [result.status for result in self.of(Result)]

    def notices(self):
        return "\n".join(event.text for event in self.replayed + self.events if isinstance(event, Notice))

    def _receive(self, event):
        self.events.append(event)
        if isinstance(event, PermissionRequest) and self.answer:
            event.answer.set_result(self.answer)
