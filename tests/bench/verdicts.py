"""How long a verdict takes: `python tests/bench/verdicts.py`. Fails if the median is over 1 ms."""

import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from kiosk_tui.contracts.access import Access
from kiosk_tui.permissions.policy import Policy, judge, may_read
from kiosk_tui.permissions.rules import parse_rule

ALLOW = [*(f"Bash(tool{number} *)" for number in range(40)), "Bash(pytest *)", "Edit(docs/**)"]
DENY = ["Bash(rm -rf *)", "Bash(git push *)", "Read(.env)", "Read(secrets/**)", "Read(~/.ssh/**)"]


def fastest(call):
    """Milliseconds, without the first run's imports or the machine's other work."""
    times = []
    for _ in range(7):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times) * 1000


def main(root):
    for name in ("README.md", "src/app.py", "src/util.py", "tests/test_app.py"):
        (root / name).parent.mkdir(exist_ok=True)
        (root / name).touch()
    subprocess.run("git init -q --template= && git add .", shell=True, cwd=root, check=True)
    lines = (Path(__file__).parent.parent / "permissions/everyday_commands.txt").read_text().splitlines()
    calls = [Access("Bash", command=line.split("\t")[1]) for line in lines if not line.startswith("#")]
    rules = [parse_rule(text, "allow", "bench", root) for text in ALLOW]
    rules += [parse_rule(text, "deny", "bench", root) for text in DENY]
    worst = 0
    for policy in (Policy(root), Policy(root, tuple(rules))):
        times = [fastest(partial(judge, call, policy)) for call in calls]
        high = statistics.quantiles(times, n=20)[-1]
        edit = fastest(partial(judge, Access("Edit", writes=(root / "src/app.py",)), policy))
        hit = fastest(partial(may_read, root / "src/app.py", policy))
        print(
            f"{len(policy.rules)} rules, ms: command median {statistics.median(times):.2f}, p95 {high:.2f}, "
            f"slowest {max(times):.2f}; edit {edit:.2f}; may_read {hit:.3f}"
        )
        worst = max(worst, statistics.median(times), edit)
    return worst > 1


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(main(Path(folder).resolve()))
