import socket

import pytest

from kiosk_tui.contracts.errors import KioskError
from kiosk_tui.model.discovery import Found, discover


def models(**fields):
    return {"/v1/models": {"data": [{"id": "qwen", **fields}]}}


@pytest.mark.parametrize(
    ("pages", "found"),
    [
        (models() | {"/props": {"default_generation_settings": {"n_ctx": 8192}}}, Found("qwen", 8192)),
        (models() | {"/api/ps": {"models": [{"context_length": 4096}]}}, Found("qwen", 4096)),
        (models(max_model_len=65536), Found("qwen", 65536)),
        (models(max_model_len=None, max_input_tokens=200_000), Found("qwen", 200_000)),
        ({"/v1/models": {"data": []}, "/props": "<html>", "/api/ps": {"models": None}}, Found(None, None)),
    ],
    ids=["llama.cpp", "Ollama", "vLLM", "LiteLLM", "something else"],
)
async def test_a_server_names_its_model_and_window(listen, env, pages, found):
    env(ANTHROPIC_API_KEY="s3cret", ANTHROPIC_CUSTOM_HEADERS="X-Gateway-Key: s3cret")
    heard = []

    def respond(connection, body):
        heard.append(str(connection.headers))
        connection.send_json(pages.get(connection.path, {}), 200 if connection.path in pages else 404)

    assert await discover(listen(respond)) == found
    assert "s3cret" not in "".join(heard)


async def test_a_server_that_is_not_running_is_reported():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        with pytest.raises(KioskError, match="Nothing answers"):
            await discover(f"http://127.0.0.1:{reserved.getsockname()[1]}")


async def test_a_mistyped_address_is_reported():
    with pytest.raises(KioskError, match="address"):
        await discover("http://127.0.0.1:port")
