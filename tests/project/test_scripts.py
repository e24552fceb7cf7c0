from kiosk_tui.project.scripts import scripts
from kiosk_tui.project.settings import load_settings
from tests.harness import write


def test_the_script_behind_a_status_line_is_protected(root):
    script = write(root, "tools/status", "echo ready")
    write(root, ".claude/settings.json", '{"statusLine": {"type": "command", "command": "sh tools/status"}}')
    assert scripts(load_settings(root, trust=True), root) == {str(script).lower()}
