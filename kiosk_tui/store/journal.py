"""One conversation on disk: JSON Lines that are only ever appended, with large values beside them."""

import contextlib
import fcntl
import hashlib
import json
import os
import shutil
import time
import uuid
from collections.abc import Iterator
from dataclasses import fields
from pathlib import Path

from kiosk_tui.contracts import records
from kiosk_tui.contracts.errors import KioskError
from kiosk_tui.contracts.records import FORMAT, CallStart, Header, Prompt, Record, Rewind, Sent
from kiosk_tui.contracts.text import to_json
from kiosk_tui.store.atomic import replace_file
from kiosk_tui.store.folders import make_private

FILE_NAME = "journal.jsonl"
BLOB_BYTES = 64 * 1024

_KINDS = {
    name: kind for name, kind in vars(records).items() if isinstance(kind, type) and issubclass(kind, Record)
}
_parse = json.JSONDecoder().decode  # `json.loads` would first work out each line's encoding
_FIELDS = {kind: [field.name for field in fields(kind)] for kind in _KINDS.values()}


class Journal:
    """Nothing reaches the disk before the first prompt, so opening Kiosk and leaving stores nothing."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.damaged = 0  # fragments that `replay` could not read
        self._last = 0
        self._descriptor: int | None = None
        self._early: dict[int, Record] = {}
        self._spans: dict[int, tuple[int, int]] = {}
        self._torn = False  # the file ends in the middle of a line

    @classmethod
    def new(cls, parent: Path) -> "Journal":
        return cls(parent / str(uuid.uuid4()))

    @classmethod
    def open(cls, folder: Path) -> "Journal":
        """Open a stored conversation, or a copy of it if another process has it open."""
        journal = cls(folder)
        try:
            try:
                journal._lock()
            except BlockingIOError:
                journal = cls.new(folder.parent)
                shutil.copytree(folder, journal.folder)
                journal._lock()
        except OSError as error:
            raise journal._unwritable(error) from error
        return journal

    @property
    def id(self) -> str:
        return self.folder.name

    @property
    def path(self) -> Path:
        return self.folder / FILE_NAME

    @property
    def stored(self) -> bool:
        return self._descriptor is not None

    def replay(self) -> Iterator[Record]:
        """Every intact record, in order."""
        self.damaged = offset = 0
        if self.stored:
            with self.path.open("rb", buffering=1 << 18) as file:
                for line in file:
                    self._torn = not line.endswith(b"\n")
                    # A power cut can leave a run of NULs with whole records on either side of it.
                    holed = b"\0" in line
                    self.damaged += holed
                    for piece in line.split(b"\0") if holed else (line,):
                        if record := self._salvage(piece, offset + (line.find(piece) if holed else 0)):
                            yield record
                    offset += len(line)
        yield from list(self._early.values())

    def read(self, n: int) -> Record:
        if n in self._early:
            return self._early[n]
        if self._descriptor is None or n not in self._spans:
            raise KioskError(f"Record {n} is not in this conversation's journal.")
        offset, size = self._spans[n]
        return _decode(os.pread(self._descriptor, size, offset), self.folder)

    def keep(self) -> None:
        """Store it now, though it has no prompt."""
        try:
            self._flush_early()
        except OSError as error:
            raise self._unwritable(error) from error

    def append(self, record: Record) -> None:
        """Number the record and hand it to the system, after which it survives `kill -9`."""
        record.n, record.at = self._last + 1, round(time.time(), 3)
        try:
            if self.stored or isinstance(record, Prompt):
                self._flush_early()
                self._write(record)
            else:
                self._early[record.n] = record
        except OSError as error:
            if isinstance(record, Prompt | Sent | CallStart):  # nothing new starts unrecorded
                raise self._unwritable(error) from error
            self._early[record.n] = record  # it has happened, so it waits for room
        self._last = record.n

    def sync(self) -> None:
        """Wait until what was appended survives a power cut too."""
        if self._descriptor is not None:
            try:
                os.fsync(self._descriptor)
            except OSError as error:
                raise self._unwritable(error) from error

    def close(self) -> None:
        if self._descriptor is not None:
            with contextlib.suppress(OSError):
                self._flush_early()
            os.close(self._descriptor)
            self._descriptor = None

    def _lock(self) -> None:
        descriptor = os.open(self.path, os.O_RDWR | os.O_APPEND | os.O_CREAT, 0o600)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            os.close(descriptor)
            raise
        self._descriptor = descriptor

    def _flush_early(self) -> None:
        if not self.stored:
            make_private(self.folder)
            self._lock()
        for n in list(self._early):
            self._write(self._early[n])
            del self._early[n]

    def _write(self, record: Record) -> None:
        assert self._descriptor is not None
        line = self._encode(record)
        rest = (b"\n" if self._torn else b"") + line + b"\n"
        size = os.lseek(self._descriptor, 0, os.SEEK_END)
        try:
            while rest:
                rest = rest[os.write(self._descriptor, rest) :]
        except OSError:
            os.ftruncate(self._descriptor, size)
            raise
        self._torn = False
        self._spans[record.n] = (os.lseek(self._descriptor, 0, os.SEEK_CUR) - len(line) - 1, len(line))

    def _encode(self, record: Record) -> bytes:
        kind = type(record)
        values = {"type": kind.__name__} | {name: getattr(record, name) for name in _FIELDS[kind]}
        line = to_json(values)
        if len(line) <= BLOB_BYTES:
            return line
        blobs = {}
        for name, value in list(values.items()):
            if len(data := to_json(value)) > BLOB_BYTES // 4:
                blobs[name] = hashlib.sha256(data).hexdigest()
                path = make_private(self.folder / "blobs") / blobs[name]
                if not path.exists():
                    replace_file(path, data, 0o600)
                del values[name]
        return to_json(values | {"blobs": blobs})

    def _salvage(self, piece: bytes, offset: int) -> Record | None:
        try:
            record = _decode(piece, self.folder)
        except (ValueError, TypeError, KeyError, AttributeError, OSError, RecursionError):
            self.damaged += bool(piece.strip())
            return None
        self._spans[record.n] = (offset, len(piece))
        self._last = max(self._last, record.n)
        return record

    def _unwritable(self, error: OSError) -> KioskError:
        return KioskError(
            f"Cannot save this conversation in {self.folder.parent}: {error.strerror or error}. "
            "Free some space there, or set XDG_DATA_HOME to a folder that you can write to."
        )


def _decode(line: bytes, folder: Path) -> Record:
    values = _parse(line.decode().removeprefix("\ufeff"))
    if values["type"] == Header.__name__ and values["format"] > FORMAT:
        raise KioskError(f"Kiosk {values['version']} wrote this conversation. Upgrade Kiosk to open it.")
    for name, digest in values.pop("blobs", {}).items():
        values[name] = json.loads((folder / "blobs" / digest).read_bytes())
    record: Record = _KINDS[values.pop("type")](**values)
    placed = record.n < 10**8 and (record.to if isinstance(record, Rewind) else 0) in range(record.n)
    if not (placed and all(isinstance(values.get(name, ""), str) for name in ("model", "style"))):
        raise ValueError("no fold would notice, and it would hang or fail later")
    return record
