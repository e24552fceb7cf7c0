"""What the scenarios share: an agent in a scratch project, and the ways to drive and time it."""

from __future__ import annotations

import contextlib
import random
import statistics
import subprocess
import sysconfig
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from agents import Agent
from standin import Exchange, Json, Reply, StandIn
from terminal import Terminal

Figures = dict[str, float]

PROMPT = "walk through the modules"
END = "Ѩ"  # one rare character: styling cannot split it and nothing else draws it
SUMMARY = f"<summary>{'The modules were read in order. ' * 200}</summary>"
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

    def ask_headless(self, model: StandIn, timeout: float) -> float:
        """Answer the prompt without the interface; return the seconds that the whole process took."""
        command, env = self.agent.prepare(self.home, self.project, model.url)
        command[1:1] = self.agent.one_shot
        began = time.monotonic()
        done = subprocess.run(
            [*command, PROMPT], cwd=self.project, env=env,
            stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=timeout,
        )  # fmt: skip
        if END not in done.stdout:
            raise RuntimeError(f"no answer\n{done.stdout}{done.stderr}")
        return time.monotonic() - began

    def until_drawn(self) -> tuple[float, float]:
        """Seconds until typed text shows, and until all of the interface does."""
        with self.open(answer(Reply("Hello"))) as (terminal, _, ready):
            require(terminal.wait_for(self.agent.last_drawn, 0, 30), "never drew all of itself", terminal)
            return ready, max(ready, terminal.first_drawn(self.agent.last_drawn) - terminal.started)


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
