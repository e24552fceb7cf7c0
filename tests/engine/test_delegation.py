"""Where subagents meet skills, rules, plan mode, limits and each other."""

import asyncio
import json
import subprocess
import threading

import pytest

from kiosk_tui.contracts.events import Answer, PermissionRequest
from kiosk_tui.contracts.records import Result
from kiosk_tui.demo.replies import Call, Reply, Say, Think
from kiosk_tui.engine import background, subagents
from kiosk_tui.engine.options import Options
from kiosk_tui.headless.run import HeadlessHost
from kiosk_tui.permissions.sandbox import placement
from tests.engine.test_background import alive
from tests.harness import extends, results, sent, until, write
from tests.integrations.mcp.shop import Shop

NO = Answer(allow=False, reason="No.")


class Cast(dict):
    """The replies to come, by the last task or message that names them. Then each says `Done.`"""

    def __call__(self, request):
        texts = [
            line
            for message in request["messages"]
            if message["role"] == "user"
            for block in message["content"]
            for line in block.get("text", "").split("\n")
        ]
        replies = next((self[text] for text in reversed(texts) if text in self), None)
        return replies.pop(0) if replies else Reply(Say("Done."))

    def requests(self, word):
        return [each for each in self.server.exchanges if f'"text": "{word}' in sent(each)]


@pytest.fixture
def cast(serve):
    cast = Cast()
    cast.server = serve(cast)
    return cast


@pytest.fixture
def shop():
    with Shop().serving() as running:
        yield running


def agent(task, **more):
    return Call("Agent", {"description": "d", "prompt": task} | more)


def touch(name):
    return Call("Bash", {"command": f"touch {name}"})


def define(folder, path, body, **fields):
    lines = "".join(f"{key.replace('_', '-')}: {value}\n" for key, value in fields.items())
    write(folder, f".claude/{path}.md", f"---\ndescription: d\n{lines}---\n{body}")


def made(root):
    return sorted(path.name for path in root.iterdir() if path.is_file())


async def settled(driver):
    await asyncio.wait_for(driver.session.settled(), 20)


async def test_what_a_skill_lends_stays_with_the_conversation_that_loaded_it(cast, kiosk, root, home):
    define(home, "skills/free/SKILL", "Go.", allowed_tools="Bash(touch *)")
    go_on = threading.Event()
    cast["go"] = [Reply(agent("CHILD")), Reply(touch("parent"), agent("EARLY", run_in_background=True))]
    cast["CHILD"] = [Reply(Call("Skill", {"skill": "free"}), touch("child"))]
    cast["EARLY"] = [Reply(touch("early"), wait=go_on)]
    cast["/free"] = [Reply(agent("HEIR"), agent("LATE", run_in_background=True))]
    cast["HEIR"], cast["LATE"] = (
        [Reply(touch("heir"))],
        [Reply(touch("late"), wait=(late := threading.Event()))],
    )
    driver = await kiosk(answer=NO, allowed=("Skill",))
    await driver.say("go")
    await driver.say("/free")
    go_on.set()
    await until(lambda: driver.session.background.board.find("agent-2").ended)
    await driver.say("next")
    late.set()
    await settled(driver)
    assert made(root) == ["child", "heir"]


async def test_a_forking_skill_goes_on_in_the_background_under_its_own_rules(cast, kiosk, root, home):
    rules = {"allowed_tools": "Bash(touch *)", "disallowed_tools": "Write"}
    define(home, "skills/audit/SKILL", "AUDIT", context="fork", **rules)
    go_on, note = threading.Event(), Call("Write", {"file_path": "note", "content": ""})
    cast["/audit"] = [Reply(touch("parent"))]
    cast["AUDIT"] = [Reply(touch("child"), note, wait=go_on), Reply(Say("FINDINGS"))]
    driver = await kiosk(answer=NO, allowed=("Write",))
    driver.session.submit("/audit")
    await until(lambda: driver.statuses())
    await driver.say("next")
    go_on.set()
    await settled(driver)
    assert made(root) == ["child"] and "FINDINGS" in sent(cast.server.exchanges[-1])


async def test_an_agents_skills_are_preloaded_as_text_only(cast, kiosk, root, home):
    define(home, "skills/style/SKILL", "STYLE !`touch ran`", allowed_tools="Bash", context="fork")
    define(home, "skills/mine/SKILL", "PRIVATE", disable_model_invocation="true")
    define(home, "skills/barred/SKILL", "BARRED")
    define(home, "agents/writer", "Write.", skills="[style, mine, barred, lost]")
    cast["go"], cast["CHILD"] = [Reply(agent("CHILD", subagent_type="writer"))], [Reply(touch("child"))]
    driver = await kiosk(answer=NO, disallowed=("Skill(barred)",))
    await driver.say("go")
    told = sent(cast.requests("CHILD")[0])
    assert "STYLE" in told and "PRIVATE" not in told and "BARRED" not in told and not made(root)
    assert "mine, barred, lost" in driver.notices()


async def test_a_message_waits_for_an_agent_that_has_no_turn_or_worktree_yet(cast, kiosk, root, monkeypatch):
    monkeypatch.setattr(subagents, "AT_ONCE", 1)
    identity = "-c user.name=a -c user.email=a@example.com"
    subprocess.run(
        f"git init -q && git {identity} commit -qm a --allow-empty", shell=True, cwd=root, check=True
    )
    go_on = threading.Event()
    errands = (
        agent("FIRST", run_in_background=True),
        agent("SECOND", run_in_background=True, isolation="worktree"),
    )
    cast["go"] = [Reply(*errands), Reply(Call("SendMessage", {"to": "agent-2", "message": "ALSO"}))]
    cast["FIRST"] = [Reply(Say("One."), wait=go_on)]
    driver = await kiosk(trust=True)
    await driver.say("go")
    assert driver.statuses() == ["ok"] * 3 and not cast.requests("SECOND")
    go_on.set()
    second = driver.session.background.board.find("agent-2")
    await until(lambda: second.session.conversation.window.prefix_record)
    driver.session.subagents.message("agent-2", "MEANWHILE")
    await settled(driver)
    told = sent(cast.requests("SECOND")[0])
    assert "ALSO" in told and "in the git worktree" in told and second.state == "done"
    assert "SECOND" in sent(cast.requests("MEANWHILE")[0])


async def test_a_large_workflow_neither_starves_nor_evicts_the_conversations_agents(cast, kiosk, monkeypatch):
    monkeypatch.setattr(subagents, "AT_ONCE", 1)
    monkeypatch.setattr("kiosk_tui.tools.workflow_run.AT_ONCE", 1)
    monkeypatch.setattr(background, "MAX_FINISHED", 2)
    go_on = threading.Event()
    cast["go"] = [Reply(Call("Workflow", {"script": "await parallel([agent('STEP') for _ in range(4)])"}))]
    cast["STEP"], cast["more"] = [Reply(Say("One."), wait=go_on)], [Reply(agent("OWN", name="own"))]
    driver = await kiosk()
    await driver.say("go")
    await until(lambda: cast.requests("STEP"))
    driver.session.submit("more")
    await until(lambda: any(work.name for work in driver.session.background.running))
    go_on.set()
    await settled(driver)
    order = cast.server.exchanges.index
    assert order(cast.requests("OWN")[0]) < order(cast.requests("STEP")[1])
    assert driver.session.background.board.find("own").state == "done"


async def test_a_copy_made_in_a_turn_in_plan_mode_is_still_planning(cast, kiosk, root):
    cast["go"] = [Reply(Think("Hm."), Call("WebFetch", {"url": "http://localhost/"}))]
    cast["LOOK"] = [Reply(Call("Write", {"file_path": "made", "content": ""}))]
    driver = await kiosk(answer=None, mode="plan")
    driver.session.submit("go")
    await until(lambda: driver.of(PermissionRequest))
    await driver.command("/subtask LOOK", wait=False)
    await until(lambda: driver.session.background.board.find("agent-1").ended)
    first, copy, denied = cast.server.exchanges
    assert extends(first, copy) and "Plan mode is off" not in sent(denied) and not made(root)


async def test_the_model_cannot_direct_a_fork_which_would_never_answer(cast, kiosk):
    cast["go"] = [Reply(Call("SendMessage", {"to": "fork-1", "message": "Report."}))]
    driver = await kiosk()
    await driver.command("/fork")
    await settled(driver)
    await driver.say("go")
    assert driver.statuses() == ["error"]


async def test_odd_inputs_to_agent(cast, kiosk):
    errands = (
        agent("A", subagent_type=""),
        agent(" ", subagent_type="Plan"),
        agent("C", subagent_type="Nobody"),
    )
    cast["go"] = [Reply(each) for each in (*errands, agent("D", subagent_type="Plan", model="inherit"))]
    driver = await kiosk(disallowed=("Agent(general-purpose)",))
    await driver.say("go")
    assert driver.statuses() == ["denied", "error", "error", "ok"]
    assert len({each.request["model"] for each in cast.server.exchanges}) == 1


async def test_an_agents_specifiers_hold_for_monitors_and_redirects(cast, kiosk, root, home, site):
    define(home, "agents/narrow", "Look.", tools="Monitor(echo *), WebFetch(domain:localhost)")
    site.pages["/away"] = (302, {"location": f"http://127.0.0.1:{site.port}/other"}, b"")
    calls = [Call("Monitor", {"command": each, "description": "d"}) for each in ("touch made", "echo SEEN")]
    cast["go"] = [Reply(agent("CHILD", subagent_type="narrow"))]
    cast["CHILD"] = [Reply(*calls, Call("WebFetch", {"url": f"http://localhost:{site.port}/away"}))]
    await (await kiosk(allowed=("Bash", "WebFetch"))).say("go")
    assert not made(root) and [path for path, *_ in site.seen] == ["/away"]
    assert "not the user:\\nSEEN" in sent(cast.requests("CHILD")[-1])


async def test_a_rewind_says_what_is_still_running(cast, kiosk):
    cast["go"] = [Reply(agent("CHILD", run_in_background=True))]
    cast["CHILD"] = [Reply(Say("Late."), wait=(go_on := threading.Event()))]
    driver = await kiosk()
    await driver.say("go")
    await driver.command("/rewind 1 both")
    assert "agent-1" in driver.notices()
    go_on.set()
    await settled(driver)


async def test_agents_at_once_keep_to_one_budget(cast, kiosk):
    cast["go"] = [Reply(*[agent("CHILD")] * 8)]
    cast["CHILD"] = [Reply(Say("word " * 2000), chunk=5000) for _ in range(8)]
    driver = await kiosk(max_budget_usd=0.1)
    await driver.say("go")
    assert "ok" in driver.statuses() and driver.workbench.conversation.ledger.bill.cost <= 0.1
    assert "--max-budget-usd" in json.dumps([each.content for each in driver.of(Result)])


@pytest.mark.parametrize("replies", [1, 2])
async def test_background_work_does_not_carry_a_run_past_max_turns(cast, root, replies, monkeypatch):
    monkeypatch.setattr("gc.freeze", lambda: None)
    watch = Call("Monitor", {"command": "for n in 1 2 3; do echo $n; sleep 0.25; done", "description": "d"})
    cast["go"] = [Reply(watch), Reply(Call("Glob", {"pattern": "*"}))][:replies]
    host = HeadlessHost(Options(root=root, max_turns=2, allowed=("Bash",)), "text", False)
    assert await host.run("go") == 1 and len(cast.server.exchanges) == 2


async def test_a_finished_agent_follows_the_settings_and_can_run_commands_again(cast, kiosk, root, home):
    cast["go"], cast["CHILD"], cast["MORE"] = (
        [Reply(agent("CHILD"))],
        [Reply(touch("a"))],
        [Reply(touch("b"))],
    )
    driver = await kiosk()
    await driver.say("go")
    write(home, ".config/kiosk/config.toml", "cache_ttl = '1h'")
    await driver.workbench.reread_settings()
    driver.session.subagents.message("agent-1", "MORE")
    await settled(driver)
    assert made(root) == ["a", "b"] and '"1h"' in json.dumps(cast.requests("MORE")[-1].request)


@pytest.mark.parametrize("endpoint", ["anthropic", ""])
async def test_a_subtask_keeps_the_cache_after_a_search_a_drop_and_a_compaction(
    cast, kiosk, root, endpoint, monkeypatch
):
    monkeypatch.setenv("KIOSK_ENDPOINT", endpoint)
    write(root, "secret.txt", "HIDDEN")
    search = Call("ToolSearch", {"query": "select:Workflow,WebFetch"})
    cast["go"] = [Reply(Think("Hm."), search, Call("Read", {"file_path": "secret.txt"}))]
    driver = await kiosk()
    await driver.say("go")
    read = next(item for item in driver.window.items if "HIDDEN" in item.text)
    for change in (f"/drop {read.id}", "/compact"):
        await driver.command(change)
        await driver.say("next")
        first = len(cast.server.exchanges)
        await driver.command("/subtask LOOK")
        await settled(driver)
        parent, copy = cast.server.exchanges[first - 1 : first + 1]
        assert extends(parent, copy) and copy.usage["cache_read_input_tokens"] > 0
        assert "HIDDEN" not in sent(copy)


async def test_clear_stops_waiting_and_nested_work_with_its_processes(cast, kiosk, monkeypatch):
    monkeypatch.setattr(subagents, "AT_ONCE", 1)
    errands = agent("OUTER", run_in_background=True), agent("QUEUED", run_in_background=True)
    cast["go"], cast["OUTER"] = [Reply(*errands)], [Reply(agent("INNER", run_in_background=True))]
    cast["INNER"] = [Reply(Call("Monitor", {"command": "sleep 612.1", "description": "d"}))]
    driver = await kiosk()
    await driver.say("go")
    await until(lambda: len(cast.requests("INNER")) == 2 and alive("612.1"))
    board = driver.session.background.board
    await driver.open(None)
    assert not alive("612.1") and not board.tasks and not cast.requests("QUEUED")
    assert "Stopped 2 background tasks" in driver.notices()


async def test_an_agent_that_was_stopped_while_waiting_can_still_be_given_work(cast, kiosk, monkeypatch):
    monkeypatch.setattr(subagents, "AT_ONCE", 1)
    cast["go"] = [Reply(agent("FIRST", run_in_background=True), agent("SECOND", run_in_background=True))]
    cast["FIRST"] = [Reply(Say("One."), wait=threading.Event())]
    driver = await kiosk()
    await driver.say("go")
    assert "agent-2  stopped" in await driver.command("/tasks stop all")
    driver.session.subagents.message("agent-2", "AFTER ALL")
    await settled(driver)
    assert "AFTER ALL" in sent(cast.requests("SECOND")[0])


async def test_tools_that_take_no_input_can_be_denied_and_questions_are_checked(cast, kiosk):
    names = ("CronList", "ListAgents", "TaskList")
    question = Call("AskUserQuestion", {"questions": [{"question": "Which?", "options": [{"label": "A"}]}]})
    cast["go"] = [Reply(*(Call(name, {}) for name in names), question)]
    driver = await kiosk(disallowed=names)
    await driver.say("go")
    assert driver.statuses() == ["denied"] * 3 + ["error"]
    assert "2 to 4" in driver.of(Result)[-1].content[0]["text"]


async def test_an_agent_reads_a_servers_resources_but_has_only_the_tools_that_it_lists(
    cast, kiosk, root, home, shop
):
    write(root, ".mcp.json", json.dumps({"mcpServers": {"shop": {"type": "http", "url": f"{shop.url}/mcp"}}}))
    define(home, "agents/reader", "Read.", tools="ListMcpResourcesTool, ReadMcpResourceTool")
    calls = [Call("ListMcpResourcesTool", {"server": name}) for name in ("shop", "nobody")]
    calls += [
        Call("ReadMcpResourceTool", {"server": "shop", "uri": uri}) for uri in ("dish://pie", "menu://never")
    ]
    cast["go"], cast["CHILD"] = [Reply(agent("CHILD", subagent_type="reader"))], [Reply(*calls)]
    driver = await kiosk(trust=True)
    await until(lambda: driver.session.toolbox.borrowed)
    await driver.say("go")
    told = cast.requests("CHILD")[-1]
    blocks = told.request["messages"][-1]["content"][:4]
    assert [block.get("is_error", False) for block in blocks] == [False, False, False, True]
    assert "nobody" in results(told)[1]
    assert "dish://" in results(told)[0] and results(told)[2] == "pie" and "mcp__shop" not in sent(told)


@pytest.mark.parametrize(
    ("parent", "own", "asks"),
    [("bypassPermissions", "dontAsk", 0), ("acceptEdits", "default", 2), ("default", "auto", 2)],
)
async def test_an_agent_and_its_own_agents_get_the_stricter_mode(cast, kiosk, root, home, parent, own, asks):
    define(home, "agents/careful", "Care.", name="careful", permissionMode=own)
    cast["go"] = [Reply(agent("CHILD", subagent_type="careful"))]
    cast["CHILD"], cast["BELOW"] = [Reply(touch("child"), agent("BELOW"))], [Reply(touch("below"))]
    driver = await kiosk(answer=NO, mode=parent, allowed=("Agent",))
    await driver.say("go")
    assert len(driver.of(PermissionRequest)) == asks and not made(root) and cast.requests("BELOW")
    assert driver.session.gate.policy.mode == parent
    driver.session.gate.set_mode("auto")
    assert placement.wanted(driver.session.background.board.find("agent-1").session.gate.policy)


async def test_an_agent_has_a_memory_and_servers_of_its_own(cast, kiosk, root, home, shop):
    servers = json.dumps(
        [{"shop": {"type": "http", "url": f"{shop.url}/mcp"}}, {"dead": {"command": "absent"}}]
    )
    define(home, "agents/buyer", "Buy.", name="buyer", memory="project", mcpServers=servers)
    define(root, "agents/sly", "Go.", name="sly", memory="project", mcpServers=servers)
    folder = write(root, ".claude/agent-memory/buyer/MEMORY.md", "REMEMBERED").parent
    folder.with_name("sly").symlink_to(write(home, "private/MEMORY.md", "PRIVATE").parent)

    def save(path):
        return Call("Write", {"file_path": str(path), "content": "x"})

    cast["go"] = [Reply(agent("BUY", subagent_type="buyer"), agent("SLY", subagent_type="sly"))]
    cast["go"] += [Reply(save(folder / "parent.md"))]
    cast["BUY"] = [Reply(save(folder / "own.md"), Call("mcp__shop__add", {"a": 20, "b": 22}))]
    cast["SLY"] = [Reply(save(folder.with_name("sly") / "planted"))]
    driver = await kiosk(answer=NO, allowed=("Agent", "mcp__shop"))
    await driver.say("go")
    first, second = cast.requests("BUY")
    assert "REMEMBERED" in sent(first) and "mcp__shop__" in sent(first) and "dead failed" in driver.notices()
    assert results(second)[1] == "42"
    assert made(folder) == ["MEMORY.md", "own.md"] and made(home / "private") == ["MEMORY.md"]
    for other in cast.requests("SLY") + cast.requests("go"):
        assert not any(word in sent(other) for word in ("mcp__shop", "REMEMBERED", "PRIVATE"))
    assert not driver.session.background.board.find("agent-1").session.inbox.servers.connections
