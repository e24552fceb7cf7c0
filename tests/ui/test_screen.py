import threading

from kiosk_tui.demo.replies import Call, Failure, Reply, Say
from kiosk_tui.project.settings import load_settings
from tests.harness import sent, until, write

LONG = "".join(f"Paragraph {n}.\n\n" for n in range(120))


async def test_the_transcript_stays_put_once_scrolled(serve, screen, root):
    go_on = threading.Event()
    serve([Reply(Say(LONG), after=60, wait=go_on)])
    async with screen() as ui:
        await ui.say("go", then="Paragraph 60.")
        ui.press("pageup")
        await ui.see("to the newest")

        def view():
            return [line[:80] for line in ui.text.split("\n")[1:30]]

        before = view()
        write(root, "CLAUDE.md", "News in the middle of a stream. " * 50)
        await ui.see("▼ CLAUDE.md")
        go_on.set()
        await ui.idle()
        assert view() == before
        ui.press("ctrl+end")
        await ui.see("Paragraph 119.")


async def test_a_retry_is_visible_and_leaves_no_half_answer(serve, screen):
    serve(
        [
            Reply(Say("Abandoned words here"), fault="drop", after=2),
            Failure(429, "rate_limit_error", "", {"retry-after": "60"}),
        ]
    )
    async with screen() as ui:
        await ui.say("go", then="Retry 2 of 10")
        await ui.say("queued", then="⋯ queued")
        assert "Rate limited" in ui.text and "Abandoned" not in ui.text
        ui.press("escape")
        await until(lambda: ui.panes.draft.text == "queued")


async def test_a_running_command_shows_its_output(serve, screen):
    serve([Reply(Call("Bash", {"command": "echo li''ve; sleep 90"}))])
    async with screen(allowed=("Bash",)) as ui:
        await ui.say("go", then="  live")
        ui.press("escape")
        await ui.see("■ Bash")


async def test_a_burst_of_keys_and_edits_keeps_its_order(serve, screen):
    serve([])
    async with screen() as ui:
        ui.press(*"abx", "backspace", "c", "left", "left", *"-", "ctrl+e", "\\", "enter", "d")
        await until(lambda: ui.panes.draft.text == "a-bc\nd")


async def test_clear_and_resume(serve, screen):
    server = serve([Reply(Say("First answer")), Reply(Say("Second answer"))])
    async with screen() as ui:
        await ui.say("about apples", then="First answer")
        await ui.idle()
        ui.press(*"/cl", "enter")
        await ui.lose("First answer")
        await ui.say("about pears", then="Second answer")
        await ui.idle()
        assert "apples" not in sent(server.exchanges[1])
        await ui.say("/resume", then="Resume a conversation")
        ui.press("down", "enter")
        await ui.see("First answer")
        await ui.say("more", then="Done.")
        assert "apples" in sent(server.exchanges[2]) and "pears" not in sent(server.exchanges[2])


async def test_help_and_a_mistyped_command(serve, screen):
    server = serve([])
    async with screen(size=(120, 90)) as ui:
        await ui.say("/help", then="Redraw the screen")
        await ui.say("/resum3 x", then="Did you mean /resume?")
        assert ui.panes.draft.text == "/resum3 x" and not server.exchanges


async def test_the_grid_becomes_a_bar_on_a_narrow_screen(serve, screen):
    serve([])
    async with screen() as ui:
        await ui.see("╭ Context  ~")
        await ui.pilot.resize_terminal(80, 24)
        await ui.lose("╭ Context")
        await ui.see("/ 200k")


async def test_trust_is_asked_for_and_remembered(serve, screen, root):
    serve([Reply(Call("Bash", {"command": "touch made"}))])
    write(root, ".claude/settings.json", '{"permissions": {"allow": ["Bash(touch *)"]}}')
    async with screen() as ui:
        await ui.see("Bash(touch *)")
        ui.press("down", "enter")
        await until(lambda: ui.workbench.settings.trusted)
        await ui.say("go", then="Done.")
    assert (root / "made").exists() and load_settings(root).trusted


async def test_the_inspector_stages_a_drop_with_its_price_and_applies_it(serve, screen, root):
    write(root, "big.txt", "SECRET words\n" * 1000)
    server = serve([Reply(Call("Read", {"file_path": "big.txt"}))])
    async with screen() as ui:
        await ui.say("go", then="Done.")
        await ui.see("cache warm 4:5")
        await ui.see("next send")
        ui.press("f2")
        await ui.see("1|SECRET words")
        assert "drop it if its job is done" in ui.text and "compaction reserve 20k" in ui.text
        ui.press("d")
        await ui.see("1 change: frees 7")
        assert "will drop" in ui.text and ui.workbench.conversation.window.used > 9000
        ui.press("enter")
        await ui.see("The user dropped this")
        ui.press("escape")
        await ui.see("you dropped 1 item")
        await ui.say("next", then="❯ next")
        await ui.idle()
        assert "SECRET" not in sent(server.exchanges[-1])


async def test_a_click_on_a_cell_opens_its_item(serve, screen):
    serve([])
    async with screen() as ui:
        await ui.see("◇ △")
        await ui.pilot.click("#context", offset=(2, 1))
        await ui.see("You are Kiosk")
        ui.press("d")
        await ui.see("is always kept")


async def test_usage_switches_between_day_and_week(serve, screen):
    serve([])
    async with screen() as ui:
        await ui.say("/usage", then="Last 24 hours")
        ui.press("w")
        await ui.see("Last 7 days")


async def test_esc_esc_previews_a_rewind_and_refills_the_draft(serve, screen, root):
    path = write(root, "a.txt", "old line\n")
    serve([Reply(Call("Edit", {"file_path": "a.txt", "old_string": "old", "new_string": "new"}))])
    async with screen(mode="acceptEdits") as ui:
        await ui.say("change it", then="Done.")
        await ui.idle()
        ui.press("escape", "escape")
        await ui.see("which prompt?")
        ui.press("enter")
        await ui.see("1 + old line")
        ui.press("enter")
        await ui.see("Restored a.txt")
        assert path.read_text() == "old line\n" and "Done." not in ui.text
        await until(lambda: ui.panes.draft.text == "change it")
