"""Whether a command runs inside the sandbox or outside it."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from kiosk_tui.contracts.access import Access, Verdict

if TYPE_CHECKING:
    from kiosk_tui.permissions.commands import Command
    from kiosk_tui.permissions.policy import Policy

INSIDE = "inside the sandbox"


def wanted(policy: "Policy") -> bool:
    return policy.mode == "auto" or policy.sandbox.enabled


def obstacle(policy: "Policy") -> str:
    """Why no command can be contained, if none can."""
    home = Path.home().resolve()
    if any(home.is_relative_to(folder) for folder in policy.folders):
        return "it would let commands write all of your home folder; work in a narrower one"
    return policy.sandbox_missing


def place(access: Access, command: "Command", policy: "Policy") -> tuple["Policy", Verdict]:
    """The policy to judge the command under, and what the sandbox has to add to that verdict.

    The mode of that policy is auto just when containment stands in for approval.
    """
    settings = policy.sandbox
    usual = replace(policy, mode="default") if policy.mode == "auto" else policy
    is_excluded = command.matches(settings.excluded)
    if not is_excluded and (why := obstacle(policy)):
        is_required = settings.fail_if_unavailable or not settings.allow_unsandboxed
        return usual, Verdict("deny" if is_required else "allow", f"there is no sandbox ({why})")
    if is_excluded or (
        settings.allow_unsandboxed
        and (access.input.get("dangerouslyDisableSandbox") or command.opens_guarded(policy))
    ):
        return usual, Verdict("allow", "asks to run outside the sandbox")
    spares = policy.mode == "auto" or (settings.auto_allow and policy.mode != "plan")
    if spares and not settings.damaged:
        usual = replace(policy, mode="auto") if policy.mode not in ("auto", "bypassPermissions") else policy
    return usual, Verdict("allow", INSIDE, contained=True)


def combine(verdict: Verdict, placed: Verdict) -> Verdict:
    if verdict.decision == "deny":
        return verdict
    if placed.decision == "deny":
        return replace(placed, reason=f"the settings require the sandbox, but {placed.reason}")
    reason = "; ".join(dict.fromkeys((placed.reason, verdict.reason)))
    return replace(verdict, reason=reason, contained=placed.contained)
