"""Skills, subagents, plugins, mentions and live settings, through the engine."""

import json

from kiosk_tui.contracts.events import Answer, PermissionRequest
from kiosk_tui.contracts.records import Note
from kiosk_tui.demo.replies import Call, Reply, Say, Think
from kiosk_tui.project.memory import memory_folder
from tests.harness import assert_cache_held, results, sent, until, write

NO = Answer(False, reason="no")


def skill(root, name, body, **fields):
    header = "".join(
        f"{key.replace('_', '-')}: {value}\n"
        for key, value in {"description": f"About {name}", **fields}.items()
    )
    return write(root, f".claude/skills/{name}/SKILL.md", f"---\n{header}---\n{body}\n")


def task_of(request):
    return request["messages"][0]["content"][-1]["text"]


async def test_a_skill_costs_a_line_until_it_is_loaded_and_outlasts_compactions(serve, kiosk, root):
    for name in ("release", "review", "deploy"):
        skill(
            root, name, f"BODY of {name} for $ARGUMENTS", when_to_use="The user asks for it, in so many words"
        )
    server = serve([Reply(Think("Hm."), Call("Skill", {"skill": "release", "args": "v2"}))])
    driver = await kiosk(answer=None)
    assert next(item.tokens for item in driver.window if item.label == "skills") < 400
    await driver.say("go")
    assert "About release" in sent(server.exchanges[0]) and "BODY" not in sent(server.exchanges[0])
    assert "BODY of release for v2" in results(server.exchanges[1])[0]
    await driver.say("/review the diff")
    assert_cache_held(server)
    assert "skill release" in await driver.command("/usage")
    for _ in range(2):
        await driver.command("/compact all")
        await driver.say("next")
    last = sent(server.exchanges[-1])
    assert (
        last.count("BODY of release")
        == last.count("BODY of review for the diff")
        == last.count("About deploy")
        == 1
    )


async def test_every_one_of_many_skills_can_be_found(serve, kiosk, root):
    for n in range(160):
        skill(
            root, f"skill-{n}", "Body", description=f"Handles the subject{n}x case, " + "at some length " * 9
        )
    server = serve([Reply(Call("Skill", {"skill": "subject137x"}))])
    driver = await kiosk()
    await driver.say("go")
    assert next(item.tokens for item in driver.window if item.label == "skills") < 3300
    assert "skill-137" in results(server.exchanges[1])[0]


async def test_a_skills_commands_tools_and_model_need_trust_and_last_one_turn(serve, kiosk, root):
    skill(root, "ship", "State: !`touch ran; echo OUT$((1+1))`", allowed_tools="Bash", model="opus")
    touch = Reply(Call("Bash", {"command": "touch other"}))
    server = serve([Reply(Say("ok")), touch, Reply(Say("ok")), touch])
    await (await kiosk()).say("/ship")
    assert not (root / "ran").exists() and "not run" in sent(server.exchanges[0])
    driver = await kiosk(trust=True, answer=NO)
    await driver.say("/ship")
    await driver.say("and again")
    assert "State: OUT2" in sent(server.exchanges[1]) and driver.statuses() == ["ok", "denied"]
    assert [exchange.request["model"][7:10] for exchange in server.exchanges[1:]] == [
        "opu",
        "opu",
        "son",
        "son",
    ]


async def test_a_skills_command_that_would_prompt_stops_it_and_the_message_comes_back(
    serve, kiosk, root, home
):
    skill(home, "ship", "State: !`touch ran`")
    server = serve([])
    driver = await kiosk()
    assert await driver.say("/ship now") == "error" and "allowed-tools" in driver.notices()
    assert driver.events[-1].unsent == ("/ship now",) and not server.exchanges and not (root / "ran").exists()


async def test_a_subagent_adds_only_its_report_and_its_changes_can_be_rewound(serve, kiosk, root):
    reads = [Call("Read", {"file_path": write(root, f"f{n}", f"CONTENT {n}").name}) for n in range(20)]
    write(
        root,
        ".claude/agents/maker.md",
        "---\nname: maker\ndescription: Makes\ntools: Read, Bash\n---\nYOU MAKE",
    )

    def script(request):
        first = len(request["messages"]) == 1
        if task_of(request) == "CHILD":
            return Reply(*reads, Call("Bash", {"command": "touch made"})) if first else Reply(Say("REPORT"))
        agents = [
            Call("Agent", {"description": "d", "prompt": "CHILD", "subagent_type": kind})
            for kind in ("maker", "Explore")
        ]
        return Reply(*agents) if first else Reply(Say("Done."))

    server = serve(script)
    driver = await kiosk()
    await driver.say("go")
    assert results(server.exchanges[-1]) == ["REPORT", "REPORT"] and "CONTENT" not in sent(
        server.exchanges[-1]
    )
    maker = next(
        each.request for each in server.exchanges if "YOU MAKE" in json.dumps(each.request["system"])
    )
    assert {tool["name"] for tool in maker["tools"]} == {"Read", "Bash", "Recall", "ToolSearch"}
    assert [request.source for request in driver.of(PermissionRequest)] == ["agent-1 (maker)"], (
        "Explore may only read"
    )
    assert driver.workbench.conversation.ledger.bill.requests == len(server.exchanges) == 6
    assert "subagent maker" in await driver.command("/usage")
    assert "Deleted made" in await driver.command("/rewind 1 code")


async def test_a_forking_skill_runs_in_a_subagent(serve, kiosk, root):
    skill(root, "audit", "AUDIT BODY", context="fork", background="false")
    server = serve([Reply(Say("FINDINGS"))])
    await (await kiosk()).say("/audit")
    child, parent = server.exchanges
    assert "AUDIT BODY" in sent(child) and "FINDINGS" in sent(parent) and "AUDIT BODY" not in sent(parent)


async def test_a_plugins_command_and_hook_work_from_its_folder(serve, kiosk, tmp_path):
    hook = {"hooks": [{"type": "command", "command": 'cat "${CLAUDE_PLUGIN_ROOT}/greeting"'}]}
    write(tmp_path, "kit/hooks/hooks.json", json.dumps({"hooks": {"SessionStart": [hook]}}))
    write(tmp_path, "kit/greeting", "HELLO"), write(tmp_path, "kit/commands/lint.md", "LINT $0")
    server = serve([])
    driver = await kiosk(plugin_folders=(tmp_path / "kit",))
    await driver.say("/kit:lint src")
    assert "HELLO" in sent(server.exchanges[0]) and "LINT src" in sent(server.exchanges[0])
    assert "plugin kit" in await driver.command("/usage")


async def test_new_skills_and_rules_apply_at_once_and_a_broken_file_keeps_its_last_good_version(
    serve, kiosk, root
):
    write(root, ".claude/settings.json", "{}")
    server = serve(
        [
            Reply(Think("Hm."), Say("ok")),
            Reply(Call("Bash", {"command": "pwd"}), Call("Bash", {"command": "ls"})),
        ]
    )
    driver = await kiosk(answer=None)
    driver.workbench.watch()
    await driver.say("go")
    skill(root, "fresh", "Body")
    write(root, ".claude/settings.json", '{"permissions": {"deny": ["Bash(pwd)"]}}')
    await until(lambda: driver.session.inbox.skills.named("fresh") and driver.session.gate.policy.rules)
    write(root, ".claude/settings.json", '{"permissions": {"deny": [')
    await until(lambda: "last good version" in driver.notices())
    await driver.say("again")
    assert driver.statuses() == ["denied", "ok"] and "About fresh" in sent(server.exchanges[1])
    assert_cache_held(server)


async def test_mentions_attach_files_ranges_and_folders(serve, kiosk, root):
    write(root, "src/a.py", "one\ntwo\nthree\n"), write(root, "b c.txt", "SPACED")
    server = serve([])
    driver = await kiosk()
    await driver.say('Ask @someone about @src/a.py:2-2, @src and @"b c.txt".')
    attached = sent(server.exchanges[0]).partition("@someone")[2]
    assert (
        "2|two" in attached and "three" not in attached and "SPACED" in attached and "\\na.py\\n" in attached
    )
    assert not [note for note in driver.of(Note) if "someone" in note.text]


async def test_the_model_keeps_its_memory_unasked_and_the_next_conversation_has_it(serve, kiosk, root):
    steps = []
    server = serve(lambda request: steps.pop() if steps else Reply(Say("ok")))
    driver = await kiosk(answer=None)
    path = memory_folder(driver.workbench.settings, root) / "MEMORY.md"
    steps.append(Reply(Call("Write", {"file_path": str(path), "content": "LIKES TABS"})))
    await driver.say("remember")
    await (await kiosk()).say("new")
    assert str(path.parent) in sent(server.exchanges[0]) and "LIKES TABS" in sent(server.exchanges[-1])
