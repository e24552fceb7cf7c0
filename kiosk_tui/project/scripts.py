"""The project's files that hooks, servers and the status line run, outside the sandbox and with no prompt."""

import contextlib
import os
import re
import shlex
from collections.abc import Iterator
from pathlib import Path

from kiosk_tui.project.hooks import read_hooks
from kiosk_tui.project.settings import Settings

_VARIABLE = re.compile(r"\$\{[^}]*\}|\$\w+|~(?=/)")
_SCRIPT = re.compile(r"\.((ba|z)?sh|py|[cm]?[jt]s|rb|pl|php)$")  # guarded even before it exists


def scripts(settings: Settings, root: Path) -> frozenset[str]:
    """Each file that their commands name, as written and as it really is, in lower case."""
    extensions = settings.extensions
    hooks = extensions.hooks + read_hooks([skill.hooks for skill in extensions.skills if skill.hooks])[0]
    texts = [text for hook in hooks if hook.type == "command" for text in (hook.target, *(hook.args or ()))]
    servers = extensions.servers + [each.process for each in extensions.language_servers]
    servers += [server for agent in extensions.agents for server in agent.own_servers]
    texts += [text for server in servers for text in server.command]
    texts += [settings.values.get(key) or "" for key in ("api_key_helper", "status_line.command")]
    # Whatever a variable holds, a path after it is tried from each folder that it could stand for.
    bases = [root, Path.home(), *(plugin.root for plugin in extensions.plugins)]
    words = {word for text in texts for word in _words(_VARIABLE.sub("", text)) if word.isprintable()}
    paths = {f"{base}/{word}" for base in bases for word in words} | set(filter(os.path.isabs, words))
    found = [
        path for path in paths if os.path.isfile(path) or (_SCRIPT.search(path) and not os.path.lexists(path))
    ]
    names = {spell(path) for path in found for spell in (os.path.normpath, os.path.realpath)}
    return frozenset(name.lower() for name in names if Path(name).is_relative_to(root))


def _words(text: str) -> Iterator[str]:
    """A path may hold spaces, and a quoted text may be a command itself."""
    yield text
    yield from re.findall(r"""[^\s;&|()<>="'`]+""", text)
    words = shlex.shlex(text, posix=True, punctuation_chars=True)
    words.whitespace_split = True
    with contextlib.suppress(ValueError):
        yield from words
