"""Rules, modes and plans, through the engine."""

import json

import pytest

from kiosk_tui.contracts.events import Answer, PermissionRequest
from kiosk_tui.demo.replies import Call, Reply, Say, Think
from kiosk_tui.permissions import sandbox
from tests.harness import assert_cache_held, results, sent, until, write

WRITE = Call("Write", {"file_path": "new.txt", "content": "x"})
EXIT = Call("ExitPlanMode", {})


def bash(command):
    return Call("Bash", {"command": command})


async def test_only_the_unknown_part_of_a_chain_is_asked_about_and_nothing_runs_first(serve, kiosk, root):
    (root / "sub").mkdir()
    chain = "cd sub && touch ran 2>&1 | tail -5 && mkdir z"
    serve([Reply(bash(chain))])
    driver = await kiosk(answer=None, allowed=("Bash(touch *)",))
    driver.session.submit("go")
    (request,) = await until(lambda: driver.of(PermissionRequest))
    assert [chain[start:end] for start, end in request.verdict.spans] == ["mkdir z"]
    assert not list((root / "sub").iterdir())


async def test_a_file_denied_to_read_stays_out_by_every_route(serve, kiosk, root):
    write(root, ".env", "K=dummy\n")
    write(root, "notes.txt", "K=public\n")
    write(root, "CLAUDE.md", "See @.env\n")
    (root / "link").symlink_to(".env")
    routes = [
        Call("Grep", {"pattern": "K=", "output_mode": "content"}),
        Call("Grep", {"pattern": "K=", "path": ".env", "output_mode": "content"}),
        Call("Read", {"file_path": "link"}),
        Call("Edit", {"file_path": ".env", "old_string": "K=dummx", "new_string": ""}),
        *map(bash, ("cat .env", "cat .e*", "grep -r K= .", "tail < link")),
    ]
    server = serve([Reply(*routes)])
    driver = await kiosk(answer=Answer(allow=False, reason="no"), disallowed=("Read(.env)",))
    await driver.say("look at @.env")
    assert "K=public" in sent(server.exchanges[1]) and "dummy" not in sent(server.exchanges[1])


async def test_permissions_lists_edits_and_explains(serve, kiosk, root):
    write(root, ".claude/settings.json", json.dumps({"permissions": {"deny": ["Bash(git tag *)"]}}))
    serve([Reply(bash("make all"))])
    driver = await kiosk(answer=None)
    assert "Bash(git tag *)  .claude/settings.json" in await driver.command("/permissions")
    assert (await driver.command("/permissions check env git tag v1")).startswith("Denied")
    assert "Would pass with  Bash(make" in await driver.command("/permissions check ls && make all")
    assert "saved by Kiosk" in await driver.command("/permissions allow Bash(make *)")
    assert await driver.say("go") == "done"
    assert "Bash(make *)" not in await driver.command("/permissions remove Bash(make *)")
    assert (await (await kiosk()).command("/permissions make all")).startswith("Asks first")


@pytest.mark.parametrize(
    ("answer", "mode"), [(Answer(True), "default"), (Answer(True, accept_edits=True), "acceptEdits")]
)
async def test_nothing_changes_until_the_plan_as_the_user_edited_it_is_approved(
    serve, kiosk, root, answer, mode
):
    steps = []
    server = serve(lambda request: steps.pop(0) if steps else Reply(Say("Done.")))
    driver = await kiosk(answer=None, allowed=("Write", "Bash", "ExitPlanMode"))
    plan = driver.session.planner.path
    steps += [Reply(Think("Hm."), Call("EnterPlanMode", {}), WRITE, bash("echo x > other"), EXIT)]
    steps += [Reply(Call("Write", {"file_path": str(plan), "content": "THEIR PLAN"}), EXIT), Reply(WRITE)]
    driver.session.submit("go")
    (request,) = await until(lambda: driver.of(PermissionRequest))
    assert driver.statuses() == ["ok", "denied", "denied", "error", "ok"] and not list(root.iterdir())
    request.plan.write_text("MY PLAN")
    request.answer.set_result(answer)
    await driver.ended()
    assert "MY PLAN" in results(server.exchanges[2])[1] and (root / "new.txt").exists()
    assert driver.session.gate.policy.mode == mode
    assert_cache_held(server)
    await driver.command("/compact all")
    await driver.say("next")
    assert "MY PLAN" in sent(server.exchanges[-1])


async def test_plan_mode_outlasts_a_restart(serve, kiosk, root):
    serve([Reply(Say("ok")), Reply(WRITE)])
    await (await kiosk()).command("/plan add a file")
    await (await kiosk(latest=True)).say("go on")
    assert not list(root.iterdir())


@pytest.mark.parametrize("endpoint", ["anthropic", ""])
async def test_a_search_loads_a_deferred_tool_and_keeps_the_cache_where_it_can(
    serve, kiosk, monkeypatch, endpoint
):
    server = serve(
        [Reply(Think("Hm."), Call("ToolSearch", {"query": "handover note"})), Reply(Think("Hm."), Say("ok"))]
    )
    monkeypatch.setenv("KIOSK_ENDPOINT", endpoint)
    driver = await kiosk()
    await driver.say("go")
    before, after = (
        {tool["name"]: tool for tool in exchange.request["tools"]} for exchange in server.exchanges
    )
    assert "Compact" not in before and "Compact" in sent(server.exchanges[0])
    assert after["Compact"].get("defer_loading", False) == bool(endpoint)
    misses = [miss.cause for miss in driver.workbench.conversation.ledger.misses]
    assert misses == ["the set of tools changed"] * (not endpoint)
    monkeypatch.setenv("KIOSK_ENDPOINT", "")
    assert await (await kiosk(latest=True)).say("elsewhere") == "done"
    assert "tool_reference" not in sent(server.exchanges[-1])


@pytest.mark.skipif(bool(sandbox.missing()), reason="there is no sandbox here")
async def test_auto_mode_contains_commands_and_asks_only_to_leave(serve, kiosk, root, home):
    outside = Call("Bash", {"command": "touch ~/asked", "dangerouslyDisableSandbox": True})
    server = serve([Reply(WRITE, bash("sh -c 'echo y > made'"), bash("sh -c 'touch ~/escaped'"), outside)])
    driver = await kiosk(mode="auto")
    await driver.say("go")
    assert driver.statuses() == ["ok", "ok", "error", "ok"] and "sandbox" in sent(server.exchanges[0])
    assert [request.command for request in driver.of(PermissionRequest)] == ["touch ~/asked"]
    assert (home / "asked").exists() and not (home / "escaped").exists()
    await driver.command("/rewind 1")
    assert not list(root.iterdir())


async def test_auto_mode_with_no_sandbox_says_so_and_asks(serve, kiosk, home):
    serve([Reply(bash("make"))])
    driver = await kiosk(at=home, mode="auto")
    await driver.say("go")
    assert "There is no sandbox" in driver.notices() and driver.of(PermissionRequest)


async def test_an_edit_that_grew_while_it_waited_is_asked_about_again(serve, kiosk, root):
    path = write(root, "a", "foo\n")
    serve(
        [
            Reply(
                Call(
                    "Edit", {"file_path": "a", "old_string": "foo", "new_string": "bar", "replace_all": True}
                )
            )
        ]
    )
    driver = await kiosk(answer=None)
    driver.session.submit("go")
    (first,) = await until(lambda: driver.of(PermissionRequest))
    path.write_text("foo\nmy_food\n")
    driver.answer = Answer(False)
    first.answer.set_result(Answer(True))
    await driver.ended()
    assert "+my_bard" in driver.of(PermissionRequest)[1].diff and path.read_text() == "foo\nmy_food\n"
