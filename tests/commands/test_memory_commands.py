import re

import pytest

import kiosk_tui.commands.memory  # noqa: F401
from kiosk_tui.contracts.errors import KioskError
from kiosk_tui.project.memory import memory_folder
from tests.harness import sent, until, write


@pytest.fixture
async def driver(root, kiosk):
    """A host whose user picks the last choice, and whose editor adds a line."""
    write(root, "CLAUDE.md", "Be brief. @docs/style.md")
    write(root, "docs/style.md", "x" * 1000)
    write(root, ".claude/rules/sql.md", "---\npaths: db/**/*.sql\n---\nNo SELECT *")
    write(root, ".claude/rules/binary.md", "not\0text\0\0at all")
    write(root, "db/CLAUDE.md", "Migrations are final.")
    driver = await kiosk()
    driver.edited = []

    async def choose(title, choices):
        driver.offered = [choice.label for choice in choices]
        return len(choices) - 1

    async def edit_file(path):
        driver.edited.append(path)
        with path.open("a") as file:
            file.write("\nEdited.")

    driver.choose, driver.edit_file = choose, edit_file
    return driver


def in_force(driver):
    return {file.label: file.text for file in driver.window.instructions.values()}


async def test_each_file_is_listed_as_loaded_waiting_or_broken(driver):
    shown = re.sub(" +", " ", await driver.command("/memory"))
    assert "2 loaded docs/style.md 0.4k imported by CLAUDE.md" in shown
    assert "3 waiting .claude/rules/sql.md 5 for db/**/*.sql" in shown
    assert "4 broken .claude/rules/binary.md" in shown and "binary.md:1: this is not text" in shown
    assert "memory is in ~/.claude/projects/" in shown


async def test_a_path_is_explained_without_loading_anything(driver, root):
    shown = re.sub(" +", " ", await driver.command("/memory db/new.sql"))
    assert "waiting .claude/rules/sql.md" in shown and "waiting db/CLAUDE.md" in shown
    assert "style.md" not in shown
    driver.session.briefing.sync()
    assert list(in_force(driver)) == ["CLAUDE.md", "docs/style.md"]
    driver.session.briefing.brings_news([root / "db/other.sql"])
    assert re.search(r"loaded +db/CLAUDE.md", await driver.command("/memory @db/new.sql"))
    assert "always apply" in await driver.command("/memory README.md")


async def test_a_file_is_edited_by_number_name_or_choice_and_is_then_in_force(driver, root, home):
    for which in ("4", "SQL", "claude.md", ""):
        await driver.command(f"/memory edit {which}")
    rules = root / ".claude/rules"
    assert driver.edited == [
        rules / "binary.md",
        rules / "sql.md",
        root / "CLAUDE.md",
        home / ".claude/CLAUDE.md",
    ]
    assert driver.offered.count("CLAUDE.md") == 1
    assert in_force(driver)["~/.claude/CLAUDE.md"] == "Edited."
    with pytest.raises(KioskError, match="No instruction file is called 9"):
        await driver.command("/memory edit 9")


async def test_a_first_memory_shows_without_a_request(driver, root):
    driver.session.briefing.watch()
    write(memory_folder(driver.workbench.settings, root), "MEMORY.md", "Likes tabs")
    await until(lambda: "Likes tabs" in in_force(driver).values())


async def test_init_asks_for_a_draft_with_the_users_wishes(serve, kiosk):
    server = serve([])
    await (await kiosk()).command("/init in French")
    assert re.search(r"Write this project's CLAUDE.md.*in French", sent(server.exchanges[0]))
