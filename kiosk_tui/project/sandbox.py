"""The `sandbox` settings, checked. What loosens the sandbox waits for trust; a bad entry never loosens it."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from kiosk_tui.contracts.errors import KioskError
from kiosk_tui.contracts.text import visible
from kiosk_tui.permissions.rules import parse_rule
from kiosk_tui.permissions.sandbox.settings import SandboxSettings
from kiosk_tui.project.files import Section, as_list
from kiosk_tui.project.keys import fold, switch

# Key: its field, its strict value, and what the trust dialog says of the other.
_FLAGS = {
    "enabled": ("enabled", True, "Switch the sandbox off"),
    "failifunavailable": ("fail_if_unavailable", True, "Run commands where there is no sandbox"),
    "autoallowbashifsandboxed": ("auto_allow", False, "Run sandboxed commands without asking"),
    "allowunsandboxedcommands": ("allow_unsandboxed", False, "Let commands ask to leave the sandbox"),
    "allowallunixsockets": ("allow_unix_sockets", False, "Let sandboxed commands reach any Unix socket"),
    "allowlocalbinding": ("allow_local_binding", False, "Let sandboxed commands use localhost on macOS"),
}
_LISTS = {
    "excludedcommands": ("excluded", "Run `{}` outside the sandbox"),
    "allowwrite": ("allow_write", "Let sandboxed commands write {}"),
    "allowread": ("allow_read", "Let sandboxed commands read {}"),
    "alloweddomains": ("allowed_domains", "Let sandboxed commands connect to {}"),
    "denieddomains": ("denied_domains", ""),
    "denywrite": ("deny_write", ""),
    "denyread": ("deny_read", ""),
}


def read_sandbox(
    sections: Sequence[Section], root: Path, permits: Callable[[str], bool]
) -> tuple[SandboxSettings, list[str], list[str]]:
    """The settings, a line for each thing in them that needs trust, and the problems. Lowest rank first."""
    settings = own = SandboxSettings()  # `own` leaves out the project's files, so trust does not change it
    grants, problems = list[str](), list[str]()
    for section in sections:
        for name, value in _entries(section.value):
            field, value, grant, problem = _read(name, value, root, section.label)
            problems += [section.problem(problem, "sandbox", name)] if problem else []
            if section.project and grant and value != getattr(own, field):
                grants.append(visible(grant))
                if not permits(grants[-1]):
                    continue
            elif section.project and grant:
                continue  # it only repeats the user's choice
            if field:
                settings = _with(settings, field, value)
                own = own if section.project else _with(own, field, value)
    return settings, list(dict.fromkeys(grants)), list(dict.fromkeys(problems))


def _entries(table: Any) -> Iterator[tuple[str, Any]]:
    """One for each item of a list. A key counts in whichever group it was put."""
    for name, value in table.items() if isinstance(table, dict) else [("enabled", table)]:
        if fold(name) in ("filesystem", "network") and isinstance(value, dict):
            yield from _entries(value)
        else:
            yield from ((name, item) for item in as_list(value))


def _read(name: str, value: Any, root: Path, source: str) -> tuple[str, Any, str, str]:
    """The field that an entry sets, its value or item, its grant if it loosens, and its problem."""
    key = fold(name)
    if key in _FLAGS:
        field, strict, grant = _FLAGS[key]
        if (flag := switch(value)) is None:
            return field, strict, "", f'"{name}" is taken as {str(strict).lower()}. Make it true or false.'
        return field, flag, "" if flag == strict else grant, ""
    field, grant = _LISTS.get(key, ("", ""))
    try:
        if not field:
            raise KioskError("Kiosk's sandbox has no such setting. Check its spelling, or remove it.")
        field, item = _item(field, value, root, source)
        return field, item, grant.format(item), ""
    except KioskError as error:
        if key.startswith("denied"):
            return "denied_domains", "*", "", f'"{name}" is taken as "*", which denies every host. {error}'
        skipped = f'"{name}" is skipped. {error}'
        if key.startswith("deny") or key == "filesystem":
            return "damaged", True, "", f"{skipped} Until then, sandboxed commands ask first."
        return "", None, "", skipped


def _item(field: str, value: Any, root: Path, source: str) -> tuple[str, Any]:
    text = value.strip() if isinstance(value, str) else ""
    if not text or not text.isprintable() or "\ufffd" in text:
        raise KioskError("Make each entry one line of text, in quotes.")
    if field == "excluded":
        return field, text if "*" in text else f"{text} *"
    if field.endswith("domains"):
        if not re.fullmatch(r"[\w*-]+(\.[\w*-]+)*\.?", text, re.ASCII):
            raise KioskError("Name a host alone, in ASCII, such as example.com or *.example.org.")
        return field, text
    text = re.sub("^/+", "/", text.removesuffix("/**") or "/")
    if not re.search("[*?]", text):
        return field, Path(os.path.realpath(root / os.path.expanduser(text)))
    if field.startswith("allow"):
        raise KioskError("Name a file or a folder, without wildcards.")
    rule = f"{'Read' if field == 'deny_read' else 'Edit'}({re.sub('^/', '//', text)})"
    return "patterns", parse_rule(rule, "deny", source, root)


def _with(settings: SandboxSettings, field: str, value: Any) -> SandboxSettings:
    earlier = getattr(settings, field)
    change: dict[str, Any] = {field: (*earlier, value) if isinstance(earlier, tuple) else value}
    return replace(settings, **change)
