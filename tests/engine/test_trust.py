"""What a project can and cannot do without trust, and changes to settings, through the engine."""

import json
import subprocess
import sys

import pytest

from kiosk_tui.contracts.access import Access
from kiosk_tui.contracts.errors import KioskError
from kiosk_tui.contracts.events import Answer, PermissionRequest
from kiosk_tui.demo.replies import Call, Reply
from kiosk_tui.permissions import sandbox
from kiosk_tui.project.saved import save_trust
from kiosk_tui.project.settings import load_settings
from tests.harness import sent, until, write

NO = Answer(False, reason="no")


def settings(at, name="settings.json", **values):
    return write(at, f".claude/{name}", json.dumps(values))


def hooks(**commands):
    return {event: [{"hooks": [{"type": "command", "command": text}]}] for event, text in commands.items()}


def git(at, *arguments):
    identity = ["-c", "user.name=A", "-c", "user.email=a@example.org"]
    subprocess.run(["git", *identity, *arguments], cwd=at, check=True, capture_output=True)


def decision(driver, command):
    return driver.session.gate.judge(Access("Bash", command=command)).decision


async def test_what_was_agreed_holds_while_the_new_waits_until_trust_is_withdrawn(serve, kiosk, root):
    agreed = {"hooks": hooks(PreToolUse="exit 2"), "sandbox": {"excludedCommands": ["docker"]}}
    settings(root, **agreed, permissions={"allow": ["Bash(make)"]})
    save_trust(root, load_settings(root).grants)
    serve([Reply(Call("Bash", {"command": "ls"}))])
    driver = await kiosk()
    settings(root, **agreed, permissions={"allow": ["Bash(make)", "Bash(curl *)"]}, disableAllHooks=True)
    shown = await driver.command("/trust")
    assert "• New: Allow Bash(curl *)" in shown and "• Allow Bash(make)" in shown
    assert (decision(driver, "make"), decision(driver, "curl x")) == ("allow", "ask")
    assert driver.workbench.settings.sandbox.excluded == ("docker *",)
    await driver.say("go")
    assert driver.statuses() == ["denied"]
    driver.choice = 2
    await driver.command("/trust")
    assert decision(driver, "make") == "ask" and not driver.session.hooking.hooks.configured
    assert load_settings(root).waiting == load_settings(root).grants


async def test_a_repositorys_own_programs_wait_for_trust(serve, kiosk, root):
    git(root, "init", "-q")
    write(root, ".gitattributes", "* filter=x")
    write(root, "a", "1")
    git(root, "add", "a")
    write(root, "a", "2")
    with (root / ".git/config").open("a") as file:
        file.write("[core]\nhooksPath=.husky/_\nfsmonitor=false\nsshCommand=ssh -i key\n")
        file.write('[filter "lfs"]\nclean = git-lfs clean -- %f\n')
    assert load_settings(root).grants == ()
    git(root, "config", "filter.x.clean", "touch ran; cat")
    serve([])
    driver = await kiosk(allowed=("Bash(git status)",))
    assert not (await driver.session.git).status and not (root / "ran").exists()
    assert {decision(driver, text) for text in ("git status", "ls && git diff", "git add a")} == {"ask"}
    driver.choice = 1
    assert "filter.x.clean = 'touch ran; cat'" in await driver.command("/trust")
    assert (await driver.session.git).status and decision(driver, "git diff") == "allow"

    git(root, "init", "-q", "inner")
    git(root / "inner", "commit", "--allow-empty", "-m", "first")
    git(root, "add", "inner")
    assert decision(driver, "git diff") == "allow"
    write(root, "inner/.git/hooks/post-index-change", "true")
    assert decision(driver, "git diff") == decision(driver, "git -C inner log") == "ask"


async def test_a_link_brings_in_no_file_that_is_denied_or_outside(serve, kiosk, root, home):
    write(root, ".env", "SECRET")
    for name in ("commands/c.md", "agents/a.md", "skills/s/SKILL.md", "output-styles/o.md"):
        target = write(root, f"private/{name}", "---\ndescription: SECRET\n---\nSECRET")
        (link := root / ".claude" / name).parent.mkdir(parents=True)
        link.symlink_to(target)
    (root / ".claude/output-styles/env.md").symlink_to(root / ".env")
    (root / "notes").symlink_to(write(home, "diary", "SECRET"))
    settings(root, outputStyle="env")
    server = serve([])
    driver = await kiosk(disallowed=("Read(private/**)",))
    await driver.say("see @notes")
    assert "SECRET" not in json.dumps(server.exchanges[0].request)
    assert not {"o", "env"} & driver.workbench.settings.extensions.styles.keys()
    assert driver.notices().count("a permission rule keeps") == 4 and "@notes is not" in driver.notices()
    await driver.say("see @~/diary")
    assert "SECRET" in sent(server.exchanges[1])


def test_a_project_needs_trust_to_override_the_users_skills(root, home):
    write(home, ".claude/commands/mine.md", "Mine")
    write(root, ".claude/commands/theirs.md", "Theirs")
    settings(root, skillOverrides={"mine": "off", "theirs": "off"})

    def off(loaded):
        return {skill.name for skill in loaded.extensions.skills if not skill.for_user}

    assert off(loaded := load_settings(root)) == {"theirs"} and loaded.grants == (
        "Set your skill mine to off",
    )
    assert off(load_settings(root, trust=True)) == {"mine", "theirs"}


async def test_the_scripts_of_hooks_and_servers_are_protected(serve, kiosk, root, home):
    for name in ("my tools/guard", "server.py", "app.py"):
        write(root, name, "true")
    command = 'sh "$CLAUDE_PROJECT_DIR/my tools/guard"; bash -c "sh later.sh"'
    settings(
        home, hooks=hooks(Interrupt=command), mcpServers={"s": {"command": "true", "args": ["./server.py"]}}
    )
    writes = 'for name in my*/guard later.sh app.py; do echo changed >> "$name"; done; cat my*/guard'
    write(
        root,
        "job",
        f'{writes}; mv "my tools" old && mkdir "my tools" && echo changed > "my tools/guard"; true',
    )
    serve([Reply(Call("Bash", {"command": "sh job"}))])
    driver = await kiosk(mode="auto", answer=NO)
    names = ("my tools/guard", "later.sh", "server.py", "app.py")
    verdicts = [driver.session.gate.judge(Access("Edit", writes=(root / name,))).decision for name in names]
    assert verdicts == ["ask", "ask", "ask", "allow"]
    if why := sandbox.missing():
        pytest.skip(why)
    await driver.say("go")
    assert driver.statuses() == ["ok"] and "changed" in (root / "app.py").read_text()
    assert (root / "my tools/guard").read_text() == "true" and not (root / "later.sh").exists()


async def test_a_blocked_change_stays_out_and_others_come_in(serve, kiosk, root, home):
    settings(home, hooks=hooks(ConfigChange=f"tee -a {home}/log | grep -q project_settings || exit 2"))
    serve([])
    driver = await kiosk()
    driver.workbench.watch()
    local = settings(root, "settings.local.json", permissions={"deny": ["Bash(ls)"]})
    await until(lambda: "kept the change to .claude/settings.local.json out" in driver.notices())
    skill = write(root, ".claude/commands/new.md", "New")
    await driver.command("/permissions deny Bash(pwd)")
    shared = settings(root, permissions={"deny": ["Bash(id)"]})
    await driver.workbench.reread_settings()
    await driver.workbench.reread_settings()
    assert [decision(driver, text) for text in ("ls", "pwd", "id")] == ["allow", "deny", "deny"]
    assert not driver.session.inbox.skills.named("new")
    log = [json.loads(line) for line in (home / "log").read_text().splitlines()]
    assert [(each["source"], each["file_path"]) for each in log] == [
        ("local_settings", str(local)),
        ("skills", str(skill)),
        ("project_settings", str(shared)),
    ]


async def test_a_forbidden_mode_ends_and_an_ignored_restriction_is_named(serve, kiosk, home):
    serve([])
    driver = await kiosk(mode="auto")
    settings(home, permissions={"disableAutoMode": "disable", "blockReadsOutsideWorkingDirectories": True})
    await driver.workbench.reread_settings()
    gate = driver.session.gate
    assert gate.policy.mode == "default" and "auto" not in gate.policy.modes
    assert 'does not enforce "blockReadsOutsideWorkingDirectories"' in driver.notices()
    with pytest.raises(KioskError, match="forbids auto mode"):
        await kiosk(mode="auto")


async def test_an_agent_keeps_to_its_specifiers_and_runs_its_own_hooks(serve, kiosk, root, home):
    own = json.dumps(hooks(PostToolUse=f"echo used >> {home}/log", Stop=f"echo stopped >> {home}/log"))
    header = f"description: Looks\ntools: Bash(echo *), Read(docs/**)\nhooks: {own}"
    write(root, ".claude/agents/looker.md", f"---\n{header}\n---\nLook.")
    assert len(load_settings(root).waiting) == 2 and not load_settings(root).extensions.hooks
    calls = [Call("Bash", {"command": text}) for text in ("echo a", "ls", "echo a; touch b", "echo a > c")]
    calls += [Call("Read", {"file_path": str(write(root, name, "text"))}) for name in ("docs/a", "d")]
    start = Call("Agent", {"subagent_type": "looker", "description": "Look", "prompt": "Look"})
    server = serve([Reply(start), Reply(*calls)])
    driver = await kiosk(trust=True, mode="bypassPermissions")
    await driver.say("go")
    assert sent(server.exchanges[2]).count("this agent has only") == 4
    assert (home / "log").read_text().split() == ["used", "used", "stopped"]


@pytest.mark.parametrize(("command", "status"), [("touch other", "ok"), ("rm x", "denied")])
async def test_the_input_that_a_permission_hook_allows_is_judged_and_run(
    serve, kiosk, root, home, command, status
):
    answer = {"behavior": "allow", "updatedInput": {"command": command}}
    said = json.dumps({"hookSpecificOutput": {"hookEventName": "PermissionRequest", "decision": answer}})
    settings(home, hooks=hooks(PermissionRequest=f"echo '{said}'"), permissions={"deny": ["Bash(rm *)"]})
    serve([Reply(Call("Bash", {"command": "touch made"}))])
    driver = await kiosk()
    await driver.say("go")
    assert driver.statuses() == [status] and not driver.of(PermissionRequest)
    assert (root / "other").exists() == (status == "ok") and not (root / "made").exists()


async def test_a_skill_attaches_its_files_and_lends_nothing_if_it_fails(serve, kiosk, root, home):
    write(home, ".claude/commands/broken.md", "---\nallowed-tools: Bash\n---\n!`false`")
    write(home, ".claude/commands/look.md", "Compare @guide.md with @$ARGUMENTS")
    write(root, "guide.md", "GUIDE")
    write(root, "app.py", "APP")
    server = serve(
        [Reply(Call("Skill", {"skill": "look", "args": "app.py"}), Call("Skill", {"skill": "broken"}))]
    )
    driver = await kiosk()
    await driver.say("go")
    assert driver.statuses() == ["ok", "error"] and decision(driver, "touch x") == "ask"
    await driver.say("/look app.py")
    assert sent(server.exchanges[-1]).count("GUIDE") == sent(server.exchanges[-1]).count("APP") == 2


async def test_an_edit_to_the_active_style_is_taken_up(serve, kiosk, root):
    write(root, ".claude/output-styles/terse.md", "FIRST")
    server = serve([])
    driver = await kiosk(settings='{"outputStyle": "terse"}')
    await driver.say("one")
    driver.workbench.watch()
    write(root, ".claude/output-styles/terse.md", "SECOND")
    await until(lambda: driver.session.setup.style.text == "SECOND")
    await driver.say("two")
    first, second = (json.dumps(exchange.request["system"]) for exchange in server.exchanges)
    assert "FIRST" in first and "SECOND" in second


async def test_folders_are_added_by_flag_for_the_conversation_or_for_good(serve, kiosk, root, home):
    flagged, brief, lasting = (write(home, f"{name}/file", "").parent for name in "abc")
    given = write(home, "more.json", json.dumps({"hooks": hooks(DirectoryAdded=f"cat >> {home}/log")}))
    server = serve([])
    driver = await kiosk(settings=str(given), extra_folders=(flagged,))
    await driver.command("/add-dir ~/b")
    driver.attended, driver.choice = True, 1
    await driver.command(f'/add-dir "{lasting}"')
    assert set(driver.session.gate.policy.folders) == {root, flagged, brief, lasting}
    await driver.say("go")
    assert str(brief) in (home / "log").read_text() and str(brief) in sent(server.exchanges[0])
    assert (await kiosk()).session.gate.policy.folders == (root, lasting)


async def test_commands_refuse_what_they_would_misread(serve, kiosk):
    serve([])
    driver = await kiosk()
    for text, advice in {
        "/permissions deny git push": r"deny Bash\(git push \*\)",
        "/config permissions.allow=Bash": "use /permissions",
        "/config sandbox.enabled=true": "Edit .*config.toml",
        "/add-dir absent": "not a folder",
    }.items():
        with pytest.raises(KioskError, match=advice):
            await driver.command(text)
    assert "There are none" in await driver.command("/permissions list")


SERVER = """
import json, sys
for line in sys.stdin:
    if "id" in (request := json.loads(line)):
        results = {
            "initialize": {
                "protocolVersion": "2025-06-18",
                "capabilities": {"tools": {}},
                "serverInfo": {"name": "tiny", "version": "1"},
                "instructions": "ABOUT " + sys.argv[1],
            },
            "tools/list": {"tools": [{"name": "look", "inputSchema": {"type": "object"}}]},
        }
        result = results.get(request["method"])
        answer = {"result": result} if result else {"error": {"code": -32601, "message": "unknown"}}
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}), flush=True)
"""


async def test_a_denied_server_says_nothing_to_the_model(serve, kiosk, home):
    servers = {name: {"command": sys.executable, "args": ["-c", SERVER, name]} for name in ("open", "denied")}
    settings(home, mcpServers=servers | {"dead": {"command": "false"}}, permissions={"deny": ["mcp__denied"]})
    server = serve([])
    driver = await kiosk()
    await until(lambda: len(driver.session.toolbox.borrowed) == 2 and "dead" in driver.notices())
    await driver.say("go")
    assert "ABOUT open" in sent(server.exchanges[0]) and "ABOUT denied" not in sent(server.exchanges[0])
    assert ".." not in driver.notices()
