import asyncio
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from kiosk_tui.contracts.tool import ToolError
from kiosk_tui.tools.bash import Bash
from kiosk_tui.tools.output import FILE_LIMIT, LIMIT

PYTHON = f"{shlex.quote(sys.executable)} -S"
SETSID = f"{PYTHON} -c 'import os, sys; os.setsid(); os.execvp(sys.argv[1], sys.argv[1:])'"  # macOS has none

# A program that runs its argument with the tool and prints the result.
HOST = """
import asyncio, os, sys
from pathlib import Path
from kiosk_tui.contracts.tool import Workspace
from kiosk_tui.engine.background import Background, Board
from kiosk_tui.tools.bash import Bash

if os.isatty(0):
    os.close(os.open(os.ttyname(0), os.O_RDWR))
    import fcntl, termios
    fcntl.ioctl(0, termios.TIOCSCTTY)
    os.close(os.open("/dev/tty", os.O_RDWR))
bash = Bash(Workspace(Path.cwd(), Path.cwd(), Path("spill"), dict(os.environ), bool))
bash.workspace.background = Background(Board(lambda: None))
print(asyncio.run(bash.run({"command": sys.argv[1]}, len)).content[0]["text"])
print("keys:", input())
"""


async def until(condition):
    async with asyncio.timeout(20):
        while not condition():  # noqa: ASYNC110
            await asyncio.sleep(0.01)


def alive(pid):
    try:
        return psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def saved_file(text):
    return Path(re.search(r" in (/\S+\.txt)", text)[1])


def host(command, workspace, **streams):
    environment = workspace.environment | {"PYTHONPATH": os.pathsep.join(sys.path)}
    argv = [sys.executable, "-c", HOST, command]
    return subprocess.Popen(argv, cwd=workspace.root, env=environment, start_new_session=True, **streams)


async def test_both_streams_arrive_in_order_without_escapes(call):
    assert (
        await call("Bash", command=r"echo one; echo two >&2; printf '\033[31mthree\033[0m'")
        == "one\ntwo\nthree"
    )


async def test_characters_and_escapes_split_between_reads_are_put_together(call):
    command = r"printf '\360\237'; sleep .03; printf '\245\220\033[3'; sleep .03; printf '1mred \360\237'"
    assert await call("Bash", command=command) == "🥐red \ufffd"


@pytest.mark.parametrize(
    ("command", "status", "ending"),
    [
        ("true", "ok", "[No output]"),
        ("grep absent notes.txt", "ok", "[No output]\n[Exit 1]"),
        ("cat notes.txt | LC_ALL=C grep absent", "ok", "[Exit 1]"),
        ("[ -d notes.txt ]", "ok", "[Exit 1]"),
        ("diff notes.txt /dev/null", "ok", "[Exit 1]"),
        ("git --no-pager diff --no-index --quiet notes.txt /dev/null", "ok", "[Exit 1]"),
        ("grep x absent.txt", "error", "[Exit 2]"),
        ("false && grep x notes.txt", "error", "[Exit 1]"),
        ("grep -q notes notes.txt; exit 1", "error", "[Exit 1]"),
        ("if then", "error", "[Exit 2]"),
        ("set -x; true", "ok", "+ true"),
    ],
)
async def test_exit_codes_are_told_and_only_failures_are_errors(call, put, command, status, ending):
    put("notes.txt", "notes\n")
    outcome = await call.outcome("Bash", command=command)
    assert outcome.status == status and outcome.content[0]["text"].endswith(ending)


async def test_a_signal_is_named(call):
    assert "killed by signal 9" in await call("Bash", command="kill -9 $$")


@pytest.mark.parametrize("command", [" ", "echo \0", "echo " + "x" * 200_000], ids=["empty", "nul", "huge"])
async def test_a_command_that_cannot_run_is_refused(call, command):
    with pytest.raises(ToolError, match="The command"):
        await call("Bash", command=command)


async def test_the_directory_carries_over_and_variables_do_not(call, root, workspace):
    workspace.environment["GIVEN"] = "given"
    assert "now in" in await call("Bash", command="mkdir 'a b' && cd \"$_\"; export KEPT=1; exit 3")
    assert await call("Bash", command='echo "$PWD $GIVEN$KEPT"') == f"{root}/a b given"
    assert call.tools["Bash"].access({"command": "ls"}).cwd == root / "a b"


async def test_a_removed_directory_is_left_and_the_model_is_told(call, root):
    await call("Bash", command="mkdir sub && cd sub")
    assert f"is gone; the shell is now in {root}" in await call("Bash", command="rmdir ../sub")
    assert await call("Bash", command="pwd") == str(root)


async def test_a_command_does_not_run_in_another_directory_than_was_meant(call, root):
    await call("Bash", command="mkdir sub && cd sub")
    (root / "sub").rmdir()
    with pytest.raises(ToolError, match=r"is gone.*not run"):
        await call("Bash", command="touch stray")
    assert await call("Bash", command="pwd; ls") == str(root)


@pytest.mark.parametrize("start", ["", SETSID, "nohup >/dev/null 2>&1", f"{SETSID} >/dev/null 2>&1"])
async def test_a_background_child_is_reported_and_ended_on_close(call, start):
    text = await call("Bash", command=f"{start} sleep 400 & echo $!")
    pid = text.split()[0]
    assert f"Left running as command-1: {pid} (" in text and alive(pid)
    await call.tools["Bash"].close()
    assert not alive(pid)


async def test_a_child_that_keeps_printing_lives_on_and_fills_a_file(call):
    text = await call("Bash", command="while echo tick; do sleep .01; done & echo up")
    assert "up\n" in text
    await until(lambda: saved_file(text).read_text().count("tick") > text.count("tick") + 5)


async def test_a_timeout_stops_everything_and_keeps_the_output(call):
    outcome = await call.outcome("Bash", command="echo begun; sleep 90 & echo $! $$; sleep 90", timeout=400)
    begun, *pids = outcome.content[0]["text"].split()[:3]
    assert (begun, outcome.status) == ("begun", "error")
    assert outcome.content[0]["text"].endswith("[Timed out and was stopped after 0.4 s.]")
    assert not any(map(alive, pids))


async def test_esc_sends_term_then_kill_to_this_command_only(call):
    bystander = (await call("Bash", command="sleep 400 & echo $!")).split()[0]
    call.progress.clear()
    stubborn = "trap 'echo warned' TERM; echo ready $$; while :; do sleep .02; done"
    command = f'env -i PATH="$PATH" {SETSID} sh -c {shlex.quote(stubborn)} & sleep 90'
    task = asyncio.create_task(call.outcome("Bash", command=command))
    await until(lambda: "ready" in "".join(call.progress))
    task.cancel()
    await asyncio.sleep(0.05)
    task.cancel()
    outcome = await task
    text = outcome.content[0]["text"]
    assert outcome.status == "interrupted" and "warned" in text and "Interrupted by the user" in text
    assert not alive(text.split()[1]) and alive(bystander)


async def test_the_default_timeout_leaves_the_command_running(call, workspace, put, root):
    call.tools["Bash"] = Bash(workspace, default_timeout=100)
    text = await call(
        "Bash", command="echo early; until [ -e go ]; do sleep .01; done; cd /; echo late; exit 3"
    )
    assert "Still running after 0.1 s" in text
    put("go")
    await until(lambda: "Ended" in saved_file(text).read_text())
    assert saved_file(text).read_text() == "early\nlate\n\n[Ended: exit 3]\n"
    assert workspace.cwd == root


@pytest.mark.parametrize("source", ["yes 0123456789", "cat /dev/zero"])
async def test_a_flood_of_output_is_capped_everywhere(call, source):
    text = await call("Bash", command=f"echo FIRST; {source} | head -c 300000000; echo LAST")
    assert text.startswith("FIRST") and text.endswith("LAST") and len(text) < LIMIT
    assert re.search(r"\[299,98\d,\d+ characters omitted", text)
    assert saved_file(text).stat().st_size < FILE_LIMIT + LIMIT
    assert all(len(piece) <= 4_000 for piece in call.progress)


async def test_output_arrives_though_the_disk_cannot_be_written(call, workspace):
    workspace.spill_folder.write_text("not a folder")
    assert await call("Bash", command="echo ok") == "ok"
    text = await call("Bash", command="seq 20000")
    assert f"could not be saved in {workspace.spill_folder}: File exists" in text and text.endswith("20000")


async def test_git_never_waits_for_an_editor(call):
    script = """set -e; git init -qb main; git config user.name n; git config user.email n@example.com
    git config core.editor vi; save() { echo $1 >f; git add f; git commit -qm $1; }
    save base; git checkout -qb side; save side; git checkout -q main; save main
    git rebase main side || true; echo both >f; git add f; git rebase --continue"""
    assert "Successfully rebased" in await call("Bash", command=script, timeout=20_000)


def test_a_command_cannot_reach_the_terminal_or_take_its_keys(workspace):
    master, terminal = os.openpty()
    os.write(master, b"typed\n")
    command = "cat; echo cat ended; read -r password </dev/tty || echo no terminal"
    with host(command, workspace, stdin=terminal, stdout=subprocess.PIPE) as process:
        output = process.communicate(timeout=20)[0].decode()
    os.close(master)
    os.close(terminal)
    assert output.startswith("cat ended") and output.endswith("no terminal\nkeys: typed\n")


async def test_nothing_outlives_a_kiosk_that_is_killed(workspace, root):
    command = f"{SETSID} sh -c 'echo $$ >>pids; exec sleep 400' & env -i sleep 400 & echo $! $$ >>pids; wait"
    pids = root / "pids"
    with host(command, workspace, stdin=subprocess.DEVNULL) as process:
        try:
            await until(lambda: pids.exists() and len(pids.read_text().split()) == 3)
        finally:
            process.kill()
    await until(lambda: not any(map(alive, pids.read_text().split())))


async def test_calls_leak_no_descriptors(call):
    await call("Bash", command="true")
    before = psutil.Process().num_fds()
    await asyncio.gather(*(call("Bash", command="echo x") for _ in range(10)))
    assert psutil.Process().num_fds() <= before
