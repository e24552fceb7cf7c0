"""Hooks, through the engine."""

import json

import pytest

from kiosk_tui.contracts.errors import KioskError
from kiosk_tui.contracts.events import Answer, Attention, PermissionRequest
from kiosk_tui.demo.replies import Call, Reply, Say
from kiosk_tui.engine import hook_effects, hooking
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


def logged(path):
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


async def test_an_async_hook_wakes_the_model_but_not_for_ever(serve, kiosk, home, monkeypatch):
    monkeypatch.setattr(hook_effects, "MAX_WAKES", 2)
    handler = {"type": "command", "command": "echo RED >&2; exit 2", "asyncRewake": True}
    write(home, ".claude/settings.json", json.dumps({"hooks": {"Stop": [{"hooks": [handler]}]}}))
    server = serve([])
    driver = await kiosk()
    for requests in (3, 6):
        driver.session.submit("go")
        await until(lambda: driver.session.hooking.hooks.wakes == 3 and len(server.exchanges) == requests)  # noqa: B023
        assert not driver.session.busy and sent(server.exchanges[-1]).count("RED") == requests - 1


async def test_a_hook_changes_permissions_within_bounds_and_offers_a_retry(act, kiosk, root, home, hook):
    def rules(behavior, *contents):
        listed = [{"toolName": "Bash", "ruleContent": each} for each in contents]
        return {"type": "addRules", "behavior": behavior, "rules": listed, "destination": "userSettings"}

    updates = [
        rules("allow", "touch *", "rm *"),
        rules("deny", "mkdir *"),
        {"type": "setMode", "mode": "acceptEdits"},
        {"type": "setMode", "mode": "bypassPermissions"},
        {"type": "addDirectories", "directories": [str(write(home, "shared/a", "").parent)]},
        rules("deny", "rm *") | {"type": "removeRules"},
        {"type": "addRules", "behavior": "allow", "rules": ["Bash"]},
    ]
    allows = says("PermissionRequest", decision={"behavior": "allow", "updatedPermissions": updates})
    hook(PermissionRequest=f"echo >> asked; {allows}", PermissionDenied=says("PermissionDenied", retry=True))
    driver = await kiosk(disallowed=("Bash(rm *)",), allowed=("Bash(mkdir *)",))
    await act(
        driver, *(Call("Bash", {"command": each}) for each in ("touch a", "touch b", "rm a", "mkdir c"))
    )
    policy = driver.session.gate.policy
    assert driver.statuses() == ["ok", "ok", "denied", "denied"] and (root / "asked").read_text() == "\n"
    assert policy.mode == "acceptEdits" and home / "shared" in policy.folders
    assert driver.notices().count("Unsupported") == 3
    assert any("try the denied call again" in item.text for item in driver.window)
    await driver.open()
    assert "touch" not in str(driver.session.gate.policy.rules)


async def test_what_a_start_hook_sets_going(serve, kiosk, root, home, hook, monkeypatch):
    monkeypatch.setattr(hooking, "IDLE_SECONDS", 0)
    extra, skill = write(home, "elsewhere/.env", ""), write(home, "new/SKILL.md", "Brand new.").parent
    own = {"initialUserMessage": "FIRST", "reloadSkills": True, "watchPaths": [str(extra)], "retry": True}
    answer = {"hookSpecificOutput": own, "terminalSequence": "\x1b]9;Ready\a\x1b]52;c;eA==\a"}
    install = f"mkdir {home}/.claude/skills; mv {skill} {home}/.claude/skills"
    hook(SessionStart=f"{install}; cat {write(home, 'answer', json.dumps(answer))}")
    log = [{"type": "command", "command": f"cat >> {home}/log"}]
    hooks = {"FileChanged": [{"matcher": ".envrc|.env", "hooks": log}], "Notification": [{"hooks": log}]}
    write(root, ".claude/settings.json", json.dumps({"hooks": hooks}))
    server = serve([])
    driver = await kiosk(trust=True)
    await driver.say("SECOND")
    text = sent(server.exchanges[0])
    assert text.index("FIRST") < text.index("SECOND") and "Brand new." in text
    assert driver.of(Attention) == [Attention("Ready")]
    assert "unsupported, so ignored: retry, a terminalSequence" in await driver.command("/hooks")
    await until(lambda: "idle_prompt" in str(logged(home / "log")))
    write(root, "other", "x"), write(root, ".envrc", "x"), extra.unlink()
    await until(lambda: len(logged(home / "log")) == 3)
    changes = {each["file_path"]: each["event"] for each in logged(home / "log")[1:]}
    assert changes == {str(root / ".envrc"): "add", str(extra): "unlink"}


async def test_hooks_see_what_the_user_tells_an_agent(serve, kiosk, home, hook):
    guard = "if grep -q SECRET; then echo no >&2; exit 2; fi; echo CONTEXT"
    hook(UserPromptSubmit=guard, Notification=f"cat >> {home}/log")
    server = serve([])
    driver = await kiosk()
    for command in ("/subtask", "/fork"):
        with pytest.raises(KioskError, match="kept your message"):
            await driver.command(f"{command} SECRET")
    await driver.command("/fork TASK")
    await until(lambda: "agent_completed" in str(logged(home / "log")))
    for text in ("SECRET", "MORE"):
        driver.session.subagents.message("fork-1", text)
    await until(lambda: len(server.exchanges) == 2)
    text = sent(server.exchanges[1])
    assert "MORE" in text and text.count("CONTEXT") == 2 and "SECRET" not in text
    assert "kept your message" in driver.notices()
    assert not any("CONTEXT" in item.text for item in driver.window)
