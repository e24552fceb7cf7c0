import subprocess
import sys


def test_the_first_frame_needs_neither_the_engine_nor_the_sdk():
    code = "import sys, kiosk_tui.cli, kiosk_tui.ui.launch; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout.split()
    assert "textual" in loaded
    assert not {"anthropic", "yaml", "kiosk_tui.engine.session", "kiosk_tui.project.settings"} & set(loaded)
