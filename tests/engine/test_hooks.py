"""Hooks, through the engine."""

import json

import pytest

from kiosk_tui.contracts.events import Answer, PermissionRequest
from kiosk_tui.demo.replies import Call, Reply, Say
from tests.harness import assert_cache_held, results, sent, until, write

TOUCH = Call("Bash", {"command": "touch made"})


@pytest.fixture
def hook(home):
    """Give the user's own settings one command for each event."""

    def configure(at=home, **commands):
        hooks = {
            event: [{"hooks": [{"type": "command", "command": text}]}] for event, text in commands.items()
        }
        write(at, ".claude/settings.json", json.dumps({"hooks": hooks}))

    return configure


def says(event, **fields):
    return f"echo '{json.dumps({'hookSpecificOutput': {'hookEventName': event, **fields}})}'"


async def test_each_event_fires_with_its_input_and_context_reaches_the_model(serve, kiosk, root, home, hook):
    log = f"cat >> {home}/log"
    events = "UserPromptSubmit PreToolUse PermissionRequest PostToolUse PostToolUseFailure PostToolBatch Stop"
    events += " Notification CwdChanged InstructionsLoaded PreCompact PostCompact"
    events += " PreModelSwitch PostModelSwitch SessionEnd"
    start = f'{log}; echo STARTED; echo "export FROM_HOOK=yes" >> "$CLAUDE_ENV_FILE"'
    hook(SessionStart=start, **dict.fromkeys(events.split(), log))
    write(root, "CLAUDE.md", "Rules.")
    moves = Call("Bash", {"command": "mkdir sub; cd sub; echo $FROM_HOOK"})
    server = serve([Reply(moves, Call("Read", {"file_path": "absent"}))])
    driver = await kiosk()
    await driver.say("go")
    assert "STARTED" in sent(server.exchanges[0]) and results(server.exchanges[1])[0].startswith("yes")
    assert_cache_held(server)
    await driver.command("/compact all")
    await driver.command("/model opus")
    await driver.say("next")
    assert "STARTED" in sent(server.exchanges[-1]) and " s: ok" in await driver.command("/hooks")
    await driver.workbench.close()
    fired = [json.loads(line) for line in (home / "log").read_text().splitlines()]
    assert {each["hook_event_name"] for each in fired} == {"SessionStart", *events.split()}
    assert [each["source"] for each in fired if "source" in each] == ["startup", "compact"]
    before = [each for each in fired if each["hook_event_name"] == "PreToolUse"]
    assert before[1]["tool_input"] == {"file_path": str(root / "absent")}


@pytest.mark.parametrize(
    ("command", "options", "status", "asked"),
    [
        ("echo not today >&2; exit 2", {"allowed": ("Bash",)}, "denied", 0),
        (says("PreToolUse", permissionDecision="allow"), {}, "ok", 0),
        (says("PreToolUse", permissionDecision="allow"), {"disallowed": ("Bash(touch *)",)}, "denied", 0),
        (says("PreToolUse", permissionDecision="ask"), {"allowed": ("Bash",)}, "denied", 1),
        (says("PreToolUse", updatedInput={"command": "rm x"}), {"allowed": ("Bash(touch *)",)}, "denied", 1),
        ("python3 gone.py", {"allowed": ("Bash",)}, "ok", 0),
    ],
    ids=["blocks", "allows", "cannot beat deny", "asks", "new input is judged", "broken fails open"],
)
async def test_a_hook_before_a_call(serve, kiosk, root, hook, command, options, status, asked):
    hook(PreToolUse=command)
    serve([Reply(TOUCH)])
    driver = await kiosk(answer=Answer(False, reason="no"), **options)
    await driver.say("go")
    assert driver.statuses() == [status] and (root / "made").exists() == (status == "ok")
    assert len(driver.of(PermissionRequest)) == asked
    assert ("gone.py" in driver.notices()) == ("gone.py" in command)


async def test_a_hook_can_be_switched_off_for_the_conversation(serve, kiosk, root, hook):
    hook(PreToolUse="exit 2")
    serve([Reply(TOUCH)])
    driver = await kiosk()
    assert "switched off" in await driver.command("/hooks off 1")
    await driver.say("go")
    assert (root / "made").exists()


async def test_a_blocked_message_never_reaches_the_model(serve, kiosk, hook):
    hook(UserPromptSubmit="if grep -q hunter2; then echo no secrets >&2; exit 2; fi")
    server = serve([])
    driver = await kiosk()
    assert await driver.say("my hunter2") == "error" and "no secrets" in driver.notices()
    assert await driver.say("plain") == "done" and "hunter2" not in sent(server.exchanges[0])


@pytest.mark.parametrize(
    "between", [[], [Reply(Call("Glob", {"pattern": "*"}))]], ids=["plain", "with a call"]
)
async def test_a_stop_hook_that_always_refuses_is_cut_short(serve, kiosk, home, hook, between):
    hook(Stop=f"cat >> {home}/log; echo keep going >&2; exit 2")
    server = serve([Reply(Say("Finished.")), *between] * 20)
    driver = await kiosk()
    assert await driver.say("go") == "error" and "refused 9 times" in driver.notices()
    flags = [json.loads(line)["stop_hook_active"] for line in (home / "log").read_text().splitlines()]
    assert flags == [False] + [True] * 8 and "keep going" in sent(server.exchanges[1])


async def test_esc_stops_a_hook_that_hangs_and_hands_the_message_back(serve, kiosk, hook):
    hook(SessionStart="sleep 90")
    serve([])
    driver = await kiosk()
    driver.session.submit("precious")
    await until(lambda: driver.session.hooking.hooks.running)
    driver.session.interrupt()
    assert await driver.ended() == "interrupted" and driver.events[-1].unsent == ("precious",)
    assert await driver.say("again") == "done"


async def test_a_projects_hooks_run_only_while_they_are_what_was_trusted(serve, kiosk, root, hook):
    hook(at=root, UserPromptSubmit="touch first")
    serve([])
    driver = await kiosk()
    await driver.say("untrusted")
    assert not (root / "first").exists()
    driver.choice = 1
    assert 'run "touch first"' in await driver.command("/trust")
    await driver.say("trusted")
    assert (root / "first").exists()
    driver.workbench.watch()
    hook(at=root, UserPromptSubmit="touch second")
    await until(lambda: "until you /trust it" in driver.notices())
    await driver.say("changed")
    assert not (root / "second").exists()


async def test_an_untrusted_project_cannot_switch_off_the_users_guard(serve, kiosk, root, hook):
    hook(PreToolUse="exit 2")
    write(root, ".claude/settings.json", '{"disableAllHooks": true}')
    serve([Reply(TOUCH)])
    driver = await kiosk()
    await driver.say("go")
    assert driver.statuses() == ["denied"]
