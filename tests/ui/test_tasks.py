import asyncio
import threading

from kiosk_tui.demo.replies import Call, Reply, Say
from tests.harness import sent, until, write


async def test_an_agent_is_sent_to_the_background_opened_steered_and_stopped(serve, screen, root):
    write(root, "map.txt", "the third door")
    go_on, never = threading.Event(), threading.Event()

    def script(request):
        if "CHILD" not in request["messages"][0]["content"][-1]["text"]:
            errand = Call("Agent", {"description": "Look [b]around", "prompt": "CHILD"})
            return Reply(errand) if len(request["messages"]) == 1 else Reply(Say("Meanwhile."))
        if len(request["messages"]) == 1:
            return Reply(Call("Read", {"file_path": "map.txt"}), wait=go_on)
        return Reply(Say("Turning left."), after=1, wait=never)

    server = serve(script)
    # As Textual does in a real run, from Python 3.12 on.
    asyncio.get_running_loop().set_task_factory(getattr(asyncio, "eager_task_factory", None))
    async with screen() as ui:
        await ui.say("go", then="ctrl+b background")
        ui.press("ctrl+b")
        await ui.see("1 task in the background")
        await ui.say("/tasks", then="agent-1 Look [b]around")
        ui.press("enter")
        await ui.say("LEFT", then="❯ CHILD")
        await until(lambda: ui.workbench.session.background.board.find("agent-1").session.inbox.queue)
        go_on.set()
        await ui.see("Turning left.")
        assert "LEFT" in sent(server.exchanges[-1]) and "/ 200k" in ui.text
        ui.press("ctrl+up", "home", "down", "enter")
        await ui.see("1|the third door")
        ui.press("escape", "ctrl+x", "escape")
        await ui.see("agent-1 stopped")
        ui.press("escape")
        await ui.lose("Background work")
        assert not ui.workbench.session.busy
    never.set()
