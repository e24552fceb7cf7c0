"""Running a conversation's hooks."""

from kiosk_tui.integrations.hooks.answers import Said
from kiosk_tui.integrations.hooks.inputs import tool_response
from kiosk_tui.integrations.hooks.runner import Hooks, Run

__all__ = ["Hooks", "Run", "Said", "tool_response"]
