"""The SDK's clients for Bedrock, Vertex and Foundry, set up from the variables that Claude Code reads."""

import asyncio
import contextlib
import logging
import os
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

from kiosk_tui.contracts.errors import KioskError
from kiosk_tui.model.catalogue import Endpoint, generation

if TYPE_CHECKING:
    import anthropic


class Cloud(NamedTuple):
    # Given a gateway's token, which stands in for signing in, and the options of every client.
    open: Callable[[str | None, dict[str, Any]], Any]
    sign_in: str


def _bedrock(token: str | None, options: dict[str, Any]) -> "anthropic.AsyncAnthropicBedrock":
    import anthropic
    import boto3  # type: ignore[import-untyped]

    region = os.environ.get("AWS_REGION") or boto3.Session().region_name or "us-east-1"
    sdk = anthropic.AsyncAnthropicBedrock(aws_region=region, api_key=token, **options)
    own = sdk.default_headers.get("Authorization")  # from ANTHROPIC_CUSTOM_HEADERS; the key would replace it
    sdk.api_key = str(own).removeprefix("Bearer ") if token and own else sdk.api_key or None
    return sdk


def _vertex(token: str | None, options: dict[str, Any]) -> "anthropic.AsyncAnthropicVertex":
    import anthropic

    credentials, project = None, os.environ.get("GOOGLE_CLOUD_PROJECT")
    if not token:
        import google.auth

        credentials, project = google.auth.default(["https://www.googleapis.com/auth/cloud-platform"])
    if not (project := os.environ.get("ANTHROPIC_VERTEX_PROJECT_ID") or project):
        raise KioskError("Vertex needs a project. Set ANTHROPIC_VERTEX_PROJECT_ID.")
    region = os.environ.get("CLOUD_ML_REGION") or "us-east5"
    return anthropic.AsyncAnthropicVertex(
        region=region, project_id=project, access_token=token, credentials=credentials, **options
    )


def vertex_region(model: str) -> str | None:
    """The region that the user has set for one model. The family comes first or last in these names."""
    family, _, version = generation(model).upper().replace("-", "_").partition("_")
    prefix = "VERTEX_REGION_CLAUDE"
    return os.environ.get(f"{prefix}_{version}_{family}") or os.environ.get(f"{prefix}_{family}_{version}")


def _foundry(token: str | None, options: dict[str, Any]) -> "anthropic.AsyncAnthropicFoundry":
    import anthropic

    url, resource = os.environ.get("ANTHROPIC_FOUNDRY_BASE_URL"), os.environ.get("ANTHROPIC_FOUNDRY_RESOURCE")
    if not (url or resource):
        raise KioskError(
            "Foundry needs an address. Set ANTHROPIC_FOUNDRY_RESOURCE or ANTHROPIC_FOUNDRY_BASE_URL."
        )
    if bearer := os.environ.get("ANTHROPIC_FOUNDRY_AUTH_TOKEN"):
        options["azure_ad_token_provider"] = lambda: bearer
    elif key := os.environ.get("ANTHROPIC_FOUNDRY_API_KEY") or token:
        options["api_key"] = key
    else:
        from azure.identity import DefaultAzureCredential, get_bearer_token_provider

        logging.getLogger("azure").setLevel(logging.CRITICAL)  # it prints each way in that it tried
        fetch = get_bearer_token_provider(DefaultAzureCredential(), "https://ai.azure.com/.default")
        options["azure_ad_token_provider"] = lambda: asyncio.to_thread(fetch)
    url = url or f"https://{resource}.services.ai.azure.com/anthropic/"
    return anthropic.AsyncAnthropicFoundry(base_url=url, **options)


CLOUDS = {
    "Bedrock": Cloud(_bedrock, "Run `aws sso login`, or check AWS_PROFILE or AWS_BEARER_TOKEN_BEDROCK."),
    "Vertex": Cloud(
        _vertex, "Run `gcloud auth application-default login`, or check GOOGLE_APPLICATION_CREDENTIALS."
    ),
    "Foundry": Cloud(_foundry, "Run `az login`, or check ANTHROPIC_FOUNDRY_API_KEY."),
}


@contextlib.contextmanager
def signing_in(endpoint: Endpoint) -> Iterator[None]:
    """Explain the errors of a cloud's own libraries, which share no base class."""
    import anthropic

    cloud = endpoint.cloud
    try:
        yield
    except Exception as error:
        if not cloud or isinstance(error, KioskError | anthropic.APIError):
            raise
        if isinstance(error, ImportError):
            extra = f"kiosk-tui[{cloud.lower()}]"
            raise KioskError(f"{cloud} needs more packages. Install Kiosk again as '{extra}'.") from None
        cause = str(error).partition("\n")[0][:300].rstrip(".")
        raise KioskError(f"Cannot sign in to {cloud}: {cause}. {CLOUDS[cloud].sign_in}") from None
