import re
import subprocess
import textwrap

import anthropic
import pytest

from kiosk_tui.demo.guide import PROMPTS
from kiosk_tui.demo.tour import copy_kiosque, demo, script
from tests.demo.parts import MODEL, assistant, result, user

WALK, FIX = PROMPTS[:2]
NOTE = "<kiosk-note>Fix the failing payment test</kiosk-note>"


def shell(command, folder):
    done = subprocess.run(
        command, shell=True, cwd=folder, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    )
    return done.stdout, done.returncode != 0


def replace_once(path, old, new):
    assert path.read_text().count(old) == 1
    path.write_text(path.read_text().replace(old, new))


class Client:
    """The least agent that can carry out the model's calls."""

    def __init__(self, api, root):
        self.api, self.root = api, root
        self.payments = root / "app/payments.py"
        self.messages = []

    def ask(self, prompt, errors=None):
        """`errors` answers the calls at those positions without running them."""
        self.messages.append(user(prompt, NOTE))
        self.calls = []
        while True:
            content = self.api.post(*self.messages)["content"]
            self.messages.append(assistant(*content))
            results = []
            for block in (block for block in content if block["type"] == "tool_use"):
                error = (errors or {}).get(len(self.calls))
                self.calls.append(block["name"])
                output, failed = (error, True) if error else self.run(block["name"], block["input"])
                results.append(result(block["id"], output, is_error=failed))
            if not results:
                return content[-1]["text"]
            self.messages.append(user(*results, NOTE))

    def run(self, name, input):
        if name == "Edit":
            replace_once(self.root / input["file_path"], input["old_string"], input["new_string"])
            return "Edited", False
        commands = {
            "Bash": "{command}",
            "Read": "cat -n {file_path}",
            "Glob": "ls {pattern}",
            "Grep": "grep -rE '{pattern}' {path}",
        }
        return shell(commands[name].format(**input), self.root)


@pytest.fixture
def client(serve, root):
    return Client(serve(script(0)), copy_kiosque(root))


def test_exactly_one_of_the_samples_tests_fails(root):
    output, _ = shell("python3 -m unittest -q", copy_kiosque(root))
    assert "AssertionError: 1065 != 1067" in output
    assert output.endswith("FAILED (failures=1)\n")
    assert shell("git status --short", root) == ("", False)


def test_the_walk_quotes_the_app_as_it_is(client):
    answer = client.ask(WALK)
    assert client.calls == ["Glob", "Grep", *["Read"] * 7]
    [code] = re.findall(r"```python\n(.*?)```", answer, re.DOTALL)
    assert textwrap.indent(code, "    ") in (client.root / "app/orders.py").read_text()
    statuses = (client.root / "app/model.py").read_text()
    rows = re.findall(r"^\| `(\w+)` \|.*\| (.*) \|$", answer, re.MULTILINE)
    table = {status: re.findall(r"`(\w+)`", successors) for status, successors in rows}
    assert len(table) == 5
    assert table == {
        status: re.findall(r"\w+", successors)
        for status, successors in re.findall(r'"(\w+)": \((.*)\)', statuses)
    }
    assert "looks wrong" in answer


def test_the_fix_makes_the_tests_pass_and_is_not_made_twice(client):
    assert client.ask(FIX).startswith("Fixed: all 19 tests pass.")
    assert client.calls == ["Bash", "Read", "Read", "Edit", "Bash"]
    assert shell("git status --short", client.root)[0] == " M app/payments.py\n"
    assert (client.ask("please FIX it"), client.calls) == ("All 19 tests already pass.", ["Bash"])
    assert "looks wrong" not in client.ask("how does ordering work?")


def test_a_held_edit_is_repeated(client):
    assert client.ask(FIX, {3: "Held back, and nothing was changed."}).startswith("Fixed")
    assert client.calls[3:] == ["Edit", "Edit", "Bash"]


@pytest.mark.parametrize(
    ("position", "error", "said"),
    [
        (0, "Denied: a rule", "Bash call was denied, so I have stopped. I have edited nothing."),
        (
            3,
            "The user denied this call: no",
            "Edit call was denied, so I have stopped. I have edited nothing.",
        ),
        (4, "The user denied this call: no", "in place, but untested"),
        (3, "No match", "Edit call failed"),
        (0, "python3: command not found", "did not run"),
    ],
)
def test_a_call_that_goes_wrong_ends_the_task_honestly(client, position, error, said):
    answer = client.ask(FIX, {position: error})
    assert said in answer
    assert error in answer
    assert len(client.calls) == position + 1


def test_a_file_that_cannot_be_read_is_not_described(client):
    (client.root / "app/kitchen.py").unlink()
    assert "Read call failed" in client.ask(WALK)


def test_tests_that_still_fail_are_reported(client):
    replace_once(client.root / "app/pricing.py", "+ 50", "+ 0")
    assert "still fail" in client.ask(FIX)
    assert "not the one that my script can fix" in client.ask(FIX)


def test_code_that_the_user_rewrote_is_left_alone(client):
    replace_once(client.payments, "total // ways", "int(total / ways)")
    assert "left it alone" in client.ask(FIX)
    assert "Edit" not in client.calls


def test_a_task_starts_again_after_an_interrupt(client):
    first = client.api.post(user(FIX))["content"]
    client.messages = [
        user(FIX),
        assistant(*first),
        user(result(first[-1]["id"], "Interrupted", is_error=True)),
    ]
    assert client.ask(FIX).startswith("Fixed")


@pytest.mark.parametrize("prompt", ["Write me a poem", "Fix the README", "{}"])
def test_any_other_prompt_is_told_what_the_script_knows(client, prompt):
    answer = client.ask(prompt)
    assert all(words in answer for words in ("scripted model", WALK, FIX))
    assert client.calls == []


def test_the_demo_serves_a_copy_and_leaves_nothing(http):
    with demo() as running:
        assert running.root.name == "kiosque"
        assert (running.root / ".claude/rules/payments.md").exists()
        sdk = anthropic.Anthropic(api_key=running.key, base_url=running.url, http_client=http)
        reply = sdk.messages.create(model=MODEL, max_tokens=999, messages=[user(running.prompts[0])])
        assert reply.stop_reason == "tool_use"
    assert not running.root.parent.exists()


def test_the_users_git_settings_do_not_reach_the_copy(root, home, monkeypatch):
    (home / ".gitconfig").write_text("[commit]\ngpgsign = true\n[gpg]\nprogram = false\n")
    with monkeypatch.context() as patch:
        patch.setenv("GIT_DIR", str(home / "elsewhere"))
        copy_kiosque(root)
    assert shell("git log --format=%s main", root)[0] == "Open the kiosk\n"
    assert not (home / "elsewhere").exists()


def test_the_copy_does_without_git(root, monkeypatch):
    monkeypatch.setenv("PATH", str(root))
    assert (copy_kiosque(root) / "CLAUDE.md").exists()
    assert not (root / ".git").exists()
