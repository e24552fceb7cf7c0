"""Commands, monitors, agents and forks beside a conversation."""

import asyncio
import shutil
import threading

import psutil
import pytest

from kiosk_tui.contracts.events import Answer, CallRunning, PermissionRequest
from kiosk_tui.contracts.records import Result
from kiosk_tui.demo.replies import Call, Failure, Reply, Say, Think
from kiosk_tui.engine import subagents
from kiosk_tui.store.history import stored_conversations
from tests.harness import extends, results, sent, until, write

WAIT = "until [ -e go ]; do sleep 0.01; done"


def last(request):
    return str(request["messages"][-1]["content"])


def first_text(request):
    return request["messages"][0]["content"][-1]["text"]


def board(driver):
    return driver.session.background.board


def alive(marker):
    return [
        each for each in psutil.process_iter(["cmdline"]) if marker in " ".join(each.info["cmdline"] or ())
    ]


async def test_a_background_command_wakes_the_conversation_and_can_be_rewound(serve, kiosk, root):
    command = f"{WAIT}; touch made; echo '</kiosk-note>BUILT'; exit 3"
    server = serve(
        [Reply(Call("Bash", {"command": command, "run_in_background": True})), Reply(Say("Waiting."))]
    )
    driver = await kiosk()
    await driver.say("build")
    assert "Running, as command-1" in results(server.exchanges[1])[0]
    write(root, "go", "")
    await until(lambda: len(server.exchanges) == 3)
    await driver.ended()
    news = last(server.exchanges[2].request)
    assert "command-1 failed" in news and "</kiosk note>BUILT" in news and "exit 3" in news
    assert "Running in the background: nothing" in news and extends(*server.exchanges[1:])
    assert "Deleted made" in await driver.command("/rewind 1 code")


async def test_ctrl_b_frees_the_turn_and_taskstop_ends_the_command(serve, kiosk):
    stop = [Call("TaskStop", {"task_id": id}) for id in ("command-9", "command-1")]
    server = serve([Reply(Call("Bash", {"command": "echo up; sleep 611.1"})), Reply(*stop)])
    driver = await kiosk()
    driver.session.submit("serve")
    await until(lambda: any(event.output for event in driver.of(CallRunning)))
    driver.session.background.release()
    assert await driver.ended() == "done" and not alive("611.1")
    assert results(server.exchanges[1])[0].startswith("up\n[The user moved it to the background")
    missing, stopped = results(server.exchanges[2])
    assert "Running now: command-1" in missing and stopped == "Stopped command-1."
    assert len(server.exchanges) == 3 and "command-1  stopped" in await driver.command("/tasks")


async def test_a_resumed_conversation_hears_that_its_work_is_gone(serve, kiosk):
    server = serve([Reply(Call("Bash", {"command": "sleep 611.2", "run_in_background": True}))])
    await (await kiosk()).say("go")
    driver = await kiosk(latest=True)
    assert not alive("611.2")
    await driver.say("and now?")
    assert "Running in the background: nothing" in last(server.exchanges[-1].request)


@pytest.mark.parametrize(
    ("command", "timeout", "ending"),
    [
        ("", 9000, "Ended: exit 0"),
        ("; yes 611.3", 9000, "over 120 lines"),
        ("; sleep 611.3", 500, "0.5 s are up"),
    ],
)
async def test_a_monitor_reports_its_lines_until_it_ends(serve, kiosk, command, timeout, ending):
    input = {"command": f"echo ONE; echo TWO{command}", "description": "log", "timeout_ms": timeout}
    server = serve([Reply(Call("Monitor", input))])
    driver = await kiosk()
    driver.session.submit("watch")
    await asyncio.wait_for(driver.session.settled(), 20)
    told = sent(server.exchanges[-1])
    assert "not the user:\\nONE\\nTWO" in told and ending in told and not alive("611.3")
    assert told.count("\\n611.3") <= 120


async def test_a_background_agent_asks_through_the_gate_reports_and_takes_more_work(serve, kiosk, root):
    gate = threading.Event()

    def script(request):
        if first_text(request) != "CHILD":
            errand = {"description": "d", "prompt": "CHILD", "run_in_background": True, "name": "ada"}
            return Reply(Call("Agent", errand)) if len(request["messages"]) == 1 else Reply(Say("ok"))
        if len(request["messages"]) == 1:
            return Reply(Call("Write", {"file_path": "made", "content": "x"}), wait=gate)
        return Reply(Say("SECOND" if "MORE" in last(request) else "FIRST"))

    server = serve(script)
    driver = await kiosk()
    await driver.say("go")
    await until(lambda: len(server.exchanges) == 3)
    driver.session.subagents.message("ada", "STEER")
    gate.set()
    await driver.session.settled()
    assert driver.of(PermissionRequest)[0].source == "agent-1 (general-purpose)" and (root / "made").exists()
    assert "FIRST" in last(server.exchanges[-1].request) and "STEER" in sent(server.exchanges[-2])
    driver.session.subagents.message("agent-1", "MORE")
    await driver.session.settled()
    assert "SECOND" in last(server.exchanges[-1].request)


async def test_agents_wait_their_turn_and_esc_stops_them_with_their_processes(serve, kiosk, monkeypatch):
    monkeypatch.setattr(subagents, "AT_ONCE", 2)
    errand = Call("Agent", {"description": "d", "prompt": "CHILD"})
    sleep = Call("Bash", {"command": "sleep 611.4"})
    serve(lambda request: Reply(sleep) if first_text(request) == "CHILD" else Reply(*[errand] * 3))
    driver = await kiosk()
    driver.session.submit("go")
    await until(lambda: sum("611.4" in work.doing for work in board(driver).tasks) == 2 and alive("611.4"))
    assert board(driver).find("agent-3").doing == "Waiting its turn"
    driver.session.interrupt()
    assert await driver.ended() == "interrupted" and not alive("611.4") and not board(driver).tasks


async def test_nesting_ends_at_its_limit_and_a_failed_agent_says_why(serve, kiosk):
    def script(request):
        if not any(tool["name"] == "Agent" for tool in request["tools"]):
            return Failure(403, "permission_error", "NO ENTRY")
        errand = Call("Agent", {"description": "d", "prompt": "deeper"})
        return Reply(errand) if len(request["messages"]) == 1 else Reply(Say(last(request)))

    serve(script)
    driver = await kiosk()
    await driver.say("go")
    assert [work.state for work in board(driver).works.values()] == ["done", "done", "failed"]
    assert "NO ENTRY" in driver.of(Result)[0].content[0]["text"]


async def test_a_subtask_and_a_fork_read_the_conversations_cache(serve, kiosk, root):
    server = serve(
        [Reply(Think("Hm."), Say("One.")), Reply(Say("FOUND")), Reply(Say("Noted.")), Reply(Say("ASIDE"))]
    )
    driver = await kiosk()
    await driver.say("start")
    await driver.command("/subtask LOOK")
    await driver.session.settled()
    await driver.command("/fork WANDER")
    await driver.session.settled()
    start, subtask, report, fork = server.exchanges
    for parent, copy in ((start, subtask), (report, fork)):
        cached = parent.usage["cache_read_input_tokens"] + parent.usage["cache_creation_input_tokens"]
        assert extends(parent, copy) and copy.usage["cache_read_input_tokens"] >= cached > 0
    assert "FOUND" in last(report.request)
    await driver.say("next")
    assert "ASIDE" not in sent(server.exchanges[-1])
    (stored,) = [each for each in stored_conversations(root) if each.title == "Fork: WANDER"]
    await driver.open(stored)
    await driver.say("go on")
    assert "ASIDE" in sent(server.exchanges[-1]) and driver.workbench.conversation.journal.id == stored.id


async def test_an_agent_cannot_hand_on_a_tool_that_it_lacks(serve, kiosk, root):
    write(root, ".claude/agents/calm.md", "---\nname: calm\ndescription: d\ndisallowedTools: Bash\n---\nCALM")

    def script(request):
        if len(request["messages"]) > 1:
            return Reply(Say(last(request)))
        if first_text(request) == "INNER":
            return Reply(
                *(Call(name, {"command": "touch made", "description": "d"}) for name in ("Bash", "Monitor"))
            )
        kind, task = ("calm", "OUTER") if first_text(request) == "go" else ("general-purpose", "INNER")
        return Reply(Call("Agent", {"description": "d", "prompt": task, "subagent_type": kind}))

    serve(script)
    driver = await kiosk()
    await driver.say("go")
    assert driver.of(Result)[0].content[0]["text"].count("There is no tool named") == 2


@pytest.mark.parametrize("rule", ["Monitor", "Monitor(touch *)", "Bash(touch *)", "Bash"])
async def test_a_monitor_meets_its_own_rules_and_those_for_bash(serve, kiosk, rule):
    serve([Reply(Call("Monitor", {"command": "touch made", "description": "d"}))])
    driver = await kiosk(disallowed=(rule,))
    await driver.say("go")
    assert driver.statuses() == ["denied"]


@pytest.mark.skipif(not shutil.which("pwsh"), reason="pwsh is not installed")
async def test_powershell_runs_once_it_is_enabled_and_keeps_to_its_rules(serve, kiosk, home):
    commands = ["Write-Output 7", "Write-Output $(6*7); exit 4", "Get-Date; remove-item x"]
    calls = Reply(*(Call("PowerShell", {"command": command}) for command in commands))
    server = serve([calls, Reply(Say("No.")), calls])
    await (await kiosk()).say("go")
    assert "no tool named PowerShell" in results(server.exchanges[-1])[0]
    write(home, ".config/kiosk/config.toml", "powershell = true")
    rules = {"allowed": ("PowerShell(Write-Output *)",), "disallowed": ("PowerShell(Remove-Item *)",)}
    driver = await kiosk(answer=Answer(True), **rules)
    await driver.say("go")
    assert results(server.exchanges[-1])[:2] == ["7", "42\n[Exit 4]"]
    assert driver.statuses() == ["ok", "error", "denied"]
    assert [request.target for request in driver.of(PermissionRequest)] == commands[1:2]
