#!/usr/bin/env python3
"""Races coding agents on the same work against the same scripted model. See docs/performance.md."""

from __future__ import annotations

import argparse
import contextlib
import itertools
import json
import os
import random
import socket
import statistics
import subprocess
import sys
import sysconfig
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from agents import AGENTS, Agent
from standin import BYTES_PER_TOKEN, Exchange, Json, Reply, StandIn
from terminal import Terminal

Figures = dict[str, float]

PROMPT = "walk through the modules"
END = "Ѩ"  # one rare character: styling cannot split it and nothing else draws it
PROBE_KEYS = [chr(code) for code in range(0x410, 0x450)]


@dataclass
class Run:
    """One agent in one scratch project."""

    agent: Agent
    project: Path
    home: Path
    rng: random.Random
    scale: float

    @contextlib.contextmanager
    def open(self, script: Callable[[Json], Reply]) -> Iterator[tuple[Terminal, StandIn, float]]:
        """Launch the interface; yield once it shows typed text, with the seconds that took."""
        with StandIn(script) as model:
            command, env = self.agent.prepare(self.home, self.project, model.url)
            with Terminal(command, self.project, env) as terminal:
                typed = 0
                while not terminal.wait_for("Ѫ", 0, 0.01):
                    require(time.monotonic() < terminal.started + 30, "never showed typed text", terminal)
                    terminal.type("Ѫ")
                    typed += 1
                ready = time.monotonic() - terminal.started
                erase(terminal, typed)
                yield terminal, model, ready


def require(condition: bool, failure: str, terminal: Terminal) -> None:
    if not condition:
        raise RuntimeError(f"{failure}\n{terminal.screen()}")


def erase(terminal: Terminal, count: int) -> None:
    for _ in range(count):
        terminal.type("\x7f")
        time.sleep(0.005)


def submit(terminal: Terminal) -> tuple[int, float]:
    """Type the prompt and press Enter; return the output offset and the time of the press."""
    terminal.type(PROMPT)
    time.sleep(0.4)  # an Enter right behind a burst of keys is taken for part of a paste
    mark = len(terminal.output), time.monotonic()
    terminal.type("\r")
    return mark


def key_delays(terminal: Terminal, count: int) -> list[float]:
    """Milliseconds from each key press until the character is drawn."""
    delays = []
    for key in PROBE_KEYS[:count]:
        since, pressed = len(terminal.output), time.monotonic()
        terminal.type(key)
        require(terminal.wait_for(key, since, 20), "a typed key never showed", terminal)
        delays.append(1000 * (time.monotonic() - pressed))
        time.sleep(0.113)
    return delays


def p95(values: list[float]) -> float:
    return statistics.quantiles(values, n=20, method="inclusive")[-1]


def is_main(request: Json) -> bool:
    """Tell the agent's own loop from side requests such as title generation."""
    return bool(request.get("tools"))


def asks_for_summary(request: Json) -> bool:
    """Recognise a compaction request: a long history that ends in an order to summarise."""
    last = [message["content"] for message in request["messages"] if message["role"] == "user"][-1]
    text = last if isinstance(last, str) else "".join(block.get("text", "") for block in last)
    return len(request["messages"]) > 20 and "summar" in text.lower()


def main_exchanges(model: StandIn) -> list[Exchange]:
    return [exchange for exchange in model.exchanges if exchange.reply.text != "Modules"]


def answer(reply: Reply) -> Callable[[Json], Reply]:
    return lambda request: reply if is_main(request) else Reply("Modules")


def source_excerpts(rng: random.Random, count: int, lines: int) -> list[str]:
    """Real Python: excerpts of the standard library."""
    modules = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    texts = [path.read_text("ascii", "ignore").splitlines(keepends=True) for path in modules]
    texts = [text for text in texts if len(text) > 3 * lines]
    starts = [(text, rng.randrange(len(text) - lines)) for text in rng.choices(texts, k=count)]
    return ["".join(text[start : start + lines]) for text, start in starts]


def markdown(rng: random.Random, chars: int) -> str:
    """A long answer: headings, prose, lists, fenced code and tables."""
    sentence = "the order is read from a queue then `validate()` checks **each** line before payment"
    words = sentence.split()

    def prose(count: int) -> str:
        return " ".join(rng.choices(words, k=count))

    text = ""
    for code in source_excerpts(rng, chars // 1000 + 1, 16):
        items = "".join(f"- {prose(9)}\n" for _ in range(4))
        rows = "".join(f"| {prose(2)} | {prose(4)} |\n" for _ in range(3))
        text += f"## {prose(3)}\n\n{prose(70)}\n\n{items}\n```python\n{code}```\n\n"
        text += f"| step | note |\n|---|---|\n{rows}\n"
        if len(text) > chars:
            break
    return text


def start(run: Run) -> Figures:
    """Launch, ask at once, then sit idle."""
    with run.open(answer(Reply(f"Hello {END}"))) as (terminal, model, ready):
        since, pressed = submit(terminal)
        require(terminal.wait_for(END, since, 60), "no answer", terminal)
        answered = time.monotonic() - pressed
        time.sleep(3)
        cpu = terminal.cpu_seconds()
        time.sleep(4)
        usage = main_exchanges(model)[0].usage
        return {
            "launch to typing, ms": 1000 * ready,
            "first Enter to answer, ms": 1000 * answered,
            "idle CPU, %": 100 * (terminal.cpu_seconds() - cpu) / 4,
            "memory at rest, MiB": terminal.memory_mib(),
            "tokens before any work": sum(n for name, n in usage.items() if "input" in name),
        }


def one_shot(run: Run) -> Figures:
    """One headless prompt, whole process."""
    with StandIn(answer(Reply(f"Hello {END}"))) as model:
        command, env = run.agent.prepare(run.home, run.project, model.url)
        command[1:1] = run.agent.one_shot
        began = time.monotonic()
        done = subprocess.run(
            [*command, PROMPT], cwd=run.project, env=env,
            stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=120,
        )  # fmt: skip
        if END not in done.stdout:
            raise RuntimeError(f"no answer\n{done.stdout}{done.stderr}")
        return {"headless prompt, ms": 1000 * (time.monotonic() - began)}


def stream(run: Run) -> Figures:
    """A long Markdown answer at 200 chunks a second, while the user types."""
    text = f"{markdown(run.rng, int(30_000 * run.scale))}\n{END}\n"
    with run.open(answer(Reply(text, chunk_chars=16, chunks_per_second=200))) as (terminal, model, _):
        time.sleep(2)
        since, _ = submit(terminal)
        while not main_exchanges(model):
            require(time.monotonic() < terminal.started + 60, "no request", terminal)
            time.sleep(0.01)
        cpu = terminal.cpu_seconds()
        delays = key_delays(terminal, min(60, int(45 * run.scale)))
        require(terminal.wait_for(END, since, 120), "the answer never ended", terminal)
        return {
            "stream CPU, s": terminal.cpu_seconds() - cpu,
            "key delay streaming p95, ms": p95(delays),
        }


def steps(run: Run) -> Figures:
    """A long turn: the model reads one 100-line file a step and answers at once."""
    count = int(100 * run.scale)
    files = [run.project / f"module_{index}.py" for index in range(count)]
    for index, code in enumerate(source_excerpts(run.rng, count, 100)):
        files[index].write_text(f"{code}# end of module {index}.\n")
    tool, parameter = run.agent.read_tool
    replies = iter(
        Reply(f"Next is **{path.name}**, which the last one imports.", (tool, {parameter: str(path)}))
        for path in files
    )

    def script(request: Json) -> Reply:
        if not is_main(request):
            return Reply("Modules")
        if asks_for_summary(request):
            return Reply(f"<summary>{'The modules were read in order. ' * 200}</summary>")
        return next(replies, Reply(f"Done {END}"))

    with run.open(script) as (terminal, model, _):
        time.sleep(2)
        cpu = terminal.cpu_seconds()
        since, _ = submit(terminal)
        require(terminal.wait_for(END, since, 30 + count), "the turn never ended", terminal)
        cpu = terminal.cpu_seconds() - cpu
        calls = main_exchanges(model)
        asked = [position for position, call in enumerate(calls) if call.reply.tool]
        delivered = sum(  # a compaction may come between a call and its result
            any(b"end of module %d." % index in call.raw for call in calls[position + 1 : position + 5])
            for index, position in enumerate(asked)
        )
        require(delivered == count, f"only {delivered} of {count} files reached the model", terminal)
        gaps = [1000 * (b.arrived - a.finished) for a, b in itertools.pairwise(calls)]
        time.sleep(1)
        return {
            "step overhead, first 30, ms": statistics.median(gaps[:30]),
            "step overhead, last 30, ms": statistics.median(gaps[-30:]),
            "long turn CPU, s": cpu,
            "key delay after it p95, ms": p95(key_delays(terminal, 20)),
            "memory after it, MiB": terminal.memory_mib(),
            "largest request, k tokens": max(len(call.raw) for call in calls) / BYTES_PER_TOKEN / 1000,
            "input bill, k tokens": sum(call.bill for call in model.exchanges) / 1000,
        }


SCENARIOS = {scenario.__name__: scenario for scenario in (start, one_shot, stream, steps)}


def measure(agent: Agent, scenario: str, home: Path, seed: int, scale: float) -> Figures:
    with tempfile.TemporaryDirectory() as folder:
        project = Path(folder).resolve()
        (project / "CLAUDE.md").write_text("Run the tests with pytest.\n")
        subprocess.run(["git", "init", "-q"], cwd=project, check=True)
        return SCENARIOS[scenario](Run(agent, project, home, random.Random(seed), scale))


def race(names: list[str], scenarios: list[str], runs: int, seed: int, scale: float) -> dict[str, Figures]:
    """Median figures by agent. Agents take turns, so drift in the machine hits all alike."""
    samples: dict[str, dict[str, list[float]]] = {name: {} for name in names}
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as homes:
        for name in names:
            Path(homes, name).mkdir()
            measure(AGENTS[name], "one_shot", Path(homes, name), seed, scale)  # first-run set-up, not counted
        for scenario in scenarios:
            for _ in range(runs):
                for name in names:
                    for figure, value in measure(
                        AGENTS[name], scenario, Path(homes, name), seed, scale
                    ).items():
                        samples[name].setdefault(figure, []).append(value)
    return {name: {k: statistics.median(v) for k, v in figures.items()} for name, figures in samples.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("agents", nargs="+", choices=AGENTS)
    parser.add_argument("--only", nargs="+", choices=SCENARIOS, default=list(SCENARIOS))
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--scale", type=float, default=1, help="multiplies answer length and step count")
    parser.add_argument("--json", action="store_true")
    args = parser.parse_args()
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        # Peers call home unless there is no network to call on.
        isolate = ["unshare", "--net", "--map-root-user", "sh", "-c", 'ip link set lo up && exec "$@"', "-"]
        os.execvp("unshare", [*isolate, sys.executable, *sys.argv])
    results = race(args.agents, args.only, args.runs, args.seed, args.scale)
    if args.json:
        print(json.dumps(results))
        return
    print(f"| lower is better | {' | '.join(results)} |\n|---|{'--:|' * len(results)}")
    for figure in results[args.agents[0]]:
        print(f"| {figure} | {' | '.join(f'{row[figure]:.1f}' for row in results.values())} |")


if __name__ == "__main__":
    main()
