"""The language servers that are configured. Nothing here runs one."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from kiosk_tui.contracts.text import Json
from kiosk_tui.project.fields import grant_line
from kiosk_tui.project.files import Files, Plugin, Section
from kiosk_tui.project.keys import fold
from kiosk_tui.project.servers import Server, parse_server


@dataclass(frozen=True)
class LanguageServer:
    process: Server
    languages: dict[str, str]  # by extension, with its dot
    entry: Json = field(repr=False)  # all of its keys, folded
    grant: str = field(default="", repr=False)


def read_language_servers(
    files: Files, sections: Sequence[Section], plugins: Sequence[Plugin]
) -> Iterator[LanguageServer]:
    """Best first, untrusted ones included."""
    sources: list[tuple[Section, dict[str, str]]] = [(section, {}) for section in reversed(sections)]
    sources += [(section, plugin.variables) for plugin in plugins for section in plugin.language_servers]
    for section, variables in sources:
        for name, given in section.value.items() if isinstance(section.value, dict) else [("", None)]:
            try:
                entry = json.loads(json.dumps(given, default=str)) if isinstance(given, dict) else {}
                entry = {fold(key): value for key, value in entry.items()}
                process = replace(parse_server(name, entry | {"type": "stdio"}), variables=variables)
                if not isinstance(table := entry.get("extensiontolanguage"), dict):
                    raise ValueError('Give it an "extensionToLanguage", such as {".py": "python"}')
            except ValueError as advice:
                files.report(section, f'the language server "{name}" is skipped. {advice}.', name)
                continue
            # Its options can name programs too.
            options = {key: value for key, value in entry.items() if key not in ("command", "args")}
            parts = {"run": process.command, "with": options, "from": variables.get("CLAUDE_PLUGIN_ROOT")}
            grant = grant_line(f"the language server {json.dumps(name)}", parts) if section.project else ""
            languages = {f".{key.lstrip('.').lower()}": str(value) for key, value in table.items()}
            yield LanguageServer(process, languages, entry, grant)
