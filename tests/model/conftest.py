import contextlib
import json
import os
import socket

import pytest

from kiosk_tui.demo.connection import Listener
from kiosk_tui.model.catalogue import find_model
from kiosk_tui.model.client import Client, Request


@pytest.fixture(autouse=True)
def loopback_only(monkeypatch):
    """No library sees this machine's cloud settings, looks for a metadata service or finds another host."""
    for name in list(os.environ):
        if name.startswith(("AWS_", "AZURE_", "GOOGLE_", "GCLOUD_", "CLOUD", "VERTEX_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("NO_GCE_CHECK", "true")
    monkeypatch.setenv("AZURE_TOKEN_CREDENTIALS", "AzureCliCredential")
    monkeypatch.setenv("CLAUDE_CODE_MAX_RETRIES", "1")
    resolve = socket.getaddrinfo

    def loopback(host, *rest, **options):
        if host not in ("127.0.0.1", b"127.0.0.1"):
            pytest.fail(f"looked up {host}")
        return resolve(host, *rest, **options)

    monkeypatch.setattr(socket, "getaddrinfo", loopback)


@pytest.fixture
def env(monkeypatch):
    def set_all(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, str(value))

    return set_all


@pytest.fixture
def listen():
    """Serve `respond(connection, body)` on a loopback port, and give its address."""
    with contextlib.ExitStack() as stack:

        def start(respond):
            listener = Listener(respond)
            listener.start()
            stack.callback(listener.stop)
            return f"http://127.0.0.1:{listener.port}"

        yield start


@pytest.fixture
async def asker():
    """Make a client, and give a function that sends it a question and returns the answer's text."""
    clients = []

    def make(base_url=None, api_key=None, helper=None):
        clients.append(client := Client(base_url, api_key, None, helper))

        async def ask(model="sonnet", betas=()):
            body = find_model(model).parameters("high", False)
            body["messages"] = [{"role": "user", "content": "Hello"}]
            request = Request(json.dumps(body).encode(), list(betas), "main")
            return (await client.send(request, lambda event: None)).text()

        return ask

    yield make
    for client in clients:
        await client.close()
