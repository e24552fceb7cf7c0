"""SendMessage and ListAgents."""

from pathlib import Path
from typing import Protocol

from kiosk_tui.contracts.access import Access
from kiosk_tui.contracts.diffs import all_new
from kiosk_tui.contracts.text import Json, count, text_block
from kiosk_tui.contracts.tool import Outcome, Progress, Tool, ToolError, Workspace
from kiosk_tui.contracts.work import Work
from kiosk_tui.integrations.peers import MAX_MESSAGE, Peer, ask, running
from kiosk_tui.tools.schema import STRING, inputs


class Messenger(Protocol):
    def identity(self) -> Json: ...
    def agents(self) -> list[Work]: ...
    def pass_on(self, work: Work, text: str) -> str: ...


class _Messaging(Tool):
    main_input = "to"
    deferred = True

    def __init__(self, workspace: Workspace, post: Messenger, leads: bool) -> None:
        super().__init__(workspace)
        self._post = post
        self._leads = leads  # no answer from another Kiosk could reach a subagent

    async def _others(self) -> list[Peer]:
        own = self._post.identity()["id"]
        return [peer for peer in await running() if peer.id != own] if self._leads else []


class ListAgents(_Messaging):
    name = "ListAgents"
    schema = inputs({})

    def access(self, input: Json) -> Access:
        return Access(self.name, input, harmless=True)

    async def run(self, input: Json, progress: Progress) -> Outcome:
        own = [f"{work.id}  {work.state}  {work.name or work.title}" for work in self._post.agents()]
        others = [str(peer) for peer in await self._others()]
        lines = ["Subagents:", *(own or ["none"]), "Other conversations:", *(others or ["none"])]
        return Outcome([text_block("\n".join(lines))], count(len(own + others), "agent"))


class SendMessage(_Messaging):
    name = "SendMessage"
    schema = inputs({"to": STRING, "message": STRING}, {"summary": STRING})

    def access(self, input: Json) -> Access:
        """A subagent shares this gate. Another process has its own, which may allow more."""
        if not input["message"].strip() or len(input["message"]) > MAX_MESSAGE:
            raise ToolError(f"A message has 1 to {MAX_MESSAGE:,} characters. Put more in a file.")
        return Access(self.name, input, harmless=bool(self._agent(input)))

    async def preview(self, input: Json) -> str:
        peer = None if self._agent(input) else await self._peer(input)
        return all_new(input["message"]) + (f"to {peer.id[:8]} · {peer.name} · {peer.folder}" if peer else "")

    async def run(self, input: Json, progress: Progress) -> Outcome:
        if work := self._agent(input):
            return Outcome([text_block(self._post.pass_on(work, input["message"]))], "sent")
        peer, sender = await self._peer(input), self._post.identity()
        try:
            said = await ask(peer.socket, {"to": peer.id, "from": sender, "text": input["message"]})
        except (OSError, ValueError):
            raise ToolError(f"{peer.id[:8]} did not confirm the message. See ListAgents.") from None
        if "refused" in said:
            raise ToolError(f"Not delivered. {said['refused']}")
        return Outcome([text_block(f"Delivered to {peer.id[:8]}. Any answer will arrive by itself.")], "sent")

    def _agent(self, input: Json) -> Work | None:
        named = (work for work in self._post.agents()[::-1] if input["to"] in (work.id, work.name or None))
        return next(named, None)

    async def _peer(self, input: Json) -> Peer:
        to, others = input["to"].strip().casefold(), [peer for peer in await self._others() if peer.id]
        found = [peer for peer in others if len(to) >= 8 and peer.id.startswith(to)] or [
            peer for peer in others if to in (peer.name.casefold(), Path(peer.folder).name.casefold())
        ]
        if len(found) != 1:
            amount = "More than one" if found else "No"
            raise ToolError(f"{amount} agent or conversation matches {to!r}. Use an id from ListAgents.")
        return found[0]
