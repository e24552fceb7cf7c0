"""Pages of a PDF, as a document or as text."""

import io
import logging
import re
from typing import TYPE_CHECKING

from kiosk_tui.contracts.text import Json, count, text_block
from kiosk_tui.contracts.tool import Outcome, ToolError
from kiosk_tui.tools.images import base64_block
from kiosk_tui.tools.output import ROOM

if TYPE_CHECKING:
    from pypdf import PdfReader

DEFAULT_PAGES = 10
MAX_PAGES = 20
MAX_DOCUMENT_BYTES = 10_000_000


def read_pdf(data: bytes, name: str, pages: str, as_document: bool) -> Outcome:
    import pypdf

    logging.getLogger("pypdf").setLevel(logging.CRITICAL)  # its warnings would be printed over the screen
    encrypted = ToolError(f"{name} is encrypted. Read a decrypted copy (`qpdf --decrypt`).")
    try:
        reader = pypdf.PdfReader(io.BytesIO(data))
        if reader.is_encrypted:
            raise encrypted
        total = len(reader.pages)
        wanted = _choose(pages, total, name)
        block, given = (as_document and _document(reader, wanted)) or _text(reader, wanted)
    except ToolError:
        raise
    except pypdf.errors.DependencyError:  # raised on opening a file that needs AES
        raise encrypted from None
    except Exception as error:  # a broken file can fail anywhere in the parser
        raise ToolError(f"{name} is damaged or not a PDF ({error}). Check it with `file`.") from None
    note = f"Pages {given[0]}-{given[-1]} of {total}{'' if block['type'] == 'document' else ', text only'}."
    if given[-1] < total:
        note += f' Next: pages="{given.stop}-{min(total, given[-1] + DEFAULT_PAGES)}".'
    return Outcome([text_block(f"[{note}]"), block], count(len(given), "page"))


def _choose(pages: str, total: int, name: str) -> range:
    match = re.fullmatch(r"(\d{1,9})(?:([-–])(\d{0,9}))?", pages.replace(" ", "") or f"1-{DEFAULT_PAGES}")
    if not match:
        raise ToolError('`pages` must be one page or one range, such as "3" or "1-5".')
    first = int(match[1])
    last = min(total, int(match[3] or total) if match[2] else first)
    if not 1 <= first <= last:
        raise ToolError(f"{name} has {count(total, 'page')}. Choose `pages` among them, counting from 1.")
    return range(first, last + 1)[:MAX_PAGES]


def _document(reader: "PdfReader", wanted: range) -> tuple[Json, range] | None:
    """As many of the pages as fit, or None if even one is too large."""
    import pypdf

    while wanted:
        writer = pypdf.PdfWriter()
        for number in wanted:
            # Links would pull in the pages that they point to.
            writer.add_page(reader.pages[number - 1], excluded_keys=("/Dest", "/A", "/B"))
        writer.write(buffer := io.BytesIO())
        if buffer.tell() <= MAX_DOCUMENT_BYTES:
            return base64_block("document", "application/pdf", buffer.getvalue()), wanted
        wanted = wanted[: len(wanted) // 2]
    return None


def _text(reader: "PdfReader", wanted: range) -> tuple[Json, range]:
    parts: list[str] = []
    for number in wanted:
        text = reader.pages[number - 1].extract_text().strip() or "[No text: the page may be a scan.]"
        if parts and sum(map(len, parts)) + len(text) > ROOM:
            break
        rest = f"[… {len(text) - ROOM:,} more characters]" if len(text) > ROOM else ""
        parts.append(f"[Page {number}]\n{text[:ROOM]}{rest}")
    return text_block("\n".join(parts)), wanted[: len(parts)]
