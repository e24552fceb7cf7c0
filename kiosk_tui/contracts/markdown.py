"""Parsing the model's Markdown."""

from functools import cache
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from markdown_it import MarkdownIt


class CodeBlock(NamedTuple):
    code: str
    language: str
    lines: range  # of the source, from its opening fence
    indent: int


@cache
def parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    # A reference definition would vanish from the screen, since its users are in other chunks.
    return (
        MarkdownIt("commonmark", {"html": False, "maxNesting": 100})
        .enable(["table", "strikethrough"])
        .disable("reference")
    )


def code_blocks(source: str) -> list[CodeBlock]:
    lines = source.replace("\r\n", "\n").replace("\r", "\n").split("\n")
    return [
        CodeBlock(
            token.content.removesuffix("\n"),
            token.info.strip(),
            range(*token.map),
            lines[token.map[0]].find(token.markup),
        )
        for token in parser().parse(source)
        if token.type == "fence" and token.map
    ]
