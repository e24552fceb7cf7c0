"""RemoteTrigger through the engine, with the real actionlint, and the real `gh` against a server of ours."""

import io
import json
import os
import shutil
import subprocess
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import pytest
import yaml

from kiosk_tui.contracts.errors import KioskError
from kiosk_tui.contracts.events import PermissionRequest
from kiosk_tui.contracts.records import Result
from kiosk_tui.demo.replies import Call, Reply
from kiosk_tui.integrations import actions
from tests.harness import sent, write

SOURCE = "git+https://example.com/me/kiosk@abc123"
AWKWARD = "  -x ${{ secrets.KEY }} $${{{ 'a' \"b\" $(touch ran) `touch ran` \\x24 \\c %s"
AWKWARD += "\r\n\n\ton: é\u202e1\x85\n::error::x\n"


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")


def call(action, **input):
    return Reply(Call("RemoteTrigger", {"action": action, **input}))


def texts(driver):
    return [result.content[0]["text"] for result in driver.of(Result)]


@needs("actionlint")
@pytest.mark.parametrize("prompt", [AWKWARD, "${{ github.token }}", "yes"])
def test_the_workflow_is_valid_and_the_prompt_reaches_kiosk_as_it_was_given(prompt, root):
    body = {"prompt": prompt, "cron": "17 3 * * 1-5", "allowed_tools": ["Bash(echo 'a' *)"]}
    text = actions.workflow("kiosk-x", body, SOURCE)
    subprocess.run(["actionlint", "-"], input=text, text=True, cwd=root, check=True)
    assert text.count("${{") == 1  # the key
    document = yaml.safe_load(text)
    install, checkout, step = document["jobs"]["kiosk"]["steps"]
    assert document["permissions"] == {"contents": "read"} and not checkout["with"]["persist-credentials"]
    assert install["run"] == f"pipx install '{SOURCE}'"
    script = 'kiosk() { cat; printf "%s\\n" "$@" > arguments; }\n' + step["run"]
    environment = step["env"] | {"PATH": os.environ["PATH"], "GITHUB_STEP_SUMMARY": "summary"}
    subprocess.run(["bash", "-eo", "pipefail", "-c", script], env=environment, cwd=root, check=True)
    assert (root / "summary").read_bytes() == prompt.encode() and not (root / "ran").exists()
    assert "--allowedTools=Bash(echo 'a' *)" in (root / "arguments").read_text().splitlines()


@pytest.mark.parametrize(
    "body",
    [{"cron": "*/5 * * * *"}, {"cron": "0 9 * * 7"}, {"cron": "0 25 * * *"}, {"model": "${{ x }}"}],
)
def test_what_github_would_refuse_or_evaluate_is_refused(body):
    with pytest.raises(KioskError):
        actions.workflow("kiosk-x", body | {"prompt": "hi"}, SOURCE)


def test_kiosk_is_installed_from_where_it_came_and_never_by_name(tmp_path, monkeypatch):
    def installed(**origin):
        write(tmp_path, "kiosk_tui-1.dist-info/METADATA", "Name: kiosk-tui\nVersion: 1")
        write(tmp_path, "kiosk_tui-1.dist-info/direct_url.json", json.dumps(origin))
        monkeypatch.syspath_prepend(tmp_path)

    installed(url="https://example.com/me/kiosk", vcs_info={"vcs": "git", "commit_id": "abc123"})
    assert actions.source(None) == SOURCE
    installed(url="https://example.com/k.whl", archive_info={"hash": "sha256=ff"})
    assert actions.source(None) == "https://example.com/k.whl#sha256=ff"
    installed(url="file:///home/me/kiosk", dir_info={})
    for setting in (None, "kiosk-tui", "git+https://me:secret@example.com/kiosk"):
        with pytest.raises(KioskError, match=r"schedule\.source"):
            actions.source(setting)


@needs("gh")
async def test_a_workflow_is_written_after_its_diff_is_approved(serve, kiosk, root, home):
    write(home, ".config/kiosk/config.toml", f'schedule.source = "{SOURCE}"')
    server = serve(
        [
            call("create", trigger_id="../up", body={"prompt": "x"}),
            call("create", trigger_id="nightly", body={"prompt": "Review", "cron": "7 3 * * *"}),
            call("create", trigger_id="nightly", body={"prompt": "Other"}),
            call("list"),
            call("get", trigger_id="kiosk-nightly"),
            call("update", trigger_id="nightly", body={"prompt": "Audit"}),
        ]
    )
    driver = await kiosk()
    await driver.command("/schedule review every night")
    assert "RemoteTrigger tool: review every night" in sent(server.exchanges[0])
    assert driver.statuses() == ["error", "ok", "error", "ok", "ok", "ok"]
    created, updated = driver.of(PermissionRequest)
    assert "+  contents: read" in created.diff and "-            Review" in updated.diff
    assert texts(driver)[3] == "kiosk-nightly" and "7 3 * * *" in texts(driver)[4]
    assert "Audit" in (root / ".github/workflows/kiosk-nightly.yml").read_text()


@pytest.fixture
def github(monkeypatch):
    """It is also the proxy for every address, so `gh` can reach nothing else."""
    api, posted, logs = "/repos/me/app/actions", [], io.BytesIO()
    with zipfile.ZipFile(logs, "w") as archive:
        archive.writestr("0_kiosk.txt", "All is well.\n")
    flow = {
        "id": 3,
        "name": "kiosk-nightly",
        "path": ".github/workflows/kiosk-nightly.yml",
        "state": "active",
    }
    done = {"status": "completed", "conclusion": "success"}
    run = done | {"id": 77, "workflow_id": 3, "jobs_url": f"http://api.github.localhost{api}/runs/77/jobs"}
    answers = {
        "/graphql": {
            "data": {
                "repository": {"name": "app", "owner": {"login": "me"}, "defaultBranchRef": {"name": "main"}}
            }
        },
        "/meta": {},
        f"{api}/workflows/kiosk-nightly.yml": flow,
        f"{api}/workflows/3": flow,
        f"{api}/workflows/3/dispatches": {},
        f"{api}/workflows/3/runs": {"workflow_runs": [run]},
        f"{api}/runs/77": run,
        f"{api}/runs/77/jobs": {"jobs": [done | {"id": 5, "name": "kiosk", "steps": []}]},
        f"{api}/runs/77/logs": logs.getvalue(),
    }

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            answer = answers.get(urlsplit(self.path).path)
            self.send_response(404 if answer is None else 200)
            self.end_headers()
            self.wfile.write(answer if isinstance(answer, bytes) else json.dumps(answer).encode())

        def do_POST(self):
            posted.append((self.path, self.rfile.read(int(self.headers["Content-Length"]))))
            self.do_GET()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        proxy = f"http://127.0.0.1:{server.server_port}"
        for name, value in {
            "HTTP_PROXY": proxy,
            "HTTPS_PROXY": proxy,
            "NO_PROXY": "127.0.0.1",
            "GH_HOST": "github.localhost",
            "GH_REPO": "me/app",
            "GH_TOKEN": "pretend",
            "GH_TELEMETRY": "false",
            "GH_NO_UPDATE_NOTIFIER": "1",
        }.items():
            monkeypatch.setenv(name, value)
        yield posted
        server.shutdown()


@needs("gh")
async def test_runs_are_started_listed_and_read_through_gh(serve, kiosk, github):
    serve(
        [
            call("run", trigger_id="nightly"),
            call("list_runs", trigger_id="nightly"),
            call("get_run_log", session_id="77"),
            call("list_runs", trigger_id="unpushed"),
            call("get_run_log", session_id="--web"),
        ]
    )
    driver = await kiosk()
    await driver.say("go")
    assert driver.statuses() == ["ok", "ok", "ok", "error", "error"], texts(driver)
    assert len(driver.of(PermissionRequest)) == 1  # only starting a run asks
    assert github[-1][0].endswith("/dispatches") and json.loads(github[-1][1])["ref"] == "main"
    _, runs, log, missing, _ = texts(driver)
    assert json.loads(runs)[0]["databaseId"] == 77 and "All is well." in log and "404" in missing


async def test_without_gh_the_tool_is_not_offered(serve, kiosk, monkeypatch, root):
    serve([])
    monkeypatch.setenv("PATH", str(root))
    driver = await kiosk()
    assert "RemoteTrigger" not in driver.session.toolbox.listing()
    with pytest.raises(KioskError, match="gh auth login"):
        await driver.command("/schedule anything")
