"""Where the screen's features meet."""

import threading

from textual import events

from kiosk_tui.contracts.records import Prompt
from kiosk_tui.demo.replies import Call, Reply, Say
from kiosk_tui.store.folders import project_folder
from kiosk_tui.ui.draw.scroll import drawn
from tests.harness import results, until, write
from tests.ui.test_questions import STORE, ask, enter

TOUCH = Call("Bash", {"command": "touch made"})


async def test_keys_for_a_list_a_search_or_a_dialog_never_answer_a_request(serve, screen, root):
    server = serve([Reply(TOUCH)])
    async with screen(size=(80, 24)) as ui:
        await ui.say("go", then="1 allow")
        draft = ui.panes.draft
        ui.press("?")
        await ui.see("then answer")
        await ui.see("│ touch made")  # the list has made room
        await ui.hands_off()
        ui.press("escape", "escape", "1")
        await until(lambda: draft.text == "1")

        ui.press("backspace", *"/renam")
        await ui.see("▸ /rename")
        await ui.hands_off()
        ui.press("tab", "1")
        await until(lambda: draft.text == "/rename 1")

        ui.press("ctrl+u")
        await ui.say("/theme", then="3 terminal")
        await ui.hands_off()
        ui.press("1")
        await ui.lose("3 terminal")
        ui.press("1")
        await until(lambda: draft.text == "1")

        ui.press("ctrl+p", *"/clear", "enter")
        await ui.see("has to wait")
        assert draft.text == "1" and ui.panes.approval.waiting

        ui.press("f2")
        await ui.see("Inspector")
        await ui.hands_off()
        ui.press("tab", "3", *"drop it")
        await until(lambda: draft.text == "drop it")
        ui.app.host.keep_unsent()
        assert [path.read_text() for path in project_folder(root).glob("draft-*")] == ["1\ndrop it"]
        draft.give_back("queued")
        ui.press("ctrl+s", "enter")
        await until(lambda: len(server.exchanges) == 2)
        assert "drop it" in results(server.exchanges[1])[0] and draft.text == "queued\n1"
        assert not (root / "made").exists()


async def test_an_esc_for_the_turn_does_not_deny_a_background_agent(serve, screen):
    go_on, never = threading.Event(), threading.Event()

    def script(request):
        if "CHILD" in request["messages"][0]["content"][-1]["text"]:
            return Reply(TOUCH, wait=go_on)
        errand = Call("Agent", {"description": "Look", "prompt": "CHILD", "run_in_background": True})
        return Reply(errand) if len(request["messages"]) == 1 else Reply(Say("Hm."), after=1, wait=never)

    serve(script)
    async with screen() as ui:
        await ui.say("go", then="Hm.")
        go_on.set()
        await until(lambda: ui.panes.approval.waiting)
        ui.press("escape")
        await ui.see("Stopped")
        await ui.see("1 allow")
    never.set()


async def test_a_question_in_a_long_conversation_costs_nothing_and_leaves_the_log_its_keys(
    serve, screen, monkeypatch
):
    serve([Reply(ask(STORE))])
    async with screen() as ui:
        for number in range(2000):
            ui.panes.feed.receive(Prompt(text=f"Message {number}"), None)
        before = drawn.cache_info().misses
        await ui.say("go", then="2 Postgres")
        await until(lambda: ui.workbench.conversation.ledger.priced)
        await ui.hands_off()
        work = []
        with monkeypatch.context() as patch:
            patch.setattr(ui.panes.transcript, "redraw", lambda: work.append("frame"))
            patch.setattr(ui.app.screen, "_refresh_layout", lambda *_, **__: work.append("layout"))
            ui.app.post_message(events.AppBlur())
            ui.app.post_message(events.AppFocus())
            await ui.hands_off()
        assert not work and drawn.cache_info().misses - before < 100

        ui.press("ctrl+o")
        await ui.see("then answer")
        await ui.hands_off()
        ui.press("down")
        await enter(ui)
        await ui.see("▌● AskUserQuestion")
        assert ui.panes.questions.asked


async def test_a_message_that_comes_back_during_the_editor_is_kept(serve, screen, monkeypatch):
    serve([])
    async with screen() as ui:

        async def edit(text):
            ui.panes.draft.give_back("queued")
            return text.upper() + "\n"

        monkeypatch.setattr(ui.app.host, "edit", edit)  # a headless screen cannot be suspended
        ui.press(*"draft", "ctrl+g")
        await until(lambda: ui.panes.draft.text == "queued\nDRAFT")


async def test_hints_follow_rebound_keys_and_can_be_clicked(serve, screen, home):
    write(home, ".config/kiosk/config.toml", '[keys]\nchecklist = "f6"\nfind = "f7"\nstop = "f8"\n')
    serve([Reply(Call("TaskCreate", {"subject": "Step"}))])
    async with screen() as ui:
        await ui.say("go", then="Done.")
        await ui.click("f6 all")
        await ui.see("f6 less")
        ui.press("ctrl+o")
        await ui.click("f7 filter")
        await ui.see("Filter:")
        ui.press("escape", "escape")
        await ui.lose("Verdict")

        ui.press("?")
        await ui.see("Attach the image")
        await ui.pilot.resize_terminal(80, 12)
        await ui.lose("Attach the image")
        await ui.see("Keys  ▏")
        await ui.see("esc close")
