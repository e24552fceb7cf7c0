import contextlib
import io
import json
import os
import threading

from PIL import Image

from kiosk_tui.contracts.records import Changed
from kiosk_tui.demo.replies import Reply, Say
from kiosk_tui.project.files import Section
from kiosk_tui.store.folders import project_folder
from kiosk_tui.store.typed import MAX_ENTRIES, Typed
from kiosk_tui.ui.bindings import bind
from kiosk_tui.ui.keys import ACTIONS
from kiosk_tui.ui.pasting import dropped_files
from tests.harness import sent, until, write

LINES = "".join(f"line {n}\n" for n in range(30))


async def holds(ui, text):
    with contextlib.suppress(AssertionError):
        await until(lambda: ui.panes.draft.text == text)
    assert ui.panes.draft.text == text


async def test_editing_history_and_the_stash(serve, screen, root):
    go_on = threading.Event()
    server = serve([Reply(Say("Working on it"), after=1, wait=go_on)])
    Typed(root).add("from last week")
    async with screen() as ui:
        ui.press(*"a b/c d", "ctrl+w", "ctrl+w", "ctrl+a", "ctrl+y", "alt+d", "alt+b", "ctrl+k")
        await holds(ui, "b/c ")
        ui.press("up")
        await holds(ui, "from last week")
        ui.press("down", "ctrl+s", *"go", "enter")
        await holds(ui, "b/c ")
        await until(lambda: server.exchanges)
        ui.press("enter", *"two", "enter")
        await ui.see("↑ edit queued")
        ui.press("up", "s")
        await holds(ui, "twos")
        assert ui.workbench.session.inbox.queue == ["b/c "]
        ui.press("ctrl+r", *"week")
        await ui.see("▸ from last week")
        ui.press("enter")
        await holds(ui, "from last week")
        ui.app.host.keep_unsent()
        go_on.set()
    assert Typed(root).history() == ["from last week", "b/c ", "go", "b/c ", "two", "twos"]
    assert Typed(root).take_unsent() == ["b/c \nfrom last week"]


async def test_a_paste_is_folded_but_sent_and_kept_whole(serve, screen, root):
    server = serve([])
    async with screen() as ui:
        ui.paste("x" * 10_000_000)
        await ui.see("That paste is over")
        for pasted in (LINES, LINES.replace("\n", "\r"), "/clear\n" + LINES):
            ui.paste(pasted)
            await ui.see(" lines]")
            ui.press("tab")
            await holds(ui, pasted.replace("\r", "\n"))
            ui.press("ctrl+c")
            await holds(ui, "")
        ui.paste(LINES)
        await ui.see("[Pasted #4")
        await until(lambda: ui.panes.draft.size.height == 1)  # or it would move from under the click
        await ui.pilot.pause()
        await ui.pilot.click("Draft", offset=(5, 0))
        await holds(ui, LINES)
        ui.press("ctrl+s", "ctrl+s", "backspace")  # it comes back folded, and goes whole
        ui.paste(text := "!touch ran\n" + LINES)
        ui.press("left", "x")
        await holds(ui, "[Pasted #5: 31 lines]x")
        await ui.see("tokens  Pasted #5")
        await until(
            lambda: [path.read_text() for path in project_folder(root).glob("draft-*")] == [f" {text}x"]
        )
        assert not server.exchanges
        ui.press("enter")
        await ui.see("Done.")
    assert json.dumps(text)[1:-1] in sent(server.exchanges[0]) and not (root / "ran").exists()
    assert Typed(root).history()[-1] == f" {text}x"


async def test_mentions_complete_show_their_cost_and_respect_rules(
    serve, screen, root, tmp_path, monkeypatch
):
    write(root, ".claude/settings.json", '{"permissions": {"deny": ["Read(order_keys.txt)"]}}')
    write(root, "order_keys.txt", "hunter2")
    write(root, "app/deep/order book.py", LINES)
    Image.new("RGB", (280, 280)).save(image := io.BytesIO(), "PNG")
    (tmp_path / "image").write_bytes(image.getvalue())
    write(tmp_path, "bin/wl-paste", f'#!/bin/sh\n[ -z "$ANTHROPIC_API_KEY" ] && cat {tmp_path}/image').chmod(
        0o700
    )
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")
    server = serve([])
    async with screen() as ui:
        ui.press(*"@ordk")
        await ui.see("▸ app/deep/order book.py")
        assert "order_keys" not in ui.text
        ui.press(*":2-3", "tab")
        await holds(ui, '@"app/deep/order book.py:2-3" ')
        await ui.see("tokens  app/deep/order book.py:2-3")
        ui.paste(f"'{root}/order_keys.txt'")
        await ui.see("@order_keys.txt is not attached")
        ui.press("ctrl+v")
        await ui.see("Image #1 (0.2k)")
        ui.press("enter")
        await ui.see("Done.")
    request = sent(server.exchanges[0])
    assert (
        "line 2" in request
        and "line 3" not in request
        and "image/png" in request
        and "hunter2" not in request
    )


async def test_a_command_of_the_users_own(serve, screen, root):
    server = serve([])
    async with screen() as ui:
        await ui.say("!touch a; echo li''ve; sleep 90", then="  live")
        ui.press(*"!ls", "enter", *"rm a", "enter", "escape")
        await holds(ui, " !ls\nrm a")  # as one command, it would run the message too
        await ui.see("■ Bash")
        (changed,) = (
            each for each in ui.workbench.conversation.journal.replay() if isinstance(each, Changed)
        )
        assert changed.changes and not server.exchanges
        ui.press("ctrl+c")
        await ui.say("!echo $((6 * 7))", then="Done.")
        assert (
            "\n 42" in ui.text
            and "live\\n" in sent(server.exchanges[0])
            and "\\n42" in sent(server.exchanges[0])
        )
        ui.workbench.session.submit("!touch b")  # not from the keyboard
        await ui.idle()
        assert not (root / "b").exists()


async def test_finding_things_and_rebinding_them(serve, screen, home):
    write(home, ".config/kiosk/config.toml", '[keys]\nlog = "Ctrl+N"\nfly = "f5"\n')
    serve([])
    async with screen() as ui:
        await ui.see('config.toml:3: "fly" is not an action')
        await ui.see("ctrl+n tools")
        await ui.pilot.click("#hints", offset=(3, 0))
        await ui.see("enter go to   ctrl+f filter")
        ui.press("ctrl+n", "?", *"cut")
        await ui.see("▸ ctrl+u  ctrl+k")
        ui.press("escape", *"/comp")
        await ui.see("▸ /compact")
        await until(lambda: ui.panes.suggestions.size.height == 2)
        await ui.pilot.click("#suggestions", offset=(5, 0))
        ui.press("k")
        await ui.see("/compact [what to keep]  Replace")
        ui.press("ctrl+p", *"usge", "enter")
        await ui.see("Last 24 hours")
        assert ui.panes.draft.text == "/compact k"


def test_bad_bindings_are_reported_and_leave_the_defaults():
    defaults = {name: action.key for name, action in ACTIONS.items()}
    assert len(set(defaults.values())) == len(defaults)
    swapped = {"log": "f2", "inspector": "ctrl+o"}
    bad = {"stash": "enter", "editor": "e", "image": 3, "redraw": "ctrl+m"}
    sections = [
        Section(swapped | bad, "mine"),
        Section({"send": "f9"}, "theirs", project=True),
        Section(1, "odd"),
    ]
    keys, problems = bind(defaults, sections)
    assert keys == defaults | swapped and len(problems) == 6


def test_the_history_is_private_capped_and_holds_no_key(root):
    typed, folder = Typed(root), project_folder(root)
    for text in (*map(str, range(MAX_ENTRIES + 5)), "/config api_key=abc", "use sk-ant-api03-x"):
        typed.add(text)
    assert typed.history() == [str(n) for n in range(5, MAX_ENTRIES + 5)]
    file = folder / "history.jsonl"
    assert file.stat().st_mode & 0o777 == 0o600 and len(file.read_text().splitlines()) == MAX_ENTRIES
    write(folder, f"draft-{os.getppid()}.txt", "being typed in another Kiosk")
    assert not typed.take_unsent()


def test_only_a_paste_of_files_is_a_drop(root):
    path = write(root, "a b.png", "")
    for pasted in (str(path), f"'{path}' ", str(path).replace(" ", "\\ "), path.as_uri()):
        assert dropped_files(pasted, root) == '@"a b.png" '
    for pasted in (f"{path} is broken", str(root), "/it's", "/\0"):
        assert not dropped_files(pasted, root)
