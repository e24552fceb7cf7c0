"""Choosing the SDK client and its credentials, and posting to it."""

import json
import os
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from kiosk_tui.contracts.errors import KioskError
from kiosk_tui.model.catalogue import BEDROCK, VERTEX, Endpoint, cloud_id, switched_on
from kiosk_tui.model.clouds import CLOUDS, signing_in, vertex_region
from kiosk_tui.model.credentials import KeyHelper, fits_a_header, number_in

if TYPE_CHECKING:
    import anthropic

NO_KEY = "none"  # the SDK insists on one; a local server or a gateway may not


@dataclass(frozen=True)
class Connection:
    sdk: Any  # one of four clients, which share no public base class
    endpoint: Endpoint
    helper: KeyHelper | None = None

    @property
    def renews(self) -> bool:
        """Whether the try after a 401 has a new key. The SDK drops a profile's refused token itself."""
        return bool(self.helper or (not self.endpoint.cloud and self.sdk.credentials))

    @property
    def next_steps(self) -> dict[int, str]:
        """By status, where the usual advice would mislead."""
        steps = {}
        if cloud := self.endpoint.cloud:
            pin = f"Check that {cloud} offers you this model in this region, or name another with --model."
            steps = {401: CLOUDS[cloud].sign_in, 403: f"{CLOUDS[cloud].sign_in} {pin}", 404: pin}
        return steps | {401: "Check the key that apiKeyHelper prints."} if self.helper else steps

    async def post(self, body: bytes, betas: list[str], key: str) -> "anthropic.AsyncStream[object]":
        """`key` is the helper's, if there is one."""
        import anthropic

        sdk, endpoint = self.sdk, self.endpoint
        headers = {"anthropic-beta": ",".join(betas)} if betas and not endpoint.cloud else {}
        if key:
            headers |= {"Authorization": f"Bearer {key}", "X-Api-Key": key}
            if endpoint is not VERTEX:
                sdk.api_key = key
        payload: dict[str, Any] = {"content": body}
        if endpoint.model_in_url:
            fields = json.loads(body)
            if endpoint is VERTEX and (region := vertex_region(fields["model"])):
                sdk = sdk.copy(region=region)
            model = cloud_id(fields["model"], endpoint, sdk.aws_region if endpoint is BEDROCK else "")
            payload = {"body": fields | {"model": model}}
        with signing_in(endpoint):
            events: anthropic.AsyncStream[object] = await sdk.post(
                "/v1/messages",
                cast_to=object,
                options={"headers": headers},
                stream=True,
                stream_cls=anthropic.AsyncStream[object],
                **payload,
            )
        return events


def connect(
    endpoint: Endpoint,
    base_url: str | None,
    stored_key: str | None,
    own_server: bool,
    helper: KeyHelper | None,
) -> Connection | None:
    """None if there are no credentials. `own_server` says that Kiosk's settings gave the address. It blocks."""
    import anthropic

    timeout = anthropic.Timeout(number_in("KIOSK_IDLE_TIMEOUT", endpoint.idle_seconds), connect=10)
    options: dict[str, Any] = {"timeout": timeout, "max_retries": 0}
    token = os.environ.get("ANTHROPIC_AUTH_TOKEN", "").strip()
    if cloud := endpoint.cloud.upper():
        check_address(os.environ.get(f"ANTHROPIC_{cloud}_BASE_URL"))
        gateway = switched_on(f"CLAUDE_CODE_SKIP_{cloud}_AUTH")
        with signing_in(endpoint):
            sdk = CLOUDS[endpoint.cloud].open((token or NO_KEY) if gateway else None, options)
        return _checked(Connection(sdk, endpoint, helper if gateway and not token else None))
    check_address(base_url)
    # A key that was stored for a server goes with it, and keeps the other keys away from it.
    key = (own_server and stored_key) or os.environ.get("ANTHROPIC_API_KEY", "").strip() or token
    helper = None if key else helper
    try:
        sdk = anthropic.AsyncAnthropic(
            api_key=NO_KEY if helper else key or None, base_url=base_url, **options
        )
    except anthropic.AnthropicError as error:
        raise KioskError(f"The Anthropic profile cannot be used: {error}") from error
    if not (sdk.api_key or sdk.credentials):
        if not (stored_key or own_server):
            return None
        sdk.api_key = stored_key or NO_KEY
    return _checked(Connection(sdk, endpoint, helper))


def check_address(url: str | None) -> None:
    try:
        usable = url is None or ((parts := urlsplit(url)).scheme in ("http", "https") and parts.port != 0)
    except ValueError:
        usable = False
    if not usable:
        raise KioskError(
            f"The server address {url!r} must start with http:// or https:// and have a valid port."
        )


def _checked(connection: Connection) -> Connection:
    key = getattr(connection.sdk, "api_key", None)
    if key and not fits_a_header(key.strip()):
        raise KioskError("The API key holds a space, a line break or a foreign character. Copy it again.")
    return connection
