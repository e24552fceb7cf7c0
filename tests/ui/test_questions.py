"""Questions and the checklist, on the screen."""

import asyncio

from kiosk_tui.demo.replies import Call, Reply, Say
from kiosk_tui.ui.prompt import BURST_SECONDS
from tests.harness import results, until

STORE = {
    "question": "Which [b]store[/b]?",
    "header": "Storage",
    "options": [
        {"label": "SQLite", "description": "One file"},
        {"label": "Postgres", "preview": "CREATE TABLE"},
    ],
}
EXTRAS = {"question": "Which extras?", "multiSelect": True, "options": [{"label": "Auth"}, {"label": "Logs"}]}


def ask(*questions):
    return Call("AskUserQuestion", {"questions": list(questions)})


async def enter(ui):
    await asyncio.sleep(2 * BURST_SECONDS)  # any sooner, and it is taken for part of a paste
    ui.press("enter")


async def test_questions_are_answered_by_keyboard_and_never_by_stray_typing(serve, screen):
    bad = ask(STORE | {"options": ["SQLite", "Postgres"]})
    server = serve([Reply(bad, ask(STORE, EXTRAS)), Reply(ask(STORE)), Reply(Say("Never sent."))])
    async with screen(size=(80, 24)) as ui:
        await ui.say("go", then="Which [b]store[/b]?")
        await ui.hands_off()
        ui.press("enter", "enter")
        await ui.hands_off()
        ui.press("1", "enter", *" more thing")
        await until(lambda: ui.panes.draft.text == "1 more thing")
        await ui.see("since you are typing")
        assert "1 of 2" in ui.text and "▸" not in ui.text

        ui.press("tab", "1")
        await enter(ui)
        await ui.see("Which extras?")
        ui.press("left", "down", "down")
        await ui.see("CREATE TABLE")
        await enter(ui)
        ui.press("enter", "1", "2", " ", "3")
        await ui.see("[x] Something else")
        await enter(ui)
        ui.press(*"2 caches", "enter")
        await until(lambda: len(server.exchanges) == 2 and ui.panes.questions.asked)
        refused, answered = results(server.exchanges[1])
        assert "`options` must hold 2 to 4 objects" in refused
        assert answered.endswith("→ Postgres\n\nWhich extras?\n→ Auth, 2 caches")
        assert ui.panes.draft.text == "1 more thing"

        ui.press("escape")
        await ui.see("not answered")
        await ui.idle()
        assert len(server.exchanges) == 2 and "Something else" not in ui.text


async def test_the_checklist_shows_while_it_has_open_items(serve, screen):
    def mark(id, status):
        return Call("TaskUpdate", {"taskId": id, "status": status})

    steps = [Call("TaskCreate", {"subject": f"Step {n}", "activeForm": f"Doing {n}"}) for n in (1, 2)]
    begun = Reply(*steps, mark("1", "completed"), mark("2", "in_progress"))
    serve([begun, Reply(Say("Half.")), Reply(mark("2", "completed"))])
    async with screen() as ui:
        await ui.say("go", then="●  2 Doing 2")
        assert "1 of 2 done" in ui.text and "✓  1 Step 1" not in ui.text
        await ui.idle()
        await ui.say("on", then="Done.")
        await ui.lose("╭ Checklist")
        ui.press("ctrl+t")
        await ui.see("✓  1 Step 1")


async def test_a_question_is_answered_by_two_clicks_on_an_option(serve, screen):
    server = serve([Reply(ask(STORE))])
    async with screen() as ui:
        await ui.say("go", then="2 Postgres")
        await ui.hands_off()
        await ui.click("2 Postgres")
        await ui.click("▸ 2 Postgres")
        await ui.see("Done.")
        assert "Postgres" in results(server.exchanges[-1])[0]
