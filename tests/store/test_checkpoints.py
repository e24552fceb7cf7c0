import json
import os
import random
import shutil
import sqlite3
import stat
import subprocess
import sys
import time
from contextlib import closing

import pytest

from kiosk_tui.contracts.errors import KioskError
from kiosk_tui.contracts.text import to_json
from kiosk_tui.store import checkpoints as package
from kiosk_tui.store.atomic import replace_file
from kiosk_tui.store.checkpoints import Change, Checkpoints, Mark, contents, tree

COMMIT = "git init -q && git add -A && git -c user.name=a -c user.email=a@b commit -qm all"


class Project:
    """`user` runs a command between calls; `agent` and `edit` are calls."""

    def __init__(self, root, store):
        self.root, self.store = root, store
        self.checkpoints = Checkpoints(root, store)
        self.changes = []

    def user(self, command, check=True):
        return subprocess.run(command, shell=True, cwd=self.root, check=check, capture_output=True).stdout

    def agent(self, command, check=True):
        mark = self.checkpoints.before(None)
        self.user(command, check)
        return self.finish(mark)

    def edit(self, name, text):
        path = self.root / name
        mark = self.checkpoints.before([path])
        path.parent.mkdir(parents=True, exist_ok=True)
        replace_file(path, text.encode())
        return self.finish(mark)

    def finish(self, mark):
        delta = self.checkpoints.after(mark)
        self.changes += [Change.from_json(json.loads(to_json(each.to_json()))) for each in delta.changes]
        return delta

    def steps(self):
        return self.checkpoints.plan(self.changes)

    def plan(self):
        return {os.path.relpath(each.path, self.root): f"{each.action} {each.state}" for each in self.steps()}

    def undo(self):
        """Calling it again is the redo. Returns the problems."""
        steps = self.steps()
        self.changes = self.checkpoints.apply(steps)
        return {step.path.name: step.problem for step in steps if step.problem}

    def read(self, name):
        return (self.root / name).read_text()


def picture(folder):
    def content(path):
        return os.readlink(path) if path.is_symlink() else path.is_file() and path.read_bytes()

    return {
        str(path.relative_to(folder)): (path.lstat().st_mode, content(path)) for path in folder.rglob("*")
    }


@pytest.fixture
def project(root, tmp_path):
    return Project(root, tmp_path / "store")


@pytest.fixture
def watched_by_git(monkeypatch):
    """Hand even a small tree to git, which takes only files that are two seconds old."""
    monkeypatch.setattr(tree, "MANY", 1)
    return lambda: time.sleep(2.05)


def test_a_later_edit_by_the_user_is_a_conflict_and_redo_loses_nothing(project):
    project.user("echo one > a; echo two > b")
    start = picture(project.root)
    project.agent("echo agent >> a; rm b; echo three > c")
    project.user("echo user >> a")
    end = picture(project.root)
    assert project.plan() == {"a": "restore conflict", "b": "recreate clean", "c": "delete clean"}
    assert not project.undo()
    assert picture(project.root) == start
    assert set(project.plan().values()) == {"restore clean", "delete clean", "recreate clean"}
    project.undo()
    assert picture(project.root) == end


def test_what_the_user_saves_between_calls_is_not_the_agents(project):
    project.user("echo 1 > a; echo 1 > b; echo 1 > c")
    project.agent("echo 2 > a; echo 2 > c")
    project.user("echo 3 > a; echo 3 > b; echo 1 > c; echo new > d")
    project.agent("echo 4 > a")
    assert project.plan() == {"a": "restore conflict"}


def test_a_file_saved_during_a_slow_first_scan_is_not_the_agents(project, monkeypatch):
    project.user("echo 1 > a")
    put = contents.Contents.put

    def put_while_the_user_saves(self, items):
        put(self, items)
        monkeypatch.setattr(contents.Contents, "put", put)
        project.user("echo 2 > a")

    monkeypatch.setattr(contents.Contents, "put", put_while_the_user_saves)
    monkeypatch.setattr(tree, "SLOW_SECONDS", 0)
    assert not project.agent("true").changes


def test_a_file_saved_after_the_preview_is_left(project):
    project.agent("echo 1 > a")
    steps = project.steps()
    project.user("echo 2 > a")
    assert project.checkpoints.apply(steps) == []
    assert (steps[0].problem, project.read("a")) == ("it changed after the preview", "2\n")


def test_a_sibling_folder_and_the_repository_are_left_alone(root, tmp_path):
    repository = Project(root, tmp_path / "unused")
    repository.user(f"mkdir web api; echo 1 > web/a; echo 1 > api/a; echo '*.log' > .gitignore; {COMMIT}")
    project = Project(root / "web", tmp_path / "store")
    history = picture(root / ".git")
    delta = project.agent("echo 2 > a; echo 2 > ../api/a; echo 2 > run.log")
    assert delta.uncovered == ["run.log (ignored)"]
    for expected in "1\n", "2\n":
        project.undo()
        assert (project.read("a"), project.read("../api/a")) == (expected, "2\n")
    assert picture(root / ".git") == history


@pytest.mark.parametrize("command", ["echo 2 > a; rm b; mkdir d; echo 3 > d/c", "mkdir d; touch c"])
def test_with_the_store_removed_nothing_is_touched(project, command):
    project.user("echo 1 > a; echo 1 > b")
    project.agent(command)
    end, planned = picture(project.root), project.steps()
    shutil.rmtree(project.store)
    assert {step.state for step in project.steps()} == {"missing"}
    assert project.checkpoints.apply(planned) == []
    assert project.undo()
    assert picture(project.root) == end


def test_a_store_that_was_removed_is_filled_again_but_justifies_no_deletion(project):
    project.user("echo 1 > a; echo 2 > b")
    project.agent("gzip a")
    shutil.rmtree(project.store)
    project.agent("rm b")
    assert project.plan() == {"a": "recreate missing", "a.gz": "delete missing", "b": "recreate clean"}


def test_a_damaged_snapshot_is_never_written(project):
    project.user("echo 1 > a")
    project.agent("mv a b")
    with closing(sqlite3.connect(project.store / "contents.sqlite")) as database, database:
        database.execute("UPDATE contents SET data = x'00'")
    assert project.undo().keys() == {"a", "b"}
    assert os.listdir(project.root) == ["b"]


def test_links_and_modes_survive_an_undo_of_edits(project):
    project.user("echo 1 > real; ln -s real link; echo 1 > a; ln a b; chmod 755 real; chmod 600 a")
    start = picture(project.root)
    project.edit("link", "2")
    project.edit("a", "2")
    project.agent("echo 3 >> b")
    assert set(project.plan().values()) == {"restore clean"}
    project.undo()
    assert picture(project.root) == start
    assert (project.root / "a").samefile(project.root / "b")


@pytest.mark.parametrize("commands", [["ln -f ../other a"], ["cp ../other a", "ln -f ../other a"]])
def test_undo_does_not_write_into_a_file_that_a_command_linked_to(project, commands):
    project.user("echo mine > a; echo other > ../other")
    for command in commands:
        project.agent(command)
    project.undo()
    assert (project.read("a"), project.read("../other")) == ("mine\n", "other\n")


def test_nothing_is_written_through_a_folder_that_became_a_link(project):
    project.user("mkdir d ../other; echo 1 > d/a; echo theirs | tee ../other/a ../other/b")
    other = picture(project.root.parent / "other")
    project.agent("echo 2 > d/a; echo 2 > d/b")
    project.user("rm -r d; ln -s ../other d")
    assert project.plan() == {"d/a": "recreate conflict"}
    assert project.undo() == {"a": "a folder above it has become a link"}
    assert picture(project.root.parent / "other") == other


def test_an_edit_is_covered_when_ignored_or_outside_and_its_folders_go(project):
    project.user("echo .env > .gitignore; echo 1 > .env; echo 1 > ../outside")
    start = picture(project.root)
    for name in ".env", "../outside", "new/deep/file":
        assert not project.edit(name, "2").uncovered
    project.undo()
    assert (picture(project.root), project.read("../outside")) == (start, "1\n")


def test_a_new_folder_stays_if_the_user_put_something_in_it(project):
    project.agent("mkdir -p d/e d/f; touch d/e/a")
    project.user("touch d/f/mine")
    assert not project.undo()
    assert picture(project.root).keys() == {"d", "d/f", "d/f/mine"}


def test_becoming_ignored_or_not_is_neither_deletion_nor_creation(project):
    project.user("mkdir src out; touch src/a out/a a.log a.txt; printf 'out\\n*.log\\n' > .gitignore")
    delta = project.agent("printf 'src\\n*.txt\\n' > .gitignore")
    assert (project.plan(), delta.uncovered) == ({".gitignore": "restore clean"}, [])
    project.agent("rm src/a out/a")
    assert project.plan().keys() == {".gitignore", "src/a", "out/a"}


def test_what_cannot_be_undone_is_listed(project):
    project.user(
        "echo '*.db' > .gitignore; echo 1 > a.db; echo 1 > b.db; truncate -s 11M big; mkdir node_modules"
    )
    delta = project.agent("echo 2 >> a.db; echo >> big; mkfifo pipe; touch node_modules/x; git init -q")
    assert not delta.changes
    assert delta.uncovered == [
        ".git (version control data)",
        "a.db (ignored)",
        "big (too large)",
        "node_modules (ignored)",
        "pipe (not a regular file)",
    ]
    assert project.agent("touch $(seq -f %g.db 25)").uncovered[-1] == "5 more files"


def test_a_file_moved_out_of_an_ignored_place_is_not_deleted_unasked(project):
    project.user("echo .env > .gitignore; echo secret > .env; echo 1 > a; touch -t 202001010000 .env a")
    project.agent("mv .env settings; mv a b")
    assert project.plan() == {"settings": "delete uncertain", "a": "recreate clean", "b": "delete clean"}


def test_a_file_that_is_too_large_to_save_is_not_overwritten(project):
    project.agent("echo 1 > a")
    project.user("truncate -s 65M a")
    assert project.plan() == {"a": "delete conflict"}
    assert "too large" in project.undo()["a"]


def test_tracked_files_and_nested_repositories_are_covered_whatever_is_ignored(project):
    project.user(f"mkdir lib; echo 1 > lib/a; {COMMIT}; printf 'lib\\n*.txt\\n' > .gitignore")
    project.user(f"mkdir inner; cd inner; echo 1 > a.txt; {COMMIT}")
    delta = project.agent("rm lib/a inner/a.txt; touch lib/new")
    assert (project.plan().keys(), delta.uncovered) == ({"lib/a", "inner/a.txt"}, ["lib/new (ignored)"])


def test_ignore_files_are_read_as_git_reads_them(project):
    patterns = (
        "# note|*.o|!keep.o|/top|out/|a/**/z|b/*|!b/in|\\#x|\\!y|s\\ |t  |[0-3]n|q?|**/e/f|{u,v}|w/**|["
    )
    names = ["x.o", "keep.o", "top", "out", "z", "in", "#x", "!y", "s ", "t", "2n", "5n", "qq", "f", "{u,v}"]
    folders = ["", "a/", "a/m/", "b/", "b/c/", "d/", "d/e/", "m/out/", "w/", "w/k/"]
    for folder in folders:
        (project.root / folder).mkdir(parents=True, exist_ok=True)
    (project.root / ".gitignore").write_text("\ufeff" + patterns.replace("|", "\r\n"))
    project.user("git init -q; echo 5n > .git/info/exclude; printf '!x.o\\n/z\\n' > d/.gitignore")
    mark = project.checkpoints.before(None)
    for folder in folders:
        for name in names:
            (project.root / folder / name).touch()
    project.finish(mark)
    listed = project.user("git ls-files -oz --exclude-standard").decode().split("\0")[:-1]
    assert project.plan().keys() == {name for name in listed if ".gitignore" not in name}


def test_git_misses_no_change_and_runs_nothing_of_the_projects(project, watched_by_git, monkeypatch):
    project.user(
        f"mkdir d e; for f in a b c f g d/a e/a; do printf '1\\r\\n' > $f; done; ln -s a l; {COMMIT}"
    )
    trap = f"touch {project.root.parent}/ran; cat"
    for name in "core.fsmonitor", "filter.x.clean":
        project.user(f"git config {name} '{trap}'; git config --global {name} '{trap}'")
    project.user("echo '* text filter=x' > .gitattributes; printf '2\\r\\n' > e/a; touch -r d/a e/a")
    start = picture(project.root)
    watched_by_git()
    project.agent("true")
    looked_at, stamp_of = set(), tree.stamp_of
    monkeypatch.setattr(tree, "stamp_of", lambda path: looked_at.add(path) or stamp_of(path))
    project.agent("cp -p a ../t; printf '2\\r\\n' > a; touch -r ../t a; chmod 640 b; rm c; ln -sf b l")
    project.agent("mv d x; mv e d; mv x e; rm f; mkdir f; touch f/a")
    assert str(project.root / "g") not in looked_at
    assert project.plan().keys() == {"a", "b", "c", "l", "d/a", "e/a", "f", "f/a"}
    project.undo()
    assert picture(project.root) == start
    assert not (project.root.parent / "ran").exists()
    (project.store / "git/HEAD").write_text("broken")
    assert [change.path.name for change in project.agent("rm g; touch a; echo 3 > b").changes] == ["b", "g"]


def test_no_git_program_is_needed_and_the_projects_own_is_not_run(project, monkeypatch):
    project.user(
        "mkdir bin .git; printf '#!/bin/sh\\n: > ran' > bin/git; chmod +x bin/git; echo x > .gitignore"
    )
    monkeypatch.setenv("PATH", str(project.root / "bin"))
    project.agent("echo 1 > a; echo 1 > x")
    assert project.plan() == {"a": "delete clean"}


def test_changes_of_the_same_size_in_quick_succession_are_all_seen(project):
    for n in range(10, 60):
        mark = project.checkpoints.before(None)
        (project.root / "a").write_text(str(n))
        assert len(project.finish(mark).changes) == 1


def test_a_later_launch_sees_what_changed_while_kiosk_was_closed(project):
    project.user("echo 1 > a; echo 2 > b; sleep 0.06")
    project.agent("true")
    project.user("cp -p a ../t; echo 3 > a; touch -r ../t a")
    start, later = picture(project.root), Project(project.root, project.store)
    later.agent("rm a b")
    later.undo()
    assert picture(project.root) == start


def test_a_long_command_is_uncertain(project, monkeypatch):
    monkeypatch.setattr(package, "LONG_SECONDS", 0)
    project.agent("touch a")
    assert project.plan() == {"a": "delete uncertain"}


def test_overlapping_calls_report_each_change_once(project):
    project.user("echo 1 > a")
    background = project.checkpoints.before(None)
    project.edit("a", "2")
    project.agent("echo 3 > a; touch b")
    project.user("touch c")
    assert [change.path.name for change in project.finish(background).changes] == ["c"]
    assert not project.finish(background).changes
    assert project.plan()["a"] == "restore clean"


def test_a_rename_that_changes_only_letter_case_is_not_undone_by_a_bare_deletion(project):
    project.user("echo 1 > a")
    project.agent("mv a A")
    if not (project.root / "a").exists():
        project.user("ln A a")  # both names lead to the file, as on macOS
    assert project.plan() == {"a": "recreate clean", "A": "delete clean"}
    assert not project.undo()
    assert os.listdir(project.root) == ["a"]


@pytest.mark.skipif(sys.platform == "darwin", reason="its names are always UTF-8")
def test_a_name_that_is_not_utf8_survives_the_journal(project):
    project.agent("touch \"$(printf 'a\\377\\nb')\"")
    assert project.plan() == {"a\udcff\nb": "delete clean"}


def test_the_stored_form_of_a_change_is_stable(project):
    project.user("printf abc > a; chmod 644 a")
    (change,) = project.agent("rm a").changes
    before = ["file", 0o644, "ba7816bf8f01cfea414140de5dae2223"]
    assert change.to_json() == {"path": str(project.root / "a"), "before": before, "after": None}


def test_diffs_run_back_for_a_step_and_forward_for_the_conversation(project):
    project.user("echo 1 > a; printf 'x\\0y' > b; echo 1 > same")
    project.agent("echo 2 > a; echo >> b; mkdir d; echo new > d/c; echo 2 > same")
    project.user("echo 3 > a; echo 1 > same")
    assert project.checkpoints.diff(project.steps()[0]) == "@@ -1,1 +1,1 @@\n-3\n+1\n"
    assert [(path.name, text) for path, text in project.checkpoints.net_diffs(project.changes)] == [
        ("a", "@@ -1,1 +1,1 @@\n-1\n+3\n"),
        ("b", ""),
        ("c", "@@ -0,0 +1,1 @@\n+new\n"),
    ]
    shutil.rmtree(project.store)
    assert "no longer stored" in project.checkpoints.net_diffs(project.changes)[0][1]


@pytest.mark.parametrize(
    ("crash", "late", "expected"),
    [
        ("printf NE 1<> a", False, "old text"),
        ("printf NE 1<> a", True, "NEd text"),
        ("printf NEW > a", False, "NEW"),
        ("rm a; printf 'another file' > a", False, "another file"),
    ],
)
def test_repair_restores_only_a_half_written_hard_link(project, crash, late, expected):
    project.user("printf 'old text' > a; ln a b")
    mark = Mark.from_json(json.loads(to_json(project.checkpoints.before([project.root / "a"]).to_json())))
    mark.time -= late * 60 * 10**9
    project.user(crash)
    repaired = Checkpoints(project.root, project.store).repair(mark)
    assert (project.read("a"), repaired) == (expected, [project.root / "a"] * (expected == "old text"))


@pytest.mark.parametrize(("limit", "words"), [("MAX_ENTRIES", "files and folders"), ("MAX_BYTES", "GB")])
def test_a_tree_past_a_limit_is_refused_but_edits_are_covered(project, monkeypatch, limit, words):
    project.user("for f in $(seq 9); do echo 1 > $f; done")
    monkeypatch.setattr(tree, limit, 5)
    delta = project.agent("rm 1")
    assert not delta.changes and words in delta.uncovered[0]
    assert project.edit("2", "new").changes


def test_the_home_folder_is_refused(home, tmp_path):
    assert "home" in Project(home, tmp_path / "store").agent("touch a").uncovered[0]


def test_files_that_were_not_read_in_time_are_listed_and_read_later(project, monkeypatch):
    project.user("echo 1 > a; head -c 99999 /dev/zero > b; sleep 0.06")
    monkeypatch.setattr(tree, "READ_SECONDS", 0)
    assert project.agent("echo >> b").uncovered == ["b (not saved in time)"]
    monkeypatch.setattr(tree, "READ_SECONDS", 5)
    assert project.agent("rm b").changes


def test_an_unusable_store_is_reported_and_stops_an_undo(project):
    project.agent("touch a")
    steps = project.steps()
    (project.store / "contents.sqlite").write_text("not a database" * 99)
    project.checkpoints.prune()
    for delta in project.agent("touch b"), project.edit("a", "1"):
        assert not delta.changes and str(project.store) in delta.uncovered[0]
    project.user(": > a")
    with pytest.raises(KioskError, match="remove it"):
        project.checkpoints.apply(steps)
    assert (project.root / "a").exists()


def test_the_store_is_private_and_never_a_change_itself(root):
    project = Project(root, root / "store")
    project.agent("touch a")
    assert project.plan() == {"a": "delete clean"}
    assert stat.S_IMODE(project.store.stat().st_mode) == 0o700


def test_folders_that_a_command_locked_are_put_back(project):
    project.user("mkdir d; echo 1 > d/a")
    start = picture(project.root)
    project.agent("echo 2 > d/a; mkdir e; touch e/a; chmod 444 d/a; chmod 555 d e")
    assert not project.undo()
    assert picture(project.root) == start


def test_pruning_drops_the_oldest_and_a_running_kiosk_saves_again_what_it_needs(project, monkeypatch):
    for name in "abc":
        project.agent(f"head -c 100000 /dev/urandom > {name}")
    project.agent("rm a")
    project.checkpoints.prune()
    assert project.checkpoints.plan(project.changes[-1:])[0].state == "clean"
    monkeypatch.setattr(contents, "MAX_BYTES", 200_000)
    Checkpoints(project.root, project.store).prune()
    assert (project.store / "contents.sqlite").stat().st_size < 200_000
    assert project.checkpoints.plan(project.changes[-1:])[0].state == "missing"
    project.changes = []
    project.agent("rm b c")
    assert set(project.plan().values()) == {"recreate clean"}
    monkeypatch.setattr(contents, "MAX_BYTES", 10**9)
    monkeypatch.setattr(contents, "MAX_DAYS", 0)
    project.checkpoints.prune()
    assert set(project.plan().values()) == {"recreate missing"}


def test_two_processes_share_a_store(project):
    script = """if True:
        import sys, pathlib
        from kiosk_tui.store.checkpoints import Checkpoints
        root, store = map(pathlib.Path, sys.argv[1:])
        checkpoints, changes = Checkpoints(root, store), []
        for n in range(20):
            mark = checkpoints.before(None)
            (root / "a").write_text(f"{root} {n}")
            delta = checkpoints.after(mark)
            assert not delta.uncovered, delta
            changes += delta.changes
            checkpoints.prune()
        checkpoints.apply(checkpoints.plan(changes))
    """
    project.user("mkdir x y; echo x > x/a; echo y > y/a")
    start = picture(project.root)
    runs = [subprocess.Popen([sys.executable, "-c", script, project.root / x, project.store]) for x in "xy"]
    assert [run.wait() for run in runs] == [0, 0]
    assert picture(project.root) == start


COMMANDS = [
    "printf '{n}\\r\\n\\0\\377' > {a}",
    "echo {n} > {a}",
    "echo {n} >> {a}",
    ": > {a}",
    "rm -rf {a}",
    "rm -rf {a}; mkdir -p {a}; echo {n} > {a}/a",
    "rm -rf {a}; ln -s {b} {a}",
    "mkdir -p {a}",
    "mv {a} {b}",
    "cp -p {a} {b}",
    "test -f {a} && ! test -h {a} && ln -f {a} {b}",
    "chmod {mode} {a}",
]


@pytest.mark.parametrize("seed", range(30, 30 + int(os.environ.get("SEEDS", 15))))
def test_random_commands_are_undone_and_redone_byte_for_byte(project, seed):
    chance = random.Random(seed)

    def commands(count):
        def path():
            return "/".join(chance.choices(["a", "b", "c\\ é"], k=chance.choice([1, 1, 2, 2, 3])))

        return "; ".join(
            chance.choice(COMMANDS).format(
                a=path(), b=path(), n=chance.randrange(1000, 9999), mode=chance.choice([700, 750, 755])
            )
            for _ in range(count)
        )

    project.user("mkdir -p a/a b; echo 1 | tee a/b b/a a/a/a; " + commands(12), check=False)
    pictures, starts = [], []
    for _ in range(6):
        pictures.append(picture(project.root))
        starts.append(len(project.changes))
        assert not project.agent(commands(5), check=False).uncovered
    end, changes = picture(project.root), project.changes
    turn = chance.randrange(6)
    project.changes = changes[starts[turn] :]
    for expected in pictures[turn], end, pictures[turn]:
        assert {step.state for step in project.steps()} <= {"clean"}
        assert not project.undo()
        assert picture(project.root) == expected
