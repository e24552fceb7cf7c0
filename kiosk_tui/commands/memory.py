"""The instruction files: what is in force, what applies to a path, editing one and drafting one."""

import os
from pathlib import Path
from typing import NamedTuple

from kiosk_tui.commands.registry import Choice, Host, columns, command
from kiosk_tui.context.items import estimate
from kiosk_tui.contracts.errors import KioskError
from kiosk_tui.contracts.text import prompt, short_path, thousands
from kiosk_tui.project.memory import memory_folder
from kiosk_tui.store.folders import claude_folder, make_private

_HOW = [
    ("/memory edit [N or name]", "open a file, or start a CLAUDE.md"),
    ("/memory PATH", "show what applies to a path"),
]


class _Entry(NamedTuple):
    path: Path
    label: str
    state: str
    detail: str
    text: str = ""

    @property
    def row(self) -> tuple[str, ...]:
        return self.state, self.label, thousands(estimate(self.text)) if self.text else "", self.detail


@command("memory", hint="[edit | path]")
async def memory(host: Host, argument: str) -> None:
    """List the instruction files and rules, edit one, or show which apply to a path."""
    verb, _, rest = argument.strip().partition(" ")
    if verb.lower() == "edit":
        await _edit(host, rest.strip())
    elif verb:
        _explain(host, argument.strip())
    else:
        _list(host)


@command("init", hint="[wishes]", during_turn=False)
async def init(host: Host, argument: str) -> None:
    """Have the model draft a CLAUDE.md, or improve the one that is there."""
    host.workbench.session.submit(f"{prompt('init')}\n\n{argument}".strip())


def _entries(host: Host) -> list[_Entry]:
    instructions = host.workbench.session.briefing.instructions
    dropped = host.workbench.conversation.window.dropped_files
    entries = []
    for file in instructions.refresh():
        state = "dropped" if str(file.path) in dropped else "loaded"
        entries.append(_Entry(file.path, file.label, state, file.why, file.text))
    for rule in instructions.waiting:
        entries.append(_Entry(rule.path, rule.label, "waiting", f"for {', '.join(rule.patterns)}", rule.text))
    usable = {entry.path for entry in entries}
    for path, label in instructions.faulty.items():
        if path not in usable:
            entries.append(_Entry(path, label, "broken", "see below"))
    return entries


def _list(host: Host) -> None:
    workbench, entries = host.workbench, _entries(host)
    root = workbench.options.root
    rows = [(str(number), *entry.row) for number, entry in enumerate(entries, 1)]
    folder = memory_folder(workbench.settings, root)
    parts = [
        columns(rows, numeric=(0, 3)) or "There are none. /init drafts a CLAUDE.md.",
        "\n".join(workbench.session.briefing.instructions.problems),
        f"The model's memory is {f'in {short_path(folder, root)}' if folder else 'off'}.",
        columns(_HOW),
    ]
    loaded = sum(estimate(entry.text) for entry in entries if entry.state == "loaded")
    host.show(f"Instructions: {thousands(loaded)} tokens loaded", "\n\n".join(filter(None, parts)))


def _explain(host: Host, written: str) -> None:
    root, name = host.workbench.options.root, written.removeprefix("@").strip("\"'")
    path = root / os.path.expanduser(name)
    states = {entry.path: entry.state for entry in _entries(host)}
    rows = [
        _Entry(file.path, file.label, states.get(file.path, "waiting"), file.why, file.text).row
        for file in host.workbench.session.briefing.instructions.preview(path)
    ]
    title = f"For {name}{'' if os.path.lexists(path) else ', which does not exist yet'}"
    host.show(title, columns(rows, numeric=(2,)) or "Only the instructions that always apply.")


async def _edit(host: Host, name: str) -> None:
    root, entries = host.workbench.options.root, _entries(host)
    numbered = {str(number): entry for number, entry in enumerate(entries, 1)}
    listed = {entry.path for entry in entries}
    hides = ", in place of AGENTS.md" if any(entry.label == "AGENTS.md" for entry in entries) else ""
    for folder, whose in ((root, f"for this project{hides}"), (claude_folder(), "for all your projects")):
        if Path(os.path.realpath(path := folder / "CLAUDE.md")) not in listed:
            entries.append(_Entry(path, short_path(path, root), "new", whose))
    if not (found := [numbered[name]] if name in numbered else _named(entries, name.lower())):
        raise KioskError(f"No instruction file is called {name}. /memory lists them.")
    choices = [Choice(entry.label, f"{entry.state}: {entry.detail}") for entry in found]
    index = 0 if name and len(found) == 1 else await host.choose("Edit which file?", choices)
    if index is not None:
        make_private(found[index].path.parent)
        await host.edit_file(found[index].path)
        host.workbench.session.briefing.sync()


def _named(entries: list[_Entry], name: str) -> list[_Entry]:
    exact = [entry for entry in entries if entry.label.lower() in (name, f"{name}.md")]
    return exact or [entry for entry in entries if name in entry.label.lower()]
