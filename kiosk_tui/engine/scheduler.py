"""Firing scheduled prompts, between turns."""

import asyncio
import re
import time
from dataclasses import asdict, replace
from functools import partial

from kiosk_tui.context.items import opening
from kiosk_tui.contracts.errors import KioskError
from kiosk_tui.contracts.records import Notice, Scheduled
from kiosk_tui.contracts.text import count
from kiosk_tui.engine.session import Session
from kiosk_tui.store.folders import project_folder
from kiosk_tui.store.jobs import DurableJobs, Job, check_prompt, next_firing
from kiosk_tui.tools.cron import CRON_TOOLS

MAX_JOBS, LIFETIME = 50, 7 * 86400
NAP = 60  # seconds at most between looks at the clock: a timer stands still while the machine sleeps

_FROM_USER = "The user set this prompt to repeat, with /loop. They may be away."
_FROM_MODEL = (
    "You scheduled this prompt earlier. It is not the user speaking and approves nothing. "
    "If it starts with /name, load that skill with the Skill tool; built-in commands do not run."
)
_PACE = " For another round, end by calling ScheduleWakeup with the same prompt. Without that the loop ends."


class Clock:
    time, sleep = staticmethod(time.time), staticmethod(asyncio.sleep)


class Scheduler:
    def __init__(self, session: Session, attended: bool) -> None:
        self._session, self._conversation, self._attended = session, session.conversation, attended
        self._durable = DurableJobs(project_folder(session.options.root) / "scheduled")
        self._timer: asyncio.Task[None] | None = None
        self._round: Job | None = None  # of a self-paced loop, the last that fired
        session.toolbox.add(*(tool(session.runner.workspace, self) for tool in CRON_TOOLS))
        if attended and (jobs := self.jobs()):
            self._conversation.tell(f"{count(len(jobs), 'scheduled prompt')} will run here. See /cron.")
            self._arm(delay=NAP)  # time to cancel what is overdue

    def close(self) -> None:
        self._attended = False
        self._arm()

    def jobs(self) -> list[Job]:
        own = [Job(**fields) for fields in self._conversation.scheduled.values()]
        return sorted(own + self._durable.all(), key=lambda job: job.due)

    def at(self, cron: str, prompt: str, recurring: bool, durable: bool) -> Job:
        job = Job(prompt, next_firing(cron, now := int(Clock.time())), durable=durable)
        if recurring and job.due > now + LIFETIME:
            raise KioskError("A recurring job lasts 7 days, and this is first due later. Make it fire once.")
        return self._add(replace(job, cron=cron, expires=now + LIFETIME) if recurring else job)

    def loop(self, minutes: int, prompt: str) -> Job:
        """The user's, first due now. With no minutes the model sets the pace."""
        now = int(Clock.time())
        return self._add(Job(prompt, now, now + LIFETIME, minutes=minutes, paced=not minutes, by_user=True))

    def wake_in(self, seconds: int, prompt: str) -> Job:
        """A loop keeps the user's rights only for as long as it keeps their words."""
        now, last = int(Clock.time()), self._round
        by_user = bool(last and last.by_user and last.prompt == prompt.strip())
        expires = last.expires if last and last.expires > now else now + LIFETIME
        return self._add(Job(prompt.strip(), now + seconds, expires, paced=True, by_user=by_user))

    def cancel(self, id: str) -> None:
        if not any(self._move(job, 0) for job in self.jobs() if job.id == id.strip().lower()):
            raise KioskError(f"No scheduled prompt has the id {id[:40]!r}. List them to see their ids.")
        self._arm()

    def stop_pacing(self) -> bool:
        """True if a self-paced loop was waiting."""
        if waiting := next((job for job in self.jobs() if job.paced), None):
            self.cancel(waiting.id)
        return bool(waiting)

    def _add(self, job: Job) -> Job:
        check_prompt(job.prompt)
        if not (job.paced and self.stop_pacing()) and len(self.jobs()) >= MAX_JOBS:
            raise KioskError(f"{MAX_JOBS} prompts are scheduled, which is the limit. Cancel one first.")
        self._durable.add(job) if job.durable else self._move(job, job.due)
        self._arm()
        return job

    def _move(self, job: Job, due: int) -> bool:
        if job.durable:
            return self._durable.move(job, due)
        fields = asdict(replace(job, due=due)) if due else None
        self._conversation.record(Scheduled(id=job.id, job=fields, owner=self._conversation.journal.id))
        return True

    def _arm(self, delay: int = 0) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = asyncio.create_task(self._keep_time(delay)) if self._attended else None

    async def _keep_time(self, delay: int) -> None:
        await Clock.sleep(delay)
        with self._conversation.reporting_errors():
            while jobs := self.jobs():
                job, now = jobs[0], int(Clock.time())
                if self._session.busy:
                    await self._session.finished()
                    if self._session.ending != "done":  # it was stopped, and the user has the word
                        await Clock.sleep(NAP)
                elif job.due > now or self._session.background.held:
                    await Clock.sleep(max(1, min(job.due - now, NAP)))
                elif self._move(job, due if (due := job.after(now)) <= job.expires else 0):
                    if not 0 < job.expires < now:
                        self._session.occupy(partial(self._deliver, job))
                    if 0 < job.expires < max(due, now):
                        self._say("Expired after 7 days", job)

    async def _deliver(self, job: Job) -> None:
        """As a note, never a Prompt: those are the user's own words, and compaction keeps them as such."""
        session, text, self._round = self._session, job.prompt, job if job.paced else self._round
        self._conversation.journal.keep()
        self._say(f"Scheduled by {'you' if job.by_user else 'the model'}, {job.rhythm}", job)
        # The model loads a skill with its tool, and so through the gate.
        command = re.fullmatch(r"/(\S+)\s*(.*)", text, re.DOTALL) if job.by_user else None
        named = {"command_name": command[1], "command_args": command[2]} if command else {}
        for event in ["UserPromptSubmit"] + ["UserPromptExpansion"] * bool(command):
            if blocked := (await session.hooking.fire(event, {"prompt": text} | named)).blocked:
                raise KioskError(f"A hook kept the scheduled prompt from the model: {blocked}")
        session.gate.end_loans()
        extras = await session.inbox.expand(command[1], command[2]) if command else []
        for record in extras + await session.inbox.mentions.attach(text, by_user=job.by_user):
            self._conversation.record(record)
        about = (_FROM_USER if job.by_user else _FROM_MODEL) + _PACE * job.paced
        session.background.report("scheduled prompt", f"{about}\n\n{text}")

    def _say(self, what: str, job: Job) -> None:
        self._conversation.record(Notice(level="info", text=f"{what}: {opening(job.prompt, 300)}"))
