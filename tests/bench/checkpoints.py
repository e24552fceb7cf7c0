"""What a checkpoint costs beside `git status`: python tests/bench/checkpoints.py [FILES]"""

import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from kiosk_tui.store.checkpoints import Checkpoints

ROUNDS = 15
BUDGET = 2  # times `git status`, for the scans before and after one command together


def timed(work, *arguments):
    start = time.perf_counter()
    result = work(*arguments)
    return (time.perf_counter() - start) * 1e3, result


def shell(command, root):
    environment = {"PATH": os.defpath, "HOME": str(root.parent)}
    subprocess.run(command, shell=True, cwd=root, env=environment, check=True, capture_output=True)


def build(root, files):
    """Ten files of 2 kB in each folder, committed, under a hundred ignore patterns."""
    chance = random.Random(1)
    for n in range(files):
        folder = root / f"package{n // 1000}/module{n // 100 % 10}/part{n // 10 % 10}"
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"file{n}.py").write_text(chance.randbytes(1000).hex())
    (root / ".gitignore").write_text("".join(f"*.x{n}\nout{n}/\n/top{n}\ndocs/**/{n}\n" for n in range(25)))
    shell("git init && git add -A && git -c user.name=a -c user.email=a@b -c gc.auto=0 commit -m all", root)
    shell("sleep 2; git status", root)  # git rereads files that are as new as its index


def around(checkpoints, root, command):
    first, mark = timed(checkpoints.before, None)
    shell(command, root)
    second, delta = timed(checkpoints.after, mark)
    assert len(delta.changes) == 2 and not delta.uncovered, delta
    return first + second


def compare(label, root, store):
    checkpoints = Checkpoints(root, store)
    print(f"{label}: first checkpoint of a launch {timed(checkpoints.before, None)[0]:.0f} ms")
    ours, gits = [], []
    for _ in range(ROUNDS):
        command = f"echo more >> package0/module0/part0/file0.py; echo new > new{time.time_ns()}"
        ours.append(around(checkpoints, root, command))
        gits.append(timed(shell, "git status", root)[0])
    cost, status = statistics.median(ours), statistics.median(gits)
    print(f"  around a command {cost:.0f} ms, git status {status:.0f} ms: {cost / status:.2f} times")
    return cost / status


def main(files):
    with tempfile.TemporaryDirectory() as scratch:
        root, store = Path(scratch).resolve() / "project", Path(scratch) / "store"
        build(root, files)
        ratio = compare(f"{files:,} files, empty store", root, store)
        compare("filled store", root, store)
        os.environ["PATH"] = ""
        compare("no git program", root, store)
        checkpoints, file = Checkpoints(root, store), root / ".gitignore"
        first, mark = timed(checkpoints.before, [file])
        file.write_text("edited")
        print(f"around an edit {first + timed(checkpoints.after, mark)[0]:.1f} ms")
        print(f"pruning with nothing to do {timed(checkpoints.prune)[0]:.1f} ms")
    return ratio > BUDGET


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if sys.argv[1:] else 50_000))
