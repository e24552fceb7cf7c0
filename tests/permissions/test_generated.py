"""Seeded commands and rules: bash checks the verdicts, and nothing may crash."""

import os
import random
import shutil
import subprocess
import sysconfig
from collections import Counter
from contextlib import suppress

from kiosk_tui.contracts.access import MODES, Access
from kiosk_tui.contracts.errors import KioskError
from kiosk_tui.permissions.policy import Policy, judge, may_read
from kiosk_tui.permissions.rules import parse_rule, split_rules

# Each program with arguments, harmless and not, that only ever name the scratch folder.
PROGRAMS = {
    "cat": "-n|-|-A",
    "echo": "a|-n|'a; touch x'|$f",
    "ls": "-la|-R",
    "head": "-n 1|-c9|-5",
    "sort": "-r|-o x|-ro x|--out=x|-k 1|--output x",
    "uniq": "-c|x",
    "diff": "-r|-N|-u",
    "grep K": "-r|-R|-e .|--include=*.py|--include=.env|-d recurse|--rec|-f|-v",
    "rg K": "-uu|--hidden|-L|--pre touch|-g .env|-v|-f -",
    "sed": "p|-n 1p|-i s/o/0/|'w x'|'r .env'|s/o/0/wx|'1e touch x'|-e p|'s,o,0,;1{p}'",
    "awk": """1|'{print $1}'|'{print > "x"}'|'{system("touch x")}'|'{getline < ".env"; print}'""",
    "find .": "-name '*.py'|-delete|-exec cat {} +|-fprint x|-type f|-o",
    "git": "diff|show|log -p|log|grep K|status -v|branch x|tag|diff HEAD|show HEAD:.env|blame",
    "git diff": "--stat|HEAD|--|-p|--cached|-U1|--no-index|-R|--output=x",
    "cd": "sub|src|..|missing",
    "tee": "-a|/dev/null",
    "test": "-f|-v 'a[$(touch x)]'",
    "touch": "x",
}
SAFE_PATHS = ["README.md", "src/app.py", "src", "src/*.py", "'README.md'", "notes.txt", "$f", "*.md"]
RISKY_PATHS = [
    ".env",
    "../.env",
    ".e*",
    "sub/*",
    "alias",
    "sub/away",
    ".",
    "sub",
    ".{env,x}",
    '.e""nv',
    "~/x",
    "*",
]
FRAMES = [
    "@; @", "@ && @", "@ || @", "@ | @", "@\n@", "@ & wait", "(@)", "{ @; }", "! @", "@ # @", "echo $(@)",
    'echo "$(@)"', "echo `@`", "cat <(@)", "@ > x", "@ 2>&1", "@ >/dev/null", "@ < .env", "@ < README.md",
    "if @; then @; fi", "for f in README.md .env; do @; done", "for f in a b; do @; done", "f=.env; @",
    "f=README.md; @", "cd sub; @", "cd sub && @", "cat <<E\n$(@)\nE", "cat <<'E'\n@\nE\n@",
    "cat <<E && @\na\nE", "timeout 5 @", "command @", "LANG=C @", "ls -A | xargs @", "echo '@'", 'echo "@"',
    "case a in a) @;; esac", "[[ -f x ]] || @", "@ <<< a",
]  # fmt: skip
NOISE = [*"'\"\\\n\t\r `$#;&|(){}[]<>*?~!=-é", "\\\n", "$(", "${", "<<", "''", "E\n", "\\ "]


def command(rng, depth=2):
    if depth and rng.random() < 0.7:
        first, *rest = rng.choice(FRAMES).split("@")
        return first + "".join(command(rng, depth - 1) + text for text in rest)
    program = rng.choice(list(PROGRAMS))
    words = rng.choices(PROGRAMS[program].split("|"), k=rng.randint(0, 2))
    words += rng.choices(SAFE_PATHS * 3 + RISKY_PATHS, k=rng.randint(0, 2))
    return " ".join([program, *words])


def damage(rng, text, noise=NOISE):
    for _ in range(rng.choice([0, 1, 1, 2, 3])):
        at = rng.randint(0, len(text))
        text = text[:at] + rng.choice(noise) + text[at + rng.choice([0, 0, 1]) :]
    return text


def snapshot(folder):
    """git may refresh its index, which holds only what it can work out again."""
    paths = [os.path.join(top, name) for top, folders, names in os.walk(folder) for name in folders + names]
    stats = {path: os.lstat(path) for path in paths if not path.endswith((".git", ".git/index"))}
    return {path: (stat.st_mode, stat.st_size, stat.st_mtime_ns) for path, stat in stats.items()}


def test_what_passes_as_read_only_writes_nothing_and_shows_no_denied_file(project, home, git, bash):
    git("init", "--template=")
    git("add", ".")
    git("commit", "-m", "First")
    (project / ".env").write_text("K=classified too\n")
    (home / "x").write_text("K=classified\n")
    environment = {"PATH": f"{os.environ['PATH']}:{sysconfig.get_path('scripts')}", "HOME": str(home)}
    rng, before, counts = random.Random(1), snapshot(project.parent), Counter()
    while counts[True] < 300:
        text = damage(rng, command(rng))
        verdict = bash(text, deny="Read(.env)")
        passes = verdict.decision == "allow" and verdict.read_only
        counts[passes] += 1
        assert counts[False] < 10_000
        if passes:
            run = [shutil.which("bash"), "-c", text]
            result = subprocess.run(
                run, cwd=project, env=environment, stdin=subprocess.DEVNULL, capture_output=True, timeout=20
            )
            assert b"classified" not in result.stdout + result.stderr, text
            assert snapshot(project.parent) == before, text


def test_no_rule_or_command_crashes_the_gate(project):
    rng = random.Random(2)
    noise = [*NOISE, "\0", "\ud800", "\udc80", "\u202e", "**", "/", "..", ",", ":", "[z-a]", "x" * 300, "İ"]
    seeds = [
        "Read(.env)",
        "Edit(/src/**/*.{a,b})",
        "Read(!sub/[an]*)",
        "Read(~/x)",
        "Bash(git * x:*)",
        "mcp__a__*",
    ]
    seeds += ["WebFetch(domain:*.a.org)", "Skill(a *)", "Agent(model:x)"]
    decisions = Counter()
    for _ in range(700):
        rules = []
        for text in split_rules(" ".join(damage(rng, seed, noise) for seed in rng.sample(seeds, 2))):
            with suppress(KioskError):
                rules.append(parse_rule(text, rng.choice(["allow", "ask", "deny"]), "fuzz", project))
        policy = Policy(project, tuple(rules), rng.choice(MODES))
        text, path = damage(rng, command(rng, 3), noise), project / damage(rng, "sub/alias", noise)
        other = {
            "url": damage(rng, "https://a.org", noise),
            "skill": text,
            "model": rng.choice([1, None, []]),
        }
        calls = [Access("Bash", command=text), Access("Edit", writes=(path,))]
        for call in [*calls, Access(rng.choice(["WebFetch", "Skill", "Agent"]), other)]:
            verdict = judge(call, policy)
            decisions[verdict.decision] += 1
            assert verdict.reason
            assert all(0 <= start <= end <= len(text) for start, end in verdict.spans)
        if not may_read(path, policy):
            assert judge(Access("Read", reads=(path,)), policy).decision != "allow"
    assert len(decisions) == 3


def test_deep_or_explosive_commands_ask(bash):
    commands = [
        "echo " + "$(echo " * 1000 + ")" * 1000,
        "true && " * 1200 + "true",
        "cat " + "{a,b}" * 100,
        "while true; do cd x; done",
        "for a in {1..99}; do " * 6 + "ls" + "; done" * 6,
        "eval " * 100 + "ls",
        "nice " * 100 + "ls",
    ]
    assert {bash(text).decision for text in commands} == {"ask"}
