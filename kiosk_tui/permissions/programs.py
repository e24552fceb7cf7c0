"""What one simple command does: its wrappers, its flags and the paths that it touches."""

import os
import re
import shlex
from itertools import takewhile
from pathlib import Path

from kiosk_tui.permissions import git, tables
from kiosk_tui.permissions.flags import Arguments, parse
from kiosk_tui.permissions.parts import Part, Touch, Use, Word, locate
from kiosk_tui.permissions.words import ASSIGNMENT

MAX_WRAPPERS = 20
_AROUND_PATH = re.compile(r"^(-[\w-]*=|\w+=|@)|::.*")
_LIKE_PATH = re.compile(r"[\w./@-]*/[\w-]+\.\w+")
_USES: dict[str, Use] = {
    "read": "read",
    "links": "links",
    "remove": "remove",
    "write": "write",
    "tee": "write",
}


def examine(part: Part, words: list[Word], cwd: Path | None, *, piped: bool) -> None:
    """Fill in `part`. `piped` says that its input comes from a pipe."""
    part.named = _mentioned(words, cwd)
    list_globs(part, words, cwd)
    only_assigns = all(ASSIGNMENT.match(word.raw) for word in words)
    for _ in range(MAX_WRAPPERS):
        _spell(part, words)
        if setting := ASSIGNMENT.match(words[0].text):
            is_local = only_assigns and is_scratch(setting[1])
            if not (is_local or tables.SAFE_SETTING.fullmatch(words[0].text)):
                part.distrust(f"sets {setting[1]}")
            inner = words[1:]
        else:
            inner, cwd = _unwrap(part, words, cwd)
        if not inner:
            break
        words = inner
    else:
        part.kind, part.why = "unclear", "has too many wrappers"
    part.words = words
    if words[0].value is None and not ASSIGNMENT.match(words[0].raw):
        part.kind, part.why = "unclear", "names its program only when it runs"
    _program(part, _name(words[0]), words, cwd, piped=piped)
    if part.kind not in ("reads", "edits"):
        known = {touch.path for touch in part.touches}
        part.touches += [Touch("mention", path) for path in part.named if path not in known]


def is_scratch(variable: str) -> bool:
    """Whether setting it in the shell changes nothing for the programs that follow."""
    return bool(tables.SCRATCH_VARIABLE.fullmatch(variable)) and variable not in os.environ


def list_globs(part: Part, words: list[Word], cwd: Path | None) -> None:
    for folder in {os.path.dirname(word.text) or "." for word in words if word.globbed}:
        part.touch("list", folder, cwd)


def _name(word: Word) -> str:
    return os.path.basename(word.text).lower()


def _spell(part: Part, words: list[Word]) -> None:
    written = " ".join({word.span: word.raw for word in words}.values())
    quoted = " ".join(word.raw if word.value is None else shlex.quote(word.value) for word in words)
    if part.kind == "reads":
        part.names |= {written, quoted}
        part.plain = words
    name = _name(words[0])
    forms = [words[1:]]
    if name == "git":
        forms.append(parse(words[1:], tables.GIT_OPTIONS, stop=True).operands)
    part.aliases |= {written, quoted, *(" ".join([name, *(word.text for word in form)]) for form in forms)}
    known = [word.text for word in takewhile(lambda word: word.value is not None, forms[-1])]
    part.stem = " ".join([name, *known, ""]) if len(known) < len(forms[-1]) else None


def _unwrap(part: Part, words: list[Word], cwd: Path | None) -> tuple[list[Word], Path | None]:
    """The command that this one runs, if it is a wrapper, and where."""
    first, name = words[0], _name(words[0])
    if first.text != name:
        part.distrust()
    second = words[1].text if words[1:] else ""
    if name not in tables.WRAPPERS or (name == "command" and second in ("-v", "-V")):
        return [], cwd
    if name in tables.RUNNERS and second not in ("run", "exec"):
        return [], cwd
    listing, skip = tables.WRAPPERS[name]
    found = parse(words[1:], listing, stop=True)
    inner = found.operands[skip:]
    is_sure = not found.trouble and all(
        word.value is not None and not word.globbed for word in words[: len(words) - len(inner)]
    )
    if name in tables.EXACT_WRAPPERS:
        part.distrust(kind="exact")
    elif name not in tables.HARMLESS_WRAPPERS or not is_sure:
        part.distrust()
    if not is_sure or (inner and inner[0].text.startswith("-")):
        # A flag that is not known may have taken a value, so the command could start anywhere.
        for index in range(2, min(len(words), 10)):
            _spell(part, words[index:])
    part.scripts += [word.value for word in found.values("-S", "--split-string")]
    if name == "watch" or (name == "flock" and inner and inner[0].text == "-c"):
        part.scripts.append(_joined(inner[name == "flock" :]))
    if name == "xargs" and inner:
        inner = [*inner, Word(None, "…", (part.span[1], part.span[1]))]
    return inner, None if found.has("-C", "-D", "--chdir") else cwd


def _joined(words: list[Word]) -> str | None:
    return None if any(word.value is None for word in words) else " ".join(word.text for word in words)


def _program(part: Part, name: str, words: list[Word], cwd: Path | None, *, piped: bool) -> None:
    arguments = words[1:]
    texts = [word.text for word in arguments]
    unknown = any(word.value is None for word in arguments)
    if ASSIGNMENT.match(words[0].text) or name in ("echo", "true", "false", ":"):
        return
    if name == "printf":  # `-v` and `%n` set variables
        template = arguments[0].value if arguments else None
        if template is None or re.match(r"(?s)-|.*%[^a-km-zA-Z%]*[lhjztL]*n", template):
            part.distrust()
        return
    if unknown and name in {*tables.PROGRAMS, "git", "test", "["}:
        part.distrust("has arguments that are known only when it runs")
    if name in ("test", "[", "[["):  # these operators evaluate array subscripts, which can run code
        if {"-v", "-R", *(("-eq", "-ne", "-lt", "-le", "-gt", "-ge") if name == "[[" else ())} & set(texts):
            part.distrust()
    elif name == "export":
        if not texts or not all(map(tables.SAFE_SETTING.fullmatch, texts)):
            part.distrust()
    elif name in ("cd", "pushd"):
        part.touches.append(Touch("list", _destination(arguments, cwd)))
    elif name in ("eval", "trap"):
        part.distrust()
        part.scripts.append(_joined(arguments if name == "eval" else arguments[:1]))
    elif name in tables.SHELLS and texts != ["--version"]:
        part.distrust()
        found = parse(arguments, "-oO=")
        part.scripts += [word.value for word in found.operands[: 1 + (name == "su")] if found.has("-c")]
    elif tables.REPORTS.fullmatch(" ".join([name, *texts])):
        pass
    elif name == "git":
        git.examine(part, arguments, cwd)
    elif name == "find":
        _find(part, arguments, cwd)
    elif name in tables.PROGRAMS:
        _listed(part, name, arguments, cwd, piped=piped)
    else:
        part.distrust()


def _destination(arguments: list[Word], cwd: Path | None) -> Path | None:
    name = arguments[0].value if len(arguments) == 1 else None
    if not name or name[0] in "-+" or (os.environ.get("CDPATH") and not re.match(r"\.{0,2}(/|$)", name)):
        return None
    path = locate(name, cwd)
    # `cd link/..` goes back by name, not through the link.
    tidy = path and Path(os.path.normpath(path))
    return tidy if path and tidy and os.path.realpath(path) == os.path.realpath(tidy) else None


def _find(part: Part, arguments: list[Word], cwd: Path | None) -> None:
    roots = list(takewhile(lambda word: not word.text.startswith(("-", "(", "!")), arguments))
    for name in [word.value for word in roots] or ["."]:
        part.touch("list", name, cwd)
    if any(word.value is None for word in arguments):
        part.distrust(kind="exact")
    rest = iter(arguments[len(roots) :])
    for word in rest:
        if tables.FIND_TESTS.fullmatch(word.text):
            next(rest, None)
        elif not tables.FIND_FLAGS.fullmatch(word.text):
            acts = re.match("-(exec|ok|delete|fprint|fls)", word.text)
            why = f"uses `{word.text}`, which is not known to be read-only"
            part.distrust(why, "exact" if acts else "runs")
            if acts and acts[1] in ("exec", "ok"):
                inner = takewhile(lambda word: word.text not in (";", "+"), rest)
                part.scripts.append(" ".join("$1" if "{}" in word.text else word.raw for word in inner))
            elif acts:
                part.touch("write", None, cwd)


def _listed(part: Part, name: str, arguments: list[Word], cwd: Path | None, *, piped: bool) -> None:
    role, listing = tables.PROGRAMS[name]
    found = parse(arguments, listing, stop=name.endswith("awk"))
    if found.trouble:
        part.distrust(f"uses `{found.trouble}`, which is not known to be read-only")
    if name in tables.OPERANDS and not found.fit(tables.OPERANDS[name]):
        part.distrust()
    if name == "set" and (not found.flags or any(word.text != "pipefail" for word in found.values("-o"))):
        part.distrust()
    if role in ("read", "script") and any(name == "sed" or not word.text.isdecimal() for word in found.late):
        part.distrust("has a flag after its files, which macOS reads differently")
    if name == "mkdir" and any(re.search(r"[^/.][^/]*/[./]*\.\.", word.text) for word in found.operands):
        part.distrust("also makes the folders that it passes through")
    for marker, word in found.files:
        part.touch("read" if marker == "<" else "write", word.value, cwd)
    if role in ("grep", "script", "read", "links") and any(word.value is None for word in arguments):
        part.touch("read", None, cwd)
    if role == "text":
        return
    if role == "grep":
        _search(part, name, found, cwd, piped=piped)
    elif role == "script":
        _script(part, name, found, cwd)
    elif role == "copy":
        _copy(part, name, found, cwd)
    else:
        use = _USES.get(role, "list")
        names = [word.value for word in found.operands[role == "fd" :] if word.text != "-" or use != "read"]
        for file in names or (["."] if use == "list" else []):
            part.touch(use, file, cwd)
    if role in ("write", "remove", "copy") and part.kind == "reads":
        part.kind = "edits"


def _search(part: Part, name: str, found: Arguments, cwd: Path | None, *, piped: bool) -> None:
    has_pattern = not found.has("-e", "--regexp", "-f", "--files")
    # The order of a glob's matches depends on the locale, so any of them could be the pattern.
    skip = has_pattern and not (found.operands and found.operands[0].globbed)
    follows = found.has("--follow", "-L") if name == "rg" else found.has("-R", "--dereference-recursive")
    recurses = name == "rg" or follows or found.has("-r", "--recursive") or bool(found.trouble)
    use: Use = "list" if found.has("--files") else "links" if follows else "tree" if recurses else "read"
    only = tuple(word.text for word in found.values("--include"))
    if found.trouble or found.has("--exclude") or not all(re.fullmatch(r"[\w*.-]+", text) for text in only):
        only = ()
    reads_input = not recurses or (name == "rg" and piped and not found.has("--files", "-f"))
    for file in [word.value for word in found.operands[skip:]] or ([] if reads_input else ["."]):
        part.touch(use, file, cwd, only)


def _script(part: Part, name: str, found: Arguments, cwd: Path | None) -> None:
    edits = name == "sed" and found.has("-i", "--in-place")
    operands = [word for word in found.operands if word.text or not edits]  # macOS writes `-i ''`
    scripts = found.values("-e", "--expression") if name == "sed" else []
    if not scripts and not found.has("-f"):
        scripts, operands = operands[:1], operands[1:]
    if not all(not word.globbed and tables.SCRIPTS[name].fullmatch(word.text) for word in scripts):
        part.distrust("has a script that may write, run or read more")
    for word in operands:
        part.touch("read", word.value, cwd)
        for suffix in ("", *(backup.text for backup in found.values("-i"))) if edits else ():
            part.touch("write", word.value and word.value + suffix, cwd)
    if not all(re.fullmatch(r"[\w.~]+", backup.text) for backup in found.values("-i")):
        part.distrust()
    if edits and part.kind == "reads":
        part.kind = "edits"


def _copy(part: Part, name: str, found: Arguments, cwd: Path | None) -> None:
    *sources, goal = found.operands or [Word(None, "", part.span)]
    folder = locate(goal.value, cwd)
    into = bool(folder and os.path.isdir(folder)) or len(sources) > 1 or goal.text.endswith("/")
    for word in sources:
        source = locate(word.value, cwd)
        target = folder / os.path.basename(word.text.rstrip("/")) if folder and into else folder
        part.touches += [Touch("tree", source), Touch("write", target)]
        part.touches += [Touch("remove", source)] if name == "mv" else []
        if source and (os.path.isdir(source) or os.path.islink(source)):
            part.moves_links = True
            if (target and os.path.lexists(target)) or word.text.endswith(("/", ".")):
                part.distrust("may merge one folder into another")


def _mentioned(words: list[Word], cwd: Path | None) -> list[Path]:
    """The words that exist as paths or look like them, `--file=a` and `a.py::test` included."""
    paths: list[Path] = []
    for word in words:
        name = _AROUND_PATH.sub("", word.value or "")
        if name and (_LIKE_PATH.fullmatch(name) or os.access(os.path.join(cwd or "/", name), os.F_OK)):
            paths += filter(None, [locate(name, cwd)])
    return paths
