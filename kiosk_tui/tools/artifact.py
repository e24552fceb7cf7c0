"""Artifact: a page that needs nothing but itself, kept outside the project."""

import asyncio
import base64
import hashlib
import html
import mimetypes
import re
from pathlib import Path
from urllib.parse import unquote, urlsplit

from kiosk_tui.contracts.access import Access
from kiosk_tui.contracts.text import Json, decode, prompt, text_block
from kiosk_tui.contracts.tool import Outcome, Progress, Tool, ToolError
from kiosk_tui.permissions.policy import judge
from kiosk_tui.store.atomic import replace_file
from kiosk_tui.store.folders import make_private, project_folder
from kiosk_tui.tools.files import MAX_BYTES, TOO_LARGE, load
from kiosk_tui.tools.paths import Target, absolute, shown
from kiosk_tui.tools.schema import STRING, inputs

# The browser holds the page to it: nothing is loaded from the network or from other files.
_HEAD = (
    '<!doctype html><meta charset="utf-8"><meta name="viewport" content="width=device-width">'
    '<meta http-equiv="Content-Security-Policy" content="default-src data: blob: \'unsafe-inline\' '
    "'unsafe-eval'; form-action 'none'\">"
)
_REFERENCE = re.compile(
    r"<code\b[^<]*|"  # passed over: it is shown, not loaded
    r"""((?i:<(?:img|script|link|source)\b[^<>]*?\s(?:src|href)=)|\burl\()(["'])?((?(2)[^"'<>]*|[^\s()<>]*))"""
)
_INLINED = ("image/", "font/", "text/css", "text/javascript", "application/javascript")


def artifacts_folder(root: Path) -> Path:
    return project_folder(root) / "artifacts"


class Artifact(Tool):
    name = "Artifact"
    main_input = "file_path"
    deferred = True
    schema = inputs({"file_path": STRING}, {"title": STRING, "action": STRING | {"enum": ["publish"]}})

    def access(self, input: Json) -> Access:
        return Access(self.name, input, reads=(absolute(input["file_path"], self.workspace.root),))

    async def run(self, input: Json, progress: Progress) -> Outcome:
        return await asyncio.to_thread(self._save, self.access(input).reads[0], input.get("title", ""))

    def _save(self, source: Path, title: str) -> Outcome:
        root = self.workspace.root
        if source.suffix.lower() not in (".html", ".htm", ".md", ".markdown"):
            raise ToolError("Write the page as an .html or .md file, and give that.")
        data = load(Target(source, shown(source, root)), root)
        page, room, left_out = decode(data), MAX_BYTES - len(data), {}
        if room < 0:
            raise ToolError(f"The page is {TOO_LARGE}. Split it.")
        if source.suffix.lower().startswith(".m"):
            from markdown_it import MarkdownIt

            body = MarkdownIt().enable(["table", "strikethrough"]).render(page)
            page, title = prompt("artifact-style") + body, title or source.stem

        def inline(match: re.Match[str]) -> str:
            nonlocal room
            if not (address := html.unescape(match[3] or "")) or address.startswith(("data:", "#")):
                return match[0]
            try:
                uri = self._data_uri(address, source.parent, room)
            except (ToolError, OSError, ValueError) as error:
                left_out[address[:200]] = str(error)
                return match[0]
            room -= len(uri)
            return match[0].removesuffix(match[3]) + uri

        page = _HEAD + f"<title>{html.escape(title)}</title>" * bool(title) + _REFERENCE.sub(inline, page)
        name = f"{source.stem[:60]}-{hashlib.sha256(bytes(source)).hexdigest()[:6]}.html"
        path = make_private(artifacts_folder(root)) / name
        replace_file(path, page.encode(errors="replace"), 0o600)
        notes = "".join(f"\nLeft out {address}: {why}" for address, why in list(left_out.items())[:20])
        text = f"Saved as {path}. The user opens it with /artifact.{notes}"
        return Outcome(
            [text_block(text)], f"{len(left_out)} left out · " * bool(left_out) + "/artifact opens it"
        )

    def _data_uri(self, address: str, folder: Path, room: int) -> str:
        parts = urlsplit(address)
        path = folder / unquote(parts.path)
        kind = mimetypes.guess_type(path.name)[0] or ""
        if parts.netloc or not kind.startswith(_INLINED):
            raise ToolError("only local images, fonts, styles and scripts can be part of the page.")
        assert self.workspace.policy
        if (verdict := judge(Access("Read", reads=(path,)), self.workspace.policy())).decision != "allow":
            raise ToolError(f"it may not be read unasked ({verdict.reason}).")
        data = base64.b64encode(load(Target(path, address), self.workspace.root)).decode()
        if len(data) > room:
            raise ToolError(f"the page would be {TOO_LARGE}.")
        return f"data:{kind};base64,{data}"
