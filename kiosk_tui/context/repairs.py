"""Rebuilds that make a refused window acceptable again."""

from kiosk_tui.context.clearing import cleared_line
from kiosk_tui.context.window import Window
from kiosk_tui.contracts.records import Rebuild

MEDIA_BYTES = 28_000_000  # the cloud platforms take less than the API itself


def without_newest_media(window: Window, refusal: str) -> Rebuild | None:
    """The API does not say reliably which image it means: suspect the unanswered ones, then all."""
    carriers = window.media
    suspects = [item for item in carriers if not item.answered] or carriers
    line = f"[The image or document that was here has been left out. {refusal}]"
    reason = "the API refused an image or document"
    return Rebuild(reason=reason, replaced={item.id: line for item in suspects}) if suspects else None


def without_oldest_media(window: Window, most: int) -> Rebuild | None:
    """Half go at once, so that the next image does not cost another rebuild."""
    carriers = window.media
    size = sum(len(item.data) for item in carriers)
    if sum(item.media for item in carriers) <= most and size <= MEDIA_BYTES:
        return None
    loose = [item for item in carriers if not item.pinned] or carriers
    lines = {item.id: cleared_line(item) for item in loose[: len(loose) // 2 + 1]}
    return Rebuild(reason="the oldest images were dropped", replaced=lines)
