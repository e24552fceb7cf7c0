import os
import random
from dataclasses import replace

import pytest
import yaml

from kiosk_tui.project import discovery, frontmatter
from kiosk_tui.project.files import Files, Section
from kiosk_tui.project.skill_file import Trigger
from kiosk_tui.project.skills import MAX_LISTING, listing, read_skills, search


@pytest.fixture
def files(root):
    return Files(root)


@pytest.fixture
def look(files):
    def look(overrides=(), subfolders=(), outside=lambda path: False):
        files.begin()
        return {each.name: each for each in read_skills(files, [], overrides, subfolders, outside=outside)}

    return look


@pytest.fixture
def skill(write):
    def skill(name, front="description: Does it", body="Body", at=".claude"):
        return write(f"{at}/skills/{name}/SKILL.md", f"---\n{front}\n---\n{body}\n")

    return skill


def test_every_field_is_read(skill, look, files):
    path = skill(
        "ship",
        """name: release
id: rel-1
description: >
  Tags a
  release
when_to_use: After a merge
triggers:
  - pattern: "ship|release"
    description: The user wants to ship
  - cut a tag
argument-hint: [version]
arguments: version channel
disable-model-invocation: Yes
user_invocable: off
allowed-tools: Bash(git tag *) Task, Bash(${CLAUDE_SKILL_DIR}/go.sh)
disallowed-tools: [MultiEdit, "Bash(rm *)"]
model: opus # the best
effort: High
context: fork
agent: Explore
background: 0
paths: **/x.cs,**/y.cs
hooks:
  Stop: [{hooks: [{type: command, command: ./done}]}]
globs: *.py
version: 1.0""",
    )
    found = look()["release"]
    assert (found.aliases, found.description, found.when) == (
        ("ship", "rel-1"),
        "Tags a release",
        "After a merge",
    )
    assert found.triggers == (Trigger("ship|release", "The user wants to ship"), Trigger("cut a tag", ""))
    assert (found.hint, found.arguments) == ("[version]", ("version", "channel"))
    assert (found.for_model, found.for_user, found.fork, found.background) == (False, False, True, False)
    assert found.allowed_tools == ("Bash(git tag *)", "Agent", f"Bash({path.parent}/go.sh)")
    assert found.disallowed_tools == ("MultiEdit", "Bash(rm *)")
    assert (found.model, found.effort, found.agent) == ("opus", "high", "Explore")
    assert found.paths == ("**/x.cs", "**/y.cs")
    assert found.hooks.project and found.hooks.value["Stop"][0]["hooks"][0]["command"] == "./done"
    assert (found.label, found.source, files.problems) == (".claude/skills/ship/SKILL.md", "project", [])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_invalid_yaml_is_read_as_meant_however_it_is_saved(write, look, files, encoding):
    text = "--- \nDescription: Release helper: fixes #12\nargument-hint: [a] [b]\nallowed-tools: Read\n---\nA\n---\nB"
    write(".claude/skills/ship/skill.md", text.replace("\n", "\r\n").encode(encoding))
    found = look()["ship"]
    assert (found.description, found.hint) == ("Release helper: fixes #12", "[a] [b]")
    assert (found.allowed_tools, found.body, files.problems) == (("Read",), "A\n---\nB", [])


def test_values_read_without_yaml_are_those_that_yaml_gives():
    rng = random.Random(1)
    pieces = [
        "a",
        "b c",
        " ",
        "'",
        '"',
        ", ",
        "[",
        "]",
        " # x",
        "\\n",
        "\n  ",
        "\n  - ",
        ">\n  ",
        "é",
        "*",
        ": ",
    ]
    compared = 0
    for _ in range(1500):
        block = "x: " + "".join(rng.choices(pieces, k=rng.randint(1, 5)))
        try:
            expected = yaml.safe_load(block)["x"]
        except yaml.YAMLError:
            continue
        if isinstance(expected, str):
            compared += 1
            assert frontmatter.parse(block).text("x") == " ".join(expected.split()), block
    assert compared > 300


@pytest.mark.parametrize(
    ("line", "field", "value"),
    [
        ("allowed-tools: *", "allowed_tools", ()),
        ("allowed-tools: Bash:*, Read", "allowed_tools", ("Read",)),
        ("allowedTools: Bash", "allowed_tools", ()),
        ("effort: huge", "effort", None),
        ("disable-model-invocation: maybe", "for_model", False),
        ("shell: powershell", "runs_commands", False),
    ],
)
def test_a_wrong_value_costs_only_its_field(skill, look, files, line, field, value):
    skill("a", f"description: Does it\n{line}")
    assert getattr(look()["a"], field) == value
    assert [problem.partition(" ")[0] for problem in files.problems] == [".claude/skills/a/SKILL.md:3:"]


@pytest.mark.parametrize(
    "line",
    [
        "disallowed-tools Bash",
        "disallowed-tools: Bash(rm",
        "hooks: " + "- " * 9000,
        "hooks: &a {Stop: *a}",
        "x: &a [1]\nhooks: [" + "*a, " * 50 + "]",
    ],
    ids=range(5),
)
def test_a_file_that_breaks_is_reported_and_keeps_its_last_good_version(skill, look, files, line):
    skill("a", "description: Good")
    look()
    skill("a", f"description: Bad\n{line}")
    skill("b", f"description: Bad\n{line}")
    found = look()
    assert found["a"].description == "Good" and "b" not in found
    assert len(files.problems) == 2 and "last good version" in files.problems[0]


def test_commands_and_loose_files(write, skill, look, files):
    write(".claude/commands/git/sync.md", "# Sync\n\nPull, then\npush.\n\nMore")
    write(".claude/commands/named.md", "---\nname: other\n---\nHello")
    for name in ("commands/README.md", "skills/README.md", "skills/loose.md", "skills/pdf/forms.md"):
        write(f".claude/{name}", "Notes")
    write(".claude/commands/empty.md", "\n")
    skill("pdf", "name: PDF Tools")
    skill("group/deep")
    found = look()
    assert list(found) == ["deep", "pdf", "git:sync", "named", "verify"]
    assert found["git:sync"].description == "Pull, then push."
    assert [each.partition(":")[0] for each in files.problems] == [
        ".claude/skills/loose.md",
        ".claude/commands/empty.md",
    ]


def test_the_best_place_wins_a_name(skill, write, look, home, managed, root):
    (root.parent / ".git").mkdir()
    places = [managed / ".claude", home / ".claude", root / ".claude", root.parent / ".claude"]
    paths = [skill("verify", at=place) for place in places] + [write(".claude/commands/verify.md", "Mine")]
    for path in paths:
        assert look()["verify"].path == path
        path.unlink()
    assert look()["verify"].source == "bundled"


def test_twins_are_reported_and_an_alias_never_hides_a_name(skill, look, files):
    skill("a", "name: same\nid: verify")
    skill("b", "name: same")
    assert {name: each.aliases for name, each in look().items()} == {"same": ("a",), "b": (), "verify": ()}
    assert "also named same" in files.problems[0]


def test_a_subfolders_skills_join_without_taking_a_name(skill, look, root):
    skill("test")
    skill("test", "paths: src/**, !src/gen/**", at="apps/web/.claude")
    assert list(look()) == ["test", "verify"]
    assert look(subfolders=[root / "apps/web"])["apps/web:test"].paths == (
        "apps/web/src/**",
        "!apps/web/src/gen/**",
    )


def test_the_home_folders_skills_are_never_a_projects(skill, home):
    skill("mine", at=home / ".claude")
    assert read_skills(Files(home), [], [], outside=lambda path: False)[0].source == "user"


def test_links_load_once_and_odd_entries_are_reported(skill, write, look, files, root):
    skills = skill("real", at="shared").parent.parent
    (root / ".claude/commands").mkdir(parents=True)
    (root / ".claude/skills").symlink_to(skills)
    for name, target in {"twice": skills / "real", "up": skills, "loop": "loop"}.items():
        (skills / name).symlink_to(target)
    os.mkfifo(root / ".claude/commands/pipe.md")
    (root / ".claude/commands/secret.md").symlink_to(write(".env", "KEY=1"))
    assert list(look()) == ["real", "verify"]
    for problem, cause in zip(
        files.problems, ["leads nowhere", "not a regular", "not Markdown"], strict=True
    ):
        assert cause in problem


def test_a_link_out_of_the_project_is_followed_only_if_allowed(skill, look, files, root):
    far = skill("far", at=root.parent / "elsewhere").parent
    (root / ".claude/skills").mkdir(parents=True)
    (root / ".claude/skills/far").symlink_to(far)
    assert "far" not in look() and "out of the project" in files.problems[0]
    assert look(outside=lambda path: path == far)["far"].project


def test_huge_trees_are_cut_and_reported(write, look, files, monkeypatch):
    monkeypatch.setattr(discovery, "MAX_ENTRIES", 20)
    for name in ["a/" * 8 + "deep", *(f"c{number}" for number in range(30))]:
        write(f".claude/commands/{name}.md", "Do")
    assert len(look()) < 20
    assert "folders deep" in files.problems[0] and "past the first 20" in files.problems[1]


def test_a_grant_lists_exactly_what_disarming_removes(skill, look, home):
    armed = "allowed-tools: Read\nhooks: {Stop: [{hooks: [{command: ./x}]}]}", "!`git status`"
    skill("armed", *armed)
    skill("mine", *armed, at=home / ".claude")
    skill("plain", "disallowed-tools: Bash")
    found = look()
    assert found["armed"].grant == (
        'Let .claude/skills/armed/SKILL.md use, without asking, ["Read"]; run ["git status"]; '
        'add the hooks {"Stop": [{"hooks": [{"command": "./x"}]}]}'
    )
    assert found["armed"].disarmed().grant == found["mine"].grant == found["plain"].grant == ""


def test_overrides_hide_skills(skill, look, files):
    for name in "abcd":
        skill(name)
    low = Section(
        {"a": "off", "b": "off", "c": "user-invocable-only", "d": "sometimes", "verify": False}, "low"
    )
    found = look([low, Section({"b": "name-only"}, "high")])
    assert listing(list(found.values()), bool) == "- b\n- d: Does it"
    assert (found["a"].for_user, found["c"].for_user) == (False, True)
    assert "low:1" in files.problems[0]


def test_four_long_skills_are_listed_cheaply_with_their_hints(skill, look):
    for name in "abc":
        skill(name, f"description: {'Fills in forms. ' * 30}Use when a PDF is named, {'or so ' * 30}")
    skill("sql", "description: Queries\npaths: db/**\ntriggers: [{pattern: slow, description: a slow query}]")
    skills = list(look().values())
    text = listing(skills, lambda patterns: False)
    assert len(text.encode()) / 2.5 < 400
    assert text.count("Use when a PDF is named") == 3 and "sql" not in text
    assert "- sql: Queries Triggers: a slow query" in listing(skills, lambda patterns: "db/**" in patterns)


@pytest.mark.parametrize(
    ("number", "shown"), [(160, "- job-159: Handles"), (500, "job-499\n"), (1600, "more.")]
)
def test_any_number_stays_within_the_cap_and_can_be_found(look, number, shown):
    base = look()["verify"]
    skills = [
        replace(base, name=f"job-{n}", description=f"Handles topic{n}x {'é' * 300}") for n in range(number)
    ]
    text = listing(skills, bool)
    assert len(text.encode()) <= MAX_LISTING and shown in text
    assert (f"find {number - text.count('job-'):,} more" in text) == (number == 1600)
    assert search(skills, f"handling TOPIC{number - 1}x")[0] is skills[-1]
    assert search(skills, "/job-15")[0] is skills[15]
    assert search(skills, "zebra") == []


def test_a_later_look_sees_every_change_and_repeats_the_rest(skill, look, files, root, monkeypatch):
    monkeypatch.setattr(discovery, "settled", lambda signature: True)
    far = skill("far", at=root.parent / "elsewhere").parent
    skill("a", "effort: huge").parent.with_name("far").symlink_to(far)
    (root / ".claude/skills/b").mkdir()
    first = look(), files.problems, files.folders
    assert (look(), files.problems, files.folders) == first and len(files.problems) == 2
    assert "far" in look(outside=lambda path: True) and "far" not in look()
    path = skill("a", "description: Changed")
    assert look()["a"].description == "Changed"
    skill("b")
    assert "b" in look()
    path.unlink()
    assert "a" not in look()
