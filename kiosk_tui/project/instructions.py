"""The instructions that are in force in a conversation, kept true to the disk."""

import contextlib
import os
import stat
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

from kiosk_tui.contracts.errors import KioskError
from kiosk_tui.permissions.copies import originals
from kiosk_tui.project import saved
from kiosk_tui.project.memory import INDEX, memory_folder
from kiosk_tui.project.places import below, lineage
from kiosk_tui.project.settings import Settings
from kiosk_tui.project.survey import FOR_FOLDER, FOR_RULE, Criteria, State, Survey, WaitingRule, as_path
from kiosk_tui.project.survey import InstructionFile as InstructionFile
from kiosk_tui.project.touched import Touched

WATCHED_SUBFOLDERS = 128  # the latest touched; a file created in an older one shows at the next request


def _watchable(folder: str) -> bool:
    """Not a folder that all users share, such as /tmp: it is busy, and no place for instructions."""
    try:
        mode = os.stat(folder).st_mode
    except OSError:
        return False
    return stat.S_ISDIR(mode) and not mode & stat.S_ISVTX


class Instructions:
    def __init__(self, root: Path, *, trusted: bool, may_read: Callable[[Path], bool]) -> None:
        """`root` is a real path. `trusted` admits any file from outside, until `configure` narrows it."""
        self._root = str(root)
        self._criteria = Criteria(may_read, permits=lambda _: trusted)
        self._state = State(self._root)
        self._stale = True
        self._files: list[InstructionFile] = []
        self._folders: set[Path] = set()
        self.waiting: list[WaitingRule] = []
        self.problems: list[str] = []
        self.faulty: dict[Path, str] = {}  # the real path and the label of each file with a problem

    def configure(self, settings: Settings) -> None:
        """Follow these settings, and ask `may_read` afresh, from the next refresh."""
        folder = memory_folder(settings, Path(self._root))
        self._criteria = replace(
            self._criteria,
            permits=settings.permits,
            excludes=settings.excludes,
            own_excludes=settings.own_excludes,
            kinds=settings.instruction_files,
            memory_index=str(folder / INDEX) if folder else None,
        )
        self._stale = True

    def refresh(self) -> list[InstructionFile]:
        """All that is in force now, in order."""
        if self._state.disk.update() or self._stale or self._state.touched.newly_matched():
            self._survey()
        return list(self._files)

    def touch(self, paths: Iterable[Path]) -> None:
        """Bring the rules and the subfolder instructions for these paths into force."""
        for path in paths:
            ours = [each for each in map(Path, originals(str(path))) if each.is_relative_to(self._root)]
            self._stale |= self._state.touched.add(ours[-1] if ours else path)

    def matches(self, patterns: Iterable[str]) -> bool:
        """Whether a touched path has matched these globs, read as a rule's `paths` at the root."""
        globs = tuple(patterns)
        return bool(globs) and self._state.touched.matches(globs)

    def subfolders(self) -> list[Path]:
        """The touched folders below the root, parents first. One that was only mentioned may not exist."""
        return [as_path(folder) for folder in self._state.touched.folders]

    def preview(self, path: Path) -> list[InstructionFile]:
        """What touching this path adds to the files that always apply. Nothing is loaded."""
        state = State(self._root)
        state.last_good.update(self._state.last_good)
        always = Survey(self._criteria, state).files
        state.touched.add(path)
        return [file for real, file in Survey(self._criteria, state).files.items() if real not in always]

    def restore(self, loaded: dict[Path, str]) -> None:
        """Keep in force what an earlier run had loaded lazily. `loaded` gives each file's `why`."""
        for path, why in loaded.items():
            if why.startswith(FOR_RULE):
                self._state.restored[str(path)] = why
                self.touch([Path(os.path.expanduser(why.removeprefix(FOR_RULE)))])
            elif why.startswith(FOR_FOLDER):
                self._state.touched.add_folder(str(Path(self._root, why.removeprefix(FOR_FOLDER))))
        self._stale = True

    def forget_touched(self) -> None:
        """Make all that was loaded lazily wait for its next trigger."""
        self._state.touched = Touched(self._root)
        self._state.restored.clear()
        self._stale = True

    def folders(self) -> set[Path]:
        """The existing folders to watch, not recursively, as of the last refresh."""
        return self._folders

    def _survey(self) -> None:
        survey = Survey(self._criteria, self._state)
        self._stale = False
        self._files = list(survey.files.values())
        self.waiting = list(survey.waiting.values())
        self.problems, self.faulty = survey.problems, survey.faulty
        nearby = [*lineage(self._root), *list(self._state.touched.folders)[-WATCHED_SUBFOLDERS:]]
        watched = [folder for folder in nearby if self._state.disk.ask(_watchable, folder)]
        self._folders = {as_path(folder) for folder in (self._root, *survey.folders, *watched)}
        for grant, folder in survey.outside.items():
            if below(folder, self._root) and not self._criteria.permits(grant):
                with contextlib.suppress(KioskError):  # loading the settings reports a damaged file
                    saved.note_subfolder(Path(self._root), folder)
