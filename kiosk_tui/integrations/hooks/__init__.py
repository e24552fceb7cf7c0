"""Running a conversation's hooks."""

from kiosk_tui.integrations.hooks.answers import Said
from kiosk_tui.integrations.hooks.inputs import tool_response
from kiosk_tui.integrations.hooks.runner import Hooks

__all__ = ["Hooks", "Said", "tool_response"]
