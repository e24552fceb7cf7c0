"""The plugins that Claude Code has installed, and those named by --plugin-dir."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from kiosk_tui.contracts.text import Json, visible
from kiosk_tui.project import places
from kiosk_tui.project.files import Files, Plugin, Section, as_list
from kiosk_tui.project.keys import read_flag
from kiosk_tui.project.layers import parse_table
from kiosk_tui.store.folders import claude_folder

MAX_BYTES = 16 * 1024 * 1024  # a marketplace lists thousands of plugins


def read_plugins(files: Files, enabled: Sequence[Section], folders: Sequence[Path]) -> list[Plugin]:
    """`enabled` comes lowest rank first. A folder replaces an installed plugin of the same name."""
    plugins = []
    for key, (section, project) in _switched_on(files, enabled).items():
        if root := _installed(files, key):
            plugins.append(_Reader(files, root, project, _entry(files, key)).plugin(key))
        elif not key.endswith("@builtin"):
            cause = f"the plugin {key} is not installed. Install it with Claude Code, or pass --plugin-dir."
            files.report(section, cause, key)
    for folder in folders:
        if os.path.isdir(root := Path(os.path.realpath(folder))):
            plugins.append(_Reader(files, root, False, None).plugin(f"{root.name}@"))
        else:
            files.problems.append(visible(f"--plugin-dir {folder}: this is not a folder. Correct the path."))
    return list({plugin.name: plugin for plugin in plugins}.values())


def _home() -> Path:
    return Path(os.environ.get("CLAUDE_CODE_PLUGIN_CACHE_DIR") or claude_folder() / "plugins")


def _parse(text: str) -> tuple[Json, str]:
    return parse_table(text, ".json"), text


def _load(files: Files, path: Path, project: bool = False) -> Section:
    table, text = files.read(path, _parse, MAX_BYTES) or ({}, "")
    return Section(table, files.label(path), project, text=text)


def _tables(table: Any, key: str) -> list[Json]:
    values = as_list(table.get(key)) if isinstance(table, dict) else []
    return [value for value in values if isinstance(value, dict)]


def _switched_on(files: Files, enabled: Sequence[Section]) -> dict[str, tuple[Section, bool]]:
    """For each `name@marketplace`, the section that decided, and whether only a project wants it."""
    on: dict[str, Section | None] = {}
    own: dict[str, bool] = {}
    for section in enabled:
        if not isinstance(section.value, dict):
            cause = '"enabledPlugins" is skipped. Write it as {"name@marketplace": true}.'
            files.report(section, cause, "enabledPlugins")
            continue
        for key, value in section.value.items():
            try:
                wanted = isinstance(value, list) or read_flag(value)  # a list constrains the version
            except ValueError:
                files.report(section, f'"{key}" is skipped. Make it true or false.', key)
                continue
            on[key] = section if wanted else None
            if not section.project:
                own[key] = wanted
    return {key: (section, not own.get(key)) for key, section in on.items() if section}


def _installed(files: Files, key: str) -> Path | None:
    """The copy installed for this project, else the user's, else another project's."""
    here = {str(files.root), *places.checkouts(str(files.root))}
    copies = _tables(_load(files, _home() / "installed_plugins.json").value.get("plugins"), key)
    copies.sort(key=lambda copy: (str(copy.get("projectPath")) not in here, "projectPath" in copy))
    paths = (str(copy.get("installPath")) for copy in copies)
    usable = (path for path in paths if os.path.isabs(path) and os.path.isdir(path))
    return next((Path(os.path.realpath(path)) for path in usable), None)


def _entry(files: Files, key: str) -> Section | None:
    """A plugin's entry in its marketplace, which may declare parts as a manifest does."""
    name, _, market = key.partition("@")
    for known in _tables(_load(files, _home() / "known_marketplaces.json").value, market):
        if os.path.exists(path := str(known.get("installLocation"))):
            file = Path(path, ".claude-plugin/marketplace.json") if os.path.isdir(path) else Path(path)
            catalogue = _load(files, file)
            for entry in _tables(catalogue.value, "plugins"):
                if entry.get("name") == name:
                    return replace(catalogue, value=entry)
    return None


class _Reader:
    def __init__(self, files: Files, root: Path, project: bool, entry: Section | None) -> None:
        self._files, self._root, self._project, self._entry = files, root, project, entry
        self._manifest = _load(files, root / ".claude-plugin/plugin.json", project)
        self._sources = [self._manifest, *([replace(entry, project=project)] if entry else [])]

    def plugin(self, key: str) -> Plugin:
        name, _, market = key.rpartition("@")
        own = re.sub(r"[^\w.-]+", "-", str(self._manifest.value.get("name") or name or key))
        return Plugin(
            name=own,
            root=self._root,
            data=_home() / "data" / re.sub(r"[^A-Za-z0-9_-]", "-", key if market else f"{own}@inline"),
            project=self._project,
            skills=self._skills(),
            commands=self._paths("commands", "commands"),
            agents=self._paths("agents", "agents"),
            styles=self._paths("outputStyles", "output-styles"),
            hooks=self._sections("hooks", "hooks/hooks.json"),
            servers=self._sections("mcpServers", ".mcp.json"),
            language_servers=self._sections("lspServers", ".lsp.json"),
        )

    def _skills(self) -> tuple[Path, ...]:
        listed = self._listed("skills")
        # Plugins that are their marketplace's whole repository each pick their own from its skills.
        picked = listed and self._entry and self._entry.value.get("source") in (".", "./")
        paths = listed if picked else self._usual("skills") + listed or self._usual("SKILL.md")
        return tuple(path / "SKILL.md" if os.path.isfile(path / "SKILL.md") else path for path in paths)

    def _paths(self, key: str, usual: str) -> tuple[Path, ...]:
        return (*([] if key in self._manifest.value else self._usual(usual)), *self._listed(key))

    def _sections(self, key: str, usual: str) -> tuple[Section, ...]:
        paths = dict.fromkeys(self._usual(usual) + self._listed(key, inline=True))
        found = [_load(self._files, path, self._project) for path in paths]
        found += [
            replace(source, value=table) for source in self._sources for table in _tables(source.value, key)
        ]
        return tuple(replace(each, value=each.value.get(key, each.value)) for each in found if each.value)

    def _usual(self, name: str) -> list[Path]:
        if not os.path.lexists(f"{self._root}/{name}"):
            self._files.folders.add(self._root)
            return []
        return self._inside(name, self._files.label(self._root / name))

    def _listed(self, key: str, inline: bool = False) -> list[Path]:
        paths = []
        for source in self._sources:
            for item in as_list(source.value.get(key)):
                if isinstance(item, str) and item.isprintable():
                    paths += self._inside(item, source)
                elif not (inline and isinstance(item, dict)):
                    self._files.report(source, f'an entry of "{key}" is skipped. Make it a path.', key)
        return paths

    def _inside(self, written: str, source: Section | str) -> list[Path]:
        path = Path(os.path.realpath(self._root / written.removeprefix("${CLAUDE_PLUGIN_ROOT}/")))
        if not path.is_relative_to(self._root):
            cause = "leads out of the plugin, so it is skipped. Copy it into the plugin"
        elif not os.path.exists(path):
            cause = "is not in the plugin. Correct the path"
        else:
            return [path]
        self._files.report(source, f"{written} {cause}.", written)
        return []
