"""Where a command runs, what the settings say of that, and what macOS is told."""

from dataclasses import replace
from pathlib import Path

import pytest

from kiosk_tui.contracts.access import Access
from kiosk_tui.permissions import sandbox
from kiosk_tui.permissions.policy import judge
from kiosk_tui.permissions.sandbox import SandboxSettings, linux, macos
from kiosk_tui.project.files import Section
from kiosk_tui.project.sandbox import read_sandbox


@pytest.fixture
def auto(root, policy):
    def verdict(command, outside=False, **fields):
        access = Access("Bash", {"dangerouslyDisableSandbox": outside}, command=command, cwd=root)
        return judge(access, policy(**{"mode": "auto", "sandbox_missing": ""} | fields))

    return verdict


def where(verdict):
    return verdict.decision, verdict.contained


@pytest.mark.parametrize("command", ["ls", "make all > log", 'eval "$x"', "if then (", "cat $file"])
def test_any_command_runs_unasked_inside_the_sandbox(auto, command):
    verdict = auto(command, deny="Read(.env)")
    assert (*where(verdict), verdict.reason) == ("allow", True, "inside the sandbox")


def test_rules_and_critical_removals_still_hold(auto):
    assert auto("make && env git push", deny="Bash(git push *)").decision == "deny"
    assert auto("cat .env", deny="Read(.env)").decision == "deny"
    assert where(auto("make deploy", ask="Bash(make deploy)")) == ("ask", True)
    assert where(auto('eval "$x"', deny="Bash(git push *)")) == ("ask", True)
    assert where(auto("rm -rf .")) == ("ask", True)


def test_edits_need_no_prompt_unless_protected_or_outside(root, policy):
    paths = (root / "a.py", root / ".git/config", root.parent / "a.py")
    verdicts = [judge(Access("Write", writes=(path,)), policy(mode="auto")) for path in paths]
    assert [verdict.decision for verdict in verdicts] == ["allow", "ask", "ask"]


def test_leaving_the_sandbox_asks_and_the_answer_can_be_saved(auto):
    asked = auto("git commit -m x", outside=True)
    assert where(asked) == ("ask", False) and asked.reason.startswith("asks to run outside the sandbox")
    assert where(auto("git commit -m y", outside=True, allow=asked.suggestions[0])) == ("allow", False)
    assert where(auto("git commit -m y", allow=asked.suggestions[0])) == ("allow", True)
    assert where(auto("touch new", outside=True)) == ("ask", False)


def test_an_excluded_command_or_a_plain_write_to_a_protected_path_asks_to_leave(auto):
    settings = SandboxSettings(excluded=("docker *",))
    for command in ("make && docker ps", "echo x > .envrc"):
        verdict = auto(command, sandbox=settings)
        assert where(verdict) == ("ask", False) and "outside the sandbox" in verdict.reason


def test_settings_can_forbid_leaving(auto):
    assert where(auto("make", outside=True, sandbox=SandboxSettings(allow_unsandboxed=False))) == (
        "allow",
        True,
    )


def test_without_a_sandbox_commands_ask_and_say_why(auto, home):
    verdict = auto("make", sandbox_missing="install bubblewrap")
    assert where(verdict) == ("ask", False) and "no sandbox (install bubblewrap)" in verdict.reason
    assert (
        auto("ls", sandbox_missing="x", sandbox=SandboxSettings(fail_if_unavailable=True)).decision == "deny"
    )
    assert "home folder" in auto("make", extra_folders=(home,)).reason


@pytest.mark.parametrize(
    ("mode", "spared", "decision"),
    [
        ("default", False, "ask"),
        ("default", True, "allow"),
        ("dontAsk", True, "allow"),
        ("plan", True, "ask"),
        ("bypassPermissions", False, "allow"),
    ],
)
def test_enabled_contains_commands_in_the_other_modes(auto, mode, spared, decision):
    settings = SandboxSettings(enabled=True, auto_allow=spared)
    assert where(auto("make", mode=mode, sandbox=settings)) == (decision, True)
    assert not auto("make", mode=mode, sandbox=replace(settings, enabled=False)).contained


def test_what_a_project_loosens_waits_for_trust_and_what_it_tightens_does_not(root):
    theirs = {
        "enabled": False,
        "autoAllowBashIfSandboxed": True,
        "allowUnsandboxedCommands": "False",
        "failIfUnavailable": False,
        "excludedCommands": ["docker"],
        "filesystem": {"allowWrite": ["../out"], "allow_read": "/opt/x", "denyRead": ["keys/**", "*.pem"]},
    }
    sections = [Section({"enabled": True}, "user"), Section(theirs, "project", project=True)]
    held, grants, problems = read_sandbox(sections, root, lambda _: False)
    assert len(grants) == 5 and f"Let sandboxed commands write {root.parent}/out" in grants and not problems
    assert [rule.text for rule in held.patterns] == ["Read(*.pem)"]
    assert replace(held, patterns=()) == SandboxSettings(
        enabled=True, allow_unsandboxed=False, deny_read=(root / "keys",)
    )
    loosened, same_grants, _ = read_sandbox(sections, root, lambda _: True)
    assert same_grants == grants and not loosened.enabled and loosened.auto_allow
    assert (loosened.excluded, loosened.allow_read) == (("docker *",), (Path("/opt/x"),))


def test_a_projects_allowed_domains_wait_for_trust_and_its_denied_ones_do_not(root):
    theirs = {"network": {"allowedDomains": ["*.b.test"], "deniedDomains": ["c.test"]}}
    sections = [Section({"allowedDomains": "a.test"}, "user"), Section(theirs, "project", project=True)]
    held, grants, problems = read_sandbox(sections, root, lambda _: False)
    assert held == SandboxSettings(allowed_domains=("a.test",), denied_domains=("c.test",))
    assert grants == ["Let sandboxed commands connect to *.b.test"] and not problems
    assert read_sandbox(sections, root, lambda _: True)[0].allowed_domains == ("a.test", "*.b.test")


def test_a_bad_entry_is_reported_and_never_loosens(root, auto):
    value = {
        "enabled": "maybe",
        "allowUnsandboxedCommands": 7,
        "allowWrite": [{}, "~/*"],
        "denyRead": [3],
        "network": {"allowedDomains": ["https://a.example/", "b.example"], "deniedDomains": ["c.example:22"]},
        "colour": 1,
    }
    settings, _, problems = read_sandbox([Section(value, "user")], root, lambda _: True)
    assert settings == SandboxSettings(
        enabled=True,
        allow_unsandboxed=False,
        damaged=True,
        allowed_domains=("b.example",),
        denied_domains=("*",),
    )
    assert len(problems) == 8 and any("Name a host alone" in problem for problem in problems)
    assert where(auto("make", sandbox=settings)) == ("ask", True)


@pytest.mark.skipif(sandbox.system is not linux, reason="only Linux uses bubblewrap")
def test_a_bubblewrap_that_is_absent_or_broken_is_explained(root, monkeypatch):
    monkeypatch.setattr(linux, "_FOLDERS", str(root))
    assert "install bubblewrap" in sandbox.missing.__wrapped__()
    (root / "bwrap").write_text("#!/bin/sh\necho 'setting up uid map' >&2; exit 1")
    (root / "bwrap").chmod(0o755)
    assert "setting up uid map" in (answer := sandbox.missing.__wrapped__()) and "user namespaces" in answer


def test_the_macos_profile_puts_deeper_paths_last_and_keeps_names_out_of_its_text():
    layout = {
        Path('/a"b/c/.env'): "hide",
        Path('/a"b/.git'): "read",
        Path('/a"b'): "write",
        Path("/"): "read",
    }
    (program, _, profile, *paths, _), _ = macos.wrap(layout, SandboxSettings())
    assert program == "/usr/bin/sandbox-exec" and profile.startswith("(version 1)\n(deny default)\n")
    assert paths == ['-DP0=/a"b', '-DP1=/a"b/.git', '-DP2=/a"b/c/.env', '-DP3=/a"b/c']
    assert profile.splitlines()[-4:] == [
        '(allow file-read* file-write* (subpath (param "P0")))',
        '(allow file-read* (subpath (param "P1"))) (deny file-write* (subpath (param "P1")))',
        '(deny file-read* file-write* (subpath (param "P2"))) (allow file-read-metadata (subpath (param "P2")))',
        '(deny file-write-unlink (literal (param "P3")))',
    ]
    assert "network" not in profile
    proxied = macos.wrap(layout, SandboxSettings(proxy_port=4321))[0][2]
    assert proxied == profile + '\n(allow network-outbound (remote ip "localhost:4321"))'
    assert "localhost" in macos.wrap(layout, SandboxSettings(allow_local_binding=True))[0][2]
