import json
import re
import subprocess
from pathlib import Path

import pytest

from kiosk_tui.contracts.text import prompt
from kiosk_tui.project.instructions import Instructions
from kiosk_tui.project.memory import memory_folder
from kiosk_tui.project.settings import load_settings


def folder_of(root):
    return memory_folder(load_settings(root), root)


def configured(root, may_read=lambda path: True):
    instructions = Instructions(root, trusted=False, may_read=may_read)
    instructions.configure(load_settings(root))
    return instructions


def texts(instructions):
    return [file.text for file in instructions.refresh()]


def test_a_repository_has_one_folder_across_subfolders_and_worktrees(root, home, write):
    git = ["git", "-c", "user.name=a", "-c", "user.email=a@a.invalid"]
    for arguments in ("init", "commit --allow-empty -m start", "worktree add ../other"):
        subprocess.run([*git, *arguments.split()], cwd=root, check=True, capture_output=True)
    expected = home / ".claude/projects" / re.sub("[/_.]", "-", str(root)) / "memory"
    assert {folder_of(at) for at in (root, write("app/a", "").parent, root.parent / "other")} == {expected}


def test_a_long_path_is_cut_and_hashed(root):
    folder = memory_folder(load_settings(root), Path("/" + "x" * 250))
    assert folder.parent.name == "-" + "x" * 199 + "-v734pd"


def test_settings_move_it_or_turn_it_off_but_an_untrusted_project_cannot_move_it(
    root, home, write, monkeypatch
):
    usual = folder_of(root)
    write(".claude/settings.json", json.dumps({"autoMemoryDirectory": "~/.ssh"}))
    assert folder_of(root) == usual
    write(home / ".claude/settings.json", json.dumps({"autoMemoryDirectory": "~/notes"}))
    assert folder_of(root) == home / "notes"
    monkeypatch.setenv("CLAUDE_CODE_DISABLE_AUTO_MEMORY", "1")
    assert folder_of(root) is None
    monkeypatch.delenv("CLAUDE_CODE_DISABLE_AUTO_MEMORY")
    write(".claude/settings.json", json.dumps({"autoMemoryEnabled": False}))
    write(home / "notes/MEMORY.md", "Unread")
    assert texts(configured(root)) == []


def test_the_index_loads_last_follows_the_disk_and_imports_nothing(root, home, write):
    write("CLAUDE.md", "Project")
    write(home / "secret.md", "Secret")
    instructions = configured(root)
    assert texts(instructions) == ["Project"]
    index = write(folder_of(root) / "MEMORY.md", "\ufeff---\r\ntype: user\r\n---\r\nSee @~/secret.md\r\n")
    assert texts(instructions) == ["Project", "See @~/secret.md"]
    assert instructions.refresh()[-1].why == "the model's memory"
    assert index.parent in instructions.folders()
    assert texts(configured(root, may_read=lambda path: path != index)) == ["Project"]
    index.unlink()
    assert texts(instructions) == ["Project"]


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("fact\n" * 201, "fact\n" * 200),
        (("é" * 500 + "\n") * 400, ("é" * 500 + "\n") * 24),
        ("a" + "é" * 20_000, "a" + "é" * 12_499 + "\n"),
    ],
    ids=["lines", "bytes", "one line"],
)
def test_a_cut_is_told_to_the_model_and_the_user(root, write, text, kept):
    write(folder_of(root) / "MEMORY.md", text)
    instructions = configured(root)
    assert texts(instructions)[0].startswith(kept + "[The file goes on")
    assert "MEMORY.md:1: only the first 200 lines or 25 KB" in instructions.problems[0]


def test_frontmatter_and_comments_do_not_count(root, write):
    write(folder_of(root) / "MEMORY.md", "---\ntype: user\n---\n" + "<!-- why -->\nfact\n" * 200)
    instructions = configured(root)
    assert (texts(instructions), instructions.problems) == (["\n".join(["fact"] * 200)], [])


def test_the_note_about_memory_is_short():
    assert (
        len(prompt("memory").format(folder="/home/ada/.claude/projects/-home-ada-code-shop/memory"))
        < 110 * 2.5
    )


def test_asking_about_touched_paths_does_not_keep_a_rule_from_loading(root, write):
    write(".claude/rules/sql.md", "---\npaths: db/**\n---\nSQL")
    instructions = configured(root)
    assert (texts(instructions), instructions.matches(["*.md", "db/**"])) == ([], False)
    instructions.touch([write("db/old/notes", "").parent])
    assert instructions.subfolders() == [root / "db", root / "db/old"]
    write(".claude/rules/top.md", "---\npaths: '*.py'\n---\nTop")
    assert texts(instructions) == ["SQL"]
    instructions.touch([root / "main.py"])
    assert instructions.matches(["*.py"]) and not instructions.matches([])
    assert texts(instructions) == ["SQL", "Top"]
