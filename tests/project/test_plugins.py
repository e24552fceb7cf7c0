import json

import pytest

from kiosk_tui.project.agents import read_agents
from kiosk_tui.project.files import Files, Section
from kiosk_tui.project.plugins import read_plugins
from kiosk_tui.project.skills import read_skills

USER = Section({"kit@shop": True}, "user")
PROJECT = Section({"kit@shop": True}, "project", project=True)
OFF = Section({"kit@shop": False}, "off")


@pytest.fixture
def files(root):
    return Files(root)


@pytest.fixture
def store(home):
    return home / ".claude/plugins"


@pytest.fixture
def install(write, store):
    """Lay out the plugin kit@shop as Claude Code does."""

    def install(contents, entry=None):
        folder, shop = store / "cache/shop/kit/1.0.0", store / "marketplaces/shop"
        for name, content in ({"README.md": ""} | contents).items():
            write(folder / name, content if isinstance(content, str) else json.dumps(content, indent=1))
        copies = [{"scope": "user", "installPath": str(folder)}]
        write(store / "installed_plugins.json", json.dumps({"version": 2, "plugins": {"kit@shop": copies}}))
        write(store / "known_marketplaces.json", json.dumps({"shop": {"installLocation": str(shop)}}))
        write(
            shop / ".claude-plugin/marketplace.json",
            json.dumps({"plugins": [{"name": "kit", **(entry or {})}]}),
        )
        return folder

    return install


def skills_of(files, plugins):
    return {each.name: each for each in read_skills(files, plugins, [], outside=lambda path: True)}


def test_a_plugin_without_a_manifest_gives_all_its_parts(install, files, store):
    folder = install(
        {
            "skills/pdf/SKILL.md": "Fills forms !`date`",
            "commands/verify.md": "Checks",
            "agents/qa.md": "---\nname: qa\npermissionMode: acceptEdits\n---\nSee ${CLAUDE_PLUGIN_ROOT}/x",
            "hooks/hooks.json": {"description": "Ours", "hooks": {"Stop": []}},
            ".mcp.json": {"db": {"command": "db"}},
        },
        {"lspServers": {"py": {"command": "pyright"}}},
    )
    (plugin,) = read_plugins(files, [PROJECT], [])
    assert (plugin.name, plugin.root, plugin.data) == ("kit", folder, store / "data/kit-shop")
    sections = plugin.hooks + plugin.servers + plugin.language_servers
    assert [(list(each.value), each.project) for each in sections] == [
        (["Stop"], True),
        (["db"], True),
        (["py"], True),
    ]
    skills = skills_of(files, [plugin])
    assert {name: each.aliases for name, each in skills.items()} == {
        "kit:pdf": ("pdf",),
        "kit:verify": (),
        "verify": (),
    }
    assert skills["kit:pdf"].variables == plugin.variables and "date" in skills["kit:pdf"].grant
    assert files.problems == []
    (agent,) = read_agents(files, [plugin], outside=lambda path: True)
    assert (agent.name, agent.source, agent.prompt, agent.mode) == (
        "kit:qa",
        "plugin kit",
        f"See {folder}/x",
        None,
    )
    assert "loosen the mode" in files.problems[0]


def test_a_manifest_adds_skills_replaces_commands_and_merges_the_rest(install, files):
    manifest = {
        "skills": "./extra",
        "commands": ["./more/b.md"],
        "hooks": ["./hooks/hooks.json", {"SessionStart": []}],
        "mcpServers": "./servers.json",
    }
    parts = dict.fromkeys(["skills/s/SKILL.md", "extra/SKILL.md", "commands/a.md", "more/b.md"], "Do")
    parts |= {"hooks/hooks.json": {"hooks": {"Stop": []}}, "servers.json": {"mcpServers": {"db": {}}}}
    install(parts | {".claude-plugin/plugin.json": manifest})
    (plugin,) = read_plugins(files, [USER], [])
    assert list(skills_of(files, [plugin])) == ["kit:s", "kit:extra", "kit:b", "verify"]
    assert [list(each.value) for each in plugin.hooks + plugin.servers] == [
        ["Stop"],
        ["SessionStart"],
        ["db"],
    ]


def test_a_plugin_that_is_its_whole_marketplace_picks_its_skills(install, files):
    install(
        {"skills/a/SKILL.md": "Do", "skills/b/SKILL.md": "Do"}, {"source": "./", "skills": ["./skills/b"]}
    )
    assert list(skills_of(files, read_plugins(files, [USER], []))) == ["kit:b", "verify"]


@pytest.mark.parametrize(
    ("enabled", "project"),
    [([], []), ([USER, OFF], []), ([USER, PROJECT], [False]), ([PROJECT], [True]), ([OFF, PROJECT], [True])],
)
def test_the_highest_setting_decides(install, files, enabled, project):
    install({})
    assert [plugin.project for plugin in read_plugins(files, enabled, [])] == project


def test_the_copy_for_this_project_comes_first(write, files, store, root):
    scopes = {"other": {"projectPath": "/other"}, "user": {}, "here": {"projectPath": str(root)}}
    copies = [
        scope | {"installPath": str(write(store / name / "x", "").parent)} for name, scope in scopes.items()
    ]
    for kept, expected in [(copies, "here"), (copies[:2], "user"), (copies[0], "other")]:
        write(store / "installed_plugins.json", json.dumps({"plugins": {"kit@shop": kept}}))
        assert read_plugins(files, [USER], [])[0].root.name == expected


def test_a_folder_replaces_the_installed_plugin(install, write, files, root):
    install({})
    write("dev/.claude-plugin/plugin.json", '{"name": "kit"}')
    write("dev/SKILL.md", "---\nname: only\n---\nDo")
    (plugin,) = read_plugins(files, [PROJECT], [root / "dev"])
    assert (plugin.root, plugin.project) == (root / "dev", False)
    assert "kit:only" in skills_of(files, [plugin])


def test_nothing_may_lead_out_of_a_plugin(install, write, files):
    far = write("far/a.md", "Do")
    folder = install({".claude-plugin/plugin.json": {"agents": ["..", str(far)]}, "commands/ok.md": "Do"})
    (folder / "commands/a.md").symlink_to(far)
    (folder / "skills").symlink_to(far.parent)
    (plugin,) = read_plugins(files, [USER], [])
    assert (plugin.agents, list(skills_of(files, [plugin]))) == ((), ["kit:ok", "verify"])
    assert len(files.problems) == 4 and all("out of the plugin" in each for each in files.problems)


def test_each_mistake_is_reported_and_the_rest_loads(install, files, root):
    install(
        {".claude-plugin/plugin.json": {"agents": [7, "./gone"]}, ".mcp.json": "{,}", "commands/a.md": "Do"}
    )
    enabled = [Section(["kit"], "list"), Section({"x@shop": "maybe", "y@shop": True}, "user"), USER]
    (plugin,) = read_plugins(files, enabled, [root / "missing"])
    causes = [
        "enabledPlugins",
        "true or false",
        "Make it a path",
        "plugin.json:4",
        "valid JSON",
        "not a folder",
    ]
    assert all(cause in " ".join(files.problems) for cause in [*causes, "y@shop is not installed"])
    assert plugin.commands
