import asyncio
import shutil
import threading

import pytest
import watchfiles

from kiosk_tui.project import watcher
from kiosk_tui.project.instructions import Instructions


class Screen:
    """Shows the instructions as of each report, as the engine does."""

    def __init__(self, root):
        self.instructions = Instructions(root, trusted=True, may_read=lambda path: True)
        self.instructions.refresh()
        self.shown = []
        self.drawn = asyncio.Event()
        self.watcher = watcher.Watcher(self.instructions.folders, self.changed)

    def changed(self):
        self.shown.append([file.text for file in self.instructions.refresh()])
        self.drawn.set()

    async def shows(self, *texts):
        async with asyncio.timeout(10):
            while self.shown[-1:] != [list(texts)]:
                self.drawn.clear()
                await self.drawn.wait()


@pytest.fixture
async def screen(root):
    screen = Screen(root)
    screen.watcher.start()
    yield screen
    await screen.watcher.close()
    assert "watcher" not in [thread.name for thread in threading.enumerate()]


async def test_creation_saving_and_deletion_are_reported(root, write, screen):
    await screen.shows()
    path = write("CLAUDE.md", "one")
    await screen.shows("one")
    write("draft", "two").replace(path)
    await screen.shows("two")
    path.unlink()
    await screen.shows()


async def test_a_new_rules_folder_is_followed_even_when_it_is_replaced(root, write, screen):
    await screen.shows()
    for text in ("created", "edited"):
        write(".claude/rules/deep/a.md", text)
        await screen.shows(text)
    shutil.rmtree(root / ".claude")
    for text in ("replaced", "edited again", "and again"):
        write(".claude/rules/deep/a.md", text)
        await screen.shows(text)


async def test_a_links_target_and_an_import_that_appears_are_followed(root, home, write, screen):
    (root / "CLAUDE.md").symlink_to(write(home / "shared/a.md", "one"))
    await screen.shows("one")
    write(home / "shared/a.md", "@docs/new/b.md")
    await screen.shows("@docs/new/b.md")
    write("docs/new/b.md", "imported")
    await screen.shows("@docs/new/b.md", "imported")


async def test_a_touched_folder_is_watched_after_an_update(root, write, screen):
    screen.instructions.touch([write("db/a.sql", "")])
    screen.instructions.refresh()
    screen.watcher.update()
    for text in ("one", "two"):
        write("db/CLAUDE.md", text)
        await screen.shows(text)


@pytest.mark.parametrize("begin", [lambda path: path.write_text(""), lambda path: path.rename(f"{path}~")])
async def test_a_slow_save_is_not_taken_for_a_deletion(root, write, monkeypatch, begin):
    monkeypatch.setattr(watcher, "SAVE_SECONDS", 10)
    path = write("CLAUDE.md", "old")
    screen = Screen(root)
    screen.watcher.start()
    await screen.shows("old")
    begin(path)
    await asyncio.sleep(0.2)  # the editor's own delay
    path.write_text("new")
    await screen.shows("new")
    await screen.watcher.close()
    assert [] not in screen.shown


async def test_changes_are_still_reported_during_and_after_a_flood(root, write, screen):
    await screen.shows()
    for number in range(5 * watcher.FLOOD):
        (root / str(number)).touch()
    for text in ("one", "two"):
        write("CLAUDE.md", text)
        await screen.shows(text)


async def test_changes_are_still_reported_when_the_system_has_no_watches_left(root, write, monkeypatch):
    def exhausted(*paths, **options):
        raise OSError("OS file watch limit reached")

    monkeypatch.setattr(watchfiles, "watch", exhausted)
    screen = Screen(root)
    screen.watcher.start()
    await screen.shows()
    write("CLAUDE.md", "one")
    await screen.shows("one")
    await screen.watcher.close()
