import os

import pytest

from kiosk_tui.contracts.tool import Workspace
from kiosk_tui.engine.background import Background, Board
from kiosk_tui.tools.catalogue import TOOLS
from kiosk_tui.tools.schema import check_input


class Bench:
    """Calls the tools as the engine does."""

    def __init__(self, workspace):
        self.workspace = workspace
        self.tools = {tool.name: tool(workspace) for tool in TOOLS}
        self.progress = []

    async def outcome(self, name, **input):
        tool = self.tools[name]
        outcome = await tool.run(check_input(tool.schema, input), self.progress.append)
        self.workspace.seen |= outcome.seen
        return outcome

    async def __call__(self, name, **input):
        """What the model is told, which must be valid Unicode."""
        outcome = await self.outcome(name, **input)
        return "\n".join(block["text"] for block in outcome.content if "text" in block).encode().decode()


@pytest.fixture
def workspace(root, home, tmp_path):
    environment = {"PATH": os.environ["PATH"], "HOME": str(home), "LC_ALL": "C"}
    workspace = Workspace(root, root, tmp_path / "spill", environment, lambda path: True)
    workspace.background = Background(Board(lambda: None))
    return workspace


@pytest.fixture
async def call(workspace):
    bench = Bench(workspace)
    yield bench
    await workspace.background.stop_all()
    for tool in bench.tools.values():
        await tool.close()


@pytest.fixture
def put(root):
    """Creates a file in the project."""

    def put(name, content=""):
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return put


@pytest.fixture
def odd_name(root, put):
    """A file whose name is not UTF-8."""
    try:
        return put(os.fsdecode(b"caf\xe9.txt"), "needle\n")
    except OSError:
        pytest.skip("this file system takes only UTF-8 names")
