import pytest

from kiosk_tui.project.agents import read_agents
from kiosk_tui.project.files import Files


@pytest.fixture
def look(root):
    def look():
        files = Files(root)
        return {
            each.name: each for each in read_agents(files, [], outside=lambda path: False)
        }, files.problems

    return look


@pytest.fixture
def agent(write):
    return lambda name, front, at=".claude": write(
        f"{at}/agents/{name}.md", f"---\n{front}\n---\nYou review.\n"
    )


def test_every_field_is_read_and_what_needs_trust_can_be_removed(agent, look):
    agent(
        "team/file",
        """name: reviewer
description: Reviews: code
tools: Read, Task, MultiEdit, Bash(git diff *)
disallowedTools:
  - Write
model: haiku
permissionMode: acceptEdits
maxTurns: 7
skills: [verify]
mcpServers:
  - github
  - db: {command: ./db}
hooks: {Stop: [{hooks: [{command: ./x}]}]}
background: true
effort: low
isolation: worktree
omitClaudeMd: yes
memory: project
color: mauve""",
    )
    agents, problems = look()
    found = agents["reviewer"]
    assert (found.description, found.prompt, problems) == ("Reviews: code", "You review.", [])
    assert (found.tools, found.disallowed_tools) == (
        ("Read", "Agent", "MultiEdit", "Bash(git diff *)"),
        ("Write",),
    )
    assert (found.model, found.mode, found.max_turns, found.skills) == (
        "haiku",
        "acceptEdits",
        7,
        ("verify",),
    )
    assert (found.effort, found.isolation, found.memory) == ("low", "worktree", "project")
    assert found.background and found.omit_instructions and found.servers.value == {"db": {"command": "./db"}}
    assert all(part in found.grant for part in ("acceptEdits", "./db"))
    safe = found.disarmed()
    assert (safe.mode, safe.hooks, safe.servers, safe.grant, safe.tools) == (
        None,
        None,
        None,
        "",
        found.tools,
    )


@pytest.mark.parametrize(
    ("line", "tools"), [("tools: *", None), ("tools:", None), ("", None), ("tools: []", ())]
)
def test_tools_are_inherited_unless_listed(agent, look, line, tools):
    agent("a", f"description: Does it\nmodel: inherit\n{line}")
    found = look()[0]["a"]
    assert (found.tools, found.model, found.grant) == (tools, None, "")


def test_a_description_may_run_on_with_examples(agent, look):
    agent(
        "a",
        'name: a\ndescription: Examples:\n\n<example>\nContext: a bug\nuser: "Why?"\n</example>\ntools: Read',
    )
    found = look()[0]["a"]
    assert found.description == 'Examples: <example> Context: a bug user: "Why?" </example>'
    assert found.tools == ("Read",)


@pytest.mark.parametrize(
    ("line", "loads"),
    [
        ("permissionMode: bypassPermissions", True),
        ("maxTurns: many", True),
        ("tools Read", False),
        ("tools: {Read: true}", False),
        ("name: a:b", False),
    ],
)
def test_what_is_wrong_is_reported_with_its_line(agent, look, line, loads):
    agent("a", f"description: Does it\n{line}")
    agents, (problem,) = look()
    assert problem.startswith(".claude/agents/a.md:3:")
    assert [(each.mode, each.max_turns) for each in agents.values()] == [(None, None)] * loads


def test_the_project_wins_over_the_user_and_links_load_once(agent, write, look, home, managed):
    for name, place in [
        ("a", managed / ".claude"),
        ("a", ".claude"),
        ("b", home / ".claude"),
        ("c", home / ".claude"),
    ]:
        agent(name, f"name: {name}", place)
    path = agent("b", "name: b")
    path.with_name("link.md").symlink_to(path)
    agent("twin", "name: b")
    write(".claude/agents/README.md", "Our agents")
    write(".claude/agents/notes.md", "No frontmatter")
    agents, problems = look()
    assert {name: each.source for name, each in agents.items()} == {
        "a": "managed",
        "b": "project",
        "c": "user",
    }
    assert [each.partition(":")[0] for each in problems] == [
        ".claude/agents/notes.md",
        ".claude/agents/twin.md",
    ]
