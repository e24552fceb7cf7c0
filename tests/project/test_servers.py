import json

import pytest

from kiosk_tui.project import saved
from kiosk_tui.project.files import Files, Plugin, Section
from kiosk_tui.project.servers import parse_server, read_servers
from kiosk_tui.project.settings import load_settings


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content, indent=1))


def listing(**commands):
    return {"mcpServers": {name: {"command": command} for name, command in commands.items()}}


@pytest.fixture
def files(root):
    return Files(root)


@pytest.fixture
def read(root, files):
    def read(plugins=(), configs=()):
        files.begin()
        return read_servers(files, load_settings(root).sections, plugins, configs)

    return read


def test_every_scope_is_read_best_first_and_only_the_projects_need_trust(read, root, home, managed):
    write(home / ".claude.json", listing(s="user") | {"projects": {str(root): listing(s="local")}})
    write(home / ".config/kiosk/config.toml", '[mcp.servers.s]\ncommand = "toml"')
    write(root / ".mcp.json", listing(s="project") | {"$schema": "x", "extra": {}})
    write(root / ".kiosk/config.toml", '[mcp.servers.s]\ncommand = "project-toml"')
    write(root / "more.json", listing(s="file"))
    write(managed / "managed-settings.json", listing(s="managed"))
    saved.save_server(root, "s", {"command": "saved-here"})
    saved.save_server(None, "s", {"command": "saved"})
    section = Section({"s": {"command": "plugin"}}, "plugin.json")
    servers = read(
        [Plugin("p", root, root, True, servers=(section,))], ["more.json", json.dumps(listing(s="json"))]
    )
    order = "managed json file saved-here local project-toml project saved toml user plugin"
    assert " ".join(server.summary for server in servers) == order
    assert [server.summary for server in servers if server.grant] == ["project-toml", "project", "plugin"]
    assert (servers[-1].name, servers[-1].plugin) == ("plugin_p_s", "p")


def test_a_grant_is_one_line_that_differs_with_all_that_matters(read, root):
    web = {"type": "http", "url": "https://example.test/${PATH}"}
    entries = [
        *(
            {"command": "sh", "args": args}
            for args in (["a b"], ["a", "b"], ["a\nb"], ["a\\nb"], ["a\u202eb"])
        ),
        {"command": "sh", "args": ["a b"], "env": {"LD_PRELOAD": "x"}},
        *(
            web | more
            for more in ({}, {"type": "sse"}, {"headers": {"A": "${B}"}}, {"oauth": {"clientId": "c"}})
        ),
    ]
    grants = []
    for entry in entries:
        write(root / ".mcp.json", {"mcpServers": {"s": entry}})
        grants.append(read()[0].grant)
    assert len(set(grants)) == len(entries)
    assert all(grant.isprintable() for grant in grants)
    assert "https://example.test/${PATH}" in grants[-1]


def test_lists_switch_servers_off_but_never_stand_in_for_trust(read, files, root, home):
    write(root / ".mcp.json", listing(a="project", b="project", c="project"))
    write(home / ".claude.json", listing(a="user", d="user"))
    write(home / ".claude/settings.json", {"enableAllProjectMcpServers": True})
    write(root / ".claude/settings.json", {"disabledMcpjsonServers": ["a", "d", "absent"]})
    assert [(each.name, bool(each.grant)) for each in read()] == [
        ("b", True),
        ("c", True),
        ("a", False),
        ("d", False),
    ]
    write(home / ".config/kiosk/config.toml", '[mcp]\ndisabled = ["d"]\nenable_all = false\nenabled = ["b"]')
    assert [each.name for each in read()] == ["b", "a"]
    assert '"c" stays off' in files.problems[0]


@pytest.mark.parametrize(
    ("entry", "advice"),
    [
        ({"url": "https://example.test"}, 'Add "type": "http"'),
        ({"type": "ws", "url": "wss://example.test"}, "stdio, http or sse"),
        ({"type": "http", "url": "example.test"}, "https://"),
        ({"command": ["npx"]}, '"command", as text'),
        ({"command": "npx", "args": "-y x"}, '"args" a list'),
        ({"command": "npx", "env": {"A": {}}}, 'value in "env"'),
        ("npx", "a table"),
    ],
)
def test_a_bad_entry_costs_only_itself(read, files, root, entry, advice):
    write(root / ".mcp.json", {"mcpServers": {"good": {"command": "x"}, "bad": entry}})
    assert [server.name for server in read()] == ["good"]
    [problem] = files.problems
    assert problem.startswith('.mcp.json:6: the MCP server "bad" is skipped.')
    assert advice in problem


def test_a_file_reads_however_it_was_saved_and_keeps_its_last_good_version(read, files, root):
    text = '{"MCPServers": {\r\n"s": {"Type": "Streamable-HTTP", "URL": " https://example.test "}}}'
    (root / ".mcp.json").write_bytes(text.encode("utf-16"))
    assert [(server.type, server.url) for server in read()] == [("http", "https://example.test")]
    for broken, cause in (('{\n"mcpServers": {},\n}', "valid JSON"), ('{"servers": {}}', '"mcpServers"')):
        write(root / ".mcp.json", broken)
        assert len(read()) == 1
        assert cause in files.problems[0]


def test_a_key_that_has_no_effect_is_reported(read, files, root):
    odd = {"command": "x", "timeout": 60, "headersHelper": "sh"}
    entries = {"a": odd, "b": {"command": "x", "timeout": "5000"}, "c": odd | {"disabled": True}}
    write(root / ".mcp.json", {"mcpServers": entries})
    assert [server.timeout for server in read()] == [None, 5]
    assert [problem.split('"')[1] for problem in files.problems] == ["headersHelper", "timeout"]


def test_a_bad_flag_is_reported(read, files):
    assert read(configs=["{oops", "absent.json"]) == []
    assert "no file absent.json" in files.problems[0]
    assert "valid JSON" in files.problems[1]


@pytest.mark.parametrize(
    "entry",
    [
        {"type": "http", "url": "https://me:hunter2@example.test/mcp?k=hunter2"},
        {"type": "http", "url": f"https://example.test/{'hunter2' * 5}/mcp"},
        {"command": "example", "args": ["--api-key", "hunter2", "TOKEN=hunter2", "postgres://u:hunter2@db"]},
        {
            "command": "example",
            "args": ["--header", "Authorization: Bearer hunter2"],
            "env": {"A": "hunter2"},
        },
    ],
)
def test_a_summary_leaves_secrets_out(entry):
    server = parse_server("s", entry)
    assert "example" in server.summary
    assert "hunter2" not in server.summary + repr(server)
