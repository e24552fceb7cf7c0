import asyncio
import json
import os
import threading
from dataclasses import dataclass

import pytest
from textual import events
from textual.drivers.headless_driver import HeadlessDriver

from kiosk_tui.contracts.events import Attention, CallRunning
from kiosk_tui.demo.replies import Call, Reply, Say
from kiosk_tui.integrations import status_line
from kiosk_tui.project.settings import load_settings
from kiosk_tui.ui import status
from kiosk_tui.ui import status_line as status_view
from kiosk_tui.ui.theme import Palette, chosen_theme
from tests.harness import until, write


@dataclass
class Question:
    answer: asyncio.Future


@pytest.fixture
def escapes(monkeypatch):
    written = []
    monkeypatch.delenv("TMUX", raising=False)
    monkeypatch.setattr(HeadlessDriver, "write", lambda self, data: written.append(data))
    return written


def segments(ui):
    return [segment for strip in ui.app.screen._compositor.render_strips() for segment in strip]


def click(ui, text):
    y, row = next((y, row) for y, row in enumerate(ui.text.split("\n")) if text in row)
    return ui.pilot.click(offset=(row.index(text), y))


@pytest.mark.parametrize(
    ("tool", "target", "read_only", "phase"),
    [
        ("Grep", "pytest", True, "Gathering"),
        ("Edit", "test", False, "Acting"),
        ("ExitPlanMode", "", True, "Planning"),
        ("Bash", "cd app && CI=1 uv run python -m pytest -q", False, "Verifying"),
        ("Bash", "npm run build", False, "Verifying"),
        ("Bash", "pip install pytest", False, "Acting"),
        ("Bash", "test -d build && rm -r build", False, "Acting"),
    ],
)
def test_the_phase_follows_the_call(tool, target, read_only, phase):
    assert status.phase_of(CallRunning("id", tool, target, "", read_only)) == phase


async def test_a_turn_shows_in_the_activity_line_the_title_and_notifications(
    serve, screen, escapes, monkeypatch, home
):
    go_on = threading.Event()
    serve(
        [
            Reply(Call("Write", {"file_path": "a", "content": "b"})),
            Reply(Say("word " * 9), after=1, wait=go_on),
        ]
    )
    async with screen(size=(80, 24)) as ui:
        assert "\x1b[22;0t" in "".join(escapes)
        await ui.say("go", then="1 allow")
        assert escapes[-2:] == [
            "\x1b]9;Kiosk: project needs you: allow Write?\a\a",
            "\x1b]2;◆ Needs you · project · Kiosk\a",
        ]
        await ui.hands_off()
        await click(ui, "deny…")
        await ui.see("Tell the model why")
        await click(ui, "back")
        await ui.see("1 allow")
        await click(ui, "allow")
        await ui.see("Acting · Writing")
        assert " tokens" in ui.text and "● Working" in escapes[-1]
        monkeypatch.setattr(status, "STALL_SECONDS", 0)
        await ui.see("Nothing from the model for")

        ui.panes.receive(Question(answer := asyncio.Future()))
        await ui.see("Waiting for your answer")
        assert "there is a question" in escapes[-2] and "Needs you" in escapes[-1]
        answer.cancel()
        ui.panes.receive(Attention("one\a\x1b]2;two\x9c\nthree"))
        assert "\x1b]9;Kiosk: one\\x07\\x1b]2;two\\x9c three\a\a" in escapes

        ui.app.post_message(events.AppFocus())
        await until(lambda: ui.app.watched)
        escapes.clear()
        go_on.set()
        await ui.idle()
        assert escapes[-1] == "\x1b]2;✓ Finished · project · Kiosk\a" and "\x1b]9" not in "".join(escapes)

        ui.app.post_message(events.AppBlur())
        ui.paste("dropped.png")
        await until(lambda: "dropped.png" in ui.panes.draft.text)
        for program in ("notify-send", "osascript"):
            write(home, f"bin/{program}", f'#!/bin/sh\necho "$@$ANTHROPIC_API_KEY" > {home}/told').chmod(
                0o700
            )
        monkeypatch.setenv("PATH", f"{home}/bin{os.pathsep}{os.environ['PATH']}")
        ui.workbench.settings.values["notifications"] = "desktop"
        ui.panes.receive(Attention("$(look) up"))
        await until(
            lambda: (home / "told").exists() and (home / "told").read_text().endswith("Kiosk $(look) up\n")
        )
    assert escapes[-1].endswith("\x1b[23;0t")


async def test_the_status_line(serve, screen, home, root, monkeypatch):
    def configure(command):
        line = {"type": "command", "command": command, "padding": 2}
        return write(home, ".claude/settings.json", json.dumps({"statusLine": line}))

    serve([])
    monkeypatch.setattr(status_view, "DEBOUNCE_SECONDS", 0.01)
    configure(r"cat > facts; printf '\033[31mred\033[0m\033[2J\033]0;x\007 [b]%s\ntwo' $ANTHROPIC_API_KEY")
    async with screen() as ui:
        await ui.see("\n   red [b]\n   two")
        assert next(part for part in segments(ui) if part.text == "red").style.color.number == 1
        await ui.hands_off()  # opening the conversation may have asked for a second run
        facts = json.loads((root / "facts").read_text())
        assert facts["workspace"]["project_dir"] == str(root) and facts["cost"]["total_cost_usd"] == 0
        (root / "facts").unlink()
        await ui.hands_off()
        assert not (root / "facts").exists()
        for command, said in (("echo oops >&2; exit 3", "failed: oops"), ("yes", "failed: it did not end")):
            configure(command)
            monkeypatch.setattr(status_line, "SECONDS", 0.2 if command == "yes" else 10)
            await ui.workbench.reread_settings()
            await ui.see(said)
    configure("mine").rename(write(root, ".claude/settings.json", ""))
    settings = load_settings(root)
    assert not settings.values["status_line.command"] and "`mine`" in settings.grants[0]


async def test_themes_switch_at_once_and_a_narrow_screen_loses_nothing_vital(serve, screen, root):
    serve([])
    async with screen(size=(40, 20), mode="acceptEdits") as ui:
        await ui.see("accept edits")
        assert "…" not in ui.text.split("\n")[0] and "cold\n" in ui.text
        await ui.say("/theme", then="Theme: dark")
        await ui.hands_off()
        await click(ui, "2 light")
        await ui.see("Theme: light")
        light = Palette("light")
        grounds = {light.base.bgcolor.triplet, light.on_surface.bgcolor.triplet}
        await until(
            lambda: {part.style.bgcolor.triplet for part in segments(ui) if len(part.text) > 1} == grounds
        )
        await ui.say("/theme terminal", then="Theme: terminal")
        await until(
            lambda: not any(part.style.bgcolor and part.style.bgcolor.triplet for part in segments(ui))
        )
    assert chosen_theme(root) == "terminal"
    assert Palette("dark")._colors.keys() == light._colors.keys() == Palette("terminal")._colors.keys()


async def test_no_color(serve, screen, monkeypatch):
    serve([])
    monkeypatch.setenv("NO_COLOR", "1")
    async with screen() as ui:
        await ui.see("Largest")
        colors = {color for part in segments(ui) for color in (part.style.color, part.style.bgcolor)}
        assert all(color is None or color.is_default for color in colors)
