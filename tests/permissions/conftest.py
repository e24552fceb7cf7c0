import os
import subprocess

import pytest

from kiosk_tui.contracts.access import Access
from kiosk_tui.permissions.policy import Policy, judge
from kiosk_tui.permissions.rules import parse_rule, split_rules


@pytest.fixture
def policy(root):
    def make(allow="", ask="", deny="", **fields):
        lists = {"allow": allow, "ask": ask, "deny": deny}
        rules = [
            parse_rule(text, kind, "settings", root) for kind in lists for text in split_rules(lists[kind])
        ]
        return Policy(root, tuple(rules), **fields)

    return make


@pytest.fixture
def bash(root, policy):
    """The verdict on a command."""
    return lambda command, **rules: judge(Access("Bash", command=command, cwd=root), policy(**rules))


@pytest.fixture
def git(root, home):
    environment = {"PATH": os.environ["PATH"], "HOME": str(home), "GIT_CONFIG_NOSYSTEM": "1"}
    start = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.org"]
    return lambda *words: subprocess.run(
        [*start, *words], cwd=root, env=environment, check=True, capture_output=True
    )


@pytest.fixture
def project(root):
    """A few files, a secret, a link to the secret and a link that leaves the project."""
    for name in ("README.md", "src/app.py", "src/util.py", "sub/notes.txt", "tests/test_app.py"):
        (root / name).parent.mkdir(exist_ok=True)
        (root / name).write_text("one\ntwo\n")
    (root / ".env").write_text("K=classified\n")
    (root.parent / "outside.txt").write_text("K=classified\n")
    (root / "sub/alias").symlink_to("../.env")
    (root / "sub/away").symlink_to(root.parent / "outside.txt")
    return root
