"""Workflow."""

import asyncio
import contextlib
import json
import os
import re
import time
from dataclasses import replace
from pathlib import Path

from kiosk_tui.contracts.access import Access
from kiosk_tui.contracts.diffs import all_new
from kiosk_tui.contracts.text import Json, decode, text_block, to_json
from kiosk_tui.contracts.tool import Delegator, Outcome, Progress, Tool, ToolError, Workspace
from kiosk_tui.contracts.work import Errand, Work
from kiosk_tui.integrations.scripts import check_syntax
from kiosk_tui.permissions.policy import judge
from kiosk_tui.store.atomic import replace_file
from kiosk_tui.store.folders import claude_folder, make_private
from kiosk_tui.tools.files import load
from kiosk_tui.tools.paths import Target, absolute
from kiosk_tui.tools.schema import STRING, inputs
from kiosk_tui.tools.workflow_run import Conductor, Run

MAX_SCRIPT = 250_000  # characters
_SOURCES = ("script", "name", "scriptPath", "resumeFromRunId")


def saved_workflows(root: Path) -> list[Path]:
    """The project's, which win, and then the user's. Those in JavaScript are among them."""
    folders = dict.fromkeys((root / ".claude", claude_folder()))
    return [path for folder in folders for path in sorted(folder.glob("workflows/*.*"))]


class Workflow(Tool):
    name = "Workflow"
    main_input = "name"
    deferred = True
    schema = inputs({}, dict.fromkeys(_SOURCES, STRING) | {"args": {}})

    def __init__(self, workspace: Workspace, subagents: Delegator) -> None:
        super().__init__(workspace)
        self._subagents = subagents
        self._works: dict[str, Work] = {}  # by run

    def target(self, input: Json) -> str:
        if not input.get("script"):
            return (self._path(input) or self._earlier(input)).name
        heading = input.get("name") or "".join(re.findall(r"\A\s*#(.*)", input["script"]))
        return ("-".join(re.findall(r"\w+", heading)).lower()[:50] or "workflow") + ".py"

    def access(self, input: Json) -> Access:
        """A read that is allowed is left out, or the gate would take the whole call for a read."""
        if (path := self._path(input)) is None:
            return Access(self.name, input)
        is_users = path.parent == claude_folder() / "workflows" and self.workspace.may_read(path)
        free = is_users or self._allows(Access("Read", reads=(path,)))
        return Access(self.name, input, reads=() if free else (path,))

    async def preview(self, input: Json) -> str:
        run = await self._checked(input)
        given = f"args: {json.dumps(run.args, ensure_ascii=False)}\n" * (run.args is not None)
        return all_new(run.script) + given

    async def run(self, input: Json, progress: Progress) -> Outcome:
        run = await self._checked(input)
        conductor = Conductor(run, self.workspace, self._delegate)
        saved = make_private(conductor.folder) / "run.json"
        await asyncio.to_thread(replace_file, saved, to_json(vars(run)), 0o600)
        self._works[run.id] = work = self.workspace.background.start("workflow", run.name, conductor.conduct)
        text = f"Started {work.id}, which will report: do not poll. Its resumeFromRunId is {run.id}."
        return Outcome([text_block(text)], f"{work.id} started")

    async def _delegate(self, errand: Errand) -> Outcome:
        about = {"subagent_type": errand.type or "general-purpose", "model": errand.model}
        if not self._allows(Access("Agent", about, harmless=True)):
            raise ToolError(f"A permission rule keeps workflows from starting {about['subagent_type']}.")
        return await self._subagents.run(errand, lambda _: None)

    def _allows(self, access: Access) -> bool:
        assert self.workspace.policy
        return judge(access, self.workspace.policy()).decision == "allow"

    async def _checked(self, input: Json) -> Run:
        run = self._earlier(input)
        script = input.get("script") or run.script
        if path := self._path(input):
            data = await asyncio.to_thread(load, Target(path, path.name), self.workspace.root)
            script = decode(data)
        if not script.strip() or len(script) > MAX_SCRIPT:
            raise ToolError(
                f"Give a script of 1 to {MAX_SCRIPT:,} characters, or its `scriptPath` or `name`."
            )
        script = re.sub(r"\r\n?", "\n", script)  # Python ends a line there, so the prompt must too
        await check_syntax(script)
        return replace(run, name=self.target(input), script=script, args=input.get("args", run.args))

    def _earlier(self, input: Json) -> Run:
        if not (id := input.get("resumeFromRunId")):
            return Run(f"wf_{os.urandom(4).hex()}", time.time())
        if id in self._works and not self._works[id].ended:
            raise ToolError(f"{id} is still running. Wait for its report, or stop it first.")
        with contextlib.suppress(OSError, ValueError, TypeError):
            if re.fullmatch(r"wf_\w+", id):
                return Run(**json.loads((self.workspace.spill_folder.parent / id / "run.json").read_bytes()))
        raise ToolError(f"This project has no run {id}. Give the id that Workflow returned.")

    def _path(self, input: Json) -> Path | None:
        if input.get("script"):
            return None
        if spelled := input.get("scriptPath"):
            return absolute(spelled, self.workspace.root)
        if not (name := input.get("name")):
            return None
        saved = [path for path in saved_workflows(self.workspace.root) if path.suffix.lower() == ".py"]
        for path in saved:
            if name.casefold() in (path.stem.casefold(), path.name.casefold()):
                return path
        names = ", ".join(sorted({path.stem for path in saved})) or "none"
        raise ToolError(f"No Python workflow is named {name}; JavaScript ones cannot run. Saved: {names}.")
