"""All that is slow to import or to do for the first time, so that no fork has to."""

import gc
import importlib
from pathlib import Path

from kiosk_tui.context import prices
from kiosk_tui.context.usage import Tokens
from kiosk_tui.permissions.shell import analyse

LIBRARIES = "anthropic httpcore2 anyio._backends._asyncio sqlite3 watchfiles markdown_it textual.pilot"
OWN = "ui.host ui.launch headless.run integrations.processes permissions.commands"

for name in [*LIBRARIES.split(), *(f"kiosk_tui.{name}" for name in OWN.split())]:
    importlib.import_module(name)
for name in ("kills", "sizes", "surroundings"):
    importlib.import_module(f"tests.faults.test_{name}")
prices.cost("claude-sonnet-4-5", Tokens())
analyse("ls", Path())
gc.freeze()
