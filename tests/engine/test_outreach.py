"""The checklist, notifications and artifacts, through the engine."""

import base64
import json

import pytest

from kiosk_tui.contracts.errors import KioskError
from kiosk_tui.contracts.events import Attention
from kiosk_tui.demo.replies import Call, Reply, Say
from kiosk_tui.engine.options import Options
from kiosk_tui.engine.workbench import Workbench
from kiosk_tui.tools.artifact import artifacts_folder
from tests.harness import results, sent, write


def create(subject, **more):
    return Call("TaskCreate", {"subject": subject, **more})


def update(id, **more):
    return Call("TaskUpdate", {"taskId": id, **more})


async def test_the_checklist_survives_compaction_resume_and_rewind(serve, kiosk):
    first = [create("Parse", description="All of it", metadata={"a": 1}), create("Test"), create("Spare")]
    first += [update(1, addBlocks=["2"], metadata={"a": None, "b": 2}), update("3", status="deleted")]
    wrong = [update("1", addBlockedBy=["#2"]), update("3", status="completed"), create(" ")]
    wrong.insert(0, Call("TaskGet", {"taskId": "9"}))
    server = serve(
        [
            Reply(*first, *wrong, Call("TaskGet", {"taskId": "1"}), Call("TaskList", {})),
            Reply(Say("Planned.")),
            Reply(update("1", status="completed"), create("Ship")),
            Reply(Say("Parsed.")),
            Reply(Say("A summary.")),
        ]
    )
    driver = await kiosk()
    await driver.say("plan")
    *_, unknown, cycle, gone, blank, details, before = results(server.exchanges[1])
    assert "wait for each other" in cycle and "no task 3" in gone and "`subject` takes" in blank
    assert "no task 9" in unknown
    assert details == '#1 [pending] Parse\nAll of it\nBlocks: #2\nMetadata: {"b": 2}'
    assert before == "#1 [pending] Parse\n#2 [pending] Test (after #1)"
    await driver.say("work")
    await driver.command("/compact")
    driver = await kiosk(latest=True)
    await driver.say("go on")
    after = "#1 [completed] Parse\n#2 [pending] Test\n#4 [pending] Ship"
    assert driver.workbench.conversation.checklist.listing() == after
    assert json.dumps(after)[1:-1] in sent(server.exchanges[-1])
    await driver.command("/rewind 2 conversation")
    assert driver.workbench.conversation.checklist.listing() == before


async def test_hooks_can_refuse_a_new_task_and_a_completion(serve, kiosk, home):
    commands = {"TaskCreated": "! grep -q Vague || exit 2", "TaskCompleted": "echo Tests fail >&2; exit 2"}
    hooks = {event: [{"hooks": [{"type": "command", "command": text}]}] for event, text in commands.items()}
    write(home, ".claude/settings.json", json.dumps({"hooks": hooks}))
    server = serve([Reply(create("Vague"), create("Parse"), update("1", status="completed"))])
    driver = await kiosk()
    await driver.say("go")
    assert driver.statuses() == ["error", "ok", "error"] and "Tests fail" in results(server.exchanges[1])[2]
    assert driver.workbench.conversation.checklist.listing() == "#1 [pending] Parse"


async def test_notifications_are_posted_and_limited_and_the_webhook_stays_secret(serve, kiosk, root, site):
    write(root, ".kiosk/config.toml", f'webhook = "http://127.0.0.1:{site.port}/s3cret"')
    notify = Call("PushNotification", {"message": "Done\x1b[2J\n<!here>"})
    server = serve([Reply(notify), Reply(Say("Ok.")), Reply(notify), Reply(Say("Ok.")), Reply(*[notify] * 5)])
    driver = await kiosk()
    await driver.say("untrusted")
    assert driver.of(Attention) == [Attention("Done <!here>")] and site.seen == []
    assert "webhook" in (grants := str(driver.workbench.settings.grants)) and "s3cret" not in grants
    driver = await kiosk(trust=True)
    await driver.say("fails")
    assert "answered 404" in results(server.exchanges[3])[0]
    site.pages["/s3cret"] = (200, {}, b"")
    await driver.say("works")
    assert driver.statuses() == ["error", *["ok"] * 4, "error"] and len(site.seen) == 5
    body = json.loads(site.seen[-1][2])
    assert (body["message"], body["text"]) == ("project: Done <!here>", "project: Done &lt;!here&gt;")
    assert "s3cret" not in driver.workbench.conversation.journal.path.read_text()
    assert "127.0.0.1" not in await driver.command("/config")


async def test_an_artifact_holds_only_what_may_be_read_and_opens_by_command(serve, kiosk, root):
    for name in ("a b.png", "private.png", "../outside.png", "app.js"):
        write(root, name, f"<{name}>")
    images = "![](a%20b.png) ![](private.png) ![](../outside.png) ![](https://cdn.test/x.png) ![](none.png)"
    write(root, "report.md", f"\ufeff# Sales\r\n\r\n|a|\n|-|\n|1|\n\n{images} `url(app.js)`")
    write(root, "page.html", "<SCRIPT src=app.js></SCRIPT><p style=\"background: url('a b.png')\">")
    server = serve(
        [Reply(*(Call("Artifact", {"file_path": name}) for name in ("report.md", "page.html", "app.js")))]
    )
    driver = await kiosk(disallowed=("Read(private.png)",))
    with pytest.raises(KioskError, match="no such page"):
        await driver.command("/artifact")
    await driver.say("go")
    assert sorted(driver.statuses()) == ["error", "ok", "ok"]
    assert results(server.exchanges[1])[0].count("Left out") == 4
    page, report = sorted(artifacts_folder(root).iterdir())
    picture, script = (base64.b64encode(data).decode() for data in (b"<a b.png>", b"<app.js>"))
    text = report.read_text()
    assert "<h1>Sales</h1>" in text and "<table>" in text and "Content-Security-Policy" in text
    assert f'src="data:image/png;base64,{picture}"' in text and text.count("base64") == 1
    assert f"{script}></SCRIPT>" in page.read_text() and f"{picture}')" in page.read_text()
    opened = []

    async def browse(url):
        opened.append(url)

    driver.browse = browse
    await driver.command("/artifact Report")
    assert opened == [report.as_uri()]


async def test_questions_are_not_offered_with_nobody_there(serve, root):
    serve([])
    workbench = Workbench(Options(root=root), attended=False)
    await workbench.load()
    listing = (await workbench.open(lambda _: None)).toolbox.listing()
    await workbench.close()
    assert "TaskCreate" in listing and "AskUserQuestion" not in listing
