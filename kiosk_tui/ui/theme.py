"""Colours by role, from the files in `styles/`."""

import contextlib
import os
import tomllib
from pathlib import Path

from rich.style import Style
from textual.theme import Theme

from kiosk_tui.contracts.text import decode
from kiosk_tui.store.folders import config_folder, data_folder

STYLES = Path(__file__).parent / "styles"


class Palette:
    """One is shared by the whole screen. It is hashed by its theme, so what was cached in another is not found."""

    def __init__(self, name: str) -> None:
        self._colorless = bool(os.environ.get("NO_COLOR"))
        self.load(name)

    def load(self, name: str) -> None:
        self.name = name
        file = tomllib.loads((STYLES / f"{'terminal' if self._colorless else name}.toml").read_text("utf-8"))
        colors: dict[str, str] = file["colors"]
        self._colors = {role: self.admit(Style.parse(color)) for role, color in colors.items()}
        self.base = Style(color=colors["text"], bgcolor=colors["background"])
        self.text = Style()
        self.bold = Style(bold=True)
        self.reverse = Style(reverse=True)
        self.muted, self.faint, self.accent = self["muted"], self["faint"], self["accent"]
        self.good, self.bad, self.warning = self["good"], self["bad"], self["warning"]
        self.on_surface = Style(bgcolor=colors["surface"])
        self.on_added = Style(bgcolor=colors["added"])
        self.on_removed = Style(bgcolor=colors["removed"])
        ansi = "ansi_" * file.get("ansi", False)
        self.theme = Theme(
            name=f"kiosk-{name}",
            dark=file["dark"],
            ansi=bool(ansi),
            primary=ansi + colors["accent"],
            foreground=ansi + colors["text"],
            background=ansi + colors["background"],
            surface=ansi + colors["surface"],
            variables=file.get("variables", {}),
        )

    def admit(self, style: Style) -> Style:
        """As far as NO_COLOR allows."""
        return style.without_color if self._colorless else style

    def __hash__(self) -> int:
        return hash(self.name)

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
            if name in ("dark", "light", "terminal"):
                return name
    return "dark"
