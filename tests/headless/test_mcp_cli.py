import json
import shlex

import pytest

from kiosk_tui.contracts.errors import KioskError
from kiosk_tui.headless.mcp_cli import main
from kiosk_tui.project.files import Files
from kiosk_tui.project.servers import read_servers
from kiosk_tui.project.settings import load_settings


@pytest.fixture
def mcp(root, capsys):
    def run(line, at=root):
        assert main(shlex.split(line), at) == 0
        return capsys.readouterr().out

    return run


def test_servers_are_added_listed_and_removed_in_kiosks_own_files(mcp, root, home, tmp_path):
    mcp("add my.db -e KEY=a=b -- touch ran --scope user -- x")
    mcp("add --transport sse --scope user web https://example.test/sse -H 'Authorization: Bearer a:b'")
    db, web = read_servers(Files(root), load_settings(root).sections, (), ())
    assert (db.command, db.env) == (("touch", "ran", "--scope", "user", "--", "x"), {"KEY": "a=b"})
    assert (web.type, web.headers) == ("sse", {"Authorization": "Bearer a:b"})
    assert [line.split(":")[0] for line in mcp("list").splitlines()] == ["my.db", "web"]
    assert "my.db" not in mcp("list", tmp_path)
    assert (list(root.iterdir()), (home / ".claude.json").exists()) == ([], False)
    mcp("remove my.db")
    mcp("remove web")
    assert "No MCP server" in mcp("list")


def test_a_projects_entry_is_printed_to_paste(mcp, root):
    printed = mcp("add -s project web https://example.test")
    assert json.loads(printed) == {"mcpServers": {"web": {"type": "http", "url": "https://example.test"}}}
    assert list(root.iterdir()) == []
    (root / ".mcp.json").write_text(printed)
    assert mcp("list") == "web: https://example.test (http, project, .mcp.json, needs trust)\n"
    with pytest.raises(KioskError, match=r"comes from \.mcp\.json"):
        mcp("remove web")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("add new", "Give a URL"),
        ("add new -e KEY -- x", "NAME=VALUE"),
        ("add new -H a:b -- x", "-H is for"),
        ("add new https://example.test -e a=b", "takes no -e"),
        ("add new -t http example.test", "https://"),
        ("add twice -- other", "already"),
        ("remove twice", "two scopes"),
        ("remove new", "no server"),
    ],
)
def test_a_mistake_is_explained_and_changes_nothing(mcp, line, message):
    mcp("add twice -- x")
    mcp("add -s user twice -- y")
    before = mcp("list")
    assert "shadowed" in before
    with pytest.raises(KioskError, match=message):
        mcp(line)
    assert mcp("list") == before
