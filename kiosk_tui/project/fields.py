"""The fields that the files of skills and agents share, checked one by one."""

import json
import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from kiosk_tui.contracts.text import short_path, visible
from kiosk_tui.permissions.rules import split_rules
from kiosk_tui.project import frontmatter, places
from kiosk_tui.project.disk import FileFault
from kiosk_tui.project.files import Section
from kiosk_tui.project.keys import fold, switch

MAX_NAME = 100

# A description that runs on over unindented lines ends at one of these.
_NAMES = re.compile(
    "name|id|whentouse|triggers|argumenthint|arguments|disablemodelinvocation|userinvocable|(dis)?allowedtools|"
    "tools|model|effort|context|agent|background|hooks|paths|shell|permissionmode|maxturns|skills|mcpservers|"
    "memory|isolation|color|initialprompt|omitclaudemd|metadata|license|version"
)
_fold = lru_cache(256)(fold)
_PARAGRAPH = re.compile(r"^[ \t]*[^\s#].*(?:\n[ \t]*\S.*)*", re.MULTILINE)


class Origin(NamedTuple):
    source: str
    folder: str  # a `.claude` folder or a plugin's
    root: Path  # the project's
    project: bool = False  # what it runs or allows waits for trust
    plugin: str = ""
    variables: tuple[tuple[str, str], ...] = ()


class Place(NamedTuple):
    origin: Origin
    path: str  # as written
    real: str
    name: str  # from the path


def _is_field(word: str) -> bool:
    return word != "Context" and bool(_NAMES.fullmatch(fold(word)))  # that word opens the usual example


def grant_line(what: str, parts: Mapping[str, object]) -> str:
    """One line for the trust dialog, which changes whenever one of the parts does."""
    listed = [f"{verb} {json.dumps(part, ensure_ascii=False)}" for verb, part in parts.items() if part]
    return visible(f"Let {what} {'; '.join(listed)}") if listed else ""


def fill(text: str, variables: dict[str, str]) -> str:
    return re.sub(r"\$\{(\w+)\}", lambda match: variables.get(match[1], match[0]), text)


class Fields:
    """A value that is wrong costs only its field, but a restriction that cannot be read raises FileFault."""

    def __init__(self, text: str, place: Place) -> None:
        block, body = frontmatter.split(text)
        self.place, self.origin, self.body = place, place.origin, body.strip("\n").rstrip()
        root = self.origin.root
        self.label = places.below(place.path, str(root)) or short_path(Path(place.path), root)
        self.problems: list[str] = []
        self._text = text
        self._front = frontmatter.parse(block, _is_field)
        self._keys = {_fold(name): name for name in self._front.lines}
        self.is_readme = not block and place.path.endswith("/README.md")

    def key(self, name: str) -> str:
        """A field's name as this file spells it; empty if it has none."""
        return self._keys.get(_fold(name), "")

    def fault(self, name: str, cause: str) -> FileFault:
        return FileFault(cause, self._front.lines.get(self.key(name), 1))

    def report(self, name: str, cause: str) -> None:
        self.problems.append(visible(self.fault(name, cause).at(self.label)))

    def text(self, name: str) -> str:
        return self._front.text(key) if (key := self.key(name)) else ""

    def strings(self, name: str) -> tuple[str, ...]:
        return tuple(self._front.strings(key)) if (key := self.key(name)) else ()

    def tools(self, name: str) -> tuple[str, ...]:
        rules = (rule for text in self.strings(name) for rule in split_rules(text))
        return tuple("Agent" + rule[4:] if rule.partition("(")[0] == "Task" else rule for rule in rules)

    def flag(self, name: str, default: bool, unclear: bool = False) -> bool:
        word = self.text(name)
        if word and switch(word) is None:
            self.report(name, f'"{name}" counts as {str(unclear).lower()}. Make it true or false.')
            return unclear
        return bool(switch(word)) if word else default

    def choice(self, name: str, choices: Sequence[str]) -> str | None:
        if not (word := fold(self.text(name))) or word == "inherit":
            return None
        chosen = next((choice for choice in choices if fold(choice) == word), None)
        if chosen is None:
            self.report(name, f'"{name}" is skipped. Make it one of {", ".join(choices)}.')
        return chosen

    def model(self) -> str | None:
        model = self.text("model")
        return None if model.lower() in ("", "inherit") else model

    def data(self, name: str) -> Any:
        """A nested value, as JSON would hold it."""
        if not (key := self.key(name)):
            return None
        try:
            return json.loads(json.dumps(self._front.fields.get(key), default=str))
        except (ValueError, TypeError, RecursionError) as error:
            cause = f'"{name}" cannot be read. Make it plain names, lists and values.'
            raise self.fault(name, cause) from error

    def section(self, name: str, value: object) -> Section | None:
        if not value:
            return None
        if not isinstance(value, dict):
            raise self.fault(name, f'"{name}" cannot be read. Check its indentation and quotation marks.')
        return Section(value, self.label, self.origin.project, self.origin.source == "managed", self._text)

    def description(self) -> str:
        """The field, else the first paragraph, else the first heading."""
        if written := self.text("description"):
            return written
        paragraph = _PARAGRAPH.search(self.body)
        return " ".join((paragraph[0] if paragraph else self.body.lstrip("# "))[:1000].split())

    def name(self, written: str) -> str:
        """One word that can be typed after a slash, with its plugin's name before it."""
        name = re.sub(r"[^\w.:+-]+", "-", written).strip("-.")[:MAX_NAME]
        prefix = f"{self.origin.plugin}:" if name and self.origin.plugin else ""
        return prefix + name.removeprefix(prefix)
