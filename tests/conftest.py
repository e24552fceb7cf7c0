import contextlib
import os

import pytest

from kiosk_tui.demo.server import KEY, MessagesServer
from kiosk_tui.project import places
from tests.harness import Driver
from tests.website import site  # noqa: F401


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """Every test has an empty home and none of the machine's credentials or settings."""
    folder = tmp_path_factory.mktemp("home").resolve()
    for name in list(os.environ):
        ours = name.startswith(("ANTHROPIC_", "CLAUDE", "KIOSK_", "XDG_", "GIT_"))
        if ours or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(folder))
    return folder


@pytest.fixture(autouse=True)
def managed(tmp_path, monkeypatch):
    """Stands in for the folder where an administrator puts settings and instructions."""
    folder = tmp_path.resolve() / "managed"
    monkeypatch.setattr(places, "MANAGED", str(folder))
    return folder


@pytest.fixture
def root(tmp_path):
    """An empty project."""
    folder = tmp_path.resolve() / "project"
    folder.mkdir()
    return folder


@pytest.fixture
def serve(monkeypatch):
    """Start a scripted server and point Kiosk at it. The test fails unless it refused `refusals` requests."""
    with contextlib.ExitStack() as stack:
        started = []

        def start(script, refusals=0, **options):
            server = stack.enter_context(MessagesServer(script, **options))
            started.append((server, refusals))
            monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
            monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
            monkeypatch.setenv("KIOSK_ENDPOINT", "anthropic")
            return server

        yield start
    for server, expected in started:
        assert len(server.refusals) == expected, server.refusals


@pytest.fixture
async def kiosk(root):
    """Open the engine in the project. Opening it again first closes the last one, as quitting would."""
    opened = []

    async def start(at=root, **options):
        if opened:
            await opened.pop().workbench.close()
        opened.append(Driver(at, **options))
        return await opened[0].open()

    yield start
    if opened:
        await opened.pop().workbench.close()
