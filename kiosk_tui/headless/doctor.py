"""`kiosk doctor`: all that Kiosk finds here and all that is wrong with it. It needs no key and runs nothing."""

import argparse
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from kiosk_tui.commands.registry import columns
from kiosk_tui.context.items import estimate, opening
from kiosk_tui.contracts.text import Json, count, short_path, thousands, to_json, visible
from kiosk_tui.contracts.tool import Workspace
from kiosk_tui.engine.equipment import CHECKED
from kiosk_tui.integrations.lsp import LanguageServers
from kiosk_tui.model.catalogue import find_endpoint
from kiosk_tui.permissions.policy import Policy, may_read
from kiosk_tui.project.instructions import Instructions
from kiosk_tui.project.settings import Settings, load_settings
from kiosk_tui.project.skills import listing
from kiosk_tui.tools.workflow import saved_workflows

UNTRUSTED = "waits for trust"


class Found(NamedTuple):
    kind: str
    name: str
    path: str
    state: str
    tokens: int = 0  # that it takes in the window when it is in force
    why: str = ""  # a tool is not offered


def main(arguments: list[str], root: Path) -> int:
    parser = argparse.ArgumentParser(prog="kiosk doctor", description=__doc__)
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.add_argument("--trust", action="store_true", help="report as if the project were trusted")
    options = parser.parse_args(arguments)
    settings = load_settings(root, trust=options.trust)
    policy = Policy(root, settings.rules)
    instructions = Instructions(root, trusted=settings.trusted, may_read=lambda path: may_read(path, policy))
    instructions.configure(settings)
    found = [
        *_settings(settings),
        *_instructions(instructions, root),
        *_extensions(settings, root),
        *_tools(settings, root),
    ]
    problems = [*settings.problems, *instructions.problems]
    if options.json:
        report = {
            "trusted": settings.trusted,
            "found": [each._asdict() for each in found],
            "problems": list(map(_located, problems)),
        }
        print(to_json(report).decode())
    else:
        rows = [
            (
                each.kind,
                opening(each.name, 44),
                thousands(each.tokens) * bool(each.tokens),
                each.state,
                each.path or each.why,
            )
            for each in found
        ]
        print(
            visible(
                "\n".join(
                    [
                        columns([("KIND", "NAME", "TOKENS", "STATE", "FILE"), *rows], [2]),
                        "",
                        count(len(problems), "problem"),
                        *problems,
                    ]
                )
            )
        )
    return int(bool(problems))


def _located(problem: str) -> Json:
    place = re.match(r"(.+?):(\d+): (.*)", problem, re.DOTALL)
    return (
        {"file": place[1], "line": int(place[2]), "message": place[3]}
        if place
        else {"file": None, "line": None, "message": problem}
    )


def _settings(settings: Settings) -> Iterator[Found]:
    for name, sources in settings.sources.items():
        yield from (Found("setting", name, source, "read") for source in sources)
    yield from (Found("setting", name, file, "not implemented") for file, name in settings.unsupported)
    yield from (
        Found("permission", f"{rule.decision} {rule.text}", rule.source, "in force")
        for rule in settings.rules
    )
    yield from (
        Found("grant", grant, "", "trusted" if settings.permits(grant) else UNTRUSTED)
        for grant in settings.grants
    )


def _instructions(instructions: Instructions, root: Path) -> Iterator[Found]:
    for file in instructions.refresh():
        kind = "memory" if "memory" in file.why else "rule" if "/rules/" in file.label else "instructions"
        yield Found(kind, file.path.name, file.label, f"loaded: {file.why}", estimate(file.text))
    for rule in instructions.waiting:
        yield Found(
            "rule", rule.path.name, rule.label, f"waits for {', '.join(rule.patterns)}", estimate(rule.text)
        )


def _tools(settings: Settings, root: Path) -> Iterator[Found]:
    """Those that are not offered here."""
    environment = dict(os.environ) | settings.env
    address = environment.get("ANTHROPIC_BASE_URL") or settings.base_url
    workspace = Workspace(
        root, root, root, environment, bool, setting=settings.values.get, languages=LanguageServers()
    )
    workspace.anthropic = find_endpoint(address, settings.endpoint).anthropic
    workspace.languages.configure(settings.extensions.language_servers)
    for tool in CHECKED:
        if why := tool.obstacle(workspace):
            yield Found("tool", tool.name, "", "not offered", why=why)


def _extensions(settings: Settings, root: Path) -> Iterator[Found]:
    everything = settings.withheld if settings.withheld.grants else settings.extensions

    def state(grant: str, usual: str) -> str:
        return UNTRUSTED if grant and not settings.permits(grant) else usual

    for plugin in everything.plugins:
        yield Found("plugin", plugin.name, short_path(plugin.root, root), "enabled")
    for skill in everything.skills:
        who = "listed" if skill.for_model else "for the user only" if skill.for_user else "off"
        kind = "skill" if skill.path.name.lower() == "skill.md" else "command"
        body = f"{who}; {thousands(estimate(skill.body))} more when loaded"
        yield Found(
            kind,
            skill.name,
            skill.label,
            state(skill.grant, body),
            estimate(listing([skill], lambda _: True)),
        )
    for agent in everything.agents:
        yield Found(
            "agent",
            agent.name,
            agent.label,
            state(agent.grant, "listed"),
            estimate(opening(agent.description, 250)),
        )
    for hook in everything.hooks:
        yield Found("hook", f"{hook.event} {hook.summary}", hook.source, state(hook.grant, "active"))
    for server in everything.servers:
        yield Found("mcp", server.name, server.source, state(server.grant, f"configured: {server.summary}"))
    for style in settings.extensions.styles.values():
        active = style.name.lower() == (settings.output_style or "default").lower()
        yield Found(
            "style", style.name, style.label, "active" if active else "available", estimate(style.text)
        )
    for path in saved_workflows(root):
        usable = "available" if path.suffix.lower() == ".py" else "not supported: rewrite it in Python"
        yield Found("workflow", path.stem, short_path(path, root), usable)
