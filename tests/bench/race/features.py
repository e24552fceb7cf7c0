"""One scenario for each feature. An agent that lacks the feature gives no figure."""

from __future__ import annotations

import itertools
import json
import shutil
import statistics
import subprocess
import sys
import sysconfig
import time
from collections.abc import Callable, Sequence
from dataclasses import replace

from agents import Call
from course import (
    END,
    SUMMARY,
    Figures,
    Run,
    asks_for_summary,
    is_main,
    key_delays,
    main_exchanges,
    markdown,
    p95,
    require,
    source_excerpts,
    submit,
)
from standin import Exchange, Json, Reply, StandIn

ERRAND = "report-on-module"


def calling(calls: Sequence[Call]) -> Callable[[Json], Reply]:
    replies = iter([Reply("Next.", call) for call in calls])

    def script(request: Json) -> Reply:
        if not is_main(request):
            return Reply("Modules")
        if ERRAND in json.dumps(request["messages"][0]):
            return Reply("The module is sound.")
        return Reply(SUMMARY) if asks_for_summary(request) else next(replies, Reply(f"Done {END}"))

    return script


def headless(run: Run, script: Callable[[Json], Reply]) -> list[Exchange]:
    with StandIn(script) as model:
        run.ask_headless(model, timeout=300)
        return main_exchanges(model)


def on_screen(run: Run, script: Callable[[Json], Reply]) -> list[Exchange]:
    with run.open(script) as (terminal, model, _):
        time.sleep(3)
        since, _ = submit(terminal)
        require(terminal.wait_for(END, since, 120), "the turn never ended", terminal)
        return main_exchanges(model)


def timed(
    run: Run, name: str, calls: Callable[[], Sequence[Call]], proof: Callable[[bytes], bool]
) -> Figures:
    """The median time from a reply that calls the tool to the request that holds its result."""
    figures = {}
    for label, drive in ((f"{name}, ms", on_screen), (f"{name} with -p, ms", headless)):
        exchanges = [
            each for each in drive(run, calling(calls())) if each.reply.tool or END in each.reply.text
        ]
        if not proof(exchanges[-1].raw):
            raise RuntimeError(f"{name} did not work:\n{json.loads(exchanges[-1].raw)['messages'][-2:]}")
        gaps = [1000 * (b.arrived - a.finished) for a, b in itertools.pairwise(exchanges)]
        figures[label] = statistics.median(gaps)
    return figures


def allowed(run: Run, *flags: str) -> Run:
    return replace(run, agent=replace(run.agent, flags=[*run.agent.allow, *flags, *run.agent.flags]))


def big_tree(run: Run) -> None:
    """The standard library, once for each unit of scale: about 2,000 files a time."""
    skipped = shutil.ignore_patterns("site-packages", "__pycache__", "*.so", "*.a")
    for copy in range(max(1, int(run.scale))):
        shutil.copytree(sysconfig.get_path("stdlib"), run.project / f"lib{copy}", ignore=skipped)
    identity = ["-c", "user.name=race", "-c", "user.email=race@example.org", "-c", "gc.auto=0"]
    for arguments in (["add", "-A"], [*identity, "commit", "-qm", "start"]):
        subprocess.run(["git", *arguments], cwd=run.project, check=True, capture_output=True)


def edit(run: Run) -> Figures:
    path, count = run.project / "module.py", 20

    def calls() -> list[Call]:
        path.write_text(f"{source_excerpts(run.rng, 1, int(300 * min(run.scale, 3)))[0]}# revision 0.\n")
        edits = [run.agent.edit(str(path), f"# revision {n}.", f"# revision {n + 1}.") for n in range(count)]
        return [run.agent.read(str(path)), *edits]

    return timed(allowed(run), "edit", calls, lambda _: f"# revision {count}." in path.read_text())


def shell(run: Run) -> Figures:
    """A command that writes, in a big tree: Kiosk takes a checkpoint around it."""
    big_tree(run)
    calls = [run.agent.shell(f"touch made{n} && seq 70{n} 70{n}") for n in range(20)]
    return timed(allowed(run), "shell command", lambda: calls, lambda _: (run.project / "made19").exists())


def grep(run: Run) -> Figures:
    big_tree(run)
    words = ["heappushpop", "nlargest", "urlsplit", "b32decode", "TopologicalSorter"] * 2
    calls = [(run.agent.grep, {"pattern": word}) for word in words]
    return timed(allowed(run), "Grep in a big tree", lambda: calls, lambda raw: b"graphlib" in raw)


def subagents(run: Run) -> Figures:
    if not (delegate := run.agent.delegate):
        return {}
    calls = [delegate(f"{ERRAND} {n}") for n in range(10)]
    return timed(allowed(run), "subagent", lambda: calls, lambda raw: b"The module is sound" in raw)


def mcp(run: Run) -> Figures:
    if not run.agent.mcp:
        return {}
    file, configuration, tool = run.agent.mcp([sys.executable, "-m", "mcp_server_time"])
    (run.project / file).write_text(json.dumps(configuration))
    flags = [f"--mcp-config={file}"] * (file == "servers.json")
    calls = [(tool, {"timezone": "Europe/Paris"})] * 20
    return timed(allowed(run, *flags), "MCP call", lambda: calls, lambda raw: b"is_dst" in raw)


def hooks(run: Run) -> Figures:
    if not run.agent.has_hooks:
        return {}
    hook = [{"matcher": "Read", "hooks": [{"type": "command", "command": "cat >> hooked"}]}]
    (run.project / ".claude").mkdir()
    (run.project / ".claude/settings.json").write_text(
        json.dumps({"hooks": {"PreToolUse": hook, "PostToolUse": hook}})
    )
    paths = [run.project / f"module{n}.py" for n in range(20)]
    for path, code in zip(paths, source_excerpts(run.rng, 20, 50), strict=True):
        path.write_text(code)
    calls = [run.agent.read(str(path)) for path in paths]
    return timed(
        allowed(run), "read with two hooks", lambda: calls, lambda _: (run.project / "hooked").exists()
    )


def resume(run: Run) -> Figures:
    """Open a conversation of 100 steps again, and compact it."""
    paths = [run.project / f"module{n}.py" for n in range(int(100 * run.scale))]
    for path, code in zip(paths, source_excerpts(run.rng, len(paths), 60), strict=True):
        path.write_text(code)
    with run.open(calling([run.agent.read(str(path)) for path in paths])) as (terminal, earlier, _):
        since, _ = submit(terminal)
        require(terminal.wait_for(END, since, 30 + len(paths)), "the turn never ended", terminal)
        time.sleep(2)

    def script(request: Json) -> Reply:
        return Reply(SUMMARY if "summar" in json.dumps(request["messages"][-2:]).lower() else "Modules")

    again = replace(run, agent=replace(run.agent, flags=[*run.agent.flags, "--continue"]))
    with again.open(script) as (terminal, model, _):
        model.cache = earlier.cache
        require(terminal.wait_for(END, 0, 60), "the conversation never showed", terminal)
        shown = time.monotonic() - terminal.started
        time.sleep(3)
        terminal.type("/compact")
        time.sleep(0.5)
        cpu = terminal.cpu_seconds()
        terminal.type("\r")
        time.sleep(4)
        require(bool(main_exchanges(model)), "no summary was asked for", terminal)
        return {
            "resume 100 steps, ms": 1000 * shown,
            "compaction CPU, ms": 1000 * (terminal.cpu_seconds() - cpu),
            "compaction bill, k tokens": sum(each.bill for each in model.exchanges) / 1000,
        }


def swarm(run: Run) -> Figures:
    """Sixteen background agents stream while the user types."""
    if not run.agent.has_hooks or not (delegate := run.agent.delegate):
        return {}
    text = markdown(run.rng, int(15_000 * run.scale))
    errands = [delegate(f"{ERRAND} {n}") for n in range(16)]
    lead = calling([(name, input | {"run_in_background": True}) for name, input in errands])

    def script(request: Json) -> Reply:
        working = is_main(request) and ERRAND in json.dumps(request["messages"][0])
        return Reply(text, chunk_chars=16, chunks_per_second=50) if working else lead(request)

    with allowed(run).open(script) as (terminal, model, _):
        time.sleep(3)
        since, _ = submit(terminal)
        require(terminal.wait_for(END, since, 60), "the agents never started", terminal)
        time.sleep(1)
        delays = key_delays(terminal, 60)
        streaming = sum(each.reply.text == text and not each.finished for each in model.exchanges)
        require(streaming == 16, f"only {streaming} agents were streaming", terminal)
        return {"key delay with 16 agents p95, ms": p95(delays)}


def furnished(run: Run) -> Figures:
    """Launch with nothing, and with 160 skills, 80 rules, 50 agents and 30 hooks."""
    if not run.agent.has_hooks:
        return {}

    def launch() -> tuple[float, float]:
        """Until typed text shows, and until all is drawn."""
        times = [allowed(run).until_drawn() for _ in range(5)]
        return statistics.median(each[0] for each in times), statistics.median(each[1] for each in times)

    empty = launch()
    for pattern, number in (("skills/s{}/SKILL.md", 160), ("rules/r{}.md", 80), ("agents/a{}.md", 50)):
        for n in range(number):
            path = run.project / ".claude" / pattern.format(n)
            path.parent.mkdir(parents=True, exist_ok=True)
            fields = (
                f"paths: [src/{n}/**]" if "rules" in pattern else f"name: n{n}\ndescription: Does job {n}"
            )
            path.write_text(f"---\n{fields}\n---\n{markdown(run.rng, 2000)}")
    hooks = [{"matcher": "Edit", "hooks": [{"type": "command", "command": f"echo {n}"}]} for n in range(30)]
    (run.project / ".claude/settings.json").write_text(json.dumps({"hooks": {"PostToolUse": hooks}}))
    typing, whole = launch()
    return {
        "furnished launch to typing, % of empty": 100 * typing / empty[0],
        "furnished launch to the whole interface, % of empty": 100 * whole / empty[1],
    }


ALL = (furnished, edit, shell, grep, subagents, swarm, mcp, hooks, resume)
