"""The fields of a request that are not its prompt, checked against the model."""

from dataclasses import dataclass

from kiosk_tui.demo import shapes
from kiosk_tui.demo.models import EFFORTS, Model, find_model
from kiosk_tui.demo.shapes import Betas, Shape, check_choice, check_variant
from kiosk_tui.demo.wire import Json, Refusal


@dataclass(frozen=True)
class Settings:
    """With the model's defaults filled in."""

    model: Model
    betas: Betas
    thinking: Json
    effort: str
    tool_choice: Json
    speed: str

    @property
    def shows_thinking(self) -> bool:
        default = "omitted" if self.model.version >= 4.7 else "summarized"
        return (self.thinking.get("display") or default) != "omitted"


def read_settings(request: Json, shape: Shape, betas: Betas) -> Settings:
    shape.check(request, "", betas)
    model = find_model(request["model"])
    for name, option in shapes.OPTIONS.items():
        if request.get(name) is not None:
            option.check(request[name], name)
    thinking = _thinking(request, model, betas)
    settings = Settings(
        model,
        betas,
        thinking,
        _effort(request.get("output_config") or {}, model, thinking),
        _tool_choice(request, model, thinking),
        _speed(request, model, betas),
    )
    if "max_tokens" in request:
        _check_max_tokens(request, settings)
    return settings


def _thinking(request: Json, model: Model, betas: Betas) -> Json:
    thinking = request.get("thinking") or {"type": model.thinking[0]}
    check_variant(thinking, shapes.THINKING, "thinking", betas)
    if thinking["type"] not in model.thinking:
        raise Refusal(f'"thinking.type.{thinking["type"]}" is not supported for this model.')
    updates = ["updates"] if "thinking-display-updates-2026-08-18" in betas else []
    check_choice(
        thinking.get("display") or "omitted", ["summarized", "omitted", *updates], "thinking.display"
    )
    if thinking.get("budget_tokens", 1024) < 1024:
        raise Refusal("thinking.enabled.budget_tokens: Input should be greater than or equal to 1024")
    return thinking


def _effort(output_config: Json, model: Model, thinking: Json) -> str:
    if output_config.get("effort") is None:
        return model.default_effort
    effort = check_choice(output_config["effort"], EFFORTS, "output_config.effort")
    if not model.efforts:
        raise Refusal("This model does not support the effort parameter.")
    if effort not in model.efforts:
        raise Refusal(f"This model does not support effort level {effort!r}.")
    if model.top_efforts_need_thinking and effort in ("xhigh", "max") and thinking["type"] != "adaptive":
        raise Refusal(f"output_config.effort {effort!r} is not supported when thinking is disabled.")
    return effort


def _forced(tool_choice: Json) -> bool:
    return tool_choice["type"] in ("any", "tool")


def _tool_choice(request: Json, model: Model, thinking: Json) -> Json:
    choice = check_variant(request.get("tool_choice") or {"type": "auto"}, shapes.TOOL_CHOICES, "tool_choice")
    if _forced(choice) and not model.forced_tools:
        raise Refusal('tool_choice: type "tool" and "any" are not supported for this model.')
    if _forced(choice) and thinking["type"] == "enabled":
        raise Refusal("Thinking may not be enabled when tool_choice forces tool use.")
    return choice


def _speed(request: Json, model: Model, betas: Betas) -> str:
    speed = check_choice(request.get("speed") or "standard", ("standard", "fast"), "speed")
    if speed == "standard" or model.fast == "ignored":
        return "standard"
    if model.fast == "no":
        raise Refusal("This model does not support the `speed` parameter.")
    if model.fast == "beta" and "fast-mode-2026-02-01" not in betas:
        raise Refusal("speed: Extra inputs are not permitted")
    return speed


def _check_max_tokens(request: Json, settings: Settings) -> None:
    wanted, limit = request["max_tokens"], settings.model.max_output
    if wanted < 0:
        raise Refusal("max_tokens: Input should be greater than or equal to 0")
    if wanted > limit:
        raise Refusal(f"max_tokens: {wanted} > {limit}, which is the maximum allowed number of output tokens")
    if settings.thinking.get("budget_tokens", -1) >= wanted:
        raise Refusal("`max_tokens` must be greater than `thinking.budget_tokens`.")
    output_format = (request.get("output_config") or {}).get("format")
    if wanted == 0 and (request.get("stream") or output_format or _forced(settings.tool_choice)):
        raise Refusal("max_tokens: 0 cannot be used with streaming, an output format or a forced tool")
