"""File contents by id, in SQLite: it takes turns between processes, and a whole tree is one file."""

import os
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from kiosk_tui.contracts.errors import KioskError
from kiosk_tui.store.checkpoints.disk import content_id
from kiosk_tui.store.folders import make_private

if TYPE_CHECKING:
    from sqlite3 import Connection

MAX_BYTES = 2 * 2**30
MAX_DAYS = 30  # since a content was last part of the project or of a change
BATCH_BYTES = 16 * 2**20

# Uses are kept apart, since updating a row rewrites all of it.
_SCHEMA = """
PRAGMA auto_vacuum = FULL;
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS contents (id TEXT PRIMARY KEY, data BLOB);
CREATE TABLE IF NOT EXISTS uses (id TEXT PRIMARY KEY, size INT, used REAL, source BLOB) WITHOUT ROWID;
"""


class Contents:
    """Each operation connects anew, so that any thread may call it and a removed store is noticed."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._path = folder / "contents.sqlite"

    def exists(self) -> bool:
        return os.path.exists(self._path)

    def put(self, items: Iterable[tuple[str, bytes, bytes | None]]) -> None:
        """Store each id and content, with a key to the file that it came from, if there is one."""
        batch, size = [], 0
        for item in items:
            batch.append(item)
            size += len(item[1])
            if size > BATCH_BYTES:
                self._write(batch)
                batch, size = [], 0
        if batch:
            self._write(batch)

    def get(self, id: str) -> bytes | None:
        """None if it is gone or damaged."""
        if not self.exists():
            return None
        with self._open() as database:
            row = database.execute("SELECT data FROM contents WHERE id = ?", (id,)).fetchone()
        return row[0] if row and content_id(row[0]) == id else None

    def renew(self, ids: set[str]) -> set[str]:
        """Count these as used now. Returns those that are gone."""
        if not (ids and self.exists()):
            return ids
        now = time.time()
        with self._open() as database:
            query = "SELECT used FROM uses WHERE id = ?"
            used = {id: row[0] for id in sorted(ids) if (row := database.execute(query, (id,)).fetchone())}
            old = [(now, id) for id, when in used.items() if now - when > 600]  # spares most writes
            database.executemany("UPDATE uses SET used = ? WHERE id = ?", old)
        return ids - used.keys()

    def sources(self) -> dict[bytes, str]:
        with self._open() as database:
            return dict(database.execute("SELECT source, id FROM uses WHERE source NOT NULL"))

    def generation(self) -> int:
        """A number that changes whenever contents are lost."""
        with self._open() as database:
            return int(database.execute("PRAGMA user_version").fetchone()[0])

    def prune(self) -> None:
        if not self.exists():
            return
        oldest = time.time() - MAX_DAYS * 86_400
        with self._open() as database:
            used, size = database.execute("SELECT min(used), total(size) FROM uses").fetchone()
            if used is None or (used >= oldest and size <= MAX_BYTES):
                return
            database.execute("BEGIN IMMEDIATE")
            doomed = database.execute(
                "SELECT id FROM (SELECT id, used, sum(size) OVER (ORDER BY used DESC, id) AS kept FROM uses)"
                " WHERE used < ? OR kept > ?",
                (oldest, MAX_BYTES * 0.8),  # with room to spare, so that it is not needed again at once
            ).fetchall()
            database.executemany("DELETE FROM contents WHERE id = ?", doomed)
            database.executemany("DELETE FROM uses WHERE id = ?", doomed)
            database.execute(_new_generation())

    def _write(self, batch: list[tuple[str, bytes, bytes | None]]) -> None:
        now = time.time()
        with self._open() as database:
            database.executemany("INSERT OR IGNORE INTO contents VALUES (?, ?)", (item[:2] for item in batch))
            database.executemany(
                "REPLACE INTO uses VALUES (?, ?, ?, ?)",
                ((id, len(data), now, source) for id, data, source in batch),
            )

    @contextmanager
    def _open(self) -> Iterator["Connection"]:
        import sqlite3

        try:
            make_private(self.folder)
            with closing(sqlite3.connect(self._path, timeout=15)) as database, database:
                database.execute("PRAGMA synchronous = NORMAL")
                if not database.execute("PRAGMA user_version").fetchone()[0]:
                    self.folder.chmod(0o700)
                    database.executescript(f"{_SCHEMA} {_new_generation()}; COMMIT;")
                yield database
        except (OSError, sqlite3.Error) as error:
            raise KioskError(
                f"Checkpoints cannot be kept in {self.folder}: {getattr(error, 'strerror', error)}. "
                "Check its permissions and free space, or remove it to start afresh."
            ) from error


def _new_generation() -> str:
    return f"PRAGMA user_version = {1 + int.from_bytes(os.urandom(3))}"
