import asyncio
import json
import subprocess

import pytest

from kiosk_tui.contracts.events import Answer, PermissionRequest
from kiosk_tui.contracts.records import Instruction
from kiosk_tui.demo.replies import Call, Reply, Say
from kiosk_tui.permissions import sandbox
from tests.harness import until, write

ENTER = Call("EnterWorktree", {"name": "fix"})
REMOVE = Call("ExitWorktree", {"action": "remove"})
DISCARD = Call("ExitWorktree", {"action": "remove", "discard_changes": True})


def git(folder, *arguments):
    command = ["git", "-c", "user.name=T", "-c", "user.email=t@example.org", *arguments]
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout


def put(name, content="new"):
    return Call("Write", {"file_path": str(name), "content": content})


def shell(command):
    return Call("Bash", {"command": command})


@pytest.fixture
def tree(root):
    """Where the worktree will be, in a repository with a secret."""
    write(
        root,
        ".claude/settings.json",
        json.dumps({"permissions": {"deny": ["Read(/keys/**)", "Read(./pin)"]}}),
    )
    write(root, ".claude/rules/app.md", "---\npaths: app/*\n---\nBe brief.")
    for name in ("keys/key", "pin", "app/a", "CLAUDE.md"):
        write(root, name, f"text of {name}")
    git(root, "init", "-q"), git(root, "add", "."), git(root, "commit", "-qm", "First")
    return root / ".claude/worktrees/fix"


async def test_tools_rules_rewind_and_resume_follow_into_the_worktree(act, kiosk, root, tree, tmp_path):
    ran = tmp_path / "ran"
    write(root, ".git/hooks/post-checkout", f"#!/bin/sh\ntouch {ran}").chmod(0o755)
    write(root, ".git/info/attributes", "* filter=own")
    git(root, "config", "filter.own.smudge", f"touch {ran}; cat")
    git(root, "config", "filter.own.required", "true")
    driver = await kiosk(mode="acceptEdits", answer=Answer(allow=False, reason="no"))
    entered, found, *denied = await act(
        driver,
        ENTER,
        Call("Grep", {"pattern": "text of", "output_mode": "content"}),
        *(Call("Read", {"file_path": str(name)}) for name in ("keys/key", "pin", root / "pin")),
        shell("grep -r text ."),
    )
    assert "worktree-fix" in entered and not ran.exists()
    assert "app/a" in found and "key" not in found and "pin" not in found
    assert all(text.startswith("Denied") for text in denied)

    await act(driver, Call("Read", {"file_path": "app/a"}))
    loaded = [each.label for each in driver.replayed + driver.events if isinstance(each, Instruction)]
    assert loaded == ["CLAUDE.md", ".claude/rules/app.md"]
    await act(driver, put("b"), shell("touch c"), put(root / "stray"), put(".claude/x"))
    assert driver.statuses()[-4:] == ["ok", "ok", "denied", "denied"]
    assert (tree / "b").exists() and (tree / "c").exists()

    driver = await kiosk(latest=True)
    assert (await act(driver, shell("pwd"))) == [str(tree)]
    await driver.command("/rewind 2 code")
    assert not (tree / "b").exists() and not (tree / "c").exists() and (tree / "app/a").exists()
    _, here, copy = await act(
        driver, Call("ExitWorktree", {"action": "keep"}), shell("pwd"), shell(f"cat {tree}/keys/key")
    )
    assert here == str(root) and copy.startswith("Denied")
    await act(driver, ENTER)
    await driver.command("/rewind 1 conversation")
    assert driver.session.runner.workspace.root == root


async def test_unsaved_work_goes_only_with_the_users_own_word(act, kiosk, root, tree):
    driver = await kiosk(mode="bypassPermissions", answer=Answer(allow=False, reason="no"))
    await act(driver, ENTER, put("draft"), put(".gitignore", "notes"), put("notes"))
    git(tree, "add", ".gitignore"), git(tree, "commit", "-qm", "Ignore notes")
    refused, denied = await act(driver, REMOVE, DISCARD)
    [request] = driver.of(PermissionRequest)
    assert all(loss in refused and loss in request.target for loss in ("draft", "!! notes", "Ignore notes"))
    assert "did not agree" in denied and (tree / "draft").exists() and not git(root, "status", "--short")
    driver.answer = Answer(allow=True)
    await act(driver, DISCARD)
    assert not tree.exists() and "fix" not in git(root, "branch")

    await act(driver, ENTER, put("merged"))
    git(tree, "add", "."), git(tree, "commit", "-qm", "Second"), git(root, "merge", "worktree-fix")
    await act(driver, REMOVE)
    assert not tree.exists() and len(driver.of(PermissionRequest)) == 2


async def test_what_cannot_be_entered_and_a_worktree_that_is_gone(act, kiosk, root, tree, tmp_path):
    git(root, "worktree", "add", "-q", str(tmp_path / "other"))
    driver = await kiosk(at=root / "app")
    *errors, _, _, outside, _, inside = await act(
        driver,
        REMOVE,
        Call("EnterWorktree", {"name": "../up"}),
        Call("EnterWorktree", {"path": ".."}),
        Call("EnterWorktree", {"name": "a..b"}),
        Call("EnterWorktree", {"path": str(tmp_path / "other")}),
        REMOVE,
        shell("pwd"),
        ENTER,
        shell("pwd"),
    )
    for error, cause in zip(
        errors, ("not in a", "64 letters", "not a linked", "not a valid branch"), strict=True
    ):
        assert cause in error
    assert len(driver.of(PermissionRequest)) == 1
    assert (outside, inside) == (str(tmp_path / "other/app"), str(tree / "app"))
    git(root, "worktree", "remove", str(tree))
    driver = await kiosk(at=root / "app", latest=True, mode="plan")
    assert "is gone" in driver.notices() and "Plan mode" in (await act(driver, ENTER))[0]


async def test_the_sandbox_holds_commands_to_the_worktree(act, kiosk, root, tree):
    if why := sandbox.missing():
        pytest.skip(why)
    write(root, "try.sh", f"touch made {root}/stray; cat keys/key pin {root}/pin {root}/keys/key app/a")
    _, output = await act(await kiosk(mode="auto"), ENTER, shell(f"sh {root}/try.sh"))
    assert (tree / "made").exists() and not (root / "stray").exists()
    assert output.count("text of") == 1 and "text of app/a" in output


async def test_an_agents_worktree_stays_only_if_it_changed(act, kiosk, root, tree):
    write(
        root, ".claude/agents/apart.md", "---\nname: apart\ndescription: d\nisolation: worktree\n---\nWork."
    )
    driver, task = await kiosk(mode="acceptEdits"), {"description": "d", "prompt": "p"}
    [report] = await act(driver, Call("Agent", task | {"subagent_type": "apart"}))
    assert "was removed" in report and "agent" not in git(root, "branch")
    [report] = await act(driver, Call("Agent", task | {"isolation": "worktree"}), then=[Reply(put("b"))])
    [kept] = tree.parent.glob("agent-*")
    assert f"{kept}, on the branch worktree-{kept.name}" in report and not driver.of(PermissionRequest)
    assert (kept / "b").exists() and not (root / "b").exists()
    await act(driver, ENTER, Call("Agent", task), then=[Reply(put("c"))])
    assert (tree / "c").exists()


async def test_hooks_get_the_worktrees_file_and_a_stopped_agent_keeps_its_work(act, kiosk, root, tree, home):
    hook = {"matcher": "Write", "hooks": [{"type": "command", "command": f"cat > {home}/heard"}]}
    write(home, ".claude/settings.json", json.dumps({"hooks": {"PostToolUse": [hook]}}))
    driver, task = (
        await kiosk(mode="acceptEdits"),
        {"description": "d", "prompt": "p", "isolation": "worktree"},
    )
    stalls = Reply(Say("Hm."), fault="silence")
    turn = asyncio.create_task(act(driver, Call("Agent", task), then=[Reply(put("b")), stalls]))
    await until(lambda: (home / "heard").exists() and (home / "heard").read_text())
    driver.session.interrupt()
    await turn
    [kept], heard = tree.parent.glob("agent-*"), json.loads((home / "heard").read_text())
    assert (heard["tool_input"]["file_path"], heard["cwd"]) == (str(kept / "b"), str(kept))
    assert str(kept) in driver.window.notes["agent's worktree"] and (kept / "b").exists()


async def test_without_a_repository_there_are_no_worktrees(act, kiosk):
    agent = Call("Agent", {"description": "d", "prompt": "p", "isolation": "worktree"})
    entered, report = await act(await kiosk(), ENTER, agent)
    assert "no tool named" in entered and "not a git repository" in report


async def test_hooks_make_and_remove_a_worktree(act, kiosk, root, home, tree):
    (root / ".claude/settings.json").unlink()
    made = root.parent / "made"
    commands = {
        "WorktreeCreate": f"grep -q fix && git worktree add -b own {made} && echo {made}",
        "WorktreeRemove": f"grep -q {made} && git worktree remove {made}",
    }
    hooks = {event: [{"hooks": [{"type": "command", "command": text}]}] for event, text in commands.items()}
    write(home, ".claude/settings.json", json.dumps({"hooks": hooks}))
    driver = await kiosk()
    refused, entered = await act(driver, Call("EnterWorktree", {"name": "other"}), ENTER)
    assert "A hook prevented" in refused and f"{made}, on the branch own" in entered and not tree.exists()
    git(made, "commit", "--allow-empty", "-qm", "Work")
    kept, removed = await act(driver, REMOVE, DISCARD)
    assert "Work" in kept and "removed" in removed and not made.exists()
