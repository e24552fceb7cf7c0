"""Slash commands, shared by both front ends. Importing a module registers its commands."""

from kiosk_tui.commands import access, conversations

__all__ = ["access", "conversations"]
