"""The listed hosts, from the real sandbox. Every name resolves to the test's own server."""

import asyncio
import json
import shutil
import socket
from contextlib import ExitStack

import psutil
import pytest

from kiosk_tui.contracts.events import PermissionRequest
from kiosk_tui.demo.replies import Call, Reply
from kiosk_tui.integrations import web
from kiosk_tui.permissions.sandbox import SandboxSettings, macos, proxy
from tests.harness import results, sent, until, write
from tests.permissions.test_sandbox import box, on_linux  # noqa: F401

pytestmark = pytest.mark.skipif(not shutil.which("curl"), reason="curl is not installed")
LISTS = SandboxSettings(allowed_domains=("Files.test", "*.cdn.test"), denied_domains=("bad.cdn.test",))


@pytest.fixture
def public(site, monkeypatch):
    """The server passes for public under one spelling of its address, and is local under the other."""
    monkeypatch.setattr(web, "is_public", lambda address: address == "127.0.0.1")
    site.addresses["inside.cdn.test"] = "::ffff:127.0.0.1"
    site.pages["/a"] = (200, {}, b"arrived\n")
    return site


@pytest.fixture
def listed(box):  # noqa: F811
    box.configure(sandbox=LISTS)
    return box


async def test_auto_mode_reaches_a_listed_host_unasked_and_names_a_refused_one(
    listed, serve, kiosk, home, public
):
    settings = {"sandbox": {"network": {"allowedDomains": ["files.test"]}}}
    write(home, ".claude/settings.json", json.dumps(settings))
    commands = [f"curl -sp http://{host}:{public.port}/a" for host in ("files.test", "other.test")]
    server = serve([Reply(*(Call("Bash", {"command": command}) for command in commands))])
    driver = await kiosk(mode="auto")
    await driver.say("go")
    reached, refused = results(server.exchanges[1])
    assert "arrived" in reached and "other.test: it is not in sandbox.network.allowedDomains" in refused
    assert "files.test" in sent(server.exchanges[0]) and not driver.of(PermissionRequest)


async def test_only_listed_public_hosts_are_reached(listed, public):
    hosts = "FILES.test.,a.b.cdn.test,cdn.test,files.test.other.test,bad.cdn.test,inside.cdn.test"
    for tunnel in ("", "-p"):
        told = await listed(f"curl -s {tunnel} 'http://{{{hosts}}}:{public.port}/a'")
        assert told.count("arrived") == 2
        assert "reach cdn.test: it is not in" in told and "reach files.test.other.test: it is not in" in told
        assert "bad.cdn.test: sandbox.network.deniedDomains covers it" in told
        assert "inside.cdn.test: sandbox.network.allowedDomains opens no local or private" in told
    assert public.lookups == ["files.test", "a.b.cdn.test", "inside.cdn.test"] * 2 and len(public.seen) == 4


async def test_bodies_pass_whole_and_connections_past_the_limit_wait(listed, public, root, monkeypatch):
    monkeypatch.setattr(proxy, "MAX_CONNECTIONS", 2)
    body, site = bytes(range(256)) * 8_000, f"files.test:{public.port}"
    public.pages["/big"] = (200, {}, body)
    (root / "up").write_bytes(body)
    await listed(f"curl -s -H Expect: -H 'Host: other.test' --data-binary @up -o down http://{site}/big")
    assert public.seen == [("/big", site, body)] and (root / "down").read_bytes() == body
    told = await listed(f"curl -sZ --parallel-immediate {f'http://{site}/a ' * 6}")
    assert told.count("arrived") == 6


async def test_a_failure_names_its_cause_and_the_proxy_goes_on(listed, public):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        urls = f"http://files.test:{deaf.getsockname()[1]}/ ftp://files.test:{public.port}/"
        told = await listed(f"curl -s {urls} http://files.test:{public.port}/a")
    assert "cannot reach files.test: [Errno" in told and "takes only CONNECT" in told and "arrived" in told


@on_linux
async def test_nothing_else_is_opened_and_nothing_is_left(listed, public):
    direct = f"curl -s http://127.0.0.1:{public.port}/a"
    await listed(direct)
    told = await listed(f"{direct} --noproxy '' -x $http_proxy; ls -l /proc/[0-9]*/fd")
    assert "127.0.0.1: it is not in" in told and "socket:" not in told and not public.seen
    tasks, descriptors = len(asyncio.all_tasks()), psutil.Process().num_fds()
    call = asyncio.create_task(listed(f"curl -s http://files.test:{public.port}/silent"))
    await until(lambda: public.seen)
    call.cancel()
    assert "Interrupted" in await call
    public.closing.set()
    await until(lambda: len(asyncio.all_tasks()) <= tasks and psutil.Process().num_fds() <= descriptors)


async def test_with_no_allowed_host_there_is_no_proxy(listed, monkeypatch):
    monkeypatch.delattr(proxy.Proxy, "open")
    listed.configure(sandbox=SandboxSettings(denied_domains=("bad.test",)))
    assert await listed("env | grep -ci _proxy; true") == "0"


async def test_the_port_for_macos_serves_until_it_is_undone(public, monkeypatch):
    monkeypatch.setattr(proxy, "system", macos)
    with ExitStack() as undo:
        port, lead, _ = proxy.Proxy(LISTS, web.public_addresses).open(undo)
        url = f"http://files.test:{public.port}/a"
        assert f"http_proxy=http://127.0.0.1:{port}" in lead
        curl = await asyncio.create_subprocess_exec(*lead, "curl", "-s", url, stdout=asyncio.subprocess.PIPE)
        assert (await curl.communicate())[0] == b"arrived\n"
    await until(lambda: port not in [each.laddr.port for each in psutil.Process().net_connections()])
