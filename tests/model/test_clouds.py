"""Each cloud's real SDK client, against an adapter that gives the scripted server that cloud's form."""

import base64
import json
import re
import struct
import sys
import urllib.request
import zlib
from types import SimpleNamespace
from urllib.parse import unquote

import pytest

from kiosk_tui.contracts.errors import KioskError
from kiosk_tui.demo.replies import Call, Reply, Say
from kiosk_tui.demo.server import KEY
from kiosk_tui.model.catalogue import BEDROCK, VERTEX, cloud_id, find_model
from tests.harness import assert_cache_held, results, write

ARN = "arn:aws:bedrock:us-east-1:123456789012:application-inference-profile/a1b2c3"


def frame(event):
    """An event in AWS's binary stream format."""
    headers = {":message-type": "event", ":event-type": "chunk"}
    payload = {"bytes": base64.b64encode(json.dumps(event).encode()).decode()}
    if event["type"] == "error":
        headers = {":message-type": "exception", ":exception-type": "throttlingException"}
        payload = {"message": "Too many requests"}
    head = b"".join(
        bytes([len(name)]) + name.encode() + struct.pack(">BH", 7, len(value)) + value.encode()
        for name, value in headers.items()
    )
    body = json.dumps(payload).encode()
    prelude = struct.pack(">II", len(head) + len(body) + 16, len(head))
    message = prelude + struct.pack(">I", zlib.crc32(prelude)) + head + body
    return message + struct.pack(">I", zlib.crc32(message))


@pytest.fixture
def cloud(serve, listen, env):
    """Switch a cloud on. ANTHROPIC_API_KEY stays set, and must never be sent to it."""

    def start(name, script=(), refusal=None):
        server, heard = serve(script), []

        def respond(connection, raw):
            if connection.path == "/token":
                return connection.send_json({"access_token": "minted", "expires_in": 3600})
            path, body = unquote(connection.path), json.loads(raw)
            heard.append(SimpleNamespace(path=path, headers=connection.headers, body=dict(body)))
            if refusal:
                return connection.send_json({"message": "No access"}, refusal)
            if name != "FOUNDRY":
                del body["anthropic_version"]
                body |= {
                    "model": re.search(r"claude-[a-z]+-\d-\d", path + " claude-opus-5-6")[0],
                    "stream": True,
                }
            headers = {"x-api-key": KEY, "anthropic-version": "2026-10-21"}
            request = urllib.request.Request(f"{server.url}/v1/messages", json.dumps(body).encode(), headers)
            with urllib.request.urlopen(request) as response:
                stream, kind = response.read(), "text/event-stream"
            if name == "BEDROCK":
                stream = b"".join(frame(json.loads(data)) for data in re.findall(rb"(?m)^data: (.*)", stream))
                kind = "application/vnd.amazon.eventstream"
            connection.send_response(200)
            connection.send_header("content-type", kind)
            connection.send_header("content-length", len(stream))
            connection.end_headers()
            return connection.wfile.write(stream)

        url = listen(respond)
        env(**{f"CLAUDE_CODE_USE_{name}": 1, f"ANTHROPIC_{name}_BASE_URL": url})
        started.append(here := SimpleNamespace(server=server, heard=heard, url=url))
        return here

    started = []
    yield start
    assert not any(KEY in str(request.headers) for each in started for request in each.heard)


async def test_a_conversation_runs_on_bedrock_with_signed_requests(cloud, env, kiosk, root):
    write(root, "a.txt", "needle")
    bedrock = cloud("BEDROCK", [Reply(Call("Read", {"file_path": "a.txt"})), Reply(Say("Found."))])
    env(AWS_ACCESS_KEY_ID="AKIAFAKE", AWS_SECRET_ACCESS_KEY="fake", AWS_REGION="eu-west-1")
    driver = await kiosk()
    await driver.say("Read a.txt")
    await driver.command("/effort low")
    assert "needle" in results(bedrock.server.exchanges[1])[0]
    assert_cache_held(bedrock.server)
    await driver.say("Again")
    request = bedrock.heard[2]
    assert request.path == "/model/eu.anthropic.claude-sonnet-5-6/invoke-with-response-stream"
    assert re.search(r"Credential=AKIAFAKE/\d+/eu-west-1/bedrock/", request.headers["authorization"])
    assert request.body["output_config"] == {"effort": "low"}
    assert "anthropic_beta" not in request.body and "eager_input_streaming" not in str(request.body)


async def test_bedrock_takes_a_key_and_an_arn_and_is_retried_when_it_throttles(cloud, env, asker):
    bedrock = cloud("BEDROCK", [Reply(Say("Lost"), fault="rate_limit_error"), Reply(Say("Kept"))])
    env(AWS_BEARER_TOKEN_BEDROCK="bedrock-key", ANTHROPIC_DEFAULT_OPUS_MODEL=ARN)
    assert await asker()("opus", betas=["some-beta"]) == "Kept"
    request = bedrock.heard[1]
    assert request.path == f"/model/{ARN}/invoke-with-response-stream"
    assert request.headers["authorization"] == "Bearer bedrock-key"
    assert (
        request.body["thinking"]["type"] == "adaptive"
        and "some-beta" not in f"{request.body}{request.headers}"
    )


async def test_vertex_signs_in_with_a_service_account_and_follows_each_models_region(cloud, env, asker, root):
    from cryptography.hazmat.primitives import serialization as form
    from cryptography.hazmat.primitives.asymmetric import rsa

    vertex = cloud("VERTEX")
    key = rsa.generate_private_key(65537, 1024)
    account = {
        "type": "service_account",
        "project_id": "shop",
        "client_email": "kiosk@shop.invalid",
        "token_uri": f"{vertex.url}/token",
        "private_key": key.private_bytes(
            form.Encoding.PEM, form.PrivateFormat.PKCS8, form.NoEncryption()
        ).decode(),
    }
    env(GOOGLE_APPLICATION_CREDENTIALS=root / "account.json", CLOUD_ML_REGION="global")
    env(VERTEX_REGION_CLAUDE_HAIKU_4_5="europe-west1")
    ask = asker()
    with pytest.raises(KioskError, match=r"Cannot sign in to Vertex: .*not found.*gcloud auth"):
        await ask()
    write(root, "account.json", json.dumps(account))
    assert [await ask(), await ask("haiku-4.5")] == ["Done.", "Done."]
    assert [request.path.removeprefix("/projects/shop/locations/") for request in vertex.heard] == [
        "global/publishers/anthropic/models/claude-sonnet-5-6:streamRawPredict",
        "europe-west1/publishers/anthropic/models/claude-haiku-4-5@20251001:streamRawPredict",
    ]
    assert {request.headers["authorization"] for request in vertex.heard} == {"Bearer minted"}


async def test_foundry_takes_a_token_before_a_key_before_the_azure_cli(cloud, env, asker, root, caplog):
    foundry = cloud("FOUNDRY")
    env(PATH=root)
    ask = asker()
    with pytest.raises(KioskError, match=r"Cannot sign in to Foundry.*az login"):
        await ask()
    assert not caplog.records  # they would be printed over the screen
    write(root, "az", """#!/bin/sh\necho '{"accessToken": "from-az", "expires_on": 4102444800}'""").chmod(
        0o755
    )
    assert await ask() == "Done."
    env(ANTHROPIC_FOUNDRY_API_KEY="foundry-key")
    await asker()()
    env(ANTHROPIC_FOUNDRY_AUTH_TOKEN="entra")
    await asker()()
    sent = [request.headers["authorization"] or request.headers["x-api-key"] for request in foundry.heard]
    assert sent == ["Bearer from-az", "foundry-key", "Bearer entra"]


@pytest.mark.parametrize("name", ["BEDROCK", "VERTEX", "FOUNDRY"])
async def test_a_gateway_that_signs_in_itself_gets_the_users_header_or_the_helpers_key(
    cloud, env, asker, name
):
    gateway = cloud(name)
    env(**{f"CLAUDE_CODE_SKIP_{name}_AUTH": 1}, ANTHROPIC_VERTEX_PROJECT_ID="shop")
    await asker(helper="echo helped")()
    env(ANTHROPIC_CUSTOM_HEADERS="Authorization: Bearer own")
    await asker()()
    assert [request.headers["authorization"] for request in gateway.heard] == ["Bearer helped", "Bearer own"]


async def test_bedrock_explains_missing_credentials_and_a_refusal(cloud, env, asker):
    cloud("BEDROCK", refusal=403)
    env(AWS_PROFILE="absent")  # this fails before any search for credentials
    with pytest.raises(KioskError, match=r"Cannot sign in to Bedrock: .*absent.*aws sso login"):
        await asker()()
    env(AWS_REGION="us-west-2", AWS_BEARER_TOKEN_BEDROCK="bedrock-key")
    with pytest.raises(KioskError, match=r"403.*No access.*Bedrock offers you this model"):
        await asker()()


@pytest.mark.parametrize(
    ("name", "package"), [("BEDROCK", "boto3"), ("VERTEX", "google.auth"), ("FOUNDRY", "azure.identity")]
)
async def test_a_missing_extra_is_named(cloud, asker, monkeypatch, name, package):
    cloud(name)
    monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(KioskError, match=re.escape(f"kiosk-tui[{name.lower()}]")):
        await asker()()


@pytest.mark.parametrize(
    ("id", "endpoint", "region", "expected"),
    [
        ("claude-opus-5-6", BEDROCK, "us-gov-west-1", "us-gov.anthropic.claude-opus-5-6"),
        ("claude-opus-4-6", BEDROCK, "sa-east-1", "global.anthropic.claude-opus-4-6-v1"),
        ("claude-haiku-4-5", BEDROCK, "ap-south-1", "apac.anthropic.claude-haiku-4-5-20251001-v1:0"),
        ("jp.anthropic.claude-opus-5", BEDROCK, "us-east-1", "jp.anthropic.claude-opus-5"),
        ("claude-sonnet-4-20250514", VERTEX, "", "claude-sonnet-4@20250514"),
        ("claude-haiku-4-5@20251001", VERTEX, "", "claude-haiku-4-5@20251001"),
    ],
)
def test_ids_take_the_clouds_form(id, endpoint, region, expected):
    assert cloud_id(id, endpoint, region) == expected


def test_a_clouds_names_are_taken_for_claude(env):
    assert find_model(ARN).is_claude and not find_model("team-model").is_claude
    old = "arn:aws:bedrock:us-east-1:1:inference-profile/us.anthropic.claude-haiku-4-5-20251001-v1:0"
    assert find_model(old).window == 200_000
    env(CLAUDE_CODE_USE_FOUNDRY="true")
    assert find_model("team-model").is_claude
