"""The structure of a shell command, from tree-sitter.

The grammar forgives much that bash reads otherwise, so every character between its nodes is checked, and
whatever is not recognised raises `Unclear`.
"""

import re
from dataclasses import dataclass, field
from functools import cache
from itertools import pairwise
from typing import TYPE_CHECKING

from kiosk_tui.permissions.parts import Span, Unclear

if TYPE_CHECKING:
    from tree_sitter import Language, Node

SIMPLE = (
    "command", "declaration_command", "unset_command", "test_command", "variable_assignment",
    "variable_assignments",
)  # fmt: skip
STATEMENTS = (
    *SIMPLE, "list", "pipeline", "redirected_statement", "negated_command", "subshell", "compound_statement",
    "if_statement", "for_statement", "while_statement", "case_statement", "function_definition",
)  # fmt: skip
CLAUSES = ("do_group", "elif_clause", "else_clause", "case_item")
_GAP = re.compile(r"(?:[ \t\n]|(?<=[ \t\n])\\\n|\\\n(?=[ \t]))*")
_PUNCTUATION = (";", "&", "&&", "||", "|", "|&", "(", ")", ";;", "$(", "<(", ">(", "`")
_END_OF_STATEMENT = re.compile(r"(?:[ \t]|\\\n)*(?:[;\n)`#]|&(?![&>])|\Z)")
_DOCUMENT = re.compile(r"""0?<<(-?)[ \t]*(?:(['"])([\w.-]+)\2|(\\?)([\w.-]+))(?=[ \t\n])""", re.ASCII)


@dataclass(slots=True)
class Unit:
    """One command of a pipeline."""

    node: "Node"
    redirects: list["Node"] = field(default_factory=list)
    stretches: list[Span] = field(default_factory=list)  # where its words are, if it is a simple command


@dataclass(slots=True)
class Pipeline:
    operator: str  # the `&&` or `||` before it
    negated: bool = False
    units: list[Unit] = field(default_factory=list)


@cache
def _language() -> "Language":
    import tree_sitter
    import tree_sitter_bash

    return tree_sitter.Language(tree_sitter_bash.language())


def _parse(source: str) -> "Node":
    from tree_sitter import Parser

    # One byte a character, so that the nodes' offsets are the source's. The grammar loses a lone dash.
    masked = re.sub(r"[^\0-\x7f]|(?<= )-(?= )", "%", source)
    return Parser(_language()).parse(masked.encode()).root_node


class Tree:
    def __init__(self, source: str) -> None:
        self._root = _parse(source)
        if self._root.has_error:
            # The grammar takes the common `<<EOF 2>&1 |` only in the other order, which means the same.
            source = re.sub(r"""(?<= )(<<-? ?['"]?\w+['"]?) 2>&1(?= \|)""", r"2>&1 \1", source)
            self._root = _parse(source)
        self.source = source

    def top(self) -> list["Node"]:
        root = self._root
        outside = (self.source[: root.start_byte], self.source[root.end_byte :])
        if root.has_error or not all(map(_GAP.fullmatch, outside)):
            raise Unclear
        return self.children(root)

    def children(self, node: "Node") -> list["Node"]:
        """The children other than comments, once it is sure that bash divides the text as they do."""
        source, children = self.source, node.children
        edges = [node.start_byte, *(at for child in children for at in child.byte_range), node.end_byte]
        for start, end in zip(edges[::2], edges[1::2], strict=True):
            gap = source[start:end]
            if not _GAP.fullmatch(gap) or (
                node.type == "redirected_statement" and re.search(r"(?<!\\)\n", gap)
            ):
                raise Unclear
        is_chain = node.type in ("list", "pipeline", "redirected_statement", "negated_command")
        for child in children:
            start, end = child.byte_range
            before, after = source[start - 1 : start], source[end : end + 1]
            if child.type == "comment":
                is_sure = before in " \t\n;" and after in "\n" and "\n" not in source[start:end]
            elif child.type in STATEMENTS:
                is_sure = (is_chain or bool(_END_OF_STATEMENT.match(source, end))) and after != "#"
                is_sure &= not source.startswith("((", start)
            elif child.is_named or child.type in _PUNCTUATION:
                is_sure = True
            else:
                is_sure = bool(re.fullmatch(r"[a-z]+|[{}!]", child.type)) and after in " \t\n;&|)<>"
            if not is_sure:
                raise Unclear
        return [child for child in children if child.type != "comment"]

    def pipelines(self, node: "Node") -> list[Pipeline]:
        """The grammar hangs a redirection on a whole chain, so the chain is flattened and grouped anew."""
        pipelines = [Pipeline("&&")]
        for item in self._flatten(node):
            if isinstance(item, Unit):
                pipelines[-1].units.append(item)
            elif item in ("&&", "||"):
                pipelines.append(Pipeline(item))
            elif item == "!":
                pipelines[-1].negated ^= True
        if not all(pipeline.units for pipeline in pipelines):
            raise Unclear
        return pipelines

    def _flatten(self, node: "Node") -> list[Unit | str]:
        if not node.is_named:
            return [node.type]
        if node.type in ("list", "pipeline", "negated_command"):
            children = self.children(node)
            if any(
                one.is_named and "\n" in self.source[one.end_byte : two.start_byte].replace("\\\n", "")
                for one, two in pairwise(children)
            ):
                raise Unclear
            return [item for child in children for item in self._flatten(child)]
        if node.type == "redirected_statement":
            children = self.children(node)
            has_body = not children[0].type.endswith("_redirect")
            items: list[Unit | str] = self._flatten(children[0]) if has_body else [Unit(children[0])]
            for child in children[has_body:]:
                self._attach(child, items)
            return items
        if node.type not in STATEMENTS:
            raise Unclear
        items = [unit := Unit(node)]
        if node.type in SIMPLE:
            redirects = [child for child in node.children if child.type.endswith("_redirect")]
            edges = [node.start_byte, *(at for child in redirects for at in child.byte_range), node.end_byte]
            unit.stretches = list(zip(edges[::2], edges[1::2], strict=True))
            for child in redirects:
                self._attach(child, items)
        return items

    def _attach(self, redirect: "Node", items: list[Unit | str]) -> None:
        """Give a redirection to the last command. A here-document holds the rest of its line."""
        unit = items[-1]
        if not isinstance(unit, Unit) or not redirect.type.endswith("_redirect"):
            raise Unclear
        unit.redirects.append(redirect)
        if redirect.type == "heredoc_redirect":
            for child in self._rest_of_line(redirect):
                if child.type.endswith("_redirect"):
                    self._attach(child, items)
                else:
                    items += self._flatten(child)

    def _rest_of_line(self, redirect: "Node") -> list["Node"]:
        marker = _DOCUMENT.match(self.source, redirect.start_byte)
        if not marker:
            raise Unclear
        at, rest = marker.end(), []
        for child in redirect.children:
            if child.end_byte > marker.end() and child.type not in ("heredoc_body", "heredoc_end"):
                if child.start_byte < at or self.source[at : child.start_byte].strip(" \t"):
                    raise Unclear
                at = child.end_byte
                rest.append(child)
        line_end = self.source.find("\n", marker.end())
        if line_end < at or self.source[at:line_end].strip(" \t"):
            raise Unclear
        return rest

    def document(self, redirect: "Node") -> tuple[int, int, bool]:
        """Where a here-document's body starts and ends, and whether the shell expands it."""
        source, marker = self.source, _DOCUMENT.match(self.source, redirect.start_byte)
        assert marker  # `pipelines` has checked it
        start = source.index("\n", marker.end()) + 1
        indent = r"\t*" if marker[1] else ""
        last = re.compile(f"^{indent}{re.escape(marker[3] or marker[5])}", re.MULTILINE).search(source, start)
        if not last or last.end() != redirect.end_byte or source[last.end() : last.end() + 1] not in "\n":
            raise Unclear
        expands = not (marker[2] or marker[4])
        if expands and source.endswith("\\\n", start, last.start()):
            raise Unclear
        return start, last.start(), expands

    def substitution(self, opener: Span) -> tuple[list["Node"], int]:
        """The statements inside the `$(`, `<(` or backquote at `opener`, and the position after its end."""
        token = self._root.descendant_for_byte_range(*opener)
        node = token and token.parent
        if not token or not node or not node.type.endswith("_substitution") or token.end_byte != opener[1]:
            raise Unclear
        first, *statements, last = self.children(node)
        inside = self.source[opener[1] : node.end_byte - 1]
        if first != token or (last.type == "`" and re.search(r"[`\\]", inside)):
            raise Unclear
        if not all(statement.type in STATEMENTS or not statement.is_named for statement in statements):
            raise Unclear
        return statements, node.end_byte
