import random

import pytest

from kiosk_tui.ui.draw.chunks import HARD_LINES, Splitter, split
from kiosk_tui.ui.draw.code import draw_diff
from kiosk_tui.ui.draw.entries import Prose
from kiosk_tui.ui.draw.lines import PLAIN, fit, width_of, wrap
from kiosk_tui.ui.draw.scroll import Scroll
from kiosk_tui.ui.theme import Palette

PALETTE = Palette("dark")
PIECES = [
    "# Title\n", "word ", "**bold** ", "`code` ", "\n", "\n\n", "- item\n", "  - inner\n", "1. one\n",
    "> quote\n", "```python\n", "```\n", "~~~\n", "def f(): pass\n", "| a | b |\n|---|--:|\n", "| 1 | 2 |\n",
    "漢字", "👩‍💻", "\t", "\r\n", "[x](y)", "<b>", "---\n", "    ", "é", "\x1b[2J", "x" * 90,
]  # fmt: skip


def texts(lines):
    return ["".join(text for text, _ in line).rstrip() for line in lines]


def drawn(markdown, width=40):
    scroll = Scroll(PALETTE)
    scroll.show([Prose(*chunk) for chunk in split(markdown)])
    return scroll.view(width, 10_000)


@pytest.mark.parametrize("seed", range(40))
def test_streamed_markdown_ends_as_the_same_text_drawn_whole_and_fits(seed):
    rng = random.Random(seed)
    text = "".join(rng.choices(PIECES, k=80))
    splitter, chunks, at = Splitter(), [], 0
    while at < len(text):
        chunks += splitter.feed(text[at : (at := at + rng.randrange(1, 20))])
        splitter.rest()
    assert chunks + splitter.rest() == split(text)
    width = rng.randrange(24, 80)
    assert max(map(width_of, drawn(text, width))) <= width


def test_the_kinds_of_block():
    markdown = "## Plan\nSee [docs](http://d) and <b>.\n\n1. one\n   - inner\n2. two\n\n"
    markdown += "| a | b |\n|---|--:|\n| long | 22 |\n"
    assert texts(drawn(markdown)) == [
        "Plan", "", "See docs (http://d) and <b>.", "", "1. one", "   • inner", "2. two", "",
        "a    │  b", "─────┼───", "long │ 22",
    ]  # fmt: skip


@pytest.mark.parametrize(
    "block", ["```py\n" + "x = 1\n" * 999, "- item\n" * 999, "a | b\n-|-\n" + "x | y\n" * 999]
)
def test_a_huge_block_is_frozen_in_pieces_and_loses_nothing(block):
    assert max(chunk.source.count("\n") for chunk in split(block)) <= HARD_LINES + 1
    assert sum("x" in line or "item" in line for line in texts(drawn(block))) == 999


def test_code_is_highlighted_only_when_its_language_is_named():
    keyword = PALETTE["keyword"].color
    assert keyword in [style.color for _, style in drawn("```python\nimport os\n```")[0]]
    assert keyword not in [style.color for _, style in drawn("```\nimport os\n```")[0]]


@pytest.mark.parametrize("seed", range(10))
def test_wrapping_at_the_edge_drops_nothing(seed):
    rng = random.Random(seed)
    spans = [("".join(rng.choices("ab 漢é🙂", k=rng.randrange(30))), PLAIN) for _ in range(8)]
    lines = wrap(spans, width := rng.randrange(2, 20), words=False)
    assert "".join(text for line in lines for text, _ in line) == "".join(text for text, _ in spans)
    assert max(map(width_of, lines)) <= width == width_of(fit(spans, width))


def test_a_diff_has_the_line_numbers_of_both_sides():
    lines = draw_diff("@@ -9,2 +9,3 @@\n same\n-old\n+new\n+more\n", "a.py", 30, PALETTE)
    assert texts(lines) == [" 9   same", "10 - old", "10 + new", "11 + more"]
