import json
import os
import random
import subprocess
import sys

import pytest

from kiosk_tui.project.instructions import Instructions
from kiosk_tui.project.saved import save_trust
from kiosk_tui.project.settings import load_settings


def opened(root, trusted=False, may_read=lambda path: True):
    return Instructions(root, trusted=trusted, may_read=may_read)


def configured(root, **options):
    instructions = opened(root)
    instructions.configure(load_settings(root, **options))
    return instructions


def texts(instructions):
    return [file.text for file in instructions.refresh()]


def rule(paths, body):
    return f"---\npaths: {paths}\n---\n{body}\n"


def test_files_load_from_the_widest_scope_to_the_narrowest(root, home, managed, write):
    paths = [
        managed / "CLAUDE.md",
        home / ".claude/CLAUDE.md",
        home / ".claude/rules/style.md",
        root.parent / "CLAUDE.md",
        root / "CLAUDE.md",
        root / ".claude/CLAUDE.md",
        root / "CLAUDE.local.md",
        root / ".claude/rules/deep/er.md",
    ]
    for path in paths:
        write(path, "text")
    files = opened(root).refresh()
    assert [file.path for file in files] == paths
    assert (files[1].label, files[1].why) == ("~/.claude/CLAUDE.md", "your instructions")
    assert (files[4].label, files[4].why) == ("CLAUDE.md", "project instructions")


def test_the_users_files_are_not_mistaken_for_those_of_a_project_in_the_home(home, root, write):
    (home / ".claude").mkdir()
    (home / ".claude/CLAUDE.md").symlink_to(write("dotfiles.md", "mine"))
    write(home / "work/AGENTS.md", "agents")
    assert texts(opened(home / "work")) == ["mine", "agents"]
    assert load_settings(home / "work").grants == load_settings(home).grants == ()


def test_agents_md_stands_in_for_a_missing_claude_md(root, home, write):
    write("AGENTS.md", "agents")
    write("db/AGENTS.md", "db")
    instructions = opened(root)
    instructions.touch([root / "db/a.sql"])
    assert texts(instructions) == ["agents", "db"]
    write("CLAUDE.local.md", "claude")
    assert texts(instructions) == ["claude"]
    switch = {"cc-plugin-agents-md@builtin": {"options": {"instructionFiles": "claude-md-and-agents-md"}}}
    write(home / ".claude/settings.json", json.dumps({"pluginConfigs": switch}))
    assert texts(configured(root)) == ["claude", "agents"]


@pytest.mark.parametrize("owner", ["root", "home"])
@pytest.mark.parametrize(
    ("paths", "hit", "miss"),
    [
        ("**/*.sql", "a.sql", "a.sqlite"),
        ("{app,lib}/*.py, db/*.sql", "lib/a.py", "lib/deep/a.py"),
        ('"*.md"', "README.md", "docs/a.md"),
        ("./db/", "db/.hidden/a", "dbx/a"),
        ("app/api", "app/api/a.py", "app/apis.py"),
        ('["src/**", "!src/gen/**"]', "src/a.c", "src/gen/a.c"),
    ],
)
def test_a_scoped_rule_waits_for_a_matching_path(request, root, write, owner, paths, hit, miss):
    write(request.getfixturevalue(owner) / ".claude/rules/r.md", rule(paths, "scoped"))
    instructions = opened(root)
    instructions.touch([root / miss, root.parent / hit, root / "a\0b", root / "\ud800"])
    assert texts(instructions) == []
    assert [waiting.text for waiting in instructions.waiting] == ["scoped"]
    instructions.touch([root / hit])
    assert [(file.why, file.text) for file in instructions.refresh()] == [(f"rule for {hit}", "scoped")]
    assert instructions.waiting == instructions.problems == []


def test_a_glob_that_expands_without_end_matches_nothing(root, write):
    write(".claude/rules/r.md", rule('"{1..99999999}*"', "scoped"))
    instructions = opened(root)
    instructions.touch([root / "x"])
    assert texts(instructions) == []


def test_files_created_after_the_touch_come_into_force(root, write):
    instructions = opened(root)
    instructions.touch([root / "db/new/a.sql"])
    assert texts(instructions) == []
    write(".claude/rules/db.md", rule("db/**", "rule"))
    write("db/CLAUDE.md", "nested")
    write("other/CLAUDE.md", "untouched")
    assert texts(instructions) == ["rule", "nested"]


def test_a_named_folder_and_a_links_target_count_as_touched(root, write):
    write("db/CLAUDE.md", "db")
    write("app/CLAUDE.md", "app")
    (root / "alias.py").symlink_to("app/main.py")
    instructions = opened(root)
    instructions.touch([root / "db", root / "alias.py"])
    assert texts(instructions) == ["db", "app"]


def test_lazy_files_survive_a_resume_but_not_a_compaction(root, write):
    write("CLAUDE.md", "always")
    write(".claude/rules/db.md", rule("**/*.sql", "rule"))
    write("lib/CLAUDE.md", "nested @../notes/a.md")
    write("notes/a.md", "imported")
    write("notes/CLAUDE.md", "never touched")
    first = opened(root)
    first.touch([root / "a.sql", root / "lib/a.py"])
    before = first.refresh()
    resumed = opened(root)
    resumed.restore({file.path: file.why for file in before})
    assert len(before) == 4
    assert resumed.refresh() == before
    resumed.forget_touched()
    assert texts(resumed) == ["always"]
    resumed.touch([root / "a.sql"])
    assert texts(resumed) == ["always", "rule"]


def test_a_long_lived_view_always_equals_a_fresh_one(root, write):
    chance = random.Random(7)
    names = [
        "CLAUDE.md",
        "AGENTS.md",
        ".claude/rules/a.md",
        ".claude/rules/x/b.md",
        "db/CLAUDE.md",
        "doc/c.md",
    ]
    instructions, touched = opened(root), []
    for step in range(300):
        path, action = root / chance.choice(names), chance.randrange(5)
        body = f"{step:03} @{root}/doc/c.md"  # of one size, so that only the clock tells them apart
        if action == 0:
            path.unlink(missing_ok=True)
        elif action == 1:
            touched.append(root / chance.choice(["db/a.sql", "app/a.py", "a.txt"]))
            instructions.touch(touched[-1:])
        else:
            write(path, rule(chance.choice(["db/**", "no/**"]), body) if action == 2 else body)
        fresh = opened(root)
        fresh.touch(touched)
        assert (instructions.refresh(), instructions.waiting) == (fresh.refresh(), fresh.waiting)


def test_a_rule_that_stops_parsing_keeps_its_last_good_version(root, write):
    write(".claude/rules/r.md", rule("db/**", "good"))
    instructions = opened(root)
    instructions.touch([root / "db/a"])
    instructions.refresh()
    write(".claude/rules/r.md", rule("[db/**", "newer"))
    assert texts(instructions) == ["good"]
    assert instructions.problems[0].startswith(".claude/rules/r.md:2: ")
    assert "newer" in texts(opened(root))[0]


def test_imports_follow_their_importer_and_each_file_loads_once(root, write):
    write(
        "CLAUDE.md",
        "See @docs/a.md, @my\\ notes.md and (@AGENTS.md).\nAsk @sam or sam@b.md\n@gone.md @"
        + "a/" * 9000
        + "b.md",
    )
    write("docs/a.md", "@b.md#part @../CLAUDE.md")
    write("docs/b.md", "`@../b.md`\n```\n@../b.md\n```\ntext <!-- @../b.md -->")
    for name in ("my notes.md", "AGENTS.md", "b.md"):
        write(name, "text")
    (root / "CLAUDE.local.md").symlink_to("AGENTS.md")
    (root / ".claude/rules").mkdir(parents=True)
    (root / ".claude/rules/loop").symlink_to(".")
    instructions = opened(root)
    assert [(file.label, file.why) for file in instructions.refresh()][1:] == [
        ("docs/a.md", "imported by CLAUDE.md"),
        ("docs/b.md", "imported by docs/a.md"),
        ("my notes.md", "imported by CLAUDE.md"),
        ("AGENTS.md", "imported by CLAUDE.md"),
    ]
    assert instructions.problems == ["CLAUDE.md:3: @gone.md does not exist. Correct the path."]


def test_imports_stop_after_four_hops_and_say_so(root, write):
    write("CLAUDE.md", "@1.md")
    for number in range(1, 7):
        write(f"{number}.md", f"@{number + 1}.md")
    instructions = opened(root)
    assert instructions.refresh()[-1].label == "4.md"
    assert instructions.problems[0].startswith("4.md:1: @5.md is over 4 imports deep")


def test_block_comments_are_dropped_outside_code(root, write):
    kept = "```html\n<!-- code -->\n```\nb <!-- inline -->\n<!-- never closed\nc"
    write("CLAUDE.md", f"<!-- one -->\na\n<!--\n```\ntwo\n-->\n{kept}\n")
    assert texts(opened(root)) == [f"a\n{kept}"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_rule_saved_on_windows_reads_as_a_clean_one(root, write, encoding):
    write(".claude/rules/R.MD", "--- \r\npaths: db/**\r\n---\r\nCafé\r\n---\r\nEnd\r\n".encode(encoding))
    instructions = opened(root)
    assert texts(instructions) == instructions.problems == []
    assert (instructions.waiting[0].patterns, instructions.waiting[0].text) == (("db/**",), "Café\n---\nEnd")


def test_undecodable_bytes_load_with_a_problem(root, write):
    write("CLAUDE.md", "One\nCafé".encode("latin-1"))
    instructions = opened(root)
    assert texts(instructions) == ["One\nCaf\ufffd"]
    assert instructions.problems == [
        "CLAUDE.md:2: some characters could not be read. Save the file as UTF-8."
    ]


def test_what_cannot_load_is_announced_and_a_long_file_is_whole(root, write):
    write("CLAUDE.md", "line\n" * 12_000 + "MARKER")
    write(".claude/rules/big.md", "x" * 300_000)
    write(".claude/rules/binary.md", b"\x89PNG\r\n\0\0\0")
    write(".claude/rules/empty.md", "")
    (root / ".claude/rules/dangling.md").symlink_to("gone.md")
    (root / ".claude/rules/loop.md").symlink_to("loop.md")
    os.mkfifo(root / ".claude/rules/pipe.md")
    instructions = opened(root)
    assert [text[-6:] for text in texts(instructions)] == ["MARKER"]
    causes = ["larger than 256 KiB", "not text", "leads nowhere", "links", "not a regular file"]
    assert all(cause in problem for cause, problem in zip(causes, instructions.problems, strict=True))


def test_a_refused_file_stays_out_by_every_route(root, write):
    secret = write("secret.txt", "secret")
    write("CLAUDE.md", "@secret.txt")
    (root / "CLAUDE.local.md").symlink_to(secret)
    instructions = opened(root, trusted=True, may_read=lambda path: path != secret)
    assert texts(instructions) == ["@secret.txt"]
    assert len(instructions.problems) == 2


def test_excludes_spare_only_managed_files(root, managed, write):
    write(managed / "CLAUDE.md", "managed")
    write(root.parent / "CLAUDE.md", "other team")
    (root.parent / ".git").mkdir()
    write("CLAUDE.local.md", "mine")
    write(".claude/settings.local.json", '{"claudeMdExcludes": ["**/CLAUDE.md"]}')
    assert texts(configured(root)) == ["managed", "mine"] and load_settings(root).grants == ()


def test_a_project_needs_trust_to_exclude_the_users_instructions(root, home, write):
    write(home / ".claude/CLAUDE.md", "the user's")
    write(root.parent / "CLAUDE.md", "above")
    write(".claude/settings.json", '{"claudeMdExcludes": ["**/CLAUDE.md"]}')
    assert texts(configured(root)) == ["the user's", "above"]
    grants = load_settings(root).grants
    assert grants[0] == "Switch off your instructions in ~/.claude/CLAUDE.md"
    save_trust(root, grants[:1])
    assert texts(configured(root)) == ["above"]
    write(home / ".claude/settings.json", '{"claudeMdExcludes": ["**/CLAUDE.md"]}')
    assert texts(configured(root)) == [] and load_settings(root).grants == ()


def test_a_worktree_inside_its_main_checkout_loads_its_own_copies(root, write):
    for name in ("CLAUDE.md", ".claude/CLAUDE.md", ".claude/rules/r.md"):
        write(name, name)
    tree = root / ".claude/worktrees/fix"
    git = ["git", "-c", "user.name=A", "-c", "user.email=a@example.org"]
    for command in ("init", "add .", "commit -m start", f"worktree add {tree}"):
        subprocess.run([*git, *command.split()], cwd=root, check=True, capture_output=True)
    local = write("CLAUDE.local.md", "untracked")
    write(".claude/settings.local.json", '{"model": "opus"}')
    own = [tree / name for name in ("CLAUDE.md", ".claude/CLAUDE.md", ".claude/rules/r.md")]
    assert [file.path for file in opened(tree).refresh()] == [local, *own]
    assert load_settings(tree).model == "opus"


def test_outside_files_wait_for_trust_in_exactly_those_files(root, home, write):
    write("CLAUDE.md", "@~/a.md")
    write(home / "a.md", "imported")
    write(home / "rules/b.md", "linked")
    (root / ".claude").mkdir()
    (root / ".claude/rules").symlink_to(home / "rules")
    instructions = configured(root)
    assert texts(instructions) == ["@~/a.md"]
    assert ["--trust" in problem for problem in instructions.problems] == [True, True]
    settings = load_settings(root)
    assert [grant.split()[1] for grant in settings.grants] == ["~/a.md,", "~/rules/b.md,"]
    save_trust(root, settings.grants)
    instructions.configure(load_settings(root))
    assert texts(instructions) == ["@~/a.md", "imported", "linked"]
    write(home / "key", "secret")
    write("CLAUDE.md", "@~/key")
    assert "secret" not in texts(instructions)
    assert not load_settings(root).trusted
    assert "secret" in texts(configured(root, trust=True))


def test_a_subfolders_outside_import_is_asked_about_at_the_next_start(root, home, write):
    write("db/CLAUDE.md", "@~/a.md")
    write(home / "a.md", "imported")

    def start():
        instructions = configured(root)
        instructions.touch([root / "db/a.sql"])
        return texts(instructions)

    assert start() == ["@~/a.md"]
    save_trust(root, load_settings(root).grants)
    assert start() == ["@~/a.md", "imported"]


def test_a_folder_above_imports_its_own_files_without_trust(root, write):
    write(root.parent / "CLAUDE.md", "@docs/a.md")
    write(root.parent / "docs/a.md", "shared")
    assert texts(opened(root)) == ["@docs/a.md", "shared"]


def test_few_folders_are_watched_however_many_are_touched(root, write):
    paths = [write(f"part{number}/a.py", "") for number in range(300)]
    root.parent.chmod(0o1777)
    instructions = opened(root)
    instructions.touch(paths)
    instructions.refresh()
    assert {root, paths[-1].parent} <= instructions.folders()
    assert len(instructions.folders()) < 150
    assert root.parent not in instructions.folders()


def test_a_plain_project_needs_no_heavy_package(root, write):
    write("CLAUDE.md", "text")
    write(".claude/rules/r.md", "text")
    script = """
import pathlib, sys
from kiosk_tui.project import instructions, settings, watcher
root = pathlib.Path.cwd()
found = instructions.Instructions(root, trusted=settings.load_settings(root).trusted, may_read=bool)
found.touch([root / "a/b.py"])
print(len(found.refresh()), {"yaml", "wcmatch", "watchfiles", "tomllib", "tomli_w"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", script], cwd=root, text=True) == "2 set()\n"
