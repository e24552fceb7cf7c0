import re
import signal
import subprocess
import sys

import psutil
import pytest

from kiosk_tui.demo.replies import Call, Reply, Say
from kiosk_tui.demo.server import KEY
from kiosk_tui.demo.tour import copy_kiosque, script
from tests.e2e.terminal import CTRL_O, ENTER, ESCAPE, KIOSK, TAB, UP, Terminal, bare_environment
from tests.harness import assert_cache_held, results, sent


def used(terminal):
    return float(terminal.see(r"Context +~?([\d.]+)k / 200k")[1])


def test_the_installed_command_fixes_a_bug(installed, serve, home, tmp_path):
    project = tmp_path / "kiosque"
    copy_kiosque(project)
    tour = script(0)

    def model(request):
        stalls = request["messages"][-1]["content"][-1].get("text") == "Take your time"
        return Reply(Say("Let me think about that"), fault="silence", after=9) if stalls else tour(request)

    def tests_pass():
        return (
            subprocess.run([sys.executable, "-Bm", "unittest"], cwd=project, capture_output=True).returncode
            == 0
        )

    server = serve(model)
    assert not tests_pass()
    with Terminal([installed], project, bare_environment(home, server)) as terminal:
        empty = used(terminal)
        terminal.type("Walk me through the flow of an order" + ENTER)
        terminal.see("all counted by the API")
        terminal.lose("esc stop")
        assert used(terminal) > empty + 3 and "■ ■" in terminal.text

        terminal.type("Fix the failing payment test" + ENTER)
        terminal.answer("Bash", "1")
        terminal.see(r"╭ Edit app/payments.py[\s\S]*\d+ - [\s\S]*\d+ \+ ")
        assert not tests_pass()
        terminal.answer("Edit", "1")
        terminal.answer("Bash", "1")
        terminal.lose("esc stop")
        assert tests_pass()

        terminal.type(CTRL_O)
        terminal.see(r"you allowed it once[\s\S]*command: .*unittest[\s\S]*What the model received[\s\S]*OK")
        terminal.type(UP)
        terminal.see("old_string: ")
        terminal.type(CTRL_O)

        with (project / "CLAUDE.md").open("a") as file:
            file.write("\nSign off with a bow.\n")
        terminal.see("CLAUDE.md · changed")
        terminal.type("Take your time" + ENTER)
        terminal.see("Let me think about that")
        assert "Sign off with a bow." in sent(server.exchanges[-1])
        terminal.type(ESCAPE)
        terminal.see("Stopped")
        terminal.type("/exit" + ENTER)
        assert terminal.exit_status() == 0
        resume = re.search(r"kiosk (-r \w{8})", terminal.text)[1].split()

    with Terminal([installed, *resume], project, bare_environment(home, server)) as terminal:
        terminal.see("Let me think about that")
        terminal.type("Who are you?" + ENTER)
        terminal.see("scripted")
        terminal.lose("esc stop")
    assert_cache_held(server)


def test_first_run_stores_a_key_privately_and_uses_it(serve, home, root):
    server = serve([Reply(Say("Hello there"))])
    environment = bare_environment(home) | {"ANTHROPIC_BASE_URL": server.url}
    with Terminal(KIOSK, root, environment) as terminal:
        terminal.see(r"subscription[\s\S]*API key[\s\S]*local server[\s\S]*demo")
        terminal.type(ENTER)
        terminal.see("Paste a key")
        terminal.type(f"\x1b[200~{KEY}\n\x1b[201~{ENTER}")
        terminal.lose("Paste a key")
        terminal.type("hi" + ENTER)
        terminal.see("Hello there")
        assert KEY.encode() not in terminal.output
    (holder,) = [path for path in home.rglob("*") if path.is_file() and KEY.encode() in path.read_bytes()]
    assert holder.stat().st_mode & 0o777 == 0o600


def test_first_run_leads_to_the_demo_which_leaves_nothing_behind(home, root):
    with Terminal(KIOSK, root, bare_environment(home)) as terminal:
        terminal.see("Try the demo")
        terminal.type(UP + ENTER)
        terminal.see(r"kiosque.*scripted model")
        terminal.type(TAB + ENTER)
        terminal.see("✓ Read")
        terminal.type("/exit" + ENTER)
        assert terminal.exit_status() == 0
    assert not [*root.iterdir(), *home.rglob("*.jsonl")]


def test_after_kill_9_in_the_second_of_three_calls_nothing_is_lost_or_left_running(serve, home, root):
    commands = ("echo first | tee -a log", "echo $$ > pid; echo be''gun; exec sleep 90", "touch third")
    server = serve([Reply(*(Call("Bash", {"command": command}) for command in commands))])
    command = [*KIOSK, "--allowedTools", "Bash", "--", "go"]
    with Terminal(command, root, bare_environment(home, server)) as terminal:
        terminal.see("begun")
        sleeper = psutil.Process(int((root / "pid").read_text()))
        terminal.process.kill()
        terminal.until(lambda: not sleeper.is_running() or sleeper.status() == psutil.STATUS_ZOMBIE)
    subprocess.run(
        [*KIOSK, "-c", "-p", "go on"], cwd=root, env=bare_environment(home, server), input=b"", check=True
    )
    first, second, third = results(server.exchanges[1])
    assert "first" in first and "stopped before" in second and "stopped before" in third
    assert (root / "log").read_text() == "first\n" and not (root / "third").exists()


# A fault is put into the drawing of the log, which Ctrl+O then sets off.
WITH_A_FAULT = (
    "from kiosk_tui import cli; from kiosk_tui.ui.log import ToolLog; ToolLog.draw = None; cli.main()"
)


@pytest.mark.parametrize(("way", "status"), [("quit", 0), ("SIGTERM", 143), ("fault", 1)])
def test_every_way_out_restores_the_terminal(serve, home, root, way, status):
    command = [sys.executable, "-c", WITH_A_FAULT] if way == "fault" else KIOSK
    with Terminal(command, root, bare_environment(home, serve([]))) as terminal:
        terminal.see("200k")
        if way == "SIGTERM":
            terminal.process.send_signal(signal.SIGTERM)
        else:
            terminal.type("\x04\x04" if way == "quit" else CTRL_O)

        def move_mouse():  # as a terminal does: only while it has been asked to report
            terminal.read(0)
            if b"\x1b[?1003l" not in terminal.output:
                terminal.type("\x1b[<35;10;10M")
            return terminal.echoes

        terminal.until(move_mouse)
        assert terminal.exit_status() == status
        output = terminal.output
        assert b"35;10;10M" not in output and KEY.encode() not in output
        for on, off in (
            (b"?1003h", b"?1003l"),
            (b"?1049h", b"?1049l"),
            (b"?25l", b"?25h"),
            (b"?2004h", b"?2004l"),
        ):
            assert output.rindex(on) < output.rindex(off)


def test_a_coloured_paste_is_only_text_and_an_unsent_draft_is_kept(serve, home, root):
    server = serve([Reply(Call("Bash", {"command": "touch a"}))])
    with Terminal([*KIOSK, "go"], root, bare_environment(home, server)) as terminal:
        terminal.see("1 allow")
        terminal.type("\x1b[200~tests \x1b[32mok\x1b[0m\t12 passed\rsecond line\r\x1b[201~third\x1b\rfourth")
        terminal.see(r"tests ok +12 passed\s+second line\s+third\s+fourth")
        terminal.process.terminate()
        terminal.exit_status()
    assert len(server.exchanges) == 1 and not list(root.iterdir())
    with Terminal(KIOSK, root, bare_environment(home, server)) as terminal:
        terminal.see("unsent last time")
        terminal.type(UP)
        terminal.see("second line")
