"""Rebuilds that make a refused window acceptable again."""

from kiosk_tui.context.window import Window
from kiosk_tui.contracts.records import Rebuild


def without_newest_media(window: Window, refusal: str) -> Rebuild | None:
    """The API does not say reliably which image it means: suspect the unanswered ones, then all."""
    carriers = [item for item in window.items if item.media]
    suspects = [item for item in carriers if not item.answered] or carriers
    line = f"[The image or document that was here has been left out. {refusal}]"
    reason = "the API refused an image or document"
    return Rebuild(reason=reason, replaced={item.id: line for item in suspects}) if suspects else None
