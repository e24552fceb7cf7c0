"""One conversation's messages: to its subagents, and from the user's other Kiosks."""

import html
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from kiosk_tui.context.items import opening
from kiosk_tui.contracts.errors import KioskError
from kiosk_tui.contracts.records import Notice
from kiosk_tui.contracts.text import Json, prompt, visible
from kiosk_tui.contracts.work import Work
from kiosk_tui.engine.session import Session
from kiosk_tui.integrations.peers import MAX_MESSAGE, serve
from kiosk_tui.store.history import Stored

A_MINUTE = 10
UNATTENDED = 30  # messages since the user's last


@dataclass
class Post:
    session: Callable[[], Session]
    is_open: Callable[[], bool] = lambda: True
    _times: list[float] = field(default_factory=list)
    _since: object = None  # the user's last message
    _taken: int = 0

    def identity(self) -> Json:
        session = self.session()
        journal, owner = session.conversation.journal, session.background.owner
        name = owner.title if owner else Stored(journal.folder, 0, 0).title
        return {"id": journal.id, "name": opening(name, 60), "folder": str(session.options.root)}

    def agents(self) -> list[Work]:
        """A subagent reaches only its own: one that may only read must not direct one that may write."""
        owner, works = self.session().background.owner, self.session().subagents.listing()
        return [work for work in works if owner in (None, work.parent) and work.kind != "fork"]

    def pass_on(self, work: Work, text: str) -> str:
        said = self.session().subagents.send(work, "Follow that message from the agent that directs you.")
        work.session.background.report("message", _marked(self.identity(), text), wake=False)
        return said

    async def listen(self) -> None:
        try:
            await serve(self._answer)
        except (KioskError, OSError) as error:
            self.session().conversation.tell(f"Other Kiosks cannot reach this one: {error}", "warning")

    def _answer(self, request: Json) -> Json:
        session = self.session()
        if not request:
            own = [work for work in session.background.running if not work.parent]
            work = [{"id": each.id, "title": each.title, "doing": opening(each.doing)} for each in own]
            return self.identity() | {"state": "busy" if session.busy else "idle", "work": work}
        text, sender = str(request["text"])[:MAX_MESSAGE], dict(request["from"])
        if refusal := self._refusal(session, request["to"]):
            return {"refused": refusal}
        name = opening(f"{sender['id']:.8} · {sender['name']}")
        with session.conversation.reporting_errors():
            session.conversation.record(Notice(level="info", text=f"Message from {name}\n{text}"))
        session.background.report("message", f"{prompt('message')}\n{_marked(sender, text)}")
        return {}

    def _refusal(self, session: Session, to: str) -> str:
        conversation, now = session.conversation, time.monotonic()
        if not self.is_open() or to != conversation.journal.id:
            return "That conversation has been closed."
        if (last := (to, conversation.timeline.prompts()[-1:])) != self._since:
            self._since, self._taken = last, 0
        self._times = [then for then in self._times if now - then < 60]
        if self._taken >= UNATTENDED:
            return f"It has had {UNATTENDED} messages, and takes no more until its user writes. Stop sending."
        if len(self._times) >= A_MINUTE:
            return f"It takes at most {A_MINUTE} messages a minute. Send fewer."
        self._times.append(now)
        self._taken += 1
        return ""


def _marked(sender: Json, text: str) -> str:
    about = (f'{key}="{html.escape(opening(str(sender.get(key)), 200))}"' for key in ("id", "name", "folder"))
    return visible(f"<message {' '.join(about)}>\n{html.escape(text, quote=False)}\n</message>")
