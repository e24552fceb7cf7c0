"""Replacing the conversation so far by a handover note. Nothing changes until the note is whole."""

import asyncio
from collections.abc import Callable
from pathlib import Path

from kiosk_tui.context import compacting
from kiosk_tui.context.clearing import SMALL, cleared_line
from kiosk_tui.context.items import BYTES_PER_TOKEN, Item, carried, estimate, stand_in
from kiosk_tui.context.usage import Tokens
from kiosk_tui.contracts.access import Access
from kiosk_tui.contracts.errors import KioskError
from kiosk_tui.contracts.records import Compaction
from kiosk_tui.contracts.text import Json, count, decode, prompt, short_path, text_block, thousands
from kiosk_tui.engine.asking import Asker
from kiosk_tui.engine.briefing import Briefing
from kiosk_tui.engine.gate import Gate
from kiosk_tui.engine.hooking import Hooking
from kiosk_tui.model.failures import RequestFailed

FILES, FILE_TOKENS = 5, 5_000
MAX_SHRINKS = 4

Learn = Callable[[RequestFailed], None]


class Compactor:
    def __init__(self, asker: Asker, briefing: Briefing, gate: Gate, hooking: Hooking) -> None:
        self._hooking = hooking
        self.carriers: list[Callable[[], list[Json]]] = []  # each gives parts that must outlast a compaction
        self._asker = asker
        self._conversation = asker.conversation
        self._briefing = briefing
        self._gate = gate

    async def compact(
        self, reason: str, directive: str, budget: Callable[[], int], learn: Learn, tail: bool
    ) -> None:
        """`learn` hears of each overflow, after which `budget` may be smaller."""
        window = self._conversation.window
        if not any(item.role == "assistant" for item in window.items):
            raise KioskError(
                "There is nothing to compact yet: the model has not answered since the start or the last time."
            )
        trigger = {"trigger": "manual" if reason.startswith("you") else "auto"}
        if blocked := (
            await self._hooking.fire("PreCompact", trigger | {"custom_instructions": directive})
        ).blocked:
            raise KioskError(f"A hook stopped the compaction: {blocked}")
        summary = await self.summarise(directive, budget(), learn)
        files = await asyncio.to_thread(self._files, budget() // 6)

        items = window.items
        cut = compacting.find_cut(items, compacting.recent_tokens(items, budget()) * tail)
        gone, kept = items[:cut], items[cut:]
        pins, messages = compacting.carried_pins(gone), compacting.carried_messages(gone, budget())
        parts = [
            *compacting.carried_notes(gone, kept),
            carried("summary", "Summary", reason, text_block(wrap_summary(summary))),
            *(part for carrier in self.carriers for part in carrier()),
            *pins,
            *files,
            *messages,
        ]
        self._conversation.record(
            Compaction(
                reason=reason,
                keep_from=kept[0].id if kept else "",
                instructions=self._briefing.unscoped(),
                parts=parts,
                before=window.used,
                report=_report(gone, kept, summary, messages, files),
            )
        )
        self._conversation.drop_again()
        self._hooking.notify("PostCompact", trigger | {"compact_summary": summary})
        if not self._hooking.agent:
            await self._hooking.fire("SessionStart", {"source": "compact"})

    async def summarise(self, directive: str, budget: int, learn: Learn) -> str:
        """From the cache if the window fits; else with results cleared; else in parts."""
        window = self._conversation.window
        words = max(300, min(window.used, budget) // 25)
        focus = f"Above all, follow this directive: {directive}\n" if directive else ""
        order = prompt("compact").format(words=words, directive=focus)
        try:
            return await self._ask(order, None, learn)
        except _TooLong:
            pass
        lighter = [
            stand_in(item, cleared_line(item)) if item.kind == "result" and item.tokens > SMALL else item
            for item in window.items
            if item.kind != "thinking"
        ]
        try:
            return await self._ask(order, lighter, learn)
        except _TooLong:
            return await self._in_parts(order, lighter, learn)

    async def _in_parts(self, order: str, items: list[Item], learn: Learn) -> str:
        told = (item for item in items if item.kind not in ("instruction", "effort"))
        rest = "\n\n".join(f"{item.role} ({item.kind}): {item.text}" for item in told)
        size, shrinks, note = (
            min(len(rest) // 2, int(self._asker.model.window * BYTES_PER_TOKEN / 2)) + 1,
            0,
            "",
        )
        while rest:
            try:
                part = prompt("compact-part").format(note=note or "(none yet)", part=rest[:size])
                note, rest = await self._ask(f"{part}\n\n{order}", [], learn), rest[size:]
            except _TooLong as error:
                size, shrinks = size // 2 + 1, shrinks + 1
                if shrinks > MAX_SHRINKS:
                    raise KioskError(
                        f"Even a small part of the conversation cannot be summarised. {error}"
                    ) from None
        return note

    async def _ask(self, text: str, items: list[Item] | None, learn: Learn) -> str:
        try:
            message = await self._asker.aside("compaction", text, items)
        except RequestFailed as failure:
            if failure.kind == "fatal":
                raise
            learn(failure)
            raise _TooLong(str(failure)) from failure  # the lighter forms have no thinking or media either
        tokens = Tokens.of(message.usage)
        # llama.cpp gives `max_tokens` as the reason for a full window too.
        full = (
            message.stop_reason == "max_tokens"
            and tokens.prompt + tokens.output >= self._asker.model.window - 1
        )
        if full or message.stop_reason == "model_context_window_exceeded":
            raise _TooLong("The model's window filled up.")
        if message.stop_reason == "max_tokens":
            raise KioskError("The summary was cut off by the output limit. Try `/compact be brief`.")
        return message.text().strip().removeprefix("<summary>").removesuffix("</summary>").strip()

    def _files(self, room: int) -> list[Json]:
        parts = []
        for path in map(Path, list(self._conversation.modified)[: -FILES - 1 : -1]):
            name = short_path(path, self._gate.policy.root)
            if not path.is_file():
                continue
            text = "Not shown here: Read it when you need it."
            readable = self._gate.judge(Access("Read", reads=(path,))).decision == "allow"
            if readable and path.stat().st_size <= min(FILE_TOKENS, room) * BYTES_PER_TOKEN:
                data = path.read_bytes()
                text = text if b"\0" in data[:4096] else decode(data)
                room -= estimate(text)
            block = text_block(
                f'<kiosk-file path="{name}" about="you changed it; as it is now">\n{text}\n</kiosk-file>'
            )
            parts.append(carried("file", name, "changed recently", block))
        return parts


class _TooLong(Exception):
    pass


def wrap_summary(summary: str) -> str:
    return prompt("summary").format(summary=summary)


def unwrap_summary(text: str) -> str:
    return text.partition("<handover>\n")[2].rpartition("\n</handover>")[0] or text


def _report(gone: list[Item], kept: list[Item], summary: str, messages: list[Json], files: list[Json]) -> str:
    def size(items: list[Item]) -> str:
        return f"{count(len(items), 'item')} ({thousands(sum(item.tokens for item in items))})"

    told = [item for item in gone if item.layer != "project"]
    whole = [
        f"{len(messages)} of your {count(sum(item.kind == 'prompt' for item in gone), 'earlier message')}"
    ]
    capped = len(messages) < sum(item.kind == "prompt" for item in gone)
    whole[0] += f" (the cap is {thousands(compacting.MESSAGE_TOKENS)}, or a tenth of the budget)" * capped
    whole += [count(pins, "pin") for pins in [sum(item.pinned for item in gone)] if pins]
    whole += [f"the last {size(kept)}"] * bool(kept)
    return "\n".join(
        [
            f"Summarised: {size(told)}, in a note of {thousands(estimate(summary))}",
            f"Kept word for word: {', '.join(whole)}",
            f"Read again from disk: {', '.join(['instructions', *(part['label'] for part in files)])}",
            "Moved out: all that was summarised, which the model can still Recall",
            "/summary shows the note; /summary edit changes it; /summary undo brings everything back.",
        ]
    )
