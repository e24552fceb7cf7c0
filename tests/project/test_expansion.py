import random
import shlex
import subprocess
from pathlib import Path

import pytest

from kiosk_tui.contracts.errors import KioskError
from kiosk_tui.project.expansion import expand, shell_commands
from kiosk_tui.project.skill_file import Skill


def skill(body, path="/a b/go.md", **fields):
    return Skill("go", "Goes", body, Path(path), "go.md", "project", **fields)


@pytest.fixture
def bash(root):
    async def run(command):
        return subprocess.run(["bash", "-c", command], cwd=root, capture_output=True, text=True).stdout

    return run


@pytest.mark.parametrize(
    ("body", "arguments", "expected"),
    [
        ("Fix $ARGUMENTS.", " it's 'here' ", "Fix it's 'here'."),
        ("$1 $ARGUMENTS[0] $2", 'a "b c"', "b c a $2"),
        ("$from-$to-file $HOME", "x", "x--file $HOME"),
        ("Fix $1", "12", "Fix $1\n\nARGUMENTS: 12"),
        ("$1 and $2", "a b", "b and $2\n\nARGUMENTS: a b"),
        (r"\$0 costs $1.50, \$HOME", "a b", "$0 costs $1.50, \\$HOME\n\nARGUMENTS: a b"),
        ("${CLAUDE_SESSION_ID} ${CLAUDE_SKILL_DIR} ${OTHER}", "", "s1 /a b ${OTHER}"),
        ("$ARGUMENTS", "!`echo x` $0 ${CLAUDE_SESSION_ID}", "!`echo x` $0 ${CLAUDE_SESSION_ID}"),
        ("A !`echo hi` B!`echo no` `!` c", "", "A hi B!`echo no` `!` c"),
        ("A\n```!\necho 1\necho 2\n```\nB", "", "A\n1\n2\nB"),
        ("```!\necho never closed", "", "```!\necho never closed"),
        ("!`printf ' !\\140pwd\\140 \\0440'`", "a", " !`pwd` $0\n\nARGUMENTS: a"),
        ("!`printf '<%s>' $ARGUMENTS ${CLAUDE_SKILL_DIR}/x`", "a 'b c' ;d", "<a><b c><;d></a b/x>"),
    ],
)
async def test_a_body_is_expanded_once(bash, body, arguments, expected):
    found = skill(body, arguments=("from", "to"))
    assert await expand(found, arguments, {"CLAUDE_SESSION_ID": "s1"}, bash) == expected


@pytest.mark.parametrize(
    "command",
    [
        "printf %s x$0",
        'printf %s "x$0"',
        "printf %s 'x$0'",
        'printf %s "$(printf %s "x$0")"',
        "# it's first\nprintf %s x$0",
        'true \'\\\' "\'" \\" ${HOME} $(true); printf %s "x$0"',
    ],
)
async def test_an_argument_stays_text_wherever_it_stands_in_a_command(bash, command):
    rng = random.Random(command)
    pieces = ["'", '"', "\\", " ", ";", "\n", "$(echo 1)", "`echo 1`", "$HOME", "*", ")", "#"]
    for _ in range(6):
        value = "".join(rng.choices(pieces, k=8)) + "."
        assert await expand(skill(f"```!\n{command}\n```"), shlex.quote(value), {}, bash) == "x" + value


@pytest.mark.parametrize(
    "command", ["cat <<E\n$0\nE", "echo $(($0))", "echo `echo $0`", "echo $$0", "true # $0"]
)
async def test_nothing_runs_if_an_argument_cannot_be_quoted(bash, root, command):
    with pytest.raises(KioskError, match="cannot be quoted"):
        await expand(skill(f"!`touch ran`\n```!\n{command}\n```"), "'a b'", {}, bash)
    assert not (root / "ran").exists()


async def test_a_disarmed_skill_runs_nothing_and_a_skill_names_its_folder(bash):
    armed = skill("!`echo $0`", "/s/pdf/SKILL.md")
    assert (shell_commands(armed), shell_commands(armed.disarmed())) == (["echo $0"], [])
    text = await expand(armed.disarmed(), "", {}, bash)
    assert text == "This skill's relative paths start at /s/pdf\n\n[not run: echo $0]"
