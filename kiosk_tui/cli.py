"""The `kiosk` command: arguments, then a front end. Nothing heavy is imported until one is chosen."""

import argparse
import gc
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from kiosk_tui import __version__
from kiosk_tui.contracts.access import MODES
from kiosk_tui.contracts.errors import KioskError
from kiosk_tui.contracts.text import visible
from kiosk_tui.engine.options import Options, existing_folder
from kiosk_tui.model.catalogue import ALIASES
from kiosk_tui.project.keys import EFFORTS

# On Python 3.15, what these import is loaded only when it is used.
_LAZY = (
    "anthropic", "anyio", "genai_prices", "h11", "httpcore2", "httpx2", "markdown_it", "opentelemetry", "pydantic",
    "rich", "textual", "watchfiles",
    "argparse", "asyncio", "concurrent", "dataclasses", "difflib", "email", "http", "importlib.metadata", "logging",
    "shutil", "tempfile", "tokenize", "traceback", "urllib",
    "kiosk_tui.integrations", "kiosk_tui.permissions", "kiosk_tui.tools",
)  # fmt: skip


def main() -> None:
    # Imports make many objects and no garbage. Each front end turns collection on once it is up.
    gc.disable()
    _import_lazily(_LAZY)
    try:
        status = (
            _subcommand(sys.argv[1], sys.argv[2:])
            if sys.argv[1:2] in (["mcp"], ["doctor"], ["agents"])
            else _run(_parser().parse_intermixed_args())
        )
    except KioskError as error:
        print(f"kiosk: {visible(str(error))}", file=sys.stderr)
        status = 1
    except KeyboardInterrupt:
        status = 130
    gc.freeze()  # spares the interpreter a last collection of everything
    sys.exit(status)


def _import_lazily(packages: tuple[str, ...]) -> None:
    def is_lazy(importer: str | None, *_: object) -> bool:
        # Commands register themselves as their package imports them.
        return (importer or "").startswith(packages) and importer != "kiosk_tui.commands"

    if sys.version_info >= (3, 15):
        sys.set_lazy_imports_filter(is_lazy)
        sys.set_lazy_imports("all")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="kiosk",
        description="A full-screen coding agent.",
        epilog="Also: kiosk agents [--json], kiosk doctor [--json], kiosk mcp add|list|remove",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("prompt", nargs="*", help="what to ask first")
    add("--version", action="version", version=f"kiosk {__version__}")
    add(
        "--demo",
        action="store_true",
        help="try Kiosk on a sample app with a scripted model: no key, no network",
    )
    add(
        "-c", "--continue", dest="latest", action="store_true", help="go on with the latest conversation here"
    )
    add("-r", "--resume", nargs="?", const="", metavar="NAME", help="go on with this name or id, or pick one")
    add("--model", help=f"a model's id, or one of: {', '.join(ALIASES)} (default: sonnet)")
    add("--effort", choices=EFFORTS, type=str.lower, help="how hard the model thinks (default: high)")
    add("--append-system-prompt", metavar="TEXT", help="add this to the system prompt")
    add("--max-turns", type=_positive, metavar="N", help="stop a turn after N requests")
    add("--max-budget-usd", type=_dollars, metavar="USD", help="spend no more than this in this run")
    add("--mcp-config", action="append", default=[], metavar="FILE", help="more MCP servers: a file, or JSON")
    add("--settings", type=_settings, metavar="FILE", help="more settings: a file, or JSON")
    add("--plugin-dir", action="append", default=[], type=Path, metavar="DIR", help="load this plugin too")

    add = parser.add_argument_group("permissions").add_argument
    add("--permission-mode", choices=[*MODES, "manual"], metavar="MODE", help=", ".join(MODES))
    for name, effect in (("allowed", "allow"), ("disallowed", "deny")):
        flags = (f"--{name}Tools", f"--{name}-tools")
        add(
            *flags,
            dest=name,
            nargs="+",
            action="extend",
            default=[],
            metavar="RULE",
            help=f"rules to {effect}",
        )
    add("--add-dir", action="append", default=[], metavar="DIR", help="treat this as part of the project")
    add("--trust", action="store_true", help="let this project's settings apply, for this run")

    add = parser.add_argument_group("without the screen").add_argument
    add("-p", "--print", action="store_true", help="answer the prompt, or standard input, and exit")
    add("--output-format", choices=("text", "json", "stream-json"), default="text")
    add("--verbose", action="store_true", help="list each tool call on standard error")
    return parser


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def _dollars(text: str) -> float:
    if not re.fullmatch(r"\$?\d*\.?\d+", text) or not (amount := float(text.lstrip("$"))):
        raise argparse.ArgumentTypeError(f"{text!r} is not an amount above 0, such as 2.50")
    return amount


def _settings(text: str) -> str:
    if text.lstrip().startswith("{"):
        return text.strip()
    if not os.path.isfile(path := os.path.expanduser(text)):
        raise argparse.ArgumentTypeError(
            f"there is no file {text!r}. Give a settings file, or the JSON itself"
        )
    return os.path.abspath(path)


def _root() -> Path:
    try:
        return Path.cwd()
    except OSError:
        raise KioskError("The working directory no longer exists. Change to one that does.") from None


def _subcommand(name: str, arguments: list[str]) -> int:
    if name == "agents":
        from kiosk_tui.headless import agents_cli

        return agents_cli.main(arguments)
    from kiosk_tui.headless import doctor, mcp_cli

    return (doctor.main if name == "doctor" else mcp_cli.main)(arguments, _root())


def _run(arguments: argparse.Namespace) -> int:
    options = Options(
        root=_root(),
        model=arguments.model,
        effort=arguments.effort,
        mode="default" if arguments.permission_mode == "manual" else arguments.permission_mode,
        allowed=tuple(arguments.allowed),
        disallowed=tuple(arguments.disallowed),
        max_turns=arguments.max_turns,
        max_budget_usd=arguments.max_budget_usd,
        append_system_prompt=arguments.append_system_prompt,
        plugin_folders=tuple(path.expanduser().absolute() for path in arguments.plugin_dir),
        mcp_configs=tuple(arguments.mcp_config),
        settings=arguments.settings or "",
        extra_folders=tuple(existing_folder(text, _root()) for text in arguments.add_dir),
        trust=arguments.trust,
        prompt=" ".join(arguments.prompt),
        resume=arguments.resume,
        latest=arguments.latest,
    )
    if not arguments.demo and (status := _front_end(arguments, options)) is not None:
        return status
    with _in_demo(options) as demo_options:
        return _front_end(arguments, demo_options) or 0


def _front_end(arguments: argparse.Namespace, options: Options) -> int | None:
    """The exit status, or None if the user asked for the demo."""
    if arguments.print:
        _import_lazily((*_LAZY, "kiosk_tui"))  # the screen loads the engine in a thread instead
        from kiosk_tui.headless.run import run_headless

        return run_headless(options, arguments.output_format, arguments.verbose)
    if not (sys.stdin.isatty() and sys.stderr.isatty()):
        raise KioskError('The full screen needs a terminal. In a pipe or a script, use: kiosk -p "PROMPT"')
    os.environ.setdefault("TEXTUAL_FPS", "500")  # so that a key is drawn at once; streaming has its own pace
    from kiosk_tui.ui.launch import run_screen

    return run_screen(options)


@contextmanager
def _in_demo(options: Options) -> Iterator[Options]:
    """The demo reads none of the user's settings or credentials and leaves nothing behind."""
    from kiosk_tui.demo.tour import demo

    with demo() as running:
        for name in [name for name in os.environ if name.startswith(("ANTHROPIC_", "CLAUDE_", "KIOSK_"))]:
            del os.environ[name]
        for name in ("XDG_CONFIG_HOME", "XDG_DATA_HOME", "CLAUDE_CONFIG_DIR"):
            os.environ[name] = str(running.root.parent / name.lower())
        os.environ.update(
            ANTHROPIC_BASE_URL=running.url,
            ANTHROPIC_API_KEY=running.key,
            KIOSK_ENDPOINT="anthropic",
            no_proxy="*",
        )
        yield replace(options, root=running.root, demo_prompts=running.prompts, resume=None, latest=False)
