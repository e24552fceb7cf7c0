"""The order of roles, and the pairing of calls with results. Adjacent messages of one role are one turn."""

from dataclasses import dataclass, field

from kiosk_tui.demo.blocks import Block
from kiosk_tui.demo.wire import Refusal

CALL_KINDS = ("tool_use", "server_tool_use")


@dataclass(frozen=True, slots=True)
class Turns:
    role: str = ""
    calls: dict[str, Block] = field(default_factory=dict)  # those that await a result from the client
    hosted: dict[str, Block] = field(default_factory=dict)  # and from the service
    opening: Block | None = None  # the model's first block since the user last said something

    def after(self, block: Block) -> "Turns":
        role, calls, hosted, opening = block.owner, self.calls, self.hosted, self.opening
        if role != self.role:
            self._check_change_of_role(block)
        if role == "assistant":
            opening = opening or block
            if block.kind == "tool_use":
                calls = calls | {block.data["id"]: block}
            elif block.kind == "server_tool_use":
                hosted = hosted | {block.data["id"]: block}
            else:
                hosted = _without(hosted, block.data.get("tool_use_id"))
        elif block.kind == "tool_result":
            if (id := block.data["tool_use_id"]) not in calls:
                raise Refusal(
                    f"{block.path}: unexpected `tool_use_id` found in `tool_result` blocks: {id}. "
                    "Each must answer one `tool_use` in the previous message."
                )
            calls = _without(calls, id)
        elif role == "user":
            self.check_all_answered()
            if hosted:
                raise Refusal(
                    f"{block.path}: server tool use {', '.join(hosted)} was found without a corresponding "
                    "result block, so only `tool_result` blocks may follow."
                )
            opening = None
        return Turns(role, calls, hosted, opening)

    def check_all_answered(self) -> None:
        if self.calls:
            raise Refusal(
                f"{next(iter(self.calls.values())).path}: `tool_use` ids were found without `tool_result` "
                f"blocks immediately after: {', '.join(self.calls)}."
            )

    def _check_change_of_role(self, block: Block) -> None:
        if (block.owner == "system" and self.role != "user") or (self.role, block.owner) == (
            "system",
            "user",
        ):
            raise Refusal(
                f"{block.path}: role 'system' must follow a 'user' message, "
                "and precede an 'assistant' message or end the array"
            )
        if self.role == "user":
            self.check_all_answered()


def _without(calls: dict[str, Block], answered: str | None) -> dict[str, Block]:
    return {id: call for id, call in calls.items() if id != answered}
