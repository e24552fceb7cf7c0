import json
import re

from tests.harness import write


async def test_config_shows_a_setting_that_is_false_or_zero(home, kiosk):
    write(home, ".claude/settings.json", '{"autoMemoryEnabled": false, "statusLine": {"padding": 0}}')
    shown = await (await kiosk()).command("/config")
    values = dict(re.findall(r"^(\S+) +(\S+)", shown, re.MULTILINE))
    names = ("memory.enabled", "status_line.padding", "powershell", "hooks")
    assert [values[name] for name in names] == ["False", "0", "-", "-"]


async def test_hooks_counts_those_that_wait_for_trust(root, kiosk):
    hooks = [{"type": "command", "command": command} for command in ("true", "false")]
    write(root, ".claude/settings.json", json.dumps({"hooks": {"Stop": [{"hooks": hooks}]}}))
    assert "2 more of the project's hooks, waiting for /trust." in await (await kiosk()).command("/hooks")
