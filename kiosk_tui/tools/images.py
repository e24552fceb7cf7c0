"""Images that the API is sure to accept."""

import base64
import io
import warnings
from typing import TYPE_CHECKING

from kiosk_tui.contracts.text import Json
from kiosk_tui.contracts.tool import ToolError

if TYPE_CHECKING:
    from PIL.Image import Image

SUFFIXES = (".png", ".jpg", ".jpeg", ".gif", ".webp", ".bmp", ".tif", ".tiff")
MAX_SIDE = 2_000
MAX_BYTES = 3_750_000  # 5 MB as base64
MAX_PIXELS = 80_000_000

_SENDABLE = ("PNG", "JPEG", "GIF", "WEBP")
_ORIENTATION = 0x0112


def image_block(data: bytes, name: str) -> tuple[Json, str]:
    """The block, and the image's size in words."""
    from PIL import Image, UnidentifiedImageError

    warnings.filterwarnings("ignore", module="PIL")  # they would be printed over the screen
    formats = (*_SENDABLE, "BMP", "TIFF")
    try:
        Image.open(io.BytesIO(data), formats=formats).verify()
        image = Image.open(io.BytesIO(data), formats=formats)
        size, kind = f"{image.width}×{image.height}", str(image.format)
        if image.width * image.height > MAX_PIXELS:
            raise Image.DecompressionBombError
        image.load()
        if len(data) > MAX_BYTES or not _is_sendable(image):
            data, kind, (width, height) = _reduce(image)
            if max(image.size) > MAX_SIDE:
                size += f", shown at {width}×{height}"
    except Image.DecompressionBombError:
        raise ToolError(f"{name} has over {MAX_PIXELS:,} pixels. Crop or shrink a copy first.") from None
    except Exception as error:  # each decoder has errors of its own
        cause = "unknown format" if isinstance(error, UnidentifiedImageError) else error
        raise ToolError(f"{name} is damaged or not an image ({cause}). Check it with `file`.") from None
    return base64_block("image", f"image/{kind.lower()}", data), size


def base64_block(kind: str, media_type: str, data: bytes) -> Json:
    source = {"type": "base64", "media_type": media_type, "data": base64.b64encode(data).decode()}
    return {"type": kind, "source": source}


def _is_sendable(image: "Image") -> bool:
    return (
        image.format in _SENDABLE
        and image.mode in ("RGB", "RGBA", "L", "P")
        and max(image.size) <= MAX_SIDE
        and image.getexif().get(_ORIENTATION, 1) == 1
        and not getattr(image, "is_animated", False)
    )


def _reduce(original: "Image") -> tuple[bytes, str, tuple[int, int]]:
    """PNG keeps small print sharp; JPEG is for photographs and whatever is too large as PNG."""
    from PIL import Image, ImageOps

    image = ImageOps.exif_transpose(original)
    if image.mode.startswith("I;16"):  # a plain conversion would clip it to white
        image = image.convert("I").point(lambda value: value / 256)
    image = image.convert("RGBA" if image.has_transparency_data else "RGB")
    image.thumbnail((MAX_SIDE, MAX_SIDE))
    if original.format not in ("JPEG", "MPO"):
        image.save(buffer := io.BytesIO(), "PNG", compress_level=3)
        if buffer.tell() <= MAX_BYTES:
            return buffer.getvalue(), "PNG", image.size
    image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    for quality in (85, 50, 20):
        image.convert("RGB").save(buffer := io.BytesIO(), "JPEG", quality=quality)
        if buffer.tell() <= MAX_BYTES:
            break
    return buffer.getvalue(), "JPEG", image.size
