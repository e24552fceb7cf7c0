#!/usr/bin/env python3
"""Races coding agents on the same work against the same scripted model. See docs/performance.md."""

from __future__ import annotations

import argparse
import json
import os
import random
import socket
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import basics
import features
from agents import AGENTS, Agent
from course import Figures, Run

SCENARIOS = {
    scenario.__name__: scenario
    for scenario in (basics.start, basics.whole, basics.one_shot, basics.stream, basics.steps, *features.ALL)
}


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
    for figure in dict.fromkeys(figure for row in results.values() for figure in row):
        cells = (f"{row[figure]:.1f}" if figure in row else "–" for row in results.values())
        print(f"| {figure} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
