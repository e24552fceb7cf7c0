import asyncio

import psutil
import pytest

from kiosk_tui.contracts.errors import KioskError
from kiosk_tui.demo.replies import Failure
from kiosk_tui.demo.server import KEY
from kiosk_tui.model import credentials
from kiosk_tui.model.client import child_environment
from kiosk_tui.model.credentials import KeyHelper
from tests.harness import until


@pytest.fixture
def keyless(serve, monkeypatch):
    def start(script=(), **options):
        server = serve(script, **options)
        monkeypatch.delenv("ANTHROPIC_API_KEY")
        return server

    return start


@pytest.fixture
def rotating(tmp_path):
    """A helper that prints these keys in turn, and a way to count its runs."""

    def make(*keys):
        (tmp_path / "keys").write_text("\r\n".join(keys) + "\r\n")
        command = f'cd {tmp_path}; echo >>runs; sed -n "$(grep -c "" runs)p" keys'
        return command, lambda: len((tmp_path / "runs").read_text())

    return make


async def test_requests_share_the_helpers_key_until_it_expires(keyless, asker, rotating, env):
    server, (command, runs) = keyless(), rotating(KEY, KEY)
    ask = asker(helper=command)
    assert await asyncio.gather(ask(), ask()) == ["Done.", "Done."]
    assert runs() == 1
    env(CLAUDE_CODE_API_KEY_HELPER_TTL_MS=0)
    await ask()
    assert runs() == 2
    headers = server.exchanges[-1].headers
    assert (headers["x-api-key"], headers["authorization"]) == (KEY, f"Bearer {KEY}")


async def test_a_refused_key_is_fetched_again_once_a_request(keyless, asker, rotating):
    keyless(refusals=3)
    command, runs = rotating("old", "older", "oldest", KEY)
    ask = asker(helper=command)
    with pytest.raises(KioskError, match=r"401.*apiKeyHelper"):
        await ask()
    assert runs() == 2
    assert await ask() == "Done."


async def test_a_key_that_the_server_quotes_is_not_shown(keyless, asker):
    keyless([Failure(403, "permission_error", f"{KEY} is over its budget")])
    with pytest.raises(KioskError, match=r"\[key\] is over its budget"):
        await asker(helper=f"echo {KEY}")()


async def test_credentials_rank_token_then_key_then_helper_then_stored_key(keyless, asker, env):
    server = keyless()
    assert await asker(api_key=KEY)() == "Done."
    assert await asker(api_key="stored", helper=f"echo {KEY}")() == "Done."
    env(ANTHROPIC_API_KEY=KEY)
    assert await asker(helper="exit 1")() == "Done."
    env(ANTHROPIC_API_KEY=KEY, ANTHROPIC_AUTH_TOKEN="other")
    assert await asker(helper="exit 1")() == "Done."
    env(ANTHROPIC_API_KEY="other")
    assert await asker(server.url, KEY, helper="exit 1")() == "Done."  # a server's own key comes first


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("echo s3cret; echo s3cret >&2; exit 3", "status 3"),
        ("echo Fetching; echo s3cret", "one key and nothing else"),
        ("true", "one key and nothing else"),
        ("yes s3cret", "too much"),
    ],
)
async def test_a_failing_helper_is_explained_without_its_output(command, cause):
    with pytest.raises(KioskError, match=cause) as failure:
        await KeyHelper(command).key()
    assert "s3cret" not in str(failure.value)


async def test_a_helper_that_hangs_is_stopped_with_its_children(tmp_path, monkeypatch):
    monkeypatch.setattr(credentials, "HELPER_SECONDS", 0.5)
    with pytest.raises(KioskError, match="gave no key"):
        await KeyHelper(f"sleep 60 & echo $! >{tmp_path}/child; wait").key()
    child = int((tmp_path / "child").read_text())

    def gone():
        try:
            return psutil.Process(child).status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    await until(gone)


async def test_children_get_no_model_secret_and_the_helper_no_terminal(env):
    names = ("API_KEY", "AUTH_TOKEN", "CUSTOM_HEADERS", "FOUNDRY_API_KEY", "FOUNDRY_AUTH_TOKEN")
    env(**{f"ANTHROPIC_{name}": "s3cret" for name in names}, AWS_BEARER_TOKEN_BEDROCK="s3cret")
    env(AWS_PROFILE="work")
    assert "s3cret" not in child_environment().values()
    probe = "env | grep -q s3cret || (: </dev/tty) || read line || echo $AWS_PROFILE"
    assert await KeyHelper(probe).key() == "work"


async def test_missing_or_damaged_settings_are_named(asker, env):
    with pytest.raises(KioskError, match="no credentials"):
        await asker()()
    env(ANTHROPIC_API_KEY=KEY, ANTHROPIC_BASE_URL="127.0.0.1:8080")
    with pytest.raises(KioskError, match="must start with http"):
        await asker()()
    env(ANTHROPIC_BASE_URL="http://127.0.0.1:port")
    with pytest.raises(KioskError, match="address"):
        await asker()()
