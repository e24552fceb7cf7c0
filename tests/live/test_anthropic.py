"""One short conversation with the real API. docs/models.md says how to run it."""

import os

import pytest

from kiosk_tui.context.usage import Tokens
from kiosk_tui.contracts.events import Answer
from kiosk_tui.contracts.records import Compaction, Rebuild, Reply, Result
from kiosk_tui.demo import replies
from kiosk_tui.demo.replies import Call, Raw, Say, Think
from tests.harness import write

# A variable of its own, so that a key that happens to be set is never spent. The fixtures remove all others.
KEY, MODEL = os.environ.get("KIOSK_LIVE_API_KEY"), os.environ.get("KIOSK_LIVE_MODEL")
CAP = 0.30  # US dollars

PUZZLE = (
    "Read puzzle.txt, think it through with care, then use Edit to put the answer in place of the "
    "question mark. Run no command, and keep every reply to one line."
)


async def converse(kiosk, root, model=None):
    """Gives the cost. The model may edit the project and search; whatever else would ask is denied."""
    options = {"answer": Answer(allow=False), "mode": "acceptEdits", "allowed": ("WebSearch",)}

    async def say(text):
        first = len(driver.of(Result))
        assert await driver.say(text) == "done", driver.notices()
        # Kiosk mends some refusals by itself, which here would hide a fault.
        assert not driver.of(Rebuild)
        return {result.tool: result.status for result in driver.of(Result)[first:]}

    def read_from_cache():
        return Tokens.of(driver.of(Reply)[-1].usage).read

    puzzle = write(root, "puzzle.txt", "The least n above 1 that leaves 1 when divided by 7, 9 or 11 is ?\n")
    driver = await kiosk(model=model, max_budget_usd=CAP, **options)
    assert (await say(PUZZLE)).items() >= {"Read": "ok", "Edit": "ok"}.items()
    assert "694" in puzzle.read_text()
    assert any(item.kind == "thinking" and item.block["signature"] for item in driver.window)
    assert read_from_cache()

    await driver.command("/effort low")
    used = await say("Load TaskStop with ToolSearch, then call it once with the id `none`. It will fail.")
    assert used.items() >= {"ToolSearch": "ok", "TaskStop": "error"}.items()
    assert not driver.workbench.conversation.ledger.misses

    # The API checks the earlier thinking against the prefix that the journal gives back.
    spent = driver.workbench.conversation.ledger.bill.cost
    driver = await kiosk(latest=True, max_budget_usd=CAP - spent, **options)
    await say("Which file did you edit?")
    assert read_from_cache() and not driver.workbench.conversation.ledger.misses

    await driver.command("/compact")
    assert driver.of(Compaction), driver.notices()
    await say("Without a tool: which number did you write in the file?")
    assert "694" in driver.of(Reply)[-1].content[-1]["text"]

    if "WebSearch" in driver.session.toolbox.listing():
        assert (await say("Use WebSearch once to find Python's home page.")).get("WebSearch") == "ok"
    return driver.workbench.conversation.ledger.bill.cost


@pytest.mark.skipif(not KEY, reason="set KIOSK_LIVE_API_KEY to spend a few cents")
async def test_the_real_api(kiosk, root, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    monkeypatch.setenv("CLAUDE_CODE_MAX_RETRIES", "2")
    print(f"It cost ${await converse(kiosk, root, MODEL):.3f}.")


async def test_the_same_conversation_with_the_scripted_server(serve, kiosk, root):
    """So that nobody pays to find out that the test itself is broken."""
    file = {"file_path": str(root / "puzzle.txt")}
    hit = {"type": "web_search_result", "url": "https://python.test", "title": "P", "encrypted_content": "x"}
    script = [
        [Call("Read", file)],
        [Think("7 × 9 × 11 + 1"), Call("Edit", file | {"old_string": "?", "new_string": "694"})],
        [Say("Done.")],
        [Call("ToolSearch", {"query": "select:TaskStop"})],
        [Call("TaskStop", {"task_id": "none"})],
        [Say("It failed.")],
        [Say("puzzle.txt")],
        [Say("Task: I wrote 694 in puzzle.txt.")],
        [Say("694")],
        [Call("WebSearch", {"query": "Python"})],
        [
            Raw({"type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search", "input": {}}),
            Raw({"type": "web_search_tool_result", "tool_use_id": "srvtoolu_1", "content": [hit]}),
        ],
    ]
    serve([replies.Reply(*blocks) for blocks in script])
    cost = await converse(kiosk, root)
    print(f"It would cost about ${cost:.3f}.")
    assert 0 < cost < CAP / 3
