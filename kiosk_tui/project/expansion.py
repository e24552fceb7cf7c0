"""A skill's body as the model gets it: with its arguments, its variables and its commands' output."""

import re
import shlex
from collections.abc import Awaitable, Callable
from functools import cached_property
from typing import TYPE_CHECKING

from kiosk_tui.contracts.errors import KioskError

if TYPE_CHECKING:
    from kiosk_tui.project.skill_file import Skill

_COMMAND = re.compile(
    r"(?<!\S)!`(?P<inline>[^`\n]+)`"
    r"|^[ \t]*+(?P<fence>`{3,}+|~{3,}+) ?![ \t]*\n(?P<block>(?:(?![ \t]*(?P=fence)).*\n)*+)[ \t]*(?P=fence)[`~]*",
    re.MULTILINE,
)
_MAY_RUN = re.compile(r"!(?:`|(?<=[`~ ]!))")  # starts with a literal, so it is many times as fast
_PLACEHOLDER = re.compile(
    r"\\?\$(?:(?:ARGUMENTS\[(?P<item>\d{1,4})\])|(?P<index>\d{1,4})(?!\w|[.,]\d)"
    r"|\{(?P<variable>\w+)\}|(?P<name>[A-Za-z_]\w*(?:-\w+)*))"
)
_SHELL_MARK = re.compile(
    r"""\\.|\$\{\w+\}|<<<|<<|\$?\(\(|\$[({['\[]|\bcase\b|(?<![^\s;&|()<>])#|["'`()\n]""", re.DOTALL
)
# What starts a part with other rules of quoting, by what is open. A pattern of `case` ends in a lone bracket.
_ANYWHERE = ("`", "${", "$[", "$((")
_UNSURE = {'"': _ANYWHERE, "": (*_ANYWHERE, "<<", "((", "$'"), "(": (*_ANYWHERE, "<<", "((", "$'", "case")}


def shell_commands(skill: "Skill") -> list[str]:
    """As they are written, before any argument goes in."""
    if not skill.runs_commands or not _MAY_RUN.search(skill.body):
        return []
    return [_command(match) for match in _COMMAND.finditer(skill.body)]


async def expand(
    skill: "Skill", arguments: str, variables: dict[str, str], run: Callable[[str], Awaitable[str]]
) -> str:
    """Arguments and output are never scanned again. `run` raises KioskError to stop the whole skill."""
    filler = _Filler(skill, arguments, variables)
    texts, commands, position = [], [], 0
    for match in _COMMAND.finditer(skill.body):
        texts.append(filler.text(skill.body[position : match.start()]))
        commands.append(filler.command(_command(match)) if skill.runs_commands else _command(match))
        position = match.end()
    result = ""
    if skill.path.name.lower() == "skill.md" and skill.source != "bundled":
        result = f"This skill's relative paths start at {skill.path.parent}\n\n"
    for text, command in zip(texts, commands, strict=True):
        output = (await run(command)).rstrip("\n") if skill.runs_commands else f"[not run: {command}]"
        result += text + output
    result += filler.text(skill.body[position:])
    return f"{result}\n\nARGUMENTS: {filler.raw}" if filler.has_leftovers() else result


def fill_in(skill: "Skill", text: str, arguments: str, variables: dict[str, str]) -> str:
    """A part of the body, with its placeholders filled."""
    return _Filler(skill, arguments, variables).text(text)


def _command(match: re.Match[str]) -> str:
    return (match["inline"] or match["block"]).strip()


class _Filler:
    def __init__(self, skill: "Skill", raw: str, variables: dict[str, str]) -> None:
        self._skill, self.raw = skill, raw.strip()
        self._variables = variables | skill.variables | {"CLAUDE_SKILL_DIR": str(skill.path.parent)}
        self._used: set[int] = set()
        self._all_used = not self.raw

    @cached_property
    def _words(self) -> list[str]:
        try:
            return shlex.split(self.raw)
        except ValueError:  # an apostrophe
            return self.raw.split()

    def has_leftovers(self) -> bool:
        return not self._all_used and (not self._used or len(self._used) < len(self._words))

    def text(self, text: str) -> str:
        return _PLACEHOLDER.sub(lambda match: "".join(self._value(match)), text)

    def command(self, command: str) -> str:
        def quoted(match: re.Match[str]) -> str:
            value, rest = self._value(match)
            if not value or shlex.quote(value) == value:
                return value + rest
            quote = _open_quote(command[: match.start()])
            if quote is None:
                raise KioskError(
                    f"{self._skill.label}: {match[0]} stands where its value cannot be quoted safely, so no "
                    "command was run. Use plain words as arguments, or assign it to a shell variable first."
                )
            if not quote and match["name"] == "ARGUMENTS":
                return shlex.join(self._words) + rest
            return quote + shlex.quote(value) + quote + rest

        return _PLACEHOLDER.sub(quoted, command)

    def _value(self, match: re.Match[str]) -> tuple[str, str]:
        """What takes a placeholder's place, and what is kept of its own text."""
        names, name, number = self._skill.arguments, match["name"] or "", match["item"] or match["index"]
        if name not in names:
            name = name.partition("-")[0]
        rest = (match["name"] or "")[len(name) :]
        if not (number or name in ("ARGUMENTS", *names) or match["variable"] in self._variables):
            return "", match[0]
        if match[0].startswith("\\"):
            return "", match[0][1:]
        if match["variable"]:
            return self._variables[match["variable"]], ""
        if name == "ARGUMENTS":
            self._all_used = True
            return self.raw, rest
        index = int(number) if number else names.index(name)
        if index >= len(self._words):
            return "", match[0] if number else rest
        self._used.add(index)
        return self._words[index], rest


def _open_quote(start: str) -> str | None:
    """The quotation mark, if any, that is open after the start of a command. None if that is not certain."""
    opened = [""]
    for mark in _SHELL_MARK.findall(start):
        if opened[-1] in ("'", "#"):
            if mark[-1] == ("'" if opened[-1] == "'" else "\n"):
                opened.pop()
        elif mark == opened[-1] == '"' or (mark == ")" and opened[-1] == "("):
            opened.pop()
        elif mark in _UNSURE[opened[-1]]:
            return None
        elif mark == "$(" or (opened[-1] != '"' and mark in ("'", '"', "(", "#")):
            opened.append(mark[-1])
    if opened[-1] == "#" or start.endswith("$"):
        return None
    return opened[-1].strip("(")
