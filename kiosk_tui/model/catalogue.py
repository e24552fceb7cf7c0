"""What each model and each endpoint accepts."""

import os
import re
from dataclasses import dataclass, replace
from urllib.parse import urlsplit

from kiosk_tui.contracts.errors import KioskError
from kiosk_tui.contracts.text import Json
from kiosk_tui.project.keys import EFFORTS as EFFORTS
from kiosk_tui.project.keys import switch

EFFORT_BETA = "mid-conversation-output-config-2026-07-01"
DEFAULT_MODEL, DEFAULT_EFFORT = "sonnet", "high"
ALIASES = {
    "sonnet": "claude-sonnet-5-6",
    "opus": "claude-opus-5-6",
    "haiku": "claude-haiku-5-5",
    "fable": "claude-fable-5-2",
}


@dataclass(frozen=True)
class Endpoint:
    """The defaults are the plain subset, which compatible servers take."""

    anthropic: bool = False  # takes betas, fast mode, deferred tools and streamed tool input
    documents: bool = False  # takes PDFs
    idle_seconds: float = 300  # a local model can be silent for minutes while it reads the prompt
    cloud: str = ""
    model_in_url: bool = False  # so the SDK has to rewrite the body


ANTHROPIC = Endpoint(anthropic=True, documents=True, idle_seconds=120)
# Each cloud gets a beta in its own time and refuses it until then, so none is sent one.
BEDROCK = Endpoint(documents=True, cloud="Bedrock", model_in_url=True)
VERTEX = Endpoint(documents=True, cloud="Vertex", model_in_url=True)
FOUNDRY = Endpoint(documents=True, cloud="Foundry")

_DATES = {"claude-haiku-4-5": "20251001", "claude-sonnet-4-5": "20250929", "claude-opus-4-5": "20251101"}
_BEDROCK_VERSIONS = {"claude-opus-4-6": "-v1"}
_BEDROCK_AREAS = {"us-gov-": "us-gov", "us-": "us", "eu-": "eu", "ap-": "apac"}


@dataclass(frozen=True)
class Model:
    id: str = ""
    window: int = 1_000_000
    max_tokens: int = 64_000
    adaptive_thinking: bool = True
    efforts: tuple[str, ...] = EFFORTS
    max_images: int = 600
    effort_by_message: bool = True  # a message can change it, which keeps the cache
    fast: bool = False
    fast_beta: str = ""
    is_claude: bool = True
    window_is_guess: bool = False

    @property
    def name(self) -> str:
        return self.id.removeprefix("claude-")

    def effort(self, wanted: str) -> str:
        return wanted if wanted in self.efforts else DEFAULT_EFFORT

    def holding(self, window: int) -> "Model":
        # Some servers refuse a request whose prompt and `max_tokens` together pass the window.
        limit = self.max_tokens if self.is_claude else min(Model.max_tokens, window // 5)
        return replace(self, window=window, max_tokens=limit, window_is_guess=False)

    def parameters(self, effort: str, fast: bool) -> Json:
        """The fields of a request other than its prompt."""
        fields: Json = {"model": self.id, "max_tokens": self.max_tokens, "stream": True}
        if self.adaptive_thinking:
            # Without a display, the notes that new models write between calls arrive empty.
            fields["thinking"] = {"type": "adaptive", "display": "summarized"}
        if self.efforts:
            fields["output_config"] = {"effort": self.effort(effort)}
        return fields | {"speed": "fast"} if fast else fields


_OLDER = Model(effort_by_message=False)
_NO_XHIGH = replace(_OLDER, efforts=("low", "medium", "high", "max"))
# These think only on a fixed budget, under which history may not be rebuilt, so they run without.
_GENERATION_4_5 = replace(_OLDER, window=200_000, adaptive_thinking=False, efforts=(), max_images=100)
_NOT_CLAUDE = replace(_GENERATION_4_5, window=32_768, is_claude=False)
# A Claude model that is not listed is taken to be like the newest.
_EXCEPTIONS = {
    "opus-5-5": Model(fast=True),
    "fable-5-2": Model(fast=True),
    "opus-5": Model(fast=True, fast_beta="fast-mode-2026-02-01"),
    "fable-5": _OLDER,
    "sonnet-5": _OLDER,
    "opus-4-8": _OLDER,
    "opus-4-7": _OLDER,
    "opus-4-6": _NO_XHIGH,
    "sonnet-4-6": _NO_XHIGH,
    "opus-4-5": _GENERATION_4_5,
    "sonnet-4-5": _GENERATION_4_5,
    "haiku-4-5": _GENERATION_4_5,
}


FAST_MODELS = [name for name, model in _EXCEPTIONS.items() if model.fast]


def find_model(name: str, window: int | None = None) -> Model:
    """From an id, an alias or a Claude name without its prefix. `window` overrides the known size."""
    name = name.strip().removesuffix("[1m]")
    alias = {"": DEFAULT_MODEL, "default": DEFAULT_MODEL, "opusplan": "opus"}.get(name.lower(), name.lower())
    if alias in ALIASES:
        name = os.environ.get(f"ANTHROPIC_DEFAULT_{alias.upper()}_MODEL") or ALIASES[alias]
    elif re.fullmatch(rf"({'|'.join(ALIASES)})-\d[-\d.]*", alias):
        name = f"claude-{alias.replace('.', '-')}"
    known = _EXCEPTIONS.get(generation(name.replace("mythos", "fable")), Model())  # they are twins
    # An ARN, or a deployment that its owner named, need not say what it runs.
    claude = "claude" in name or name.startswith("arn:") or _cloud() is FOUNDRY
    model = replace(known if claude else _NOT_CLAUDE, id=name)
    return replace(model.holding(window or model.window), window_is_guess=not (window or claude))


def generation(id: str) -> str:
    """`haiku-4-5`, without a date or a cloud's affixes. Empty if the id does not say."""
    found = re.search(rf"({'|'.join(ALIASES)})-\d(-\d)?(?!\d)", id)
    return found[0] if found else ""


def cloud_id(id: str, endpoint: Endpoint, region: str) -> str:
    """What Bedrock or Vertex calls one of Anthropic's ids. Any other stays as the user gave it."""
    if not (plain := re.fullmatch(r"(claude-[a-z]+-\d(?:-\d)?)(?:-(\d{8}))?", id)):
        return id
    name, date = plain[1], plain[2] or _DATES.get(plain[1])
    if endpoint is VERTEX:
        return f"{name}@{date}" if date else name
    area = next((area for start, area in _BEDROCK_AREAS.items() if region.startswith(start)), "global")
    version = f"-{date}-v1:0" if date else _BEDROCK_VERSIONS.get(name, "")
    return f"{os.environ.get('ANTHROPIC_BEDROCK_REGION_PREFIX') or area}.anthropic.{name}{version}"


def find_endpoint(base_url: str | None, setting: str | None) -> Endpoint:
    official = not base_url or urlsplit(base_url).hostname == "api.anthropic.com"
    return _cloud() or (ANTHROPIC if official or setting == "anthropic" else Endpoint())


def switched_on(variable: str) -> bool:
    return bool(switch(os.environ.get(variable)))


def _cloud() -> Endpoint | None:
    clouds = (BEDROCK, FOUNDRY, VERTEX)
    return next((each for each in clouds if switched_on(f"CLAUDE_CODE_USE_{each.cloud.upper()}")), None)


def check_effort(effort: str) -> str:
    if effort.lower() not in EFFORTS:
        raise KioskError(f"{effort!r} is not an effort level. Use one of: {', '.join(EFFORTS)}.")
    return effort.lower()
