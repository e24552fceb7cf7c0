"""Slash commands, shared by both front ends. Importing a module registers its commands."""

from kiosk_tui.commands import (  # noqa: F401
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
    tuning,
    usage,
)
