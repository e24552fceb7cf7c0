"""Colours by role, from the files in `styles/`."""

import contextlib
import tomllib
from pathlib import Path

from rich.style import Style
from textual.theme import Theme

from kiosk_tui.contracts.text import decode
from kiosk_tui.store.folders import config_folder, data_folder

STYLES = Path(__file__).parent / "styles"


class Palette:
    def __init__(self, name: str) -> None:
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


def chosen_theme(root: Path) -> str:
    """The one setting that the first frame needs. What is wrong with these files is reported later."""
    for path in (
        data_folder() / "settings.toml",
        root / ".kiosk/config.toml",
        config_folder() / "config.toml",
    ):
        with contextlib.suppress(OSError, ValueError):
            name = str(
                tomllib.loads(decode(path.read_bytes()) if path.is_file() else "").get("theme")
            ).lower()
            if name in ("dark", "light"):
                return name
    return "dark"
