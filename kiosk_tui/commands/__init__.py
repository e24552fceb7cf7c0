"""Slash commands, shared by both front ends. Importing a module registers its commands."""

from kiosk_tui.commands import (
    access,
    artifacts,
    background,
    context,
    conversations,
    extensions,
    memory,
    permissions,
    rewind,
    scheduling,
    sharing,
    themes,
    tuning,
    usage,
)

__all__ = [
    "access",
    "artifacts",
    "background",
    "context",
    "conversations",
    "extensions",
    "memory",
    "permissions",
    "rewind",
    "scheduling",
    "sharing",
    "themes",
    "tuning",
    "usage",
]
