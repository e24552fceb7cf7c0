import json
import signal
import subprocess

import pytest

from kiosk_tui.demo.replies import Call, Failure, Reply, Say
from tests.e2e.terminal import KIOSK, bare_environment
from tests.harness import assert_cache_held, sent, until, write

TOUCH = Call("Bash", {"command": "touch made"})


@pytest.fixture
def run(home, root):
    def run(server, *arguments, input=""):
        environment = bare_environment(home, server)
        return subprocess.run(
            [*KIOSK, *arguments],
            cwd=root,
            env=environment,
            input=input,
            capture_output=True,
            text=True,
            timeout=60,
        )

    return run


def test_text_prints_only_the_answer_and_can_be_continued(serve, run):
    server = serve([Reply(Say("Looking."), Call("Bash", {"command": "pwd"})), Reply(Say("The answer."))])
    done = run(server, "-p", "Explain", "--append-system-prompt", "Be terse.", input="piped text")
    assert (done.returncode, done.stdout, done.stderr) == (0, "The answer.\n", "")
    assert "Explain\\n\\npiped text" in sent(server.exchanges[0])
    assert server.exchanges[0].request["system"][-1]["text"] == "Be terse."
    assert run(server, "-c", "-p", input="help me more").stdout == "Done.\n"  # a message, though /help exists
    assert_cache_held(server)


def test_json_reports_a_call_that_would_have_prompted(serve, run, root):
    done = run(serve([Reply(TOUCH)]), "-p", "go", "--output-format", "json")
    result = json.loads(done.stdout)
    assert (result["subtype"], result["result"], result["num_turns"]) == ("success", "Done.", 2)
    assert result["permission_denials"][0]["tool_input"] == {"command": "touch made"}
    assert 0 < result["total_cost_usd"] < 0.1 and result["usage"]["cache_read_input_tokens"] > 0
    assert "denied Bash touch made" in done.stderr and not (root / "made").exists()


def test_stream_json_with_rules_and_a_limit(serve, run, root):
    busy = Failure(529, "overloaded_error", "busy", {"retry-after-ms": "1"})
    server = serve([busy, Reply(TOUCH, Call("Bash", {"command": "touch other"}))])
    rules = ["--allowedTools", "Bash(touch *)", "--disallowedTools", "Bash(touch other),Write"]
    done = run(server, "-p", "go", "--output-format", "stream-json", "--max-turns", "1", *rules)
    lines = [json.loads(line) for line in done.stdout.splitlines()]
    assert [line.get("subtype", line["type"]) for line in lines] == [
        "init", "api_retry", "assistant", "user", "user", "error_max_turns",
    ]  # fmt: skip
    assert "Write" not in lines[0]["tools"] and done.returncode == 1
    assert [path.name for path in root.iterdir()] == ["made"]


def test_a_projects_allow_rules_wait_for_trust(serve, run, root):
    write(root, ".claude/settings.json", '{"permissions": {"allow": ["Bash(touch *)"]}}')
    server = serve([Reply(TOUCH), Reply(Say("no")), Reply(TOUCH)])
    assert "--trust" in run(server, "-p", "go").stderr and not (root / "made").exists()
    assert run(server, "-p", "go", "--trust").stderr == "" and (root / "made").exists()


def test_accept_edits_mode_writes_unasked(serve, run, root):
    server = serve([Reply(Call("Write", {"file_path": "new.txt", "content": "hi"}))])
    run(server, "-p", "go", "--permission-mode", "acceptEdits")
    assert (root / "new.txt").read_text() == "hi"


@pytest.mark.parametrize(
    ("arguments", "told"),
    [
        (["-p"], "Give a prompt"),
        (["-p", "hi"], "ANTHROPIC_API_KEY"),
        (["-c", "-p", "hi"], "No conversation"),
        (["-p", "/hlep"], "Did you mean /help?"),
        (["-p", "hi", "--allowedTools", "Bash(unclosed"], "Bash(unclosed"),
        (["-p", "hi", "--allowedTools", "Bash", "review this"], "A prompt goes before"),
        (["hi"], "needs a terminal"),
    ],
)
def test_bad_input_gets_a_message_and_no_traceback(run, arguments, told):
    done = run(None, *arguments)
    assert done.returncode == 1 and told in done.stderr and "Traceback" not in done.stderr


async def test_sigterm_keeps_what_was_said(serve, run, home, root):
    server = serve([Reply(Say("Half"), fault="silence", after=1)])
    with subprocess.Popen(
        [*KIOSK, "-p", "remember me"], cwd=root, env=bare_environment(home, server), stdin=subprocess.DEVNULL
    ) as process:
        await until(lambda: server.exchanges)
        process.send_signal(signal.SIGTERM)
    assert process.returncode == 143
    run(server, "-c", "-p", "again")
    assert "remember me" in sent(server.exchanges[-1])


def test_commands_work_without_the_screen(serve, run):
    server = serve([Reply(Say("An answer.")), Reply(Say("The note."))])
    run(server, "-p", "A question")
    listing = run(server, "-c", "-p", "/context all").stdout
    assert all(part in listing for part in ("/ 200k", "System prompt", "Grep", "A question", "cached"))
    assert "Kept word for word" in run(server, "-c", "-p", "/compact the gist").stdout
    assert "Prompt cache (main)" in run(server, "-c", "-p", "/usage").stdout
    assert "500k" in run(server, "-c", "-p", "/autocompact 500k").stdout
    assert "/ 500k" in run(server, "-c", "-p", "/context").stdout and len(server.exchanges) == 2


def test_the_spending_limit_has_a_result_of_its_own(serve, run):
    done = run(serve([]), "-p", "go", "--max-budget-usd", "0.001", "--output-format", "json")
    assert json.loads(done.stdout)["subtype"] == "error_max_budget_usd" and done.returncode == 1
