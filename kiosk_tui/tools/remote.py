"""RemoteTrigger: prompts that run in the user's GitHub Actions."""

import asyncio
import re
import shutil
from dataclasses import replace
from pathlib import Path

from kiosk_tui.contracts.access import Access
from kiosk_tui.contracts.text import Json, count, text_block
from kiosk_tui.contracts.tool import Outcome, Progress, ToolError, Workspace
from kiosk_tui.integrations import actions
from kiosk_tui.integrations.processes import Supervisor
from kiosk_tui.project.places import checkouts
from kiosk_tui.store.jobs import check_prompt
from kiosk_tui.tools.changes import Change
from kiosk_tui.tools.output import Capture
from kiosk_tui.tools.read import Read
from kiosk_tui.tools.schema import STRING, check_input, inputs
from kiosk_tui.tools.write import Write

PATIENCE = 60  # seconds for `gh`
_ACTIONS = ["list", "get", "create", "update", "run", "list_runs", "get_run_log"]
_RULES, _DOLLARS = {"type": "array", "items": STRING}, {"type": "number", "minimum": 0.01}
_BODY = inputs(
    {"prompt": STRING}, {"cron": STRING, "model": STRING, "allowed_tools": _RULES, "max_budget_usd": _DOLLARS}
)
_NEXT = " It runs once the user pushes it to the default branch and runs `gh secret set ANTHROPIC_API_KEY`."


class RemoteTrigger(Write):
    name = "RemoteTrigger"
    main_input = "action"
    deferred = True
    schema = inputs(
        {"action": STRING | {"enum": _ACTIONS}}, {"trigger_id": STRING, "session_id": STRING, "body": _BODY}
    )

    @staticmethod
    def obstacle(workspace: Workspace) -> str:
        return "" if shutil.which("gh") else "it needs GitHub's `gh`; install it and run `gh auth login`"

    def access(self, input: Json) -> Access:
        if input["action"] in ("create", "update"):
            return Access(self.name, input, writes=(self._file(input),))
        reads = (self._file(input),) if input["action"] == "get" else ()
        return Access(self.name, input, reads=reads, harmless=input["action"] != "run")

    async def preview(self, input: Json) -> str:
        return await super().preview(input) if input["action"] in ("create", "update") else ""

    def plan(self, input: Json) -> Change:
        path, body = self._file(input), check_input(_BODY, input.get("body", {}))
        if input["action"] == "create" and path.exists():
            raise ToolError(f"{path.name} exists. Update it, or choose another `trigger_id`.")
        check_prompt(body["prompt"])
        text = actions.workflow(path.stem, body, actions.source(self.workspace.setting("schedule.source")))
        change = super().plan({"file_path": str(path), "content": text})
        return replace(change, message=change.message + _NEXT)

    async def run(self, input: Json, progress: Progress) -> Outcome:
        match input["action"]:
            case "list":
                names = sorted(path.stem for path in self._folder().glob("kiosk-*.yml"))
                return Outcome([text_block("\n".join(names) or "None.")], count(len(names), "workflow"))
            case "get":
                return await Read(self.workspace).run({"file_path": str(self._file(input))}, progress)
            case "run":
                return await self._gh("started", "workflow", "run", self._file(input).name)
            case "list_runs":
                fields = "--json=databaseId,status,conclusion,createdAt,url"
                return await self._gh("listed", "run", "list", "--workflow", self._file(input).name, fields)
            case "get_run_log" if input.get("session_id", "").isdecimal():
                return await self._gh("read", "run", "view", input["session_id"], "--log")
            case "get_run_log":
                raise ToolError("Give as `session_id` a run's databaseId, from list_runs.")
        return await super().run(input, progress)

    def _folder(self) -> Path:
        return Path(checkouts(str(self.workspace.root))[0], ".github/workflows")

    def _file(self, input: Json) -> Path:
        if not re.fullmatch(r"[A-Za-z0-9_-]{1,60}", name := input.get("trigger_id", "")):
            raise ToolError("Give a `trigger_id` of up to 60 letters, digits, - and _, such as nightly.")
        return self._folder() / f"kiosk-{name.lower().removeprefix('kiosk-')}.yml"

    async def _gh(self, summary: str, *arguments: str) -> Outcome:
        workspace, supervisor, output = self.workspace, Supervisor(), Capture(self.workspace.spill_folder)
        try:
            job = supervisor.start(["gh", *arguments], workspace.root, workspace.environment, output.add)
            await asyncio.wait([job.exited], timeout=PATIENCE)
            job.drain()
            if not job.exited.done():
                raise ToolError(f"`gh` did not finish in {PATIENCE} seconds. Check the network.")
        finally:
            await supervisor.close()
        output.end()
        if job.exited.result():
            raise ToolError(f"`gh` failed: {await output.text()}")
        return Outcome([text_block(await output.text())], summary)
