import random
import re

from kiosk_tui.contracts.diffs import unified


def patched(before, diff):
    old, new, position = before.splitlines(True), [], 0
    for row in re.sub(r"\n\\ No newline at end of file\n", "\0", diff).replace("\n", "\n\0").split("\0")[:-1]:
        if header := re.match(r"@@ -(\d+),(\d+)", row):
            start = int(header[1]) - (header[2] != "0")
            new += old[position:start]
            position = start
            continue
        if row[0] != "+":
            assert old[position] == row[1:]
            position += 1
        if row[0] != "-":
            new.append(row[1:])
    return "".join(new + old[position:])


def test_a_diff_turns_the_old_text_into_the_new():
    chance = random.Random(3)
    for size in [0, 1, 5, 40] * 40 + [3_000] * 5:
        old = [f"{chance.randrange(size)}\n" for _ in range(size)]
        new = old.copy()
        for _ in range(chance.randrange(8)):
            at = chance.randint(0, len(new))
            new[at : at + chance.randrange(4)] = ["new\n"] * chance.randrange(4)
        before, after = "".join(old) + chance.choice(["", "x"]), "".join(new) + chance.choice(["", "x"])
        assert patched(before, unified(before, after)[0]) == after


def test_changes_far_apart_in_a_huge_file_are_small_hunks():
    middle = "".join(f"{number}\n" for number in range(100_000))
    diff, summary = unified(f"a\n{middle}b\n", f"A\nA\n{middle}")
    assert (summary, diff.count("\n")) == ("+2 -2", 12)


def test_a_huge_rewrite_shows_both_sides_and_says_what_it_leaves_out():
    diff, summary = unified("old\n" * 50_000, "new\n" * 50_000)
    assert diff.count("-old\n") == diff.count("+new\n") == 5_000
    assert "\\ 45,000 more lines removed" in diff and summary == "large change"


def test_a_change_deep_in_a_long_line_is_shown():
    diff, _ = unified("x" * 50_000 + "old" + "y" * 50_000, "x" * 50_000 + "new" + "y" * 50_000)
    assert "xoldy" in diff and "xnewy" in diff and len(diff) < 21_000
