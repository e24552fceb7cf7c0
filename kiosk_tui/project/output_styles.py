"""Output styles: text that is added to the system prompt."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from kiosk_tui.contracts.errors import KioskError
from kiosk_tui.project.discovery import Finder, own_origins, plugin_origin, project_origins
from kiosk_tui.project.fields import Fields, Origin
from kiosk_tui.project.files import Files, MayLeave, Plugin

_BUILT_IN = Path(__file__).parent.parent / "prompts" / "styles"


@dataclass(frozen=True)
class Style:
    name: str
    description: str
    text: str
    keeps_coding: bool  # the system prompt keeps its guidance on coding
    label: str = "built in"
    path: Path = _BUILT_IN  # the real one
    project: bool = False


DEFAULT = Style("Default", "Brief and to the point", "", keeps_coding=True)


def read_styles(files: Files, plugins: Sequence[Plugin], *, outside: MayLeave) -> Iterator[Style]:
    """Best first."""
    finder, root = Finder(files, outside), files.root
    for origin in (*project_origins(root, [str(root)]), own_origins(root)[1]):
        yield from finder.read(origin, [Path(origin.folder, "output-styles")], _build)
    for plugin in plugins:
        yield from finder.read(plugin_origin(plugin, root), plugin.styles, _build)
    yield DEFAULT
    yield from finder.read(Origin("bundled", str(_BUILT_IN), root), [_BUILT_IN], _build)


def find_style(name: str, styles: dict[str, Style]) -> Style:
    if name and name.lower() not in styles:
        names = ", ".join(style.name for style in styles.values())
        raise KioskError(f"There is no output style named {name!r}. Use one of: {names}.")
    return styles.get(name.lower(), DEFAULT)


def _build(fields: Fields) -> Style | None:
    if fields.is_readme:
        return None
    return Style(
        fields.text("name") or fields.place.name,
        fields.text("description"),
        fields.body.strip(),
        fields.flag("keep-coding-instructions", False),
        Style.label if fields.origin.source == "bundled" else fields.label,
        Path(fields.place.real),
        fields.origin.project,
    )
