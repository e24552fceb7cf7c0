"""The rules, the working folders, and plan mode."""

from typing import cast

from kiosk_tui.commands.registry import Choice, Host, columns, command
from kiosk_tui.contracts.access import Access, Decision
from kiosk_tui.contracts.errors import KioskError
from kiosk_tui.engine.configuration import tool_rules
from kiosk_tui.engine.options import existing_folder
from kiosk_tui.engine.planning import read_plan
from kiosk_tui.project.saved import remove_rule, save_items, save_rules, settings_file
from kiosk_tui.store.folders import make_private

_ORDER = ("deny", "ask", "allow")
_OUTCOMES = {"allow": "Runs without asking", "ask": "Asks first", "deny": "Denied"}
_HOW = [
    ("/permissions allow|ask|deny RULE", "save a rule for this project"),
    ("/permissions remove RULE", "remove one that Kiosk saved"),
    ("/permissions check COMMAND", "explain the verdict on a command"),
]


@command("permissions", hint="[check …]")
async def permissions(host: Host, argument: str) -> None:
    """List the rules and their files, change Kiosk's own, or explain a verdict."""
    workbench = host.workbench
    root, gate = workbench.options.root, workbench.session.gate
    verb, _, rest = argument.strip().partition(" ")
    verb = verb.lower()
    if verb in (*_ORDER, "remove", "check") and not rest.strip():
        example = "npm test" if verb == "check" else "Bash(npm test *)"
        raise KioskError(f"Say what to {verb}. For example: /permissions {verb} {example}")
    if verb in _ORDER:
        advice = f"For a command, write: /permissions {verb} Bash({rest.strip(' *')} *)"
        save_rules(root, cast(Decision, verb), tool_rules((rest,), advice))
    elif verb == "remove":
        await _remove(host, rest.strip())
    elif verb not in ("", "list"):
        await gate.look_for_sandbox()
        return _explain(host, rest if verb == "check" else argument)
    if verb:
        await workbench.reread_settings()
    rules = sorted(gate.policy.rules, key=lambda rule: _ORDER.index(rule.decision))
    own = settings_file(root).parent.name
    rows = [
        (rule.decision, rule.text, "saved by Kiosk" if own in rule.source else rule.source) for rule in rules
    ]
    listed = columns(rows) or "There are none."
    host.show(f"Rules, in {gate.policy.mode} mode", f"{listed}\n\n{columns(_HOW)}")
    if not workbench.settings.trusted:
        host.show("Waiting for /trust", "\n".join(workbench.settings.waiting))
    return None


@command("add-dir", hint="PATH")
async def add_dir(host: Host, argument: str) -> None:
    """Treat another folder as part of the project."""
    workbench = host.workbench
    if not argument:
        raise KioskError("Say which folder. For example: /add-dir ../shared")
    folder = existing_folder(argument.strip("\"'"), workbench.options.root)
    choices = [Choice("For this conversation"), Choice("Always, in this project")]
    about = "The model can then read it without asking, and edit it as it can the project."
    if (choice := await host.choose(f"Add {folder}?", choices, about) if host.attended else 0) is None:
        return
    workbench.session.gate.add_folders(folder)
    if choice:
        save_items(workbench.options.root, "permissions.additional_directories", [str(folder)])
        await workbench.reread_settings()
    await workbench.session.hooking.fire("DirectoryAdded", {"directory": str(folder)})
    host.show(f"Added {folder}", "")


@command("plan", hint="[task | edit]")
async def plan(host: Host, argument: str) -> None:
    """Plan before changing anything; or show or edit the plan."""
    session = host.workbench.session
    planner = session.planner
    if argument.lower() in ("edit", "open"):
        make_private(planner.path.parent)
        await host.edit_file(planner.path)
    elif argument:
        planner.enter()
        session.submit(argument)
    elif text := read_plan(planner.path):
        host.show(f"Plan, in {planner.path}", text, markdown=True)
    else:
        planner.enter()
        host.show("Plan mode is on", "Nothing changes until you approve a plan.")


async def _remove(host: Host, text: str) -> None:
    workbench = host.workbench
    forgotten = workbench.session.gate.forget(text)
    await workbench.reread_settings()
    held = [rule for rule in workbench.settings.rules if rule.text == text]
    if not (held or forgotten):
        raise KioskError(f"There is no rule {text}. /permissions lists them.")
    for decision in {rule.decision for rule in held}:
        remove_rule(workbench.options.root, decision, text)


def _explain(host: Host, command: str) -> None:
    session = host.workbench.session
    access = Access("Bash", {"command": command}, command=command, cwd=session.runner.workspace.cwd)
    verdict = session.gate.judge(access)
    rows = [("Because", verdict.reason)]
    rows += [("Decided by", command[start:end]) for start, end in verdict.spans]
    rows += [("Would pass with", rule) for rule in verdict.suggestions]
    where = ", inside the sandbox" if verdict.contained else ""
    host.show(_OUTCOMES[verdict.decision] + where, columns(rows))
