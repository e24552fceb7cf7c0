import asyncio
import json
import os
import shlex
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import psutil
import pytest

from kiosk_tui.contracts.access import Access
from kiosk_tui.contracts.tool import Workspace
from kiosk_tui.engine.background import Background, Board
from kiosk_tui.integrations.hooks import Hooks, Said, tool_response
from kiosk_tui.project.files import Plugin, Section
from kiosk_tui.project.hooks import read_hooks
from kiosk_tui.tools.catalogue import TOOLS

PYTHON = shlex.quote(sys.executable)
CALL = {"tool_name": "Bash", "tool_input": {"command": "ls"}, "tool_use_id": "1"}


class Bench:
    def __init__(self, root):
        self.root = self.cwd = root
        self.environment = {"PATH": os.environ["PATH"], "LC_ALL": "C"}
        self.told, self.asked, self.answer = [], [], ""
        self.hooks = Hooks(root, self.environment, self.common, self.ask, self.tell, root.parent / "spill")

    def common(self):
        return {"session_id": "s", "cwd": str(self.cwd)}

    def tell(self, text, level):
        self.told.append(text)

    async def ask(self, prompt, model):
        self.asked.append((prompt, model))
        return self.answer

    def read(self, event, *handlers, matcher="", plugin=None):
        handlers = [{"command": each} if isinstance(each, str) else each for each in handlers]
        group = {"matcher": matcher, "hooks": [{"type": "command"} | each for each in handlers]}
        hooks, problems = read_hooks([Section({event: [group]}, "settings.json")], plugin=plugin)
        assert not problems
        return hooks

    async def __call__(self, *handlers, event="PreToolUse", payload=CALL, access=None, **options):
        self.hooks.configured = self.read(event, *handlers, **options)
        return await self.hooks.fire(event, payload, access=access)


@pytest.fixture
async def fire(root):
    (root / "my app").mkdir()
    bench = Bench(root / "my app")
    yield bench
    await bench.hooks.close()


def say(top=None, **own):
    return "printf %s " + shlex.quote(json.dumps((top or {}) | ({"hookSpecificOutput": own} if own else {})))


async def until(condition):
    async with asyncio.timeout(10):
        while not (value := condition()):  # noqa: ASYNC110
            await asyncio.sleep(0.005)
    return value


async def pid_in(path):
    return int(await until(lambda: path.exists() and path.read_text()))


def alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


async def test_a_hook_reads_the_event_to_its_end_in_a_session_of_its_own(fire):
    payload = {"tool_name": "Write", "tool_input": {"file_path": "a/../.env", "content": "é"}}
    check = f"{PYTHON} -Sc 'import os; assert os.getsid(0) != {os.getsid(0)} and not os.isatty(0)'"
    assert await fire(f"cat > in.json; [[ -s in.json ]] && {check}", payload=payload) == Said()
    assert json.loads((fire.root / "in.json").read_bytes()) == fire.common() | {
        "hook_event_name": "PreToolUse",
        "tool_name": "Write",
        "tool_input": {"file_path": str(fire.root / ".env"), "content": "é"},
    }
    assert not fire.told and fire.hooks.wants("PreToolUse") and not fire.hooks.wants("Stop")


@pytest.mark.parametrize(
    ("matcher", "tool", "runs"),
    [
        ("*", "Bash", True),
        ("Edit|MultiEdit, Write", "Write", True),
        ("Edit", "NotebookEdit", False),
        ("Task", "Agent", True),
        ("Task", "TaskCreate", False),
        ("^(Task|Skill)$", "Agent", True),
        ("^(?!Agent)", "Agent", False),
        ("__(?<verb>write)", "mcp__disk__write_file", True),
    ],
)
async def test_matchers(fire, matcher, tool, runs):
    said = await fire("exit 2", matcher=matcher, payload={"tool_name": tool})
    assert bool(said.blocked) == runs


async def test_each_event_matches_on_its_own_field_or_none(fire):
    start = {"event": "SessionStart", "matcher": "compact"}
    assert (await fire("echo hi", payload={"source": "compact"}, **start)).context == ("hi",)
    assert (await fire("echo hi", payload={"source": "startup"}, **start)).context == ()
    assert (await fire("exit 2", event="Stop", matcher="Bash", payload={})).blocked


async def test_a_matcher_that_would_never_finish_is_a_failure(fire):
    hook = {"command": "true", "onFailure": "block"}
    said = await fire(hook, matcher="^(a|aa)+$", payload={"tool_name": "a" * 80 + "b"})
    assert "matcher" in said.blocked


@pytest.mark.parametrize(
    ("command", "runs", "decision"),
    [
        ("cd x && git push", True, "allow"),
        ("ls", False, None),
        ("rm -rf ~", False, None),
        ("$X push", True, None),
    ],
)
async def test_a_condition_sees_into_commands_and_a_doubt_allows_nothing(fire, command, runs, decision):
    hook = {"command": say(permissionDecision="allow", additionalContext="ran"), "if": "Bash(git push *)"}
    said = await fire(hook, access=Access("Bash", command=command, cwd=fire.root))
    assert (bool(said.context), said.decision) == (runs, decision)


async def test_a_condition_on_paths(fire):
    for name, runs in (("src/a.py", True), ("a.md", False)):
        access = Access("Write", writes=(fire.root / name,))
        said = await fire(
            {"command": "exit 2", "if": "Edit(*.py)"}, payload={"tool_name": "Write"}, access=access
        )
        assert bool(said.blocked) == runs


DENIED = Said(blocked="no", decision="deny", reason="no")
ANSWERS = [
    ("PreToolUse", "echo plain", Said()),
    ("PreToolUse", "cat", Said()),
    ("PreToolUse", say(permissionDecision="allow") + "; echo no >&2; exit 2", DENIED),
    ("PreToolUse", say(permissionDecision="deny", permissionDecisionReason="no") + "; exit 2", DENIED),
    ("PreToolUse", say({"decision": "block", "reason": "no"}), DENIED),
    ("PreToolUse", say({"decision": "approve"}), Said(decision="allow")),
    ("PreToolUse", say(updatedInput={"command": "pwd"}), Said(updated_input={"command": "pwd"})),
    ("PreToolUse", say({"continue": False, "stopReason": "x", "decision": "approve"}), Said(halt="x")),
    ("PermissionRequest", say(decision={"behavior": "allow"}), Said(decision="allow")),
    (
        "PermissionRequest",
        say(decision={"behavior": "deny", "message": "no", "interrupt": True}),
        Said(blocked="no", decision="deny", reason="no", interrupt=True),
    ),
    ("PostToolUse", say(updatedToolOutput={"stdout": "x", "stderr": ""}), Said(updated_output="x")),
    ("UserPromptSubmit", say(additionalContext="x", sessionTitle="t"), Said(context=("x",), title="t")),
    ("Stop", say({"decision": "block", "reason": "more"}), Said(blocked="more")),
    ("Stop", say({"decision": "block", "continue": False, "stopReason": "x"}), Said(halt="x")),
    ("SessionStart", """echo 'Use "decision": "block"'""", Said(context=('Use "decision": "block"',))),
    ("Notification", say({"decision": "block"}), Said()),
]


async def test_answers_are_read_as_documented(fire):
    for event, command, expected in ANSWERS:
        assert await fire(command, event=event) == expected, command
    assert not fire.told


async def test_messages_and_objections_that_cannot_block_reach_the_user(fire):
    said = await fire(say({"systemMessage": "hi\x1b[2J"}), "echo why >&2; exit 2", event="SessionStart")
    assert said == Said() and "hi\\x1b[2J" in fire.told and any("why" in line for line in fire.told)


async def test_hooks_run_together_and_the_strictest_wins(fire):
    os.mkfifo(fire.root / "meet")
    allows = "cat meet; " + say(permissionDecision="allow", additionalContext="first")
    asks = ": > meet; " + say(
        permissionDecision="ask", permissionDecisionReason="?", additionalContext="second"
    )
    assert await fire(allows, asks, allows) == Said(context=("first", "second"), decision="ask", reason="?")


@pytest.mark.parametrize(
    ("command", "signs"),
    [
        (f"{PYTHON} -S gone.py", ["could not start", "can't open file"]),
        ("sh gone.sh", ["gone.sh"]),
        ("./gone.sh", ["not found"]),
        ("./plain.sh", ["chmod +x", "Permission denied"]),
        ("sh ./plain.sh", ["could not start", "yntax error"]),
        ("if then", ["could not start"]),
        (say(permissionDecision="allow") + "; echo oops >&2; exit 1", ["exited with 1", "oops"]),
        ("""echo '{"decision": '""", ["JSON"]),
        ("echo debug; " + say(permissionDecision="deny"), ["JSON"]),
        (say({"block": True}), ['"decision": "block"']),
        (say(permissionDecision="refuse"), ["decides nothing"]),
    ],
)
async def test_a_broken_hook_is_told_once_and_fails_open_unless_asked(fire, command, signs):
    (fire.root / "plain.sh").write_text("if then\n")
    assert await fire(command) == await fire(command) == Said()
    [line] = fire.told
    assert all(sign in line for sign in [command, "settings.json", *signs])
    assert fire.hooks.runs[fire.hooks.configured[0]].outcome.startswith("failed")
    assert (await fire({"command": command, "onFailure": "block"})).decision == "deny"


async def test_a_broken_hook_never_prolongs_a_turn(fire):
    assert await fire({"command": "gone", "args": [], "onFailure": "block"}, event="Stop") == Said()
    assert "gone" in fire.told[0]


@pytest.mark.parametrize(
    "command",
    [
        f"{PYTHON} -S gone.py || exit 2",
        "sh lint.sh",
        say({"decision": "block", "reason": 5}) + "; exit 1",
        """sh -c 'echo "$0" >&2; exit $((1+1))' "Blocked: python3: can't open file 'x': [Errno 2]" """,
    ],
)
async def test_a_real_denial_is_not_taken_for_a_breakage(fire, command):
    (fire.root / "lint.sh").write_text("echo 'if then' > edited.sh; sh -n edited.sh")
    assert (await fire(command, "./gone.sh")).decision == "deny"


async def test_a_project_path_with_a_space_runs_quoted_and_is_explained_unquoted(fire):
    (fire.root / "guard.py").write_text("import os, sys; print(os.getcwd(), file=sys.stderr); sys.exit(2)")
    fire.cwd = fire.root.parent
    for quoted in (
        f'{PYTHON} -S "$CLAUDE_PROJECT_DIR"/guard.py',
        {"command": sys.executable, "args": ["-S", "${CLAUDE_PROJECT_DIR}/guard.py"]},
    ):
        assert (await fire(quoted)).blocked == str(fire.cwd)
    for bare in (f"{PYTHON} -S ${{CLAUDE_PROJECT_DIR}}/guard.py", "$CLAUDE_PROJECT_DIR/guard.py"):
        assert await fire(bare) == Said()
        assert 'put it in quotes: "$CLAUDE_PROJECT_DIR"' in fire.told[-1]
    await fire("./guard.py")
    assert f"It ran in {fire.cwd}" in fire.told[-1]


async def test_a_plugin_gets_its_variables(fire, root):
    plugin = Plugin("p", root / "p", root / "data")
    command = """cd "$CLAUDE_PLUGIN_DATA" && echo "${CLAUDE_PLUGIN_ROOT}" """
    assert (await fire(command, event="SessionStart", plugin=plugin)).context == (str(root / "p"),)


async def test_a_timeout_stops_the_hook_that_ignores_its_input(fire):
    hook = {"command": "echo slow >&2; sleep 60 & echo $! > pid; wait", "timeout": 0.4}
    await fire("true")  # the first run loads the code, on its own time
    assert await fire(hook, payload=CALL | {"tool_input": {"content": "x" * 2**20}}) == Said()
    assert "timed out after 0.4 s" in fire.told[0] and fire.told[0].endswith("slow")
    assert not alive(await pid_in(fire.root / "pid"))


async def test_cancelling_stops_every_hook_and_its_children(fire):
    hooks = [{"command": f"sleep 60 & echo $! > {name}; wait", "statusMessage": name} for name in "ab"]
    task = asyncio.create_task(fire(*hooks))
    pids = [await pid_in(fire.root / name) for name in "ab"]
    assert fire.hooks.running == ["a", "b"]
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert not any(map(alive, pids)) and not fire.hooks.running and not fire.told


async def test_a_background_child_is_not_waited_for_and_ends_with_the_conversation(fire):
    pid = int((await fire("sleep 60 & echo $!", event="SessionStart")).context[0])
    assert alive(pid)
    await fire.hooks.close()
    assert not alive(pid)


async def test_long_output_is_capped_and_spills_to_a_private_file(fire):
    [text] = (await fire("yes 123456789 | head -c 6000000", event="SessionStart")).context
    path = Path(text.rpartition(" saved in ")[2][:-1])
    assert len(text) < 3000 and path.stat().st_mode & 0o777 == 0o600
    assert path.stat().st_size < 4_100_000 and path.read_text().endswith("[The rest was cut.]")


async def test_exports_reach_the_environment(fire):
    fire.environment |= {"LIST": "x", "OLD": "1"}
    before = dict(fire.environment)
    lines = ['export LIST="$LIST:a"', 'export LIST="$LIST:b"', "export TWO=$(printf 'a\\nb'); unset OLD"]
    await fire(*(f'echo {shlex.quote(line)} >> "$CLAUDE_ENV_FILE"' for line in lines), event="SessionStart")
    assert sorted(fire.environment.pop("LIST").split(":")) == ["a", "b", "x"] and not fire.told
    assert fire.environment == {"PATH": before["PATH"], "LC_ALL": "C", "TWO": "a\nb"}
    await fire("""echo 'export A="' > "$CLAUDE_ENV_FILE" """, event="CwdChanged")
    assert "CLAUDE_ENV_FILE has an error" in fire.told[0]


async def test_async_hooks_decide_nothing_and_report_later(fire):
    command = "until [ -e go ]; do sleep 0.01; done; " + say(
        additionalContext="late", permissionDecision="deny"
    )
    assert await fire({"command": command, "async": True}) == Said()
    (fire.root / "go").touch()
    assert await until(fire.hooks.take_late) == ["late"]
    await fire({"command": "echo $$ > pid; sleep 60", "async": True})
    pid = await pid_in(fire.root / "pid")
    await fire.hooks.close()
    assert not alive(pid)


async def test_once_holds_for_skills_only_and_a_hook_can_be_switched_off(fire):
    once = {"command": "echo set", "once": True}
    fire.hooks.add(fire.read("SessionStart", once | {"command": "echo skill"}))
    assert (await fire(once, event="SessionStart")).context == ("set", "skill")
    assert (await fire(once, event="SessionStart")).context == ("set",)
    fire.hooks.disable(fire.hooks.configured[0])
    assert await fire(once, event="SessionStart") == Said()
    fire.hooks.disable(fire.hooks.configured[0], off=False)
    assert fire.hooks.wants("SessionStart")


async def test_a_prompt_hook_asks_the_model(fire):
    hook = {"type": "prompt", "prompt": "Is {this} safe? $ARGUMENTS", "model": "haiku"}
    fire.answer = '```json\n{"ok": false, "reason": "no"}\n```'
    assert await fire(hook | {"continueOnBlock": True}) == DENIED
    assert 'Is {this} safe? {"session_id"' in fire.asked[0][0] and fire.asked[0][1] == "haiku"
    assert (await fire(hook)).halt == "no"
    assert await fire(hook, event="Stop") == Said(blocked="no")
    fire.answer = '{"ok": true}'
    assert await fire(hook) == Said() and not fire.told
    fire.answer = "Looks fine"
    assert await fire(hook) == Said() and "Looks fine" in fire.told[0]


@pytest.fixture
def server():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["content-length"])))
            server.seen.append((self.path, self.headers, body))
            self.send_response(int(self.path[1:]))
            self.send_header("location", "/200")
            self.end_headers()
            self.wfile.write(b'{"decision": "block", "reason": "no"}')

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.seen, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


async def test_an_http_hook_sends_only_the_variables_it_may(fire, server):
    fire.environment |= {"TOKEN": "t", "SECRET": "s"}
    headers = {"Authorization": "Bearer ${TOKEN}", "X-Other": "is $SECRET"}
    hook = {"type": "http", "url": f"{server.url}/200", "headers": headers, "allowedEnvVars": ["TOKEN"]}
    assert await fire(hook) == DENIED
    [(_, sent, body)] = server.seen
    assert (sent["authorization"], sent["x-other"], body["tool_name"]) == ("Bearer t", "is", "Bash")
    fire.environment["TOKEN"] = "hidden\r\nX-More: 1"
    assert await fire(hook) == Said() and len(server.seen) == 1 and "hidden" not in fire.told[0]


@pytest.mark.parametrize("status", [307, 500])
async def test_only_a_success_decides_and_no_redirect_is_followed(fire, server, status):
    assert await fire({"type": "http", "url": f"{server.url}/{status}"}) == Said()
    assert len(server.seen) == 1 and f"answered {status}" in fire.told[0]


async def test_responses_are_built_from_what_the_real_tools_return(root):
    workspace = Workspace(root, root, root / "spill", {"PATH": os.environ["PATH"]}, lambda path: True)
    workspace.background = Background(Board(lambda: None))

    async def response(name, **input):
        tool = next(each for each in TOOLS if each.name == name)(workspace)
        outcome = await tool.run(input, lambda text: None)
        await tool.close()
        return tool_response(name, input, outcome)

    assert (await response("Write", file_path="a.py", content="x\ny\n"))["type"] == "create"
    edit = await response("Edit", file_path="a.py", old_string="y", new_string="z")
    assert edit["structuredPatch"] == [
        {"oldStart": 1, "oldLines": 2, "newStart": 1, "newLines": 2, "lines": [" x", "-y", "+z"]}
    ]
    read = await response("Read", file_path="a.py", offset=2)
    assert read["file"] == {
        "filePath": "a.py",
        "content": "z",
        "numLines": 1,
        "startLine": 2,
        "totalLines": 2,
    }
    for name, pattern, found in (("Glob", "*.py", ["a.py"]), ("Grep", "z", ["a.py"]), ("Grep", "q", [])):
        search = await response(name, pattern=pattern)
        assert (search["filenames"], search["numFiles"]) == (found, len(found))
    assert await response("Bash", command="echo hi") == {"stdout": "hi", "stderr": "", "interrupted": False}
