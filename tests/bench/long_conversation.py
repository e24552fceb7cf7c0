"""A conversation of 10,000 messages on a real terminal: `python -m tests.bench.long_conversation`.

Fails if resuming takes 3 times an empty launch, or a key, page or resize 1.5 times what it takes at 100.
The figures are the CPU time of Kiosk's process, which other work on the machine disturbs least.
"""

import asyncio
import os
import random
import select
import statistics
import sys
import tempfile
import time
from pathlib import Path

import psutil

from kiosk_tui.context.items import carried
from kiosk_tui.contracts import records
from kiosk_tui.contracts.text import text_block
from kiosk_tui.demo import replies
from kiosk_tui.demo.server import MessagesServer
from tests.e2e.terminal import KIOSK, Terminal, bare_environment
from tests.harness import Driver

ROUNDS, BUDGET = 5, 160_000
WORDS = "the order is paid before its ticket reaches `kitchen.send` and **only** then saved".split()  # noqa: SIM905
STREAMED = "## Step\n\nSome **words** about `code`, and more of them. \n\n```python\nx = f(1)\n```\n\n" * 400


def converse(conversation, messages):
    """Turns of four messages: a prompt, a call, its result and an answer. It compacts as Kiosk would."""
    rng, record, window = random.Random(1), conversation.record, conversation.window

    def prose(words):
        return " ".join(rng.choices(WORDS, k=words))

    def reply(block, stop):
        record(records.Sent())
        usage = {"input_tokens": window.used, "output_tokens": len(str(block)) // 3}
        model = window.choice.model
        record(records.Reply(model=model, usage=usage, seconds=1, id="m", content=[block], stop_reason=stop))

    for turn in range(messages // 4):
        if window.used > BUDGET:
            parts = [carried("summary", "Summary", "a compaction", text_block(prose(900)))]
            fields = {"reason": "the budget", "keep_from": "", "before": window.used, "report": "Kept."}
            record(records.Compaction(instructions=[], parts=parts, **fields))
        id, file = f"toolu_{turn}", f"app/file{turn}.py"
        record(records.Prompt(text=prose(20)))
        reply({"type": "tool_use", "id": id, "name": "Read", "input": {"file_path": file}}, "tool_use")
        record(records.CallStart(call_id=id, verdict="reads inside the project"))
        content = [text_block("\n".join(f"{n}|{prose(8)}" for n in range(40)))]
        fields = {"tool": "Read", "target": file, "status": "ok", "summary": "40 lines"}
        record(records.Result(call_id=id, content=content, **fields))
        code = f"```python\ndef step{turn}(order):\n    return order.total\n```"
        reply(
            text_block(f"{prose(60)}\n\n- {prose(9)}\n- {prose(9)}\n\n{code}\n\nFinished{turn}"), "end_turn"
        )


async def store(root, messages):
    root.mkdir()
    driver = await Driver(root).open()
    converse(driver.workbench.conversation, messages)
    await driver.workbench.close()


def cpu(terminal):
    return sum(psutil.Process(terminal.process.pid).cpu_times()[:2])


def wait_for(terminal, mark):
    """Without emulating the screen, which would be slower than Kiosk."""
    seen = b""
    while mark not in seen:
        assert select.select([terminal.master], [], [], 60)[0], seen[-2000:]
        seen = seen[-100:] + os.read(terminal.master, 1 << 16)


def drain(terminal, quiet=0.03):
    while select.select([terminal.master], [], [], quiet)[0]:
        os.read(terminal.master, 1 << 16)


def each(terminal, times, act):
    """Milliseconds for one action."""
    before = cpu(terminal)
    for number in range(times):
        act(number)
        select.select([terminal.master], [], [], 1)
        drain(terminal)
    drain(terminal, 0.3)
    return (cpu(terminal) - before) * 1000 / times


def launch(root, environment, messages):
    started = time.perf_counter()
    with Terminal([*KIOSK, *["-c"] * bool(messages)], root, environment) as terminal:
        wait_for(terminal, f"Finished{messages // 4 - 1}".encode() if messages else b"Ask about the code")
        return cpu(terminal) * 1000, (time.perf_counter() - started) * 1000


def use(root, environment):
    with Terminal([*KIOSK, "-c"], root, environment) as terminal:
        wait_for(terminal, b"next send")
        drain(terminal, 0.5)
        return {
            "key": each(terminal, 100, lambda n: terminal.type("\x7f" if n % 2 else "a")),
            "page": each(terminal, 12, lambda n: terminal.type("\x1b[5~")),
            "resize": each(terminal, 20, lambda n: terminal.resize(129 - n, 40)),
        }


def search_and_idle(root, environment):
    """Milliseconds to find a word of the first turn, and those spent in 3 s of focus changes."""
    with Terminal([*KIOSK, "-c"], root, environment) as terminal:
        wait_for(terminal, b"next send")
        drain(terminal, 0.5)
        before = cpu(terminal)
        terminal.type("\x06file0.py")
        wait_for(terminal, b" of 2")
        drain(terminal, 0.5)
        found = cpu(terminal)
        for focus in "OIOIOI":
            terminal.type(f"\x1b[{focus}")
            drain(terminal, 0.5)
        return (found - before) * 1000, (cpu(terminal) - found) * 1000


def stream(root, environment):
    with Terminal(KIOSK, root, environment) as terminal:
        wait_for(terminal, b"next send")
        before = cpu(terminal)
        terminal.type("go\r")
        wait_for(terminal, b"TheEnd")
        return (cpu(terminal) - before) * 1000


def main(folder):
    with MessagesServer([replies.Reply(replies.Say(STREAMED + "TheEnd"), chunk=20, pause=0.003)]) as server:
        environment = bare_environment(folder, server)
        os.environ.clear()
        os.environ.update(environment)
        for messages in (0, 100, 10_000):
            asyncio.run(store(folder / str(messages), messages))
        runs = [[launch(folder / str(n), environment, n) for n in (0, 10_000)] for _ in range(ROUNDS)]
        ratios = []
        for kind, name in enumerate(("CPU", "wall")):
            empty, long = (statistics.median(run[size][kind] for run in runs) for size in (0, 1))
            print(f"launch, {name} ms: empty {empty:.0f}, 10,000 messages {long:.0f} ({long / empty:.2f}x)")
            ratios += [long / empty / 3] * (name == "CPU")
        short, long = (use(folder / str(n), environment) for n in (100, 10_000))
        for name, cost in short.items():
            print(
                f"{name}, CPU ms: 100 messages {cost:.1f}, 10,000 {long[name]:.1f} ({long[name] / cost:.2f}x)"
            )
            ratios.append(long[name] / cost / 1.5)
        search, idle = search_and_idle(folder / "10000", environment)
        print(f"at 10,000 messages, CPU ms: a search of all {search:.0f}; six changes of focus {idle:.0f}")
        print(f"a {len(STREAMED) // 1000} KB answer, CPU ms: {stream(folder / '0', environment):.0f}")
    return max(ratios) > 1


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        sys.exit(main(Path(temporary).resolve()))
