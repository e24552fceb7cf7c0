"""Scheduled prompts: when they are due, and where those that outlast a conversation are kept."""

import contextlib
import json
import os
from dataclasses import asdict, dataclass, field
from datetime import datetime
from pathlib import Path

from kiosk_tui.contracts.errors import KioskError
from kiosk_tui.contracts.text import count, to_json
from kiosk_tui.store.atomic import replace_file
from kiosk_tui.store.folders import make_private

MAX_PROMPT = 20_000


@dataclass(frozen=True)
class Job:
    prompt: str
    due: int  # Unix time
    expires: int = 0  # only one that repeats does
    cron: str = ""  # how it repeats: by this, or every so many minutes, or when the model asks again
    minutes: int = 0
    paced: bool = False
    durable: bool = False
    by_user: bool = False
    id: str = field(default_factory=lambda: os.urandom(4).hex())

    def after(self, now: int) -> int:
        """When it is due again, or 0. Counting from now is what keeps missed firings from piling up."""
        if self.cron:
            return next_firing(self.cron, now)
        return now + 60 * self.minutes if self.minutes else 0

    @property
    def rhythm(self) -> str:
        once = "self-paced" if self.paced else "once"
        return self.cron or (f"every {count(self.minutes, 'minute')}" if self.minutes else once)

    def __str__(self) -> str:
        due = f"{datetime.fromtimestamp(self.due):%Y-%m-%d %H:%M}"
        return f"{self.id} · next {due} · {self.rhythm}{' · durable' if self.durable else ''}"


def check_prompt(prompt: str) -> None:
    if not prompt.strip() or len(prompt) > MAX_PROMPT:
        raise KioskError(f"A scheduled prompt has 1 to {MAX_PROMPT:,} characters. Put a long one in a file.")


def next_firing(cron: str, now: int) -> int:
    """In local time."""
    from cronsim import CronSim, CronSimError

    try:
        if len(cron.split()) != 5 or len(cron) > 500:
            raise CronSimError("Give five fields: minute, hour, day of month, month, day of week")
        for moment in CronSim(cron, datetime.fromtimestamp(now)):
            for fold in (0, 1):  # when the clocks go back, an hour comes twice
                if (due := int(moment.replace(fold=fold).timestamp())) > now:
                    return due
        raise CronSimError("No date matches it")
    except CronSimError as error:
        raise KioskError(f"Cannot use the schedule {cron[:100]!r}. {error}.") from None


@dataclass
class DurableJobs:
    """A file a job, with the time due in its name: of the Kiosks that try to move it, one succeeds."""

    folder: Path

    def all(self) -> list[Job]:
        jobs = []
        for path in self.folder.glob("*.json"):
            with contextlib.suppress(OSError, ValueError, TypeError):  # just moved, or no job of ours
                jobs.append(Job(**json.loads(path.read_bytes()), due=int(path.stem.partition("-")[2])))
        return jobs

    def add(self, job: Job) -> None:
        make_private(self.folder)
        kept = {name: value for name, value in asdict(job).items() if name != "due"}
        replace_file(self._path(job, job.due), to_json(kept), 0o600)

    def move(self, job: Job, due: int) -> bool:
        """To 0 removes it. False if another Kiosk came first."""
        path = self._path(job, job.due)
        try:
            path.rename(self._path(job, due)) if due else path.unlink()
        except OSError as error:
            if path.exists():
                raise KioskError(f"Cannot change {path}: {error.strerror}. Check its folder.") from None
            return False
        return True

    def _path(self, job: Job, due: int) -> Path:
        return self.folder / f"{job.id}-{due}.json"
