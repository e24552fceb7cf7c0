"""One run of a workflow: the agents that its script asks for, their saved answers, and its progress."""

import asyncio
import contextlib
import hashlib
import json
import re
from collections import Counter, defaultdict, deque
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass, replace

from kiosk_tui.context.items import opening
from kiosk_tui.contracts.text import Json, prompt, to_json
from kiosk_tui.contracts.tool import Outcome, ToolError, Workspace
from kiosk_tui.contracts.work import Errand, Work
from kiosk_tui.integrations.scripts import run_script
from kiosk_tui.model.message import text_of
from kiosk_tui.store.atomic import replace_file
from kiosk_tui.tools.agent import AT_ONCE
from kiosk_tui.tools.output import bounded
from kiosk_tui.tools.schema import STRING, check_input, inputs

MAX_AGENTS = 1_000
MAX_CALL = 1_000_000  # characters
MATCH_SECONDS = 1.0
SHOWN = 20  # phases, and lines of the log
_OPTIONS = dict.fromkeys(("label", "type", "model", "phase"), STRING) | {"schema": {"type": "object"}}


@dataclass(frozen=True)
class Run:
    id: str
    started: float
    name: str = ""
    script: str = ""
    args: object = None


class _Failed(Exception):
    """An agent gave no usable answer, so the script gets None."""


class Conductor:
    def __init__(self, run: Run, workspace: Workspace, delegate: Callable[[Errand], Awaitable[Outcome]]):
        self._run, self._workspace, self._delegate = run, workspace, delegate
        self.folder = workspace.spill_folder.parent / run.id  # where the model may read
        self._phase = ""
        self._tally: defaultdict[str, Counter[str]] = defaultdict(Counter)  # by phase
        self._asked: Counter[str] = Counter()
        self._log: deque[str] = deque(maxlen=SHOWN)
        self._slots = asyncio.Semaphore(
            AT_ONCE
        )  # or the conversation's own agent would queue behind them all
        self._agents: list[asyncio.Task[object]] = []

    async def conduct(self, work: Work) -> str:
        self._work, run = work, self._run
        host = {"_agent": self._start, "_phase": self._enter, "_print": lambda _, text: self._show(text)}
        self._show()
        try:
            result = await run_script(run.script, run.args, run.started, host)
        except ToolError as error:
            raise ToolError(f"{error}\n\n{work.detail}") from None
        finally:  # Monty leaves running what the script no longer waits for
            for task in self._agents:
                task.cancel()
            await asyncio.gather(*self._agents, return_exceptions=True)
        result = await bounded(result, self._workspace.spill_folder)
        return f"{result}\n\n{work.detail}\nEach agent's answer is a file in {self.folder}"

    async def _start(self, request: str) -> object:
        if len(self._agents) >= MAX_AGENTS or len(request) > MAX_CALL:
            raise ToolError(f"A run may have {MAX_AGENTS:,} agents, each given {MAX_CALL:,} characters.")
        call = check_input(inputs({"prompt": STRING}, _OPTIONS), json.loads(request))
        self._agents.append(asyncio.create_task(self._agent(call, call.get("phase", self._phase))))
        return await self._agents[-1]

    async def _agent(self, call: Json, phase: str) -> object:
        asked = to_json([call.get(name) for name in ("prompt", "type", "model", "schema")])
        self._asked[digest := hashlib.sha256(asked).hexdigest()[:24]] += 1  # asking twice makes two agents
        saved, tally = self.folder / f"{digest}-{self._asked[digest]}.json", self._tally[opening(phase)]
        with contextlib.suppress(OSError, ValueError):
            answer = json.loads(saved.read_bytes())["answer"]
            tally.update(reused=1)
            self._show()
            return answer
        label = opening(call.get("label") or call["prompt"], 60)
        errand = Errand(call["prompt"], label, call.get("type", ""), call.get("model"), parent=self._work)
        tally.update(unfinished=1)
        self._show()
        try:
            answer = await (self._shaped(errand, call["schema"]) if "schema" in call else self._ask(errand))
        except _Failed as failure:
            tally.update(unfinished=-1, failed=1)
            self._show(f"{label} failed: {opening(str(failure), 200)}")
            return None
        await asyncio.to_thread(replace_file, saved, to_json({"label": label, "answer": answer}), 0o600)
        tally.update(unfinished=-1, done=1)
        self._show()
        return answer

    async def _ask(self, errand: Errand) -> str:
        async with self._slots:
            outcome = await self._delegate(errand)
        if outcome.status != "ok":
            raise _Failed(text_of(outcome.content))
        return text_of(outcome.content)

    async def _shaped(self, errand: Errand, schema: Json) -> object:
        read = await asyncio.to_thread(_reader, schema)
        shape = f"\n\n{prompt('workflow-schema')}\n{json.dumps(schema)}"
        report = await self._ask(replace(errand, task=errand.task + shape))
        try:
            return await asyncio.to_thread(read, report)
        except _Failed as fault:  # the work is done and may have changed files, so only the report is redone
            task = f"Restate this report, adding no facts and calling no tool. {fault}\n\n{report}{shape}"
        return await asyncio.to_thread(read, await self._ask(replace(errand, task=task)))

    def _enter(self, title: str) -> None:
        self._phase = opening(title)
        self._show()

    def _show(self, news: str = "") -> None:
        self._log += (line[:300] for line in news[-300 * SHOWN :].splitlines())
        phases = [f"{name or 'Agents'}: {_counts(tally)}" for name, tally in [*self._tally.items()][-SHOWN:]]
        total = _counts(sum(self._tally.values(), Counter()))
        self._work.doing = " · ".join(filter(None, [self._phase, total]))
        self._work.detail = "\n".join([f"Run {self._run.id}", *phases, *self._log])
        self._workspace.background.changed()


def _counts(tally: Counter[str]) -> str:
    return ", ".join(f"{number:,} {state}" for state, number in sorted(tally.items()) if number)


def _reader(schema: Json) -> Callable[[str], object]:
    """A function from a report to the JSON in it."""
    import regex
    from jsonschema import Draft202012Validator, SchemaError, ValidationError, validators
    from referencing import Registry

    def vet(node: Json) -> Json:
        """With either key the library would use `re`, which can hold the whole process for ever."""
        if "patternProperties" in node:
            raise ToolError("`schema` cannot have patternProperties. Use propertyNames.")
        return {key: value for key, value in node.items() if key != "$schema"}

    def match(_: object, pattern: str, value: object, __: object) -> Iterator[ValidationError]:
        if isinstance(value, str) and not regex.search(
            pattern, value, timeout=MATCH_SECONDS, concurrent=True
        ):
            yield ValidationError(f"{value!r:.100} does not match {pattern}")

    try:
        Draft202012Validator.check_schema(schema := json.loads(json.dumps(schema), object_hook=vet))
    except SchemaError as error:
        raise ToolError(f"`schema` is not a JSON Schema: {error.message}") from None
    timed = validators.extend(Draft202012Validator, {"pattern": match})  # type: ignore[no-untyped-call]
    validator = timed(schema, registry=Registry())  # the default one fetches a `$ref`

    def read(report: str) -> object:
        fenced = re.search(r"^```(?:json)?\n(.*?)^```", report, re.DOTALL | re.MULTILINE)
        try:
            validator.validate(value := json.loads(fenced[1] if fenced else report))
        except (ValueError, RecursionError, TimeoutError, ValidationError) as error:
            raise _Failed(f"The report does not fit the schema: {opening(str(error), 300)}") from None
        return value

    return read
