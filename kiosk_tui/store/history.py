"""Finding a project's stored conversations."""

import contextlib
import json
import mmap
import re
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

from kiosk_tui.contracts.errors import KioskError
from kiosk_tui.contracts.records import Note, Prompt, Record, Reply, Spend, Title
from kiosk_tui.contracts.text import Json, to_json
from kiosk_tui.store.atomic import replace_file
from kiosk_tui.store.folders import data_folder, project_folder
from kiosk_tui.store.journal import FILE_NAME

DIGEST_NAME = "digest.json"
WORTH_SAVING = 256 * 1024  # bytes of journal; fewer are as quickly read again
SHORT_ID = 8

_BRANCH = re.compile(r"^## (?:No commits yet on )?(\S+?)(?:\.\.\.|\s)", re.MULTILINE)


@dataclass
class Digest:
    """What a list shows of a conversation. It is kept beside the journal, so that each line is read once."""

    read: int = 0  # bytes
    name: str = ""
    opening: str = ""
    branch: str = ""
    cost: float | None = 0  # None once anything in it has no known price
    asked: str = ""
    answered: str = ""

    @property
    def title(self) -> str:
        return self.name or self.opening or "(no title)"

    def take(self, record: Json, price: Callable[[Json], float | None]) -> None:
        match record["type"]:
            case "Title":
                self.name = _brief(record["name"])
            case "Prompt":
                self.asked, self.answered = _brief(record.get("text", "(a long message)")), ""
                self.opening = self.opening or self.asked
            case "Note" if record["topic"] == "environment" and (found := _BRANCH.search(record["text"])):
                self.branch = found[1]
            case "Reply" | "Spend":
                cost = price(record)
                self.cost = None if cost is None or self.cost is None else self.cost + cost
                said = " ".join(block.get("text", "") for block in record.get("content", ()))
                self.answered = _brief(said) or self.answered


@dataclass(frozen=True)
class Stored:
    folder: Path
    modified: float
    size: int

    @property
    def id(self) -> str:
        return self.folder.name

    @property
    def title(self) -> str:
        kept = self._kept()
        name = self._find(Title, after=kept.read).get("name") or kept.name
        return _brief(name or kept.opening or self._find(Prompt).get("text", "(no title)"))

    def digest(self, price: Callable[[Json], float | None]) -> Digest:
        digest, starts = self._kept(), tuple(map(_start, (Title, Prompt, Note, Reply, Spend)))
        with contextlib.suppress(OSError), (self.folder / FILE_NAME).open("rb", 1 << 20) as file:
            known = file.seek(digest.read)
            while (line := file.readline()).endswith(b"\n"):  # the last may be half written
                digest.read += len(line)
                if line.startswith(starts):
                    with contextlib.suppress(ValueError, KeyError, TypeError, AttributeError):
                        digest.take(json.loads(line), price)
            if digest.read - known > WORTH_SAVING:
                replace_file(self.folder / DIGEST_NAME, to_json(asdict(digest)), 0o600)
        return digest

    def lines(self, *kinds: type[Record]) -> Iterator[Json]:
        """The records of some kinds, as they are stored, without parsing the others."""
        starts = tuple(map(_start, kinds))
        with contextlib.suppress(OSError), (self.folder / FILE_NAME).open("rb") as file:
            for line in file:
                if line.startswith(starts):
                    with contextlib.suppress(ValueError):
                        yield json.loads(line)

    def _kept(self) -> Digest:
        with contextlib.suppress(OSError, ValueError, TypeError):
            kept = Digest(**json.loads((self.folder / DIGEST_NAME).read_bytes()))
            if 0 < kept.read <= self.size:
                return kept
        return Digest()

    def _find(self, kind: type[Record], after: int | None = None) -> Json:
        """The first of its kind, or the last one past `after` bytes."""
        start = b"\n" + _start(kind)
        with (
            contextlib.suppress(OSError, ValueError),
            (self.folder / FILE_NAME).open("rb") as file,
            mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data,
        ):
            if (position := data.find(start) if after is None else data.rfind(start, max(0, after - 1))) >= 0:
                data.seek(position + 1)
                return dict(json.loads(data.readline()))
        return {}


def _brief(text: str) -> str:
    return " ".join(text[:300].split())


def _start(kind: type[Record]) -> bytes:
    return b'{"type":"%s",' % kind.__name__.encode()


def conversations_folder(root: Path) -> Path:
    return project_folder(root) / "conversations"


def stored_conversations(root: Path | None) -> list[Stored]:
    """Of one project or of all, newest first."""
    found = []
    folders = [conversations_folder(root)] if root else data_folder().glob("projects/*/conversations")
    for path in (path for folder in folders for path in folder.glob(f"*/{FILE_NAME}")):
        status = path.stat()
        found.append(Stored(path.parent, status.st_mtime, status.st_size))
    return sorted(found, key=lambda stored: stored.modified, reverse=True)


def find_conversation(root: Path, wanted: str) -> Stored:
    """By its title or the start of its id; the newest if `wanted` is empty."""
    everything = stored_conversations(root)
    if not everything:
        raise KioskError(f"No conversation has been held in {root}. Start one with `kiosk`.")
    if not wanted:
        return everything[0]
    matches = [stored for stored in everything if stored.id.startswith(wanted)]
    if not matches or len(wanted) < SHORT_ID:  # "add" is a name before it is the start of an id
        name = _brief(wanted).casefold()
        matches = [stored for stored in everything if stored.title.casefold() == name] or matches
    if len(matches) != 1:
        amount = "More than one" if matches else "No"
        raise KioskError(
            f"{amount} conversation here matches {wanted!r}. Pick one with `kiosk -r` or /resume."
        )
    return matches[0]
