import datetime
import stat
import subprocess
import time

import pytest

from kiosk_tui.contracts.errors import KioskError
from kiosk_tui.contracts.records import Prompt
from kiosk_tui.demo.replies import Call, Reply, Say, Think
from kiosk_tui.store.history import stored_conversations
from tests.harness import Driver, assert_cache_held, sent, write


@pytest.fixture
def time_zone():
    with pytest.MonkeyPatch.context() as patch:
        yield lambda name: (patch.setenv("TZ", name), time.tzset())
    time.tzset()


def thoughtful(request):
    if request["messages"][-1]["content"][0]["type"] == "tool_result":
        return Reply(Think("Three."), Say("Done."))
    return Reply(Think("One."), Say("Looking."), Think("Two."), Call("Bash", {"command": "pwd"}))


async def test_a_resume_on_another_day_appends_what_changed(serve, kiosk, root, time_zone):
    subprocess.run(["git", "init", "-q", "-b", "main"], cwd=root, check=True)
    write(root, "CLAUDE.md", "Use OLD.")
    server = serve(thoughtful)
    time_zone("AAA12")
    driver = await kiosk(append_system_prompt="Be terse.", model="opus")
    await driver.say("one")
    await driver.say("two")
    time_zone("BBB-12")  # a day ahead
    subprocess.run(["git", "checkout", "-q", "-b", "feature"], cwd=root, check=True)
    write(root, "CLAUDE.md", "Use NEW.")
    await (await kiosk(latest=True)).say("three")
    news = str(server.exchanges[4].request["messages"][-1])
    assert "feature" in news and "Use NEW." in news and str(datetime.date.today()) in news
    assert str(datetime.date.today()) not in sent(server.exchanges[3])
    assert sent(server.exchanges[4]).count('"signature"') == 6
    assert_cache_held(server)


async def test_a_changed_prefix_is_a_named_rebuild_without_the_old_thinking(serve, kiosk):
    server = serve(thoughtful)
    await (await kiosk()).say("one")
    driver = await kiosk(latest=True, disallowed=("Write",))
    assert await driver.say("two") == "done"
    assert "Write" not in [tool["name"] for tool in server.exchanges[2].request["tools"]]
    assert [miss.cause for miss in driver.workbench.conversation.ledger.misses] == [
        "the set of tools changed"
    ]


async def test_a_damaged_journal_gives_up_every_intact_record(serve, kiosk):
    server = serve(thoughtful)
    driver = await kiosk()
    await driver.say("line\u2028separator")
    await driver.say("second")
    path = driver.workbench.conversation.journal.path
    lines = path.read_bytes().split(b"\n")
    lost = next(index for index, line in enumerate(lines) if b'"Result"' in line)
    lines[lost : lost + 2] = [lines[lost][:20] + b"\0" * 300 + lines[lost + 1]]
    path.write_bytes(b"\n".join(lines) + b'{"type":"Prompt","n":99,"te')
    for text in ("third", "fourth"):
        driver = await kiosk(latest=True)
        assert "damaged" in driver.notices()
        assert await driver.say(text) == "done"
    prompts = [event.text for event in driver.replayed if isinstance(event, Prompt)]
    assert prompts == ["line\u2028separator", "second", "third"]
    assert sent(server.exchanges[-2]).count("Done.") == 3


async def test_nothing_is_stored_until_a_prompt_and_then_only_for_the_user(serve, kiosk, root):
    serve([])
    driver = await kiosk()
    assert stored_conversations(root) == []
    await driver.say("long " * 30_000)
    folder = driver.workbench.conversation.journal.folder
    files = [path for path in folder.rglob("*") if path.is_file()]
    assert len(files) == 2 and {stat.S_IMODE(path.stat().st_mode) for path in files} == {0o600}
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    assert "long " * 30_000 in [getattr(event, "text", "") for event in (await kiosk(latest=True)).replayed]


async def test_a_conversation_that_is_open_elsewhere_is_copied(serve, kiosk, root):
    server = serve([])
    first = await kiosk()
    await first.say("shared")
    second = await Driver(root, latest=True).open()
    await second.say("only in the copy")
    await second.workbench.close()
    await first.say("only in the first")
    assert "copy of it" in second.notices() and len(stored_conversations(root)) == 2
    assert "shared" in sent(server.exchanges[1]) and "only in the copy" not in sent(server.exchanges[2])


async def test_a_journal_from_a_later_kiosk_is_refused_untouched(serve, kiosk):
    serve([])
    driver = await kiosk()
    await driver.say("hi")
    path = driver.workbench.conversation.journal.path
    path.write_bytes(later := path.read_bytes().replace(b'"format":1', b'"format":999'))
    with pytest.raises(KioskError, match="Upgrade Kiosk"):
        await kiosk(latest=True)
    assert path.read_bytes() == later


async def test_when_nothing_can_be_saved_the_message_is_handed_back(serve, kiosk, home):
    server = serve([])
    driver = await kiosk()
    write(home, ".local", "a file where a folder is needed")
    assert await driver.say("precious") == "error"
    assert driver.events[-1].unsent == ("precious",)
    assert "XDG_DATA_HOME" in driver.notices() and not server.exchanges
