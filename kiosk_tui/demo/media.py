"""Images and PDFs: whether they can be read, how large they are and what they cost."""

import base64
import contextlib
import math
import re
import struct
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from kiosk_tui.demo import shapes
from kiosk_tui.demo.models import Model
from kiosk_tui.demo.wire import Json, Refusal

MAX_IMAGE_BYTES = 10 * 2**20  # as base64
MAX_SIDE = 8000
MANY_IMAGES, MAX_SIDE_AMONG_MANY = 20, 2000
PATCH = 28
TOKENS_PER_PAGE = 1500  # no formula is published


@dataclass(frozen=True, slots=True)
class Media:
    path: str
    tokens: int
    side: int = 0  # an image's longer one
    pages: int = 0


@dataclass(frozen=True, slots=True)
class MediaTotals:
    images: int = 0
    pages: int = 0
    oversized: str = ""  # the path of an image that is too large to be one of many

    def after(self, media: Sequence[Media], model: Model) -> "MediaTotals":
        if not media:
            return self
        images = self.images + sum(bool(item.side) for item in media)
        pages = self.pages + sum(item.pages for item in media)
        oversized = next((item.path for item in media if item.side > MAX_SIDE_AMONG_MANY), self.oversized)
        if images > model.max_media:
            raise Refusal(f"A maximum of {model.max_media} images may be provided.")
        if pages > model.max_media:
            raise Refusal(f"A maximum of {model.max_media} PDF pages may be provided.")
        if oversized and images > MANY_IMAGES:
            raise Refusal(
                f"{oversized}: At least one of the image dimensions exceed max allowed size "
                f"for many-image requests: {MAX_SIDE_AMONG_MANY} pixels"
            )
        return MediaTotals(images, pages, oversized)


def read_media(block: Json, path: str, model: Model) -> Media | None:
    """What an image or document block holds, if its bytes are in the request."""
    path = f"{path}.{block['type']}.source"
    source = shapes.check_variant(block["source"], shapes.SOURCES[block["type"]], path)
    if source["type"] != "base64":
        return None
    try:
        data = base64.b64decode(source["data"], validate=True)
    except ValueError:
        raise Refusal(f"{path}.base64: invalid base64 data") from None
    if block["type"] == "image":
        return _read_image(source, data, f"{path}.base64", model)
    return _read_pdf(source, data, f"{path}.base64")


def _read_image(source: Json, data: bytes, path: str, model: Model) -> Media:
    media_type = shapes.check_choice(source["media_type"], _FORMATS, f"{path}.media_type")
    if (size := len(source["data"])) > MAX_IMAGE_BYTES:
        raise Refusal(f"{path}: image exceeds 10 MB maximum: {size} bytes > {MAX_IMAGE_BYTES} bytes")
    magic, measure = _FORMATS[media_type]
    if not data.startswith(magic):
        raise Refusal(f"{path}: Image does not match the provided media type {media_type}")
    width = height = 0
    with contextlib.suppress(struct.error):
        width, height = measure(data)
    if not (width and height):
        raise Refusal(f"{path}: Could not process image")
    if (side := max(width, height)) > MAX_SIDE:
        raise Refusal(
            f"{path}: At least one of the image dimensions exceed max allowed size: {MAX_SIDE} pixels"
        )
    longest, most = (2576, 4784) if model.version >= 4.7 else (1568, 1568)
    scale = min(1, longest / side)
    patches = math.ceil(width * scale / PATCH) * math.ceil(height * scale / PATCH)
    return Media(path, min(patches, most), side=side)


# Each of these gives width and height, or zeros if the file is cut short.


def _png(data: bytes) -> tuple[int, ...]:
    return struct.unpack_from(">II", data, 16) if b"IEND\xaeB`\x82" in data else (0, 0)


def _gif(data: bytes) -> tuple[int, ...]:
    return struct.unpack_from("<HH", data, 6) if data.endswith(b";") else (0, 0)


def _jpeg(data: bytes) -> tuple[int, ...]:
    at = 2
    while True:
        marker, length, _, height, width = struct.unpack_from(">xBHBHH", data, at)
        if 0xC0 <= marker <= 0xCF and marker not in (0xC4, 0xC8, 0xCC):  # the start of a frame
            return (width, height) if data.rfind(b"\xff\xd9") > at else (0, 0)
        at += 1 if marker == 0xFF else 2 + length


def _webp(data: bytes) -> tuple[int, ...]:
    length, form = struct.unpack_from("<I8s", data, 4)
    if len(data) < length + 8:
        return 0, 0
    if form == b"WEBPVP8 ":
        return tuple(side & 0x3FFF for side in struct.unpack_from("<HH", data, 26))
    if form == b"WEBPVP8L":
        (bits,) = struct.unpack_from("<I", data, 21)
        return (bits & 0x3FFF) + 1, (bits >> 14 & 0x3FFF) + 1
    if form == b"WEBPVP8X":
        return tuple(int.from_bytes(side, "little") + 1 for side in struct.unpack_from("3s3s", data, 24))
    return 0, 0


_FORMATS: dict[str, tuple[bytes, Callable[[bytes], tuple[int, ...]]]] = {
    "image/jpeg": (b"\xff\xd8", _jpeg),
    "image/png": (b"\x89PNG", _png),
    "image/gif": (b"GIF8", _gif),
    "image/webp": (b"RIFF", _webp),
}

_ENCRYPTED = re.compile(rb"/Encrypt\s*(?:\d+\s+\d+\s+R|<<)")
_PAGE = re.compile(rb"/Type\s*/Page\b")
_PACKED_OBJECTS = re.compile(rb"/ObjStm\b.{0,400}?stream\r?\n(.*?)endstream", re.DOTALL)


def _read_pdf(source: Json, data: bytes, path: str) -> Media:
    shapes.check_choice(source["media_type"], ["application/pdf"], f"{path}.media_type")
    if _ENCRYPTED.search(data):
        raise Refusal(f"{path}: The PDF specified is password protected.")
    pages = len(_PAGE.findall(data))
    for packed in _PACKED_OBJECTS.findall(data):
        with contextlib.suppress(zlib.error):
            pages += len(_PAGE.findall(zlib.decompress(packed)))
    if b"%PDF-" not in data[:1024] or b"%%EOF" not in data or not pages:
        raise Refusal(f"{path}: The PDF specified was not valid.")
    return Media(path, pages * TOKENS_PER_PAGE, pages=pages)
