"""Kiosk against llama.cpp's own server. docs/models.md says how to run it."""

import json
import os
import socket
import subprocess
import time
import urllib.request

import pytest
from PIL import Image

from kiosk_tui.contracts.events import Delta, Retrying
from kiosk_tui.contracts.records import Compaction, Reply
from kiosk_tui.model.discovery import Found, discover
from kiosk_tui.project.saved import save_setting
from tests.e2e.terminal import KIOSK, bare_environment

# Read now: the fixtures empty the environment.
PROGRAM, MODEL_FILE = os.environ.get("KIOSK_LIVE_LLAMA_SERVER"), os.environ.get("KIOSK_LIVE_GGUF")
WINDOW = 2560  # sized for SmolLM2, whose template leaves the tools out
ONE_SENTENCE = 'root ::= [A-Za-z ,]{12,60} "."'  # left alone, so small a model never stops

pytestmark = pytest.mark.skipif(
    not (PROGRAM and MODEL_FILE), reason="set KIOSK_LIVE_LLAMA_SERVER and KIOSK_LIVE_GGUF"
)


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    folder = tmp_path_factory.mktemp("llama")
    command = [
        PROGRAM, "--model", MODEL_FILE, "--alias", "local", "--jinja", "--ctx-size", WINDOW, "--parallel", 1,
        "--threads", 1, "--host", "127.0.0.1", "--port", port, "--temp", 0, "--grammar", ONE_SENTENCE,
    ]  # fmt: skip
    log, address = folder / "server.log", f"http://127.0.0.1:{port}"
    with (
        log.open("w") as out,
        subprocess.Popen(map(str, command), env=bare_environment(folder), stdout=out, stderr=out) as server,
    ):
        try:
            deadline = time.monotonic() + 120
            while not is_healthy(address):
                assert server.poll() is None and time.monotonic() < deadline, log.read_text()
                time.sleep(0.1)
            yield address
        finally:
            server.kill()


def is_healthy(url):
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"{url}/health", timeout=5):
            return True
    except OSError:
        return False


@pytest.fixture(autouse=True)
def settings(home, url):
    for name, value in {"base_url": url, "api_key": "none", "model": "local"}.items():
        save_setting(name, value)


def numbers(count):
    """Five tokens each, with the space."""
    return " ".join(map(str, range(1000, 1000 + count)))


async def test_an_answer_streams_and_the_window_is_found(kiosk, url):
    assert await discover(url) == Found("local", WINDOW)
    driver = await kiosk()
    assert await driver.say("What is the capital of France?") == "done"
    deltas, (reply,) = driver.of(Delta), driver.of(Reply)
    assert len(deltas) > 1 and "".join(delta.text for delta in deltas) == reply.content[0]["text"]
    assert driver.session.asker.model.window == WINDOW
    assert all(item.exact for item in driver.window)


def test_a_resumed_conversation_is_read_from_the_servers_cache(root, home):
    def run(*arguments):
        command = [*KIOSK, "--output-format", "json", "-p", *arguments]
        done = subprocess.run(command, cwd=root, env=bare_environment(home), input=b"", capture_output=True)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    first, second = run("What is the capital of France?"), run("And of Spain?", "--continue")
    assert second["result"] and second["session_id"] == first["session_id"]
    prompt = first["usage"]["input_tokens"] + first["usage"]["cache_read_input_tokens"]
    assert second["usage"]["cache_read_input_tokens"] >= prompt


async def test_the_servers_refusal_leads_to_a_compaction_or_a_clear_message(kiosk):
    save_setting("context_window", 32768)  # too high, so that the server is the first to object
    driver = await kiosk()
    for text in ("Hello.", numbers(110), numbers(110), numbers(110)):
        assert await driver.say(text) == "done", driver.notices()
    assert "refused" in driver.of(Compaction)[0].reason
    assert driver.session.asker.model.window == WINDOW

    assert await driver.say(numbers(600)) == "error"
    assert "Save it as a file" in driver.notices()
    assert await driver.say("Hello again.") == "done", driver.notices()


async def test_an_image_is_left_out_for_a_model_that_takes_none(kiosk, root):
    Image.new("RGB", (8, 8)).save(root / "dot.png")
    driver = await kiosk()
    assert await driver.say("What is in @dot.png ?") == "done"
    assert any("takes no images" in item.text for item in driver.window) and not driver.of(Retrying)
