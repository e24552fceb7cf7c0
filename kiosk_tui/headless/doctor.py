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
from kiosk_tui.project.survey import MEMORY
from kiosk_tui.tools.workflow import saved_workflows

UNTRUSTED = "waits for trust"


class Found(NamedTuple):
    kind: str
    name: str
    path: str
    state: str
    tokens: int = 0  # that it takes in the window when it is in force
    why: str = ""  # a tool is not offered

    @property
    def row(self) -> tuple[str, ...]:
        tokens = thousands(self.tokens) if self.tokens else ""
        return self.kind, opening(self.name, 44), tokens, self.state, self.path or self.why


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
        *_instructions(instructions),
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
        table = columns([("KIND", "NAME", "TOKENS", "STATE", "FILE"), *(each.row for each in found)], [2])
        print(visible("\n".join([table, "", count(len(problems), "problem"), *problems])))
    return 1 if problems else 0


def _located(problem: str) -> Json:
    if place := re.match(r"(.+?):(\d+): (.*)", problem, re.DOTALL):
        return {"file": place[1], "line": int(place[2]), "message": place[3]}
    return {"file": None, "line": None, "message": problem}


def _settings(settings: Settings) -> Iterator[Found]:
    for name, sources in settings.sources.items():
        yield from (Found("setting", name, source, "read") for source in sources)
    yield from (Found("setting", name, file, "not implemented") for file, name in settings.unsupported)
    for rule in settings.rules:
        yield Found("permission", f"{rule.decision} {rule.text}", rule.source, "in force")
    for grant in settings.grants:
        yield Found("grant", grant, "", "trusted" if settings.permits(grant) else UNTRUSTED)


def _instructions(instructions: Instructions) -> Iterator[Found]:
    for file in instructions.refresh():
        kind = "memory" if file.why == MEMORY else "rule" if "/rules/" in file.label else "instructions"
        yield Found(kind, file.path.name, file.label, f"loaded: {file.why}", estimate(file.text))
    for rule in instructions.waiting:
        state = f"waits for {', '.join(rule.patterns)}"
        yield Found("rule", rule.path.name, rule.label, state, estimate(rule.text))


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
        line = listing([skill], lambda _: True)
        yield Found(kind, skill.name, skill.label, state(skill.grant, body), estimate(line))
    for agent in everything.agents:
        line = opening(agent.description, 250)
        yield Found("agent", agent.name, agent.label, state(agent.grant, "listed"), estimate(line))
    for hook in everything.hooks:
        yield Found("hook", f"{hook.event} {hook.summary}", hook.source, state(hook.grant, "active"))
    for server in everything.servers:
        yield Found("mcp", server.name, server.source, state(server.grant, f"configured: {server.summary}"))
    for style in settings.extensions.styles.values():
        use = "active" if style.name.lower() == (settings.output_style or "default").lower() else "available"
        yield Found("style", style.name, style.label, use, estimate(style.text))
    for path in saved_workflows(root):
        usable = "available" if path.suffix.lower() == ".py" else "not supported: rewrite it in Python"
        yield Found("workflow", path.stem, short_path(path, root), usable)
