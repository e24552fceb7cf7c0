"""Colours by role, from the files in `styles/`."""

import tomllib
from pathlib import Path

from rich.style import Style
from textual.theme import Theme

from kiosk_tui.contracts.errors import KioskError

STYLES = Path(__file__).parent / "styles"


class Palette:
    def __init__(self, name: str) -> None:
        names = sorted(path.stem for path in STYLES.glob("*.toml"))
        if name not in names:
            raise KioskError(f"There is no theme named {name!r}. Set `theme` to one of: {', '.join(names)}.")
        file = tomllib.loads((STYLES / f"{name}.toml").read_text("utf-8"))
        colors: dict[str, str] = file["colors"]
        self._colors = {role: Style(color=color) for role, color in colors.items()}
        self.base = Style(color=colors["text"], bgcolor=colors["background"])
        self.text = Style()
        self.bold = Style(bold=True)
        self.reverse = Style(reverse=True)
        self.muted, self.faint, self.accent = self["muted"], self["faint"], self["accent"]
        self.good, self.bad, self.warning = self["good"], self["bad"], self["warning"]
        self.on_surface = Style(bgcolor=colors["surface"])
        self.on_added = Style(bgcolor=colors["added"])
        self.on_removed = Style(bgcolor=colors["removed"])
        self.theme = Theme(
            name=f"kiosk-{name}",
            dark=file["dark"],
            primary=colors["accent"],
            foreground=colors["text"],
            background=colors["background"],
            surface=colors["surface"],
        )

    def __getitem__(self, role: str) -> Style:
        return self._colors[role]
