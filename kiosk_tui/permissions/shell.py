"""Splitting a shell command into its parts, following the directory and variables through it."""

import os
import re
import shlex
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import dropwhile
from pathlib import Path
from typing import TYPE_CHECKING

from kiosk_tui.permissions import programs, syntax, tables
from kiosk_tui.permissions.parts import Part, Span, Touch, Unclear, Word
from kiosk_tui.permissions.words import ASSIGNMENT, Reader, State

if TYPE_CHECKING:
    from tree_sitter import Node

MAX_WORDS = 5_000  # after loops and globs are expanded
MAX_STATES = 32  # directories and values that the shell could have at one point
MAX_NESTING = 4  # of scripts inside `sh -c`
States = set[State]
_KEYWORDS = re.compile(
    r"if|then|elif|else|fi|for|while|until|do|done|case|esac|select|function|coproc|[{}!]|\]\]"
)
_REDIRECT = re.compile(r"(\d*)(<<<|&>>?|>[>|&]?|<&?)")


@dataclass
class Analysis:
    parts: list[Part] = field(default_factory=list)
    moves: bool = False  # it may leave the shell in another directory
    words: int = 0
    has_removed: bool = False
    is_stale: bool = False  # a folder or link has been moved, so paths cannot be checked ahead


def analyse(command: str, cwd: Path) -> Analysis:
    analysis = Analysis()
    ends = _Script(command, analysis, 0).run(State(cwd, frozenset({("HOME", str(Path.home()))})))
    analysis.moves = any(state.cwd != cwd for state in ends)
    return analysis


class _Script:
    def __init__(self, source: str, analysis: Analysis, depth: int) -> None:
        self._tree = syntax.Tree(source)
        self._source, self._analysis, self._depth = self._tree.source, analysis, depth
        self._jumps: States = set()  # where `break` and `continue` were reached

    def run(self, state: State) -> States:
        with suppress(Unclear, RecursionError):
            if self._depth <= MAX_NESTING:
                return self._sequence(self._tree.top(), {state})
        self._guess(state)
        self._analysis.parts.append(Part((0, len(self._source)), "unclear", "could not be analysed"))
        return {state}

    def _guess(self, state: State) -> None:
        """A rough split, so that a deny rule still sees what is plain to a person."""
        for piece in re.split(r"[;&|\n()`]|\{ ", self._source.replace("\\\n", ""))[:500]:
            try:
                texts = shlex.split(piece[:1000])
            except ValueError:
                texts = re.sub(r"""['"\\]""", "", piece[:1000]).split()
            span = (0, len(self._source))
            if words := [Word(text, text, span) for text in dropwhile(_KEYWORDS.fullmatch, texts)]:
                part = Part(span)
                programs.examine(part, words, state.cwd, piped=False)
                part.touches = [touch._replace(use="mention") for touch in part.touches if touch.path]
                part.kind = "hidden"
                self._analysis.parts.append(part)
                self._scripts(part, state)

    def _sequence(self, nodes: list["Node"], states: States, *, certain: bool = True) -> States:
        """Unless `certain`, each statement may or may not run."""
        for node, following in zip(nodes, [*nodes[1:], None], strict=False):
            if node.type in syntax.CLAUSES:
                states = states | self._sequence(
                    self._tree.children(node), states, certain=node.type == "do_group"
                )
            elif node.type in syntax.STATEMENTS:
                after = self._chain(node, states)
                if not (following and following.type == "&"):
                    states = after if certain else states | after
            elif node.is_named:
                self._loose_words([node], states)
        return states

    def _chain(self, node: "Node", states: States) -> States:
        """Follow both outcomes of each `&&` and `||`."""
        if len(states) > MAX_STATES:
            raise Unclear
        passed, failed = states, set[State]()
        for pipeline in self._tree.pipelines(node):
            runs, skips = (failed, passed) if pipeline.operator == "||" else (passed, failed)
            good, bad = set[State](), set[State]()
            for state in runs or skips:  # what seems unreachable is judged too
                outcomes = [self._unit(unit, state, piped=i > 0) for i, unit in enumerate(pipeline.units)]
                ok, not_ok = outcomes[0] if len(outcomes) == 1 else ({state}, {state})
                if runs:
                    good |= not_ok if pipeline.negated else ok
                    bad |= ok if pipeline.negated else not_ok
            passed, failed = (good | skips, bad) if pipeline.operator == "||" else (good, bad | skips)
        return passed | failed

    def _unit(self, unit: syntax.Unit, state: State, *, piped: bool) -> tuple[States, States]:
        """The states after success, and after failure."""
        node, reader = unit.node, Reader(self._source, state, self)
        is_test = node.type == "test_command" and self._source.startswith("[[", node.start_byte)
        words: list[Word] = []
        for start, end in unit.stretches:
            assigns = all(ASSIGNMENT.match(word.raw) for word in words)
            words += reader.words(start, end, assigns=assigns, in_test=is_test)
        inputs: list[str | None] = []
        for redirect in unit.redirects:
            words += self._redirect(redirect, reader, state, inputs)
            piped &= "<" not in self._source[redirect.start_byte : redirect.end_byte]
        self.spend(1)
        words.sort(key=lambda word: word.span)
        part = Part((words[0].span[0], words[-1].span[1]) if words else node.byte_range)
        if words:
            programs.examine(part, words, state.cwd, piped=piped)
            program = part.words[0]
            if not unit.stretches or _KEYWORDS.fullmatch(program.raw) or (program.text == "[[") != is_test:
                raise Unclear
            if is_test and (words[-1].raw != "]]" or any(word.raw == "]]" for word in words[:-1])):
                raise Unclear
            part.scripts += inputs if os.path.basename(program.text) in tables.SHELLS else []
        self._add(part, reader)
        self._scripts(part, state)
        if words:
            passed, failed = self._after(part, words, state)
        else:
            passed = failed = {state} if node.type.endswith("_redirect") else self._compound(node, state)
        return passed, failed | {state} if unit.redirects else failed

    def _compound(self, node: "Node", state: State) -> States:
        children = self._tree.children(node)
        if node.type == "for_statement":
            return self._for(children, state)
        if node.type == "while_statement":
            return self._repeat(children, {state})
        if node.type == "function_definition":
            self._add(Part((node.start_byte, node.end_byte), "runs", "defines a function"))
        after = self._sequence(children, {state}, certain=node.type in ("subshell", "compound_statement"))
        return {state} if node.type == "subshell" else after

    def _for(self, children: list["Node"], state: State) -> States:
        keyword, variable, *header, body = children
        name = self._source[variable.start_byte : variable.end_byte]
        if keyword.type != "for" or not header or header[0].type != "in" or body.type != "do_group":
            raise Unclear
        if not programs.is_scratch(name):
            self._add(Part((variable.start_byte, variable.end_byte), "runs", "may be a setting"))
        values = [word.value for word in self._loose_words([n for n in header if n.is_named], {state})]
        if not values or None in values:
            return self._repeat(self._tree.children(body), {state.assign(name, None)})
        states = {state}
        for value in values:
            states = self._sequence(self._tree.children(body), {s.assign(name, value) for s in states})
            states |= self._jumps
        return states

    def _repeat(self, nodes: list["Node"], states: States) -> States:
        while not (after := self._sequence(nodes, states, certain=False) | self._jumps) <= states:
            states = after
        return states

    def _after(self, part: Part, words: list[Word], state: State) -> tuple[States, States]:
        name = part.words[0].text
        if name in ("cd", "pushd", "popd"):
            folder = next((touch.path for touch in reversed(part.touches) if touch.use == "list"), None)
            moved = {state._replace(cwd=None if name == "popd" else folder)}
            if part.words != words:
                return moved | {state}, {state}
            is_sure = folder and os.access(f"{folder}/.", os.X_OK) and not self._analysis.has_removed
            return moved, set() if is_sure else {state}
        if name in ("break", "continue"):
            self._jumps.add(state)
        elif name == "export" or all(ASSIGNMENT.match(word.raw) for word in words):
            for index, word in enumerate(words):
                if setting := ASSIGNMENT.match(word.raw):
                    is_known = word.value and "+" not in setting[0] and not (index and "$" in word.raw)
                    state = state.assign(setting[1], word.text[setting.end() :] if is_known else None)
        elif name in ("read", "unset", "declare", "typeset", "local", "readonly", "let", "mapfile", "eval"):
            state = State(state.cwd, frozenset((key, None) for key, _ in state.variables))
        return {state}, {state}

    def _redirect(self, node: "Node", reader: Reader, state: State, inputs: list[str | None]) -> list[Word]:
        """Returns the command's own words that follow it. Text that it feeds in is added to `inputs`."""
        if node.type == "heredoc_redirect":
            start, end, expands = self._tree.document(node)
            inputs.append(reader.document(start, end) if expands else self._source[start:end])
            return []
        match = _REDIRECT.match(self._source, node.start_byte)
        before = self._source[node.start_byte - 1 : node.start_byte]
        if not match or (before.strip(" \t\n;&|(") if match[1] else before.isdigit() or before == "}"):
            raise Unclear
        words = reader.words(match.end(), node.end_byte)
        if not words:
            raise Unclear
        number, operator, target = match[1], match[2], words[0]
        rest = [word for word in words if word.span != target.span]
        name = target.value if len(words) == len(rest) + 1 and not target.globbed else None
        part = Part((node.start_byte, target.span[1]))
        is_copy = operator.endswith("&") and re.fullmatch(r"\d*-?", name or "?")
        if operator == "<<<":
            inputs.append(target.value)
        elif not is_copy:
            part.touch("tree" if operator == "<" else "write", name, state.cwd)
        # `/dev/stdout` could then lead to a file that was opened for reading.
        if (is_copy and name not in ("1", "2", "-")) or (operator[0] == "<" and number not in ("", "0")):
            part.distrust("rewires a file descriptor")
        self._add(part)
        return rest

    def _loose_words(self, nodes: list["Node"], states: Iterable[State]) -> list[Word]:
        """Words that belong to no command, such as a loop's list."""
        words = []
        for state in states if nodes else ():
            reader = Reader(self._source, state, self)
            words = reader.words(nodes[0].start_byte, nodes[-1].end_byte)
            part = Part((nodes[0].start_byte, nodes[-1].end_byte))
            programs.list_globs(part, words, state.cwd)
            self._add(part, reader)
        return words

    def substitute(self, opener: Span, state: State) -> int:
        statements, end = self._tree.substitution(opener)
        self._sequence(statements, {state})
        return end

    def _scripts(self, part: Part, state: State) -> None:
        """Code that a part hands to a shell."""
        parts = self._analysis.parts
        for script in part.scripts:
            first = len(parts)
            if script is None or self._analysis.words > MAX_WORDS or self._depth > MAX_NESTING:
                parts.append(Part(part.span, "unclear", "runs code that is known only when it runs"))
                continue
            self._analysis.words += len(script) // 100 + 10
            _Script(script, self._analysis, self._depth + 1).run(state)
            for inner in parts[first:]:
                inner.span, inner.kind = part.span, "unclear" if inner.kind == "unclear" else "hidden"

    def _add(self, part: Part, reader: Reader | None = None) -> None:
        analysis = self._analysis
        if reader:
            analysis.parts += [
                Part(span, "runs", "can run code held in a variable") for span in reader.computed
            ]
            if reader.secret:
                part.distrust(f"reads ${reader.secret}, which may be a secret")
        if analysis.is_stale:
            part.touches += [
                Touch(touch.use, None) for touch in part.touches if touch.use not in ("list", "mention")
            ]
        analysis.has_removed |= any(touch.use == "remove" for touch in part.touches)
        analysis.is_stale |= part.moves_links
        if part.words or part.touches or part.kind != "reads":
            analysis.parts.append(part)

    def spend(self, words: int) -> None:
        self._analysis.words += words
        if self._analysis.words > MAX_WORDS:
            raise Unclear
