"""Keeping the model told of the instruction files in force, by appending."""

import re
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path

from kiosk_tui.contracts.records import Instruction, Rebuild
from kiosk_tui.contracts.secrets import hide
from kiosk_tui.contracts.text import Json
from kiosk_tui.engine.conversation import Conversation
from kiosk_tui.engine.hooking import Hooking
from kiosk_tui.project.instructions import InstructionFile, Instructions
from kiosk_tui.project.survey import FOR_FOLDER, FOR_RULE
from kiosk_tui.project.watcher import Watcher

UPDATE_BUDGET = 20_000  # tokens of piled-up updates at which folding them is worth a cache miss
MAX_MENTIONS = 200

_PATH_LIKE = re.compile(r"[\w~.\-/]+")


class Briefing:
    def __init__(
        self,
        conversation: Conversation,
        instructions: Instructions,
        root: Path,
        hooking: Hooking,
        silent: bool,
    ) -> None:
        """A `silent` one gives the model no instructions at all."""
        self._hooking, self._silent = hooking, silent
        self.instructions = instructions
        self._conversation = conversation
        self._root = root
        self._watcher: Watcher | None = None
        self._problems: set[str] = set()
        self._waiting: dict[Path, object] | None = None
        instructions.restore(
            {Path(path): file.why for path, file in conversation.window.instructions.items()}
        )

    def watch(self) -> None:
        self._watcher = Watcher(self.instructions.folders, self._changed)
        self._watcher.start()

    async def close(self) -> None:
        if self._watcher:
            await self._watcher.close()

    def sync(self) -> bool:
        """Record how the disk differs from the window. True if a file came into force."""
        if self._silent:
            return False
        window, loaded = self._conversation.window, False
        files = {str(file.path): file for file in self.instructions.refresh()}
        for path, file in files.items():
            current = window.instructions.get(path)
            if (current is None or current.text != hide(file.text)) and path not in window.dropped_files:
                loaded |= current is None
                self._hooking.notify(
                    "InstructionsLoaded", {"file_path": path, "load_reason": _load_reason(file)}
                )
                self._conversation.record(_news(file, window.known.get(path), changed=current is not None))
        for path in window.instructions.keys() - files.keys():
            gone = window.instructions[path]
            sent = _tagged(gone.label, "removed", "This file no longer applies.") * (path in window.known)
            self._conversation.record(
                Instruction(path=path, label=gone.label, why=gone.why, change="removed", text="", sent=sent)
            )
        self._report(files)
        if self._watcher:
            self._watcher.update()
        return loaded

    def brings_news(self, paths: Iterable[Path]) -> bool:
        """Load what applies to `paths`. True if some of it was not in force before."""
        self.sync()
        self.instructions.touch(paths)
        return self.sync()

    def touch_mentions(self, text: str) -> None:
        words = (word.rstrip(".") for word in _PATH_LIKE.findall(text[:100_000]))
        names = list(dict.fromkeys(word for word in words if "/" in word or "." in word))[:MAX_MENTIONS]
        self.instructions.touch(self._root / name for name in names)

    def folded(self) -> list[Json] | None:
        """Each file once, as it is now, for a rebuild. None if that is what the window already holds."""
        window = self._conversation.window
        copies = sum(item.kind == "instruction" for item in window.items)
        return None if window.dropped_files or copies == len(window.instructions) else self.afresh()

    def unscoped(self) -> list[Json]:
        """For a compaction: what was loaded lazily waits for its next trigger, unless it is pinned."""
        window = self._conversation.window
        self.instructions.forget_touched()
        pinned = [item for item in window.items if item.kind == "instruction" and item.pinned]
        self.instructions.restore({Path(item.key): item.why for item in pinned})
        return self.afresh()

    def afresh(self) -> list[Json]:
        return [
            asdict(_news(file, None, changed=False))
            for file in self.instructions.refresh()
            if not self._silent
        ]

    def fold_if_piled_up(self) -> None:
        window = self._conversation.window
        if window.update_tokens > UPDATE_BUDGET and not window.dropped_files:
            reason = "edits to instruction files had piled up and were folded"
            self._conversation.record(Rebuild(reason=reason, instructions=self.afresh()))

    def _changed(self) -> None:
        with self._conversation.reporting_errors():
            self.sync()

    def _report(self, in_force: dict[str, InstructionFile]) -> None:
        """Show what the window cannot: problems, and changes to rules that are not in force yet."""
        for problem in self.instructions.problems:
            if problem not in self._problems:
                self._conversation.tell(problem, "warning")
        self._problems = set(self.instructions.problems)
        waiting = {rule.path: rule for rule in self.instructions.waiting}
        if self._waiting is not None and waiting != self._waiting:
            for path, rule in waiting.items():
                if self._waiting.get(path) != rule:
                    self._conversation.tell(f"Rule {rule.label} will load for {', '.join(rule.patterns)}")
            for path in self._waiting.keys() - waiting.keys():
                if str(path) not in in_force:
                    self._conversation.tell(f"Rule {path.name} is gone")
        self._waiting = dict(waiting)


def _news(file: InstructionFile, known: str | None, changed: bool) -> Instruction:
    """`known` is the text that the model has, if any."""
    if known is None:
        sent = _tagged(file.label, file.why, file.text)
    elif known == file.text:
        sent = ""
    else:
        import difflib

        lines = difflib.unified_diff(known.split("\n"), file.text.split("\n"), n=1, lineterm="")
        diff = "\n".join(list(lines)[2:])
        if len(diff) < len(file.text) / 2:
            sent = _tagged(file.label, "edited: follow the + lines in place of the - lines", diff)
        else:
            sent = _tagged(file.label, "edited: this replaces all of its earlier text", file.text)
    return Instruction(
        path=str(file.path),
        label=file.label,
        why=file.why,
        change="changed" if changed else "loaded",
        text=file.text,
        sent=sent,
    )


def _load_reason(file: InstructionFile) -> str:
    reasons = {FOR_RULE: "path_glob_match", FOR_FOLDER: "nested_traversal", "imported": "include"}
    return next((reason for start, reason in reasons.items() if file.why.startswith(start)), "session_start")


def _tagged(label: str, about: str, body: str) -> str:
    return f'<kiosk-instructions file="{label}" about="{about}">\n{body}\n</kiosk-instructions>'
