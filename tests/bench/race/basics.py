"""Launching, streaming and a long turn."""

from __future__ import annotations

import itertools
import statistics
import time

from course import (
    END,
    SUMMARY,
    Figures,
    Run,
    answer,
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
from standin import BYTES_PER_TOKEN, Json, Reply, StandIn


def start(run: Run) -> Figures:
    """Launch, ask at once, then sit idle."""
    with run.open(answer(Reply(f"Hello {END}"))) as (terminal, model, ready):
        since, pressed = submit(terminal)
        require(terminal.wait_for(END, since, 60), "no answer", terminal)
        answered = time.monotonic() - pressed
        time.sleep(3)
        cpu = terminal.cpu_seconds()
        time.sleep(10)  # the clock of CPU time ticks only every 10 ms
        usage = main_exchanges(model)[0].usage
        return {
            "launch to typing, ms": 1000 * ready,
            "first Enter to answer, ms": 1000 * answered,
            "idle CPU, %": 100 * (terminal.cpu_seconds() - cpu) / 10,
            "memory at rest, MiB": terminal.memory_mib(),
            "tokens before any work": sum(n for name, n in usage.items() if "input" in name),
        }


def whole(run: Run) -> Figures:
    """Launch until typed text shows and nothing of the interface is missing."""
    return {"launch to the whole interface, ms": 1000 * run.until_drawn()[1]}


def one_shot(run: Run) -> Figures:
    """One headless prompt, whole process."""
    with StandIn(answer(Reply(f"Hello {END}"))) as model:
        return {"headless prompt, ms": 1000 * run.ask_headless(model, timeout=120)}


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
    replies = iter(
        Reply(f"Next is **{path.name}**, which the last one imports.", run.agent.read(str(path)))
        for path in files
    )

    def script(request: Json) -> Reply:
        if not is_main(request):
            return Reply("Modules")
        if asks_for_summary(request):
            return Reply(SUMMARY)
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
