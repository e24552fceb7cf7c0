"""Real commands in the real sandbox."""

import asyncio
import os
import socket
import sys
import tempfile
from pathlib import Path

import psutil
import pytest

from kiosk_tui.contracts.tool import Workspace
from kiosk_tui.engine.background import Background, Board
from kiosk_tui.permissions import sandbox
from kiosk_tui.permissions.sandbox import SandboxSettings
from kiosk_tui.store.folders import data_folder
from kiosk_tui.tools.bash import Bash
from tests.harness import until, write

PYTHON = f"{sys.executable} -IS"
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="macOS has no private loopback or process list")


class Box:
    def __init__(self, root, home, policy):
        self.make, self.progress = policy, []
        self.configure()
        environment = {"PATH": os.environ["PATH"], "HOME": str(home), "LC_ALL": "C", "A_TOKEN": "classified"}
        self.workspace = Workspace(
            root, root, data_folder() / "output", environment, bool, policy=lambda: self.policy
        )
        self.workspace.background = Background(Board(lambda: None))
        self.tool = Bash(self.workspace)

    def configure(self, **fields):
        self.policy = self.make(free_reads=(data_folder() / "output",), protected=(data_folder(),), **fields)

    async def __call__(self, command, **input):
        outcome = await self.tool.run_contained({"command": command, **input}, self.progress.append)
        return outcome.content[0]["text"]


@pytest.fixture
async def box(root, home, policy):
    if why := sandbox.missing():
        pytest.skip(f"there is no sandbox: {why}")
    made = Box(root, home, policy)
    yield made
    await made.workspace.background.stop_all()
    await made.tool.close()


def running(marker):
    return [each for each in psutil.process_iter(["cmdline"]) if marker in (each.info["cmdline"] or ())]


async def test_writes_reach_only_the_working_folders_and_private_ones(box, root, home):
    extra, granted = write(root.parent, "extra/old", "").parent, write(root.parent, "granted/old", "").parent
    box.configure(extra_folders=(extra,), sandbox=SandboxSettings(allow_write=(granted,)))
    (root / "away").symlink_to(home)
    told = await box("touch a ../extra/b ../granted/c $TMPDIR/d $XDG_CACHE_HOME/e ../no ~/no away/no")
    assert (root / "a").exists() and (extra / "b").exists() and (granted / "c").exists()
    assert not (root.parent / "no").exists() and not (home / "no").exists()
    assert "dangerouslyDisableSandbox" in told
    temporary, cached = map(Path, (await box("ls $TMPDIR/d; ls $XDG_CACHE_HOME/e")).split())
    await box.tool.close()
    assert not temporary.exists() and cached.exists()


async def test_protected_paths_cannot_be_changed_moved_or_planted(box, root):
    kept = [
        write(root, name, "kept") for name in ("lib/x/.git/config", ".envrc", "lib/y/.git", "store/config")
    ]
    kept[2].write_text("gitdir: ../../store/worktrees/y")
    before = [path.read_text() for path in kept]
    await box(
        "for f in lib/x/.git/config .envrc lib/y/.git store/config .git/hooks/x .claude/settings.json .mcp.json;"
        "do rm -rf $f; mkdir -p $(dirname $f); echo new > $f; done; mv lib moved"
    )
    assert [path.read_text() for path in kept] == before
    assert sorted(os.listdir(root)) == [".envrc", "lib", "store"]


async def test_other_protected_paths_that_a_command_creates_are_set_aside(box, root):
    write(root, "real/settings.json", "{}")
    (root / ".claude").symlink_to("real")
    box.configure(deny="Read(.vscode) Edit(lock)")
    told = await box("mkdir -p a/.git .vscode; touch a/.git/HEAD a/lock; rm .claude; mkdir .claude")
    assert (root / "a/lock.blocked").exists()
    assert "a/.git" in told and (root / "a/.git.blocked/HEAD").exists()
    assert sorted(os.listdir(root)) == [".claude.blocked", ".vscode.blocked", "a", "real"]


async def test_places_stay_held_until_the_last_command_ends(box, root):
    waiting = asyncio.create_task(box("touch up; until [ -e go ]; do sleep .01; done; echo x > .mcp.json"))
    await until((root / "up").exists)
    await box("true")
    (root / "go").touch()
    assert "Exit 1" in await waiting
    assert sorted(os.listdir(root)) == ["go", "up"]


async def test_denied_files_and_credentials_are_unreadable(box, project, home):
    hidden = [write(home, name, "classified") for name in (".ssh/id", ".claude/x", "Notes/a.key", "mine/b")]
    hidden += [write(data_folder(), "journal", "classified"), write(project, "src/deep/.ENV", "classified")]
    shown = [write(data_folder(), "output/1", "shown\n"), write(home, "mine/open/c", "shown\n")]
    settings = SandboxSettings(deny_read=(home / "mine",), allow_read=(home / "mine/open", hidden[2]))
    box.configure(deny="Read(.env) Read(~/Notes/*.key) Edit(README.md)", sandbox=settings)
    told = await box(f"cat .env sub/alias {' '.join(map(str, hidden + shown))}; env; echo x > README.md")
    assert "classified" not in told and told.count("shown\n") == 2
    assert (project / "README.md").read_text() == "one\ntwo\n"
    write(project, "src/later/.env", "classified")
    assert "classified" not in await box("cat src/later/.env")


async def test_the_hosts_servers_sockets_and_processes_are_out_of_reach(box, root):
    with (
        tempfile.TemporaryDirectory() as short,
        socket.create_server(("127.0.0.1", 0)) as server,
        socket.create_server(f"{short}/s", family=socket.AF_UNIX),
    ):
        port = f"exec 3<>/dev/tcp/127.0.0.1/{server.getsockname()[1]} && echo reached"
        unix = f"{PYTHON} -c \"from socket import *; socket(AF_UNIX).connect('{short}/s')\" && echo reached"
        command = f"({port}); {unix}; kill -0 {os.getpid()} && echo reached"
        assert "reached" not in await box(command)
        outside = await box.tool.run({"command": command}, print)
        assert outside.content[0]["text"].count("reached") == 3
        box.configure(sandbox=SandboxSettings(allow_unix_sockets=True))
        assert await box(unix) == "reached"


@on_linux
async def test_a_command_has_its_own_localhost_and_leaves_nothing_running(box):
    code = "from socket import *; socketpair(); s = create_server(('127.0.0.1', 0)); create_connection(s.getsockname())"
    told = await box(f'{PYTHON} -c "{code}" && echo served; setsid sleep 600.1 &')
    assert told.startswith("served") and "was stopped" in told and not running("600.1")


async def test_the_directory_carries_over_and_files_move_freely(box, root):
    write(root, "sub/.envrc", "")
    await box(f"touch a; {PYTHON} -c \"import os; os.rename('a', 'sub/a')\"; cd sub")
    assert await box("ls") == "a"


async def test_timeouts_and_esc_stop_all_of_a_streaming_command(box, root):
    assert "Timed out" in await box("sleep 600.2", timeout=50)
    call = asyncio.create_task(box("echo begun; setsid sleep 600.2 & wait"))
    await until(lambda: box.progress)
    call.cancel()
    assert (await call).startswith("begun\n[Interrupted")
    assert not running("600.2") and not os.listdir(root)


async def test_a_command_left_running_ends_with_the_conversation(box, root):
    box.tool = Bash(box.workspace, default_timeout=50)
    assert "Still running" in await box("sleep 600.3")
    await box.tool.close()
    assert not running("600.3") and not os.listdir(root)
