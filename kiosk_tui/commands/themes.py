"""Choosing the colours. The screen follows the setting."""

from kiosk_tui.commands.registry import Choice, Host, command
from kiosk_tui.project.saved import save_setting

_THEMES = [
    Choice("dark", "light text on near black"),
    Choice("light", "dark text on paper white"),
    Choice("terminal", "your terminal's own colours and background"),
]


@command("theme", hint="[dark | light | terminal]")
async def theme(host: Host, argument: str) -> None:
    """Change the colours, now and from now on."""
    if not argument:
        now = host.workbench.settings.values.get("theme") or "dark"
        if (index := await host.choose(f"Theme: {now}", _THEMES)) is None:
            return
        argument = _THEMES[index].label
    save_setting("theme", argument)
    await host.workbench.reread_settings()
    host.show(f"Theme: {host.workbench.settings.values['theme']}", "")
