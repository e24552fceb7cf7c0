"""What a call did to a file. Journals keep these for good, so their JSON must stay readable."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple, Self

from kiosk_tui.contracts.text import Json

_FLAGS = ("uncertain", "relinked")


class Version(NamedTuple):
    kind: Literal["file", "link", "folder"]
    mode: int  # 0 for a link
    id: str  # of a file's content or a link's target; empty for a folder


@dataclass(slots=True)
class Change:
    path: Path
    before: Version | None  # None: nothing was there
    after: Version | None
    uncertain: bool = False  # it may not be the agent's work
    relinked: bool = False  # it became a hard link to another file, which undoing must not overwrite

    def to_json(self) -> Json:
        value = path_to_json(self.path)
        value |= {"before": self.before and list(self.before), "after": self.after and list(self.after)}
        return value | {flag: True for flag in _FLAGS if getattr(self, flag)}

    @classmethod
    def from_json(cls, value: Json) -> Self:
        before, after = (value[side] and Version(*value[side]) for side in ("before", "after"))
        return cls(path_from_json(value), before, after, *(value.get(flag, False) for flag in _FLAGS))


@dataclass(slots=True)
class Delta:
    changes: list[Change]
    uncovered: list[str]  # what cannot be undone, in words for the user


def is_folder(version: Version | None) -> bool:
    return version is not None and version.kind == "folder"


def is_file(version: Version | None) -> bool:
    return version is not None and version.kind == "file"


def path_to_json(path: Path | str) -> Json:
    name = os.fsencode(path)
    try:
        return {"path": name.decode()}
    except UnicodeDecodeError:
        return {"hex": name.hex()}


def path_from_json(value: Json) -> Path:
    return Path(os.fsdecode(bytes.fromhex(value["hex"]) if "hex" in value else value["path"].encode()))
