"""What each model accepts. The client has a table of its own, so that one can catch the other's mistakes."""

from dataclasses import dataclass, replace
from typing import Any, Literal

from kiosk_tui.demo.wire import Refusal

EFFORTS = ("low", "medium", "high", "xhigh", "max")


@dataclass(frozen=True)
class Model:
    name: str
    version: float
    thinking: tuple[str, ...]  # the accepted types, the default first
    min_cached: int = 512
    efforts: tuple[str, ...] = EFFORTS
    default_effort: str = "high"
    top_efforts_need_thinking: bool = False
    forced_tools: bool = True
    binds_thinking: bool = False
    system_role: bool = True
    message_effort: bool = False
    fast: Literal["no", "yes", "beta", "ignored"] = "no"

    @property
    def window(self) -> int:
        return 1_000_000 if self.version >= 4.6 else 200_000

    @property
    def max_output(self) -> int:
        return 128_000 if self.version >= 4.6 else 64_000

    @property
    def max_media(self) -> int:
        """Images in a request, and likewise PDF pages."""
        return 600 if self.version >= 4.6 else 100


_ALWAYS = ("adaptive",)
_ON = ("adaptive", "disabled")
_OFF = ("disabled", "adaptive")
_EITHER = ("disabled", "adaptive", "enabled")
_BUDGET = ("disabled", "enabled")
_NO_XHIGH = ("low", "medium", "high", "max")


def _bound(name: str, version: float, **differences: Any) -> Model:
    """The generation that binds thinking to its prefix, as it does for every new account."""
    usual = Model(name, version, _ALWAYS, forced_tools=False, binds_thinking=True, message_effort=True)
    return replace(usual, **differences)


_MODELS = {
    f"claude-{model.name}": model
    for model in (
        _bound("opus-5-6", 5.6, default_effort="medium"),
        _bound("sonnet-5-6", 5.6),
        _bound("opus-5-5", 5.5, default_effort="medium", fast="yes"),
        _bound("sonnet-5-5", 5.5, thinking=("adaptive", "between_tools"), top_efforts_need_thinking=True),
        _bound(
            "haiku-5-5",
            5.5,
            thinking=_ON,
            default_effort="medium",
            top_efforts_need_thinking=True,
            forced_tools=True,
        ),
        _bound("fable-5-2", 5.2, fast="yes"),
        _bound("fable-5-1", 5.1),
        Model("fable-5", 5.0, _ALWAYS),
        Model("opus-5", 5.0, _ON, top_efforts_need_thinking=True, message_effort=True, fast="beta"),
        Model("sonnet-5", 5.0, _ON, 1024),
        Model("opus-4-8", 4.8, _OFF, 1024),
        Model("opus-4-7", 4.7, _OFF, 2048, system_role=False),
        Model("opus-4-6", 4.6, _EITHER, 4096, _NO_XHIGH, system_role=False, fast="ignored"),
        Model("sonnet-4-6", 4.6, _EITHER, 1024, _NO_XHIGH, system_role=False),
        Model("opus-4-5", 4.5, _BUDGET, 4096, EFFORTS[:3], system_role=False),
        Model("haiku-4-5", 4.5, _BUDGET, 4096, (), system_role=False),
    )
}
_MODELS["claude-opus-4-5-20251101"] = _MODELS["claude-opus-4-5"]
_MODELS["claude-haiku-4-5-20251001"] = _MODELS["claude-haiku-4-5"]


def find_model(id: str) -> Model:
    if id not in _MODELS:
        raise Refusal(f"model: {id}", 404, "not_found_error")
    return _MODELS[id]
