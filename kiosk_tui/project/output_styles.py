"""Output styles: text that is added to the system prompt."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from kiosk_tui.contracts.errors import KioskError
from kiosk_tui.contracts.text import short_path
from kiosk_tui.project import frontmatter
from kiosk_tui.project.disk import FileFault, read_text
from kiosk_tui.project.files import Plugin
from kiosk_tui.project.keys import YES
from kiosk_tui.store.folders import claude_folder

MAX_BYTES = 256 * 1024
_BUILT_IN = Path(__file__).parent.parent / "prompts" / "styles"


@dataclass(frozen=True)
class Style:
    name: str
    description: str
    text: str
    keeps_coding: bool  # the system prompt keeps its guidance on coding
    label: str = "built in"


DEFAULT = Style("Default", "Brief and to the point", "", keeps_coding=True)


def styles(root: Path, plugins: Sequence[Plugin]) -> tuple[dict[str, Style], list[str]]:
    """By name in lower case, the project's winning; and the problems met."""
    found, problems = {"default": DEFAULT}, []
    project = root / ".claude/output-styles"
    lent = [path for plugin in plugins for path in plugin.styles]
    for folder in (_BUILT_IN, *lent, claude_folder() / "output-styles", project):
        for path in [folder] if folder.is_file() else sorted(folder.glob("*.[mM][dD]")):
            try:
                if folder == project and not path.resolve().is_relative_to(root):
                    raise FileFault("it links to a file outside the project. Copy that file here.", 1)
                style = _read(path, Style.label if folder == _BUILT_IN else short_path(path, root))
                found[style.name.lower()] = style
            except FileFault as fault:
                problems.append(fault.at(str(path)))
    return found, problems


def find_style(name: str, root: Path, plugins: Sequence[Plugin]) -> Style:
    if name.lower() in ("", "default"):
        return DEFAULT
    found, problems = styles(root, plugins)
    if name.lower() not in found:
        names = ", ".join(style.name for style in found.values())
        raise KioskError(
            " ".join([f"There is no output style named {name!r}. Use one of: {names}.", *problems])
        )
    return found[name.lower()]


def _read(path: Path, label: str) -> Style:
    block, body = frontmatter.split(read_text(path, MAX_BYTES)[0])
    fields = frontmatter.parse(block).fields
    keeps = str(fields.get("keep-coding-instructions")).lower() in YES
    return Style(
        str(fields.get("name") or path.stem), str(fields.get("description") or ""), body.strip(), keeps, label
    )
