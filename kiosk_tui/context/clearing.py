"""The mildest lever: old results become one line each."""

import re
from collections import defaultdict

from kiosk_tui.context.items import RESULT_OF, Item, opening
from kiosk_tui.context.window import Window
from kiosk_tui.contracts.text import count

KEPT_RESULTS = 20
SMALL = 150  # tokens; a line would save too little
LINE_TOKENS = 70  # what a result still costs once it is a line, about

EDITING_TOOLS = ("Edit", "Write", "NotebookEdit")
_LASTING_TOOLS = ("Skill", "ToolSearch")  # their results are what keeps a skill or a tool loaded
_DEFINITION = re.compile(r"^\d+\|(?:(?:export|pub|async) )*(?:def|class|function|func|fn|struct) (\w+)", re.M)
_GIT_CHANGE = re.compile(r"^(?:\t(modified|deleted|new file|renamed): +| ?([MDAR?])[MD?]? +)(\S.*)", re.M)
_GIT_LETTERS = {"M": "modified", "D": "deleted", "A": "new", "R": "renamed", "?": "untracked"}


def clearable(window: Window, budget: int) -> list[Item]:
    results = [item for item in window.items if item.kind == "result"]
    kept = results[-KEPT_RESULTS:]
    if fixed_tokens(window) + sum(item.tokens for item in kept) > 0.9 * budget:  # they alone do not fit
        kept = newest_within(kept, budget // 3)
    unseen = [item for item in results if not item.answered]
    kept += newest_within(unseen, budget * 4 // 5 - fixed_tokens(window))
    spared = {*kept, *_reads_of_edited_files(results)}
    return [
        item
        for item in results
        if item.tokens > SMALL and not (item.state or item.pinned or item in spared)
        if tool_of(item) not in _LASTING_TOOLS
    ]


def freed_by_clearing(items: list[Item]) -> int:
    return sum(item.tokens - LINE_TOKENS for item in items)


def cleared_line(item: Item) -> str:
    gist = ": ".join(filter(None, (item.why.removeprefix(RESULT_OF), _gist(item))))
    return f"[Cleared; Recall id {item.id}] {opening(item.label)} → {gist}"


def fixed_tokens(window: Window) -> int:
    """What no lever can free."""
    return sum(item.tokens for item in window if item.layer in ("system", "tools", "project") or item.pinned)


def newest_within(items: list[Item], tokens: int) -> list[Item]:
    for index in reversed(range(len(items))):
        tokens -= items[index].tokens
        if tokens < 0:
            return items[index + 1 :]
    return items


def tool_of(result: Item) -> str:
    return result.label.partition(" ")[0]


def target_of(result: Item) -> str:
    return result.label.partition(" ")[2]


def _reads_of_edited_files(results: list[Item]) -> list[Item]:
    edited = {target_of(item) for item in results[-2 * KEPT_RESULTS :] if tool_of(item) in EDITING_TOOLS}
    newest = {target_of(item): item for item in results if tool_of(item) == "Read"}
    return [newest[path] for path in edited & newest.keys()]


def _gist(item: Item) -> str:
    text = item.text
    if tool_of(item) == "Read":
        return opening(", ".join(_DEFINITION.findall(text)[:6]), 60)
    if "git status" in item.label and (changes := _GIT_CHANGE.findall(text)):
        files = defaultdict(list)
        for word, letter, name in changes:
            files[_GIT_LETTERS.get(letter) or word.removesuffix(" file")].append(name)
        groups = (f"{count(len(names), f'{how} file')}: {', '.join(names)}" for how, names in files.items())
        return opening("; ".join(groups), 160)
    # A command says what it does first and how it went last; a search has its best hits first.
    if tool_of(item) == "Bash":
        lines = text.strip().split("\n")
        text = f"{opening(lines[0], 70)} … {' '.join(lines[-2:])}"
    return opening(text, 160)
