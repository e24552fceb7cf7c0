"""Each main state of the screen, as text. To write the files again, and then read their diff:

UPDATE_SNAPSHOTS=1 pytest tests/ui/test_snapshots.py
"""

import os
import re
import sys
import threading
from pathlib import Path

import pytest

from kiosk_tui.commands.usage import countdown
from kiosk_tui.context.prices import dollars
from kiosk_tui.contracts.text import elapsed, thousands
from kiosk_tui.demo.replies import Call, Reply, Say
from kiosk_tui.engine import notes
from kiosk_tui.ui import host, status  # noqa: F401 (the whole screen has to be loaded to be patched)
from tests.harness import until, write
from tests.ui.test_questions import STORE

FOLDER = Path(__file__).parent / "snapshots"
# Figures follow the clock, the machine and every edit of a prompt, so each is drawn as a blank of one width.
BLANKS = {thousands: "#.#k", dollars: "$#.##", countdown: "####", elapsed: "#s"}
FIGURES = re.compile(r" +[\d.]+m?s(?= +\+)|[\d,.]+(?=%| KB| s\b| tokens)|(?<=· id )[\d.]+")
NOTES = re.compile("(?<=▼ )(deferred tools|skills|agents)")  # their order by size depends on the machine
PLOT = re.compile("(?<=│ )[ ▁-█]*[▁-█][ ▁-█]*(?= │)")
ANSWER = (
    "## The total\n\n`total` adds the **lines** up, but forgets the fee. 合計 ✅\n\n- Add it\n- Test it\n\n"
)
FILES = {"orders": 250, "menu": 50, "stock": 42, "kitchen": 34, "cards": 26}  # and their lines


@pytest.fixture(autouse=True)
def steady(monkeypatch, home):
    modules = [module for name, module in sys.modules.items() if name.startswith("kiosk_tui.")]
    for function, blank in BLANKS.items():
        for module in modules:
            if vars(module).get(function.__name__) is function:
                monkeypatch.setattr(module, function.__name__, lambda *_, blank=blank: blank)
    monkeypatch.setattr(status, "SPINNER", "◐")
    monkeypatch.setattr(notes, "environment_note", lambda *_: notes.note("environment", "## main\n", True))
    # With so large a budget, a longer system prompt fills no other cell of the grid.
    write(home, ".config/kiosk/config.toml", 'autocompact = "800k"\nmemory.enabled = false')


def blanked(ui):
    text = ui.text
    if len(ui.app.screen_stack) > 1:  # whether Textual's strips hold what is behind a dialog is a race
        place = ui.app.screen.children[0].region
        rows = ui.app.screen._compositor.render_strips()[place.y : place.bottom]
        text = "\n" * place.y + "\n".join(" " * place.x + row.crop(place.x, place.right).text for row in rows)
    text = FIGURES.sub(lambda found: "#".rjust(len(found[0])), text)
    text = NOTES.sub(lambda found: "…".ljust(len(found[0])), text)
    return PLOT.sub(lambda found: "▄" * len(found[0]), text) + "\n"


@pytest.mark.parametrize("size", [(80, 24), (140, 40)], ids=["small", "large"])
async def test_each_main_state(serve, screen, root, size):
    async def check(state, sign):
        path = FOLDER / f"{state}-{size[0]}x{size[1]}.txt"
        await ui.see(sign)
        if os.environ.get("UPDATE_SNAPSHOTS"):
            for _ in range(3):  # until every pane has had its turn to draw
                await ui.hands_off()
            path.write_text(blanked(ui), "utf-8")
        try:
            await until(lambda: blanked(ui) == path.read_text("utf-8"))
        except AssertionError:
            assert blanked(ui) == path.read_text("utf-8"), __doc__

    for name, lines in FILES.items():
        write(root, f"{name}.py", "NAME = 'one of the many settings'\n" * lines)
    write(root, "pay.py", "def total(lines, fee):\n    return sum(lines)\n")
    edit = {"file_path": "pay.py", "old_string": "sum(lines)", "new_string": "sum(lines) + fee"}
    go_on = threading.Event()
    serve(
        [
            *(Reply(Call("Read", {"file_path": f"{name}.py"})) for name in FILES),
            Reply(Say(ANSWER), Call("Edit", edit), chunk=1000, after=1, wait=go_on),
            Reply(Say("The fee is now part of the total.")),
            Reply(Call("AskUserQuestion", {"questions": [STORE]})),
            Reply(Call("Agent", {"description": "Find the fees", "prompt": "Where are fees set?"})),
            Reply(Say("In `cards.py`.")),
        ]
    )
    async with screen(size=size) as ui:
        await until(lambda: ui.workbench.conversation.ledger.priced)
        await check("empty", "Ask about the code")
        ui.press(*"Why is the total short?", "enter")
        await check("streaming", "Test it")
        go_on.set()
        await check("permission", "1 allow")
        await ui.hands_off()
        ui.press("1")
        await ui.idle()
        ui.press("ctrl+o")
        await check("log", "Tool calls")
        ui.press("ctrl+o", "f2")
        await check("inspector", "Inspector")
        ui.press("escape", *"/usage", "enter")
        await check("usage", "Last 24 hours")
        ui.press("escape")
        await ui.lose("Last 24 hours")
        ui.press("?")
        await check("keys", "type to search")
        ui.press("escape", *"Look around", "enter")
        await check("question", "Something else")
        await ui.hands_off()
        ui.press("1")
        await ui.hands_off()
        ui.press("enter")
        await ui.see("Done.")
        await ui.idle()
        ui.press("f3")
        await check("tasks", "Background work")
        ui.press("escape", *"/resume", "enter")
        await check("resume", "this one")
