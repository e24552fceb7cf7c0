import threading

from kiosk_tui.demo.replies import Call, Reply, Say
from tests.harness import results, until, write


def touch(name):
    return Call("Bash", {"command": f"touch {name}"})


async def test_a_request_that_arrives_in_the_middle_of_typing_is_not_answered(serve, screen, root):
    arrive = threading.Event()
    serve([Reply(touch("a"), touch("b"), wait=arrive)])
    async with screen() as ui:
        await ui.say("go", then="esc stop")
        ui.press(*"say ")
        arrive.set()
        await ui.see("╭ Bash")
        await ui.hands_off()
        ui.press(*"1 yes", *["enter"] * 20)
        await ui.see("⋯ say 1 yes")
        ui.press("1")  # the draft is empty, but Enter was only just held
        await until(lambda: ui.panes.draft.text == "1")
        assert ui.panes.approval.waiting and not list(root.iterdir())


async def test_a_digit_answers_one_request_only(serve, screen, root):
    serve([Reply(touch("a"), touch("b"))])
    async with screen() as ui:
        await ui.say("go", then="1 allow")
        await ui.hands_off()
        ui.press("1")
        await ui.see("│ touch b")
        ui.press("escape")
        await ui.see("Stopped")
        assert [path.name for path in root.iterdir()] == ["a"]


async def test_a_paste_never_answers_bracketed_or_not(serve, screen, root):
    serve([Reply(touch("a"))])
    async with screen() as ui:
        await ui.say("go", then="1 allow")
        await ui.hands_off()
        ui.press(*"1. first")
        await until(lambda: ui.panes.draft.text == "1. first")
        ui.panes.draft.take()
        await ui.hands_off()
        ui.paste("1\r")
        await until(lambda: ui.panes.draft.text == "1\n")
        assert ui.panes.approval.waiting and not list(root.iterdir())


async def test_tab_reaches_the_request_and_the_draft_survives_a_reason(serve, screen):
    server = serve([Reply(touch("a"))])
    async with screen() as ui:
        await ui.say("go", then="1 allow")
        ui.press(*"half a thought")
        await ui.see("tab to answer")
        await ui.hands_off()
        ui.press("tab", "3", *"use make", "enter")
        await ui.see("Done.")
        assert "use make" in results(server.exchanges[1])[0]
        assert ui.panes.draft.text == "half a thought"


async def test_always_shows_a_rule_that_can_be_edited(serve, screen, root):
    serve([Reply(Call("Bash", {"command": "chmod +x a"}), touch("b"))])
    write(root, "a", "")
    async with screen() as ui:
        await ui.say("go", then="2 always")
        await ui.hands_off()
        ui.press("2")
        await ui.see("❯ Bash(chmod")
        ui.press(*", Bash(touch", "enter")
        await ui.lose("Edit the rule below")
        ui.press(*" *)", "enter")
        await ui.see("Done.")
        assert (root / "b").exists()


async def test_a_long_command_cannot_be_approved_unseen(serve, screen, root):
    serve([Reply(Call("Bash", {"command": "true\n" * 15 + "touch hidden"}))])
    async with screen(size=(80, 24)) as ui:
        await ui.say("go", then="there is more")
        await ui.hands_off()
        ui.press("1")
        await ui.see("touch hidden")
        assert not (root / "hidden").exists()
        await ui.hands_off()
        ui.press("1")
        await until((root / "hidden").exists)


async def test_markup_and_escapes_stay_text_everywhere(serve, screen, root):
    odd = "[/x] [k=1,j=2] [b"
    write(root, "[b]x[k=1,j=2].txt", f"{odd} \x1b]0;title\x07\n")
    read = Call("Read", {"file_path": "[b]x[k=1,j=2].txt"})
    serve(
        [
            Reply(
                Say(f"said {odd} \x1b[2J &#x202e;"), read, Call("Bash", {"command": f"touch '{odd}\u202e\r'"})
            )
        ]
    )
    async with screen() as ui:
        await ui.say(f"typed {odd}", then=f"touch '{odd}\\u202e\\r'")
        for shown in (f"❯ typed {odd}", f"said {odd} \\x1b[2J \\u202e", "Read  [b]x[k=1,j=2].txt"):
            await ui.see(shown)
        ui.press("escape", "ctrl+o")
        await ui.see("Stopped")
        ui.press("up")
        await ui.see(f"{odd} \\x1b]0;title\\x07")
        assert not {"\x1b", "\u202e"} & set(ui.text)


async def test_typing_into_the_trust_dialog_decides_nothing(serve, screen, root):
    serve([])
    write(root, ".claude/settings.json", '{"permissions": {"allow": ["Bash"]}}')
    async with screen() as ui:
        await ui.see("Do you trust")
        ui.press(*"fix the ")
        await ui.hands_off()
        ui.press(*"2 bugs", "enter")
        await until(lambda: ui.panes.draft.text == "fix the 2 bugs")
        assert "Do you trust" in ui.text and not ui.workbench.settings.trusted


async def test_a_request_that_the_window_cannot_show_cannot_be_allowed(serve, screen, root):
    serve([Reply(Call("Write", {"file_path": "a", "content": "x"}))])
    async with screen(size=(60, 8)) as ui:
        await ui.say("go", then="Waiting for your answer")
        await ui.hands_off()
        ui.press("1")
        await ui.see("too small")
        await ui.pilot.resize_terminal(80, 24)
        await ui.see("1 allow")
        assert not list(root.iterdir())
        await ui.hands_off()
        ui.press("1")
        await until((root / "a").exists)
