"""Input that is far too large, or never ends, is handled or refused under a cap on memory."""

import os
import resource
import sys
from pathlib import Path

import pytest

from kiosk_tui.demo.replies import Call, Reply
from kiosk_tui.store.folders import data_folder
from kiosk_tui.tools.output import LIMIT
from tests.faults.apart import attach, engine, main, screen
from tests.harness import results, sent, until, write

CAP = 400 * 2**20  # over what the process has at its start; threads' stacks count

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")


def cap():
    used = int(Path("/proc/self/statm").read_text().split()[5]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_DATA, (used + CAP, used + CAP))


def stored():
    return sum(path.stat().st_size for path in data_folder().rglob("*"))


async def meet_monsters():
    cap()
    async with engine() as driver:
        assert await driver.say("See @sparse @line @fifo") == "done"
        notices = driver.notices()
        return notices, await driver.command("/rewind 1")


def test_a_gigabyte_an_endless_line_and_a_pipe(serve, apart, root):
    os.truncate(write(root, "sparse", "needle\n" * 2000), 2**30)
    with open(root / "line", "wb") as file:
        file.writelines([b"needle", *[b"x" * 10**6] * 100])
    os.mkfifo(root / "fifo")
    names = ("sparse", "line", "fifo")
    (root / ".claude/rules").mkdir(parents=True)
    for name in names:
        os.link(root / name, root / f".claude/rules/{name}.md")
    write(root, "CLAUDE.md", "@sparse\n@line\n@fifo\n")
    calls = {
        (tool, name): Call(tool, input)
        for name in names
        for tool, input in {
            "Read": {"file_path": name},
            "Edit": {"file_path": name, "old_string": "needle", "new_string": "pin"},
            "Write": {"file_path": name, "content": "pin"},
            "Grep": {"path": name, "pattern": "needle", "output_mode": "content", "head_limit": 2},
        }.items()
    }
    calls["Grep", "."] = Call("Grep", {"pattern": "needle.x", "glob": "line,sparse", "multiline": True})
    calls |= {("Read", f"line {again}"): calls["Read", "line"] for again in range(4)}
    calls["Bash", "."] = Call("Bash", {"command": "echo >> sparse; echo >> line; rm fifo"})
    server = serve([Reply(*calls.values(), chunk=999)])
    notices, rewound = apart(server, meet_monsters)
    answers = dict(zip(calls, results(server.exchanges[1]), strict=True))
    for (tool, name), text in answers.items():
        told = (
            "regular file"
            if name == "fifo"
            else {"Grep": {"sparse": "binary"}.get(name, "line"), "Bash": "No output"}.get(tool, "32 MB")
        )
        assert told in text and len(text) < LIMIT, (tool, name, text[:500])
    assert "@fifo is not attached" in notices
    assert all(f"{name}.md" in notices for name in names), notices
    assert all(f"Cannot undo {name} (" in rewound for name in names), rewound
    assert len(sent(server.exchanges[0])) < 2 * LIMIT and stored() < 2**20
    for path in list(root.rglob("line*")):
        path.unlink()


async def meet_floods():
    cap()
    async with engine() as driver:
        await driver.say("go")
        await until(
            lambda: sum(bool(work.ended) for work in driver.session.background.board.works.values()) == 2
        )
        await driver.ended()
        return await driver.say("still there?")


def test_endless_output_in_the_foreground_the_background_and_a_monitor(serve, apart):
    floods = [
        Call("Bash", {"command": "yes", "run_in_background": True}),
        Call("Monitor", {"command": "yes", "description": "lines"}),
        Call("Monitor", {"command": "cat /dev/zero", "description": "one line", "timeout_ms": 200}),
        Call("Bash", {"command": "cat /dev/zero", "timeout": 200}),
    ]
    server = serve([Reply(*floods)])
    assert apart(server, meet_floods) == "done"
    last = sent(server.exchanges[-1])
    assert all(text in last for text in ("Timed out", "120 lines in a minute", "0.2 s are up"))
    assert len(last) < 8 * LIMIT and stored() < 4 * 9 * 2**20 and not apart.left_behind()


async def paste():
    cap()
    async with screen() as shown:
        shown.press(*"kept")
        shown.paste("a line\n" * 1_500_000)
        await shown.see("Save it as a file")
        return shown.panes.draft.text


def pipe_in(source, errors):
    cap()
    attach(source, os.devnull, errors)
    return main("-p", "go"), errors.read_text()


def test_a_huge_paste_or_standard_input_is_refused(serve, apart, tmp_path):
    server = serve([])
    assert apart(server, paste) == "kept"
    for source, told in [
        ("/dev/zero", "over 10 MB"),
        (write(tmp_path, "in", "a line\n" * 1_400_000), "tokens"),
    ]:
        status, errors = apart(server, pipe_in, source, tmp_path / "errors")
        assert status == 1 and told in errors and errors.count("\n") == 1
    assert not server.exchanges
