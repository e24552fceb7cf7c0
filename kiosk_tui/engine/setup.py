"""What a request starts with: the system prompt, the tools and the model. A change is recorded with its cause."""

from kiosk_tui.contracts.errors import KioskError
from kiosk_tui.contracts.records import ModelChoice, Prefix, Rebuild
from kiosk_tui.contracts.secrets import hide
from kiosk_tui.contracts.text import prompt
from kiosk_tui.engine.asking import Asker
from kiosk_tui.engine.options import Options
from kiosk_tui.engine.toolbox import Toolbox
from kiosk_tui.model.catalogue import Model, find_model
from kiosk_tui.project.agents import AgentFile
from kiosk_tui.project.output_styles import DEFAULT, find_style
from kiosk_tui.project.settings import Settings


class Setup:
    def __init__(
        self, asker: Asker, toolbox: Toolbox, options: Options, settings: Settings, role: AgentFile | None
    ) -> None:
        self.role = role
        self._own_model: tuple[Model, str, bool] | None = None
        self.asker = asker
        self._conversation = conversation = asker.conversation
        self._toolbox = toolbox
        old = conversation.window.prefix_record  # a resumed conversation keeps what it had, and so its cache
        given = role.prompt if role else options.append_system_prompt
        self._appended = given if given is not None else old.appended if old else ""
        try:
            name = old.style if old else "" if role else settings.output_style or ""
            self.style = find_style(name, settings.extensions.styles)
        except KioskError as error:
            self.style = DEFAULT
            conversation.tell(str(error), "warning")

    @property
    def effort_keeps_cache(self) -> bool:
        """Whether a message can change the effort now. It has to follow a finished turn."""
        said = [item for item in self._conversation.window.items if item.answered]
        return (
            self._takes_effort_messages
            and bool(said)
            and said[-1].kind == "text"
            and not self._awaits_results
        )

    def record_prefix(self) -> None:
        old, style = self._conversation.window.prefix_record, self.style
        system = prompt("system").replace("{coding}\n\n", f"{prompt('coding')}\n\n" * style.keeps_coding)
        new = Prefix(
            system=f"{system}\n\n# Style\n{style.text}" if style.text else system,
            appended=self._appended,
            style=style.name,
            tools=self._toolbox.definitions(),
        )
        if old and [old.system, old.appended, old.tools] == hide([new.system, new.appended, new.tools]):
            return
        new.reason = _difference(old, new) if old else ""
        self._conversation.record(new)
        self._conversation.drop_again()
        if not self.asker.client.endpoint.anthropic:
            self._forget_references()

    def _forget_references(self) -> None:
        items = self._conversation.window.items
        lines = {
            item.id: item.text
            for item in items
            if item.kind == "result" and b'{"type":"tool_reference"' in item.data
        }
        if lines:
            self._conversation.record(
                Rebuild(reason="this endpoint takes no tool references", replaced=lines)
            )

    def borrow_model(self, name: str | None, effort: str | None) -> None:
        """A skill's choice, for the rest of the turn."""
        asker = self.asker
        if (name and asker.model.is_claude) or effort:
            self._own_model = self._own_model or (asker.model, asker.effort, asker.fast)
            asker.model = find_model(name) if name and asker.model.is_claude else asker.model
            asker.effort, asker.fast = effort or asker.effort, asker.fast and asker.model.fast
            self.record_model()

    def return_model(self) -> None:
        if self._own_model:
            (self.asker.model, self.asker.effort, self.asker.fast), self._own_model = self._own_model, None
            self.record_model()

    def record_model(self) -> None:
        asker, conversation = self.asker, self._conversation
        old = conversation.window.choice
        new = ModelChoice(model=asker.model.id, effort=asker.model.effort(asker.effort), fast=asker.fast)
        stranded = conversation.window.has_efforts and not self._takes_effort_messages
        if old and not stranded and (old.model, old.fast) == (new.model, new.fast):
            if old.effort == new.effort:
                return
            new.inline = self.effort_keeps_cache
        conversation.record(new)
        if old and asker.model.is_claude and not find_model(old.model).is_claude:
            conversation.record(
                Rebuild(reason="Claude cannot take another model's thinking", strip_thinking=True)
            )

    @property
    def _takes_effort_messages(self) -> bool:
        return self.asker.model.effort_by_message and self.asker.client.endpoint.anthropic

    @property
    def _awaits_results(self) -> bool:
        return any(item.kind == "result" and not item.answered for item in self._conversation.window.items)


def _difference(old: Prefix, new: Prefix) -> str:
    if old.appended != new.appended:
        return "the appended system prompt changed"
    if old.style != new.style:
        return "the output style changed"
    if [tool["name"] for tool in old.tools] != [tool["name"] for tool in new.tools]:
        return "the set of tools changed"
    return "Kiosk's prompt changed, with its version, the endpoint or the style's file"
