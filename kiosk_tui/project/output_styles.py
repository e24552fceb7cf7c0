"""Output styles: text that is added to the system prompt."""

from dataclasses import dataclass
from pathlib import Path

from kiosk_tui.contracts.errors import KioskError
from kiosk_tui.project import frontmatter
from kiosk_tui.project.disk import FileFault, read_text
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


DEFAULT = Style("Default", "Brief and to the point", "", keeps_coding=True)


def styles(root: Path) -> tuple[dict[str, Style], list[str]]:
    """By name in lower case, the project's winning; and the problems met."""
    found, problems = {"default": DEFAULT}, []
    project = root / ".claude/output-styles"
    for folder in (_BUILT_IN, claude_folder() / "output-styles", project):
        for path in sorted(folder.glob("*.[mM][dD]")):
            try:
                if folder == project and not path.resolve().is_relative_to(root):
                    raise FileFault("it links to a file outside the project. Copy that file here.", 1)
                style = _read(path)
                found[style.name.lower()] = style
            except FileFault as fault:
                problems.append(fault.at(str(path)))
    return found, problems


def find_style(name: str, root: Path) -> Style:
    if name.lower() in ("", "default"):
        return DEFAULT
    found, problems = styles(root)
    if name.lower() not in found:
        names = ", ".join(style.name for style in found.values())
        raise KioskError(
            " ".join([f"There is no output style named {name!r}. Use one of: {names}.", *problems])
        )
    return found[name.lower()]


def _read(path: Path) -> Style:
    block, body = frontmatter.split(read_text(path, MAX_BYTES)[0])
    fields = frontmatter.parse(block).fields
    keeps = str(fields.get("keep-coding-instructions")).lower() in YES
    return Style(
        str(fields.get("name") or path.stem), str(fields.get("description") or ""), body.strip(), keeps
    )
