import pytest

from kiosk_tui.contracts.access import Access
from kiosk_tui.permissions.policy import Policy, judge, may_read
from kiosk_tui.permissions.rules import parse_rule


@pytest.fixture
def read(root, policy):
    return lambda name, **rules: judge(Access("Read", reads=(root / name,)), policy(**rules))


@pytest.fixture
def edit(root, policy):
    return lambda name, tool="Edit", **rules: judge(Access(tool, writes=(root / name,)), policy(**rules))


@pytest.mark.parametrize(
    ("mode", "expected"),
    [
        ("default", "allow ask ask ask ask"),
        ("acceptEdits", "allow ask allow ask ask"),
        ("plan", "allow ask deny deny deny"),
        ("dontAsk", "allow deny deny deny deny"),
        ("bypassPermissions", "allow allow allow allow allow"),
    ],
)
def test_modes(mode, expected, read, edit):
    verdicts = [read(name, mode=mode) for name in ("a", "../a")]
    verdicts += [edit(name, mode=mode) for name in ("a", "../a", ".git/config")]
    assert [verdict.decision for verdict in verdicts] == expected.split()
    assert [verdict.read_only for verdict in verdicts] == [True, True, False, False, False]


def test_plan_mode_denies_an_edit_whatever_is_allowed(edit):
    verdict = edit("a", mode="plan", allow="Edit")
    assert verdict.decision == "deny"
    assert "plan mode" in verdict.reason


def test_bypass_still_obeys_deny_and_ask(edit):
    assert edit("a", mode="bypassPermissions", deny="Edit(a)").decision == "deny"
    assert edit("a", mode="bypassPermissions", ask="Edit(a)").decision == "ask"


@pytest.mark.parametrize(
    ("pattern", "both", "deny_only", "neither"),
    [
        (".env", ".env a/b/.env", ".ENV", "a.env ../.env"),
        ("./a.txt", "a.txt", "b/a.txt", "b.txt"),
        ("/a.txt", "a.txt", "", "b/a.txt"),
        ("*.{pem,key}", "a.pem b/.c.key", "", "a.pem2"),
        ("lib/**", "lib/a lib/a/b", "x/lib/a", "library/a"),
        ("a/b/**", "a/b/c/d", "", "x/a/b/c"),
        ("src/*.py", "src/a.py", "", "src/x/a.py x/src/a.py"),
        ("src/*", "src/a", "src/a/b", "a"),
        ("build/", "build/a x/build/a", "", "builder"),
        ("**/gen/*.go", "gen/a.go x/y/gen/a.go", "", "gen/a.py"),
        ("../docs/**", "../docs/a", "", "docs/a"),
        ("app/[id]/**", "app/[id]/page app/i/page", "", "app/x/page"),
    ],
)
def test_path_patterns(pattern, both, deny_only, neither, edit):
    names, rule = f"{both} {deny_only} {neither}".split(), f"Edit({pattern})"
    assert [name for name in names if edit(name, allow=rule).decision == "allow"] == both.split()
    assert [
        name for name in names if edit(name, deny=rule).decision == "deny"
    ] == f"{both} {deny_only}".split()


def test_anchors(root, home):
    texts = ("Read(/a)", "Read(~/b)", f"Read(/{root.parent}/c)")
    rules = Policy(root, tuple(parse_rule(text, "deny", "user", home / ".claude") for text in texts))
    assert not any(may_read(path, rules) for path in (home / ".claude/a", home / "b", root.parent / "c"))
    assert all(may_read(root / name, rules) for name in "abc")


@pytest.mark.parametrize(
    ("deny", "name", "readable"),
    [
        ("Read(.env*) Read(!.env.example)", ".env.example", True),
        ("Read(.env*) Read(!.env.example)", ".env", False),
        ("Read(!.env.example) Read(.env*)", ".env.example", False),
        ("Read(keys/**) Read(!keys/a.pub)", "keys/a.pub", True),
        ("Read(keys/) Read(!keys/a.pub)", "keys/a.pub", False),
        ("Read(/keys/**) Read(!keys/a.pub)", "keys/a.pub", False),
    ],
)
def test_an_exemption_lifts_only_earlier_relative_rules(deny, name, readable, policy, root):
    assert may_read(root / name, policy(deny=deny)) == readable


def test_a_project_cannot_exempt_what_the_user_denied(root):
    rules = (
        parse_rule("Read(.env)", "deny", "user", root),
        parse_rule("Read(!.env)", "deny", "project", root),
    )
    assert not may_read(root / ".env", Policy(root, rules))


def test_an_edit_allow_implies_read_and_a_read_deny_stops_edits(read, edit):
    assert read("../docs/a", allow="Edit(../docs/**)").decision == "allow"
    assert edit("../docs/a", allow="Read(../docs/**)").decision == "ask"
    assert edit(".env", "Write", allow="Edit", deny="Read(.env)").decision == "deny"


def test_a_write_rule_denies_every_editing_tool_but_allows_only_its_own(edit):
    assert edit("a", mode="acceptEdits", deny="Write(a)").decision == "deny"
    assert edit("a", "Write", allow="Write(**)").decision == "allow"
    assert edit("a", "Edit", allow="Write(**)").decision == "ask"


def test_a_link_is_judged_with_its_target(project, read, edit, policy):
    (project / "CLAUDE.md").symlink_to("AGENTS.md")
    assert edit("CLAUDE.md", allow="Edit(CLAUDE.md)").reason == "writes CLAUDE.md (a link to AGENTS.md)"
    assert edit("CLAUDE.md", allow="Edit(AGENTS.md)").decision == "ask"
    assert edit("CLAUDE.md", allow="Edit(*.md)").decision == "allow"
    for name in ("CLAUDE.md", "AGENTS.md"):
        assert edit("CLAUDE.md", allow="Edit", deny=f"Edit({name})").decision == "deny"
    assert read("sub/away").decision == edit("sub/away", mode="acceptEdits").decision == "ask"
    assert not may_read(project / "sub/alias", policy(ask="Read(.env)"))


def test_a_linked_folder_neither_widens_an_allow_nor_hides_from_a_deny(root, read, edit):
    (root.parent / "vault").mkdir()
    (root / "docs").symlink_to(root.parent / "vault")
    assert edit("docs/a", allow="Edit(docs/**)").decision == "ask"
    (root / "loop").symlink_to("loop")
    assert edit("loop/../docs/a", mode="acceptEdits").decision == "ask"
    assert read("docs/../outside.txt").decision == "ask"
    assert read("../vault/a", allow="Read", deny="Read(docs/**)").decision == "deny"


@pytest.mark.parametrize(
    "name",
    [".git/hooks/x", "a/.git", ".GIT/config", ".kiosk/config.toml", ".claude/settings.json", ".yarnrc.yml"],
)
def test_a_protected_path_asks_whatever_is_allowed(name, edit):
    verdict = edit(name, allow="Edit", mode="acceptEdits")
    assert (verdict.decision, verdict.suggestions) == ("ask", ())
    assert "protected" in verdict.reason


@pytest.mark.parametrize("name", [".github/ci.yml", ".gitignore", ".claude/worktrees/fix/app.py"])
def test_similar_names_are_not_protected(name, edit):
    assert edit(name, mode="acceptEdits").decision == "allow"


def test_kiosks_own_folders(home, read, edit):
    own = {"protected": (home,), "free_reads": (home / "spill",), "free_writes": (home / "memory",)}
    (home / "memory").mkdir()
    (home / "memory/link").symlink_to(home / "rules.toml")
    assert read(home / "spill/1", **own).decision == "allow"
    assert edit(home / "memory/a.md", mode="plan", **own).decision == "allow"
    for name in ("spill/1", "rules.toml", "memory/link", "memory/../rules.toml"):
        assert edit(home / name, allow="Edit", **own).decision == "ask"


def test_an_extra_folder_counts_as_the_project(home, read, edit):
    assert edit(home / "a", mode="acceptEdits", extra_folders=(home,)).decision == "allow"
    assert read(home / ".env", deny="Read(.env)", extra_folders=(home,)).decision == "deny"


def test_suggestions_name_one_path_and_never_a_wide_folder(read, edit, home):
    assert edit("app/[id]/*.py").suggestions == (r"Edit(./app/\[id]/\*.py)",)
    assert read(home / "notes.txt").suggestions == ("Read(~/notes.txt)",)
    assert read(home).suggestions == read("/").suggestions == ()
