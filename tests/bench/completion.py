"""How long `@` takes to answer a key in a tree of 100,000 files: `python tests/bench/completion.py`.

Fails if any key takes over 30 ms of CPU time, ripgrep's included. Each key counts at the best of five tries.
"""

import asyncio
import os
import random
import resource
import statistics
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from kiosk_tui.contracts.tool import Workspace
from kiosk_tui.engine.file_index import FileIndex
from kiosk_tui.permissions.policy import Policy, may_read
from kiosk_tui.permissions.rules import parse_rule

WORDS = ("order", "payment", "user", "cart", "index", "model", "view", "service", "token", "report", "stock")
TYPED = ("payment_service", "cart/view/index", "usrmdl9", "stock/tokenrep77.py", "no-such-file", "eeeeeeeez")


def grow(root):
    choose = random.Random(1).choices
    for number in range(2000):
        folder = root.joinpath(*choose(WORDS, k=3), f"part{number}")
        folder.mkdir(parents=True)
        for file in range(50):
            os.close(os.open(f"{folder}/{'_'.join(choose(WORDS, k=2))}{file}.py", os.O_CREAT))


def cpu_time():
    return time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


async def answer(index, typed, workspace, clock):
    start = clock()
    await asyncio.to_thread(index.find, typed, workspace)
    return (clock() - start) * 1000


async def main(root):
    grow(root)
    rules = tuple(parse_rule(rule, "deny", "", root) for rule in ("Read(.env)", "Read(token/**)"))
    workspace = Workspace(root, root, root, {}, partial(may_read, policy=Policy(root, rules=rules)))
    index, start = FileIndex(), time.perf_counter()
    await index.build(workspace)
    print(f"indexing: {time.perf_counter() - start:.2f} s")
    keys = [word[:length] for word in TYPED for length in range(len(word) + 1)]
    for name, clock in (("elapsed", time.perf_counter), ("CPU", cpu_time)):
        times = {key: min([await answer(index, key, workspace, clock) for _ in range(5)]) for key in keys}
        worst, median = max(times, key=times.get), statistics.median(times.values())
        print(f"a key, {name}: median {median:.1f} ms, worst {times[worst]:.1f} ms (@{worst})")
    return times[worst] > 30


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(asyncio.run(main(Path(folder).resolve())))
