"""What a subagent's conversation passes up: its spending, its changes and its progress, but not its words."""

from dataclasses import dataclass

from kiosk_tui.context.items import opening
from kiosk_tui.contracts.events import CallRunning, Delta, Event
from kiosk_tui.contracts.records import Changed, Notice, Prompt, Reply, Result, Spend
from kiosk_tui.contracts.tool import Progress
from kiosk_tui.contracts.work import Background, Work
from kiosk_tui.engine.conversation import Conversation
from kiosk_tui.model.message import text_of


@dataclass
class Relay:
    parent: Conversation
    background: Background
    work: Work
    type: str
    progress: Progress | None = None  # of the call that is waiting for it
    begun: bool = False
    text: str = ""  # the last that it said
    error: str = ""
    calls: int = 0

    def receive(self, event: Event) -> None:
        doing = self.work.doing
        if isinstance(event, Spend) and self.work.kind != "fork":  # a fork has a bill of its own
            spend = Spend(
                model=event.model, usage=event.usage, seconds=event.seconds, purpose=f"subagent {self.type}"
            )
            self.parent.record(spend)
        match event:
            case Delta():
                doing = event.activity
            case Prompt():
                self.text = self.error = ""
            case Reply():
                self.text = text_of(event.content) or self.text
            case Changed():
                self.parent.record(Changed(changes=event.changes, uncovered=event.uncovered))
            case CallRunning() if not event.output:
                doing = f"{event.tool} {opening(event.target)}"
                if self.progress:
                    self.progress(f"{doing}\n")
            case Result():
                self.calls += 1
            case Notice() if event.level == "error":
                self.error = event.text
        if self.work.watcher:
            self.work.watcher(event)
        if doing != self.work.doing or isinstance(event, Reply | Result):
            self.work.doing = doing
            self.background.changed()
