import json
import os
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest

from kiosk_tui.contracts.errors import KioskError
from kiosk_tui.project.saved import remove_rule, save_rules, save_setting, save_trust, settings_file
from kiosk_tui.project.settings import load_settings

PROJECT = ".claude/settings.json"


def rules(settings):
    return [f"{rule.decision} {rule.text}" for rule in settings.rules]


def permissions(**values):
    return json.dumps({"permissions": values}, indent=1)


def test_each_scope_outranks_the_one_before(root, home, managed, write, monkeypatch):
    def outranks(path):
        write(path, f'model = "{path}"' if path.suffix == ".toml" else f'{{"model": "{path}"}}')
        return load_settings(root).model == str(path)

    assert outranks(home / ".claude/settings.json")
    assert outranks(home / ".config/kiosk/config.toml")
    assert outranks(root / PROJECT)
    assert outranks(root / ".kiosk/config.toml")
    assert load_settings(root).sources["model"] == (".kiosk/config.toml",)
    assert outranks(root / ".claude/settings.local.json")
    save_setting("model", "saved")
    assert load_settings(root).model == "saved"
    assert outranks(managed / "managed-settings.json")
    assert outranks(managed / "managed-settings.d/10-team.json")
    monkeypatch.setenv("ANTHROPIC_MODEL", "shell")
    assert load_settings(root).model == "shell"
    write(home / ".claude/settings.json", '{"env": {"ANTHROPIC_MODEL": "env"}}')
    assert load_settings(root).model == "env"


def test_lists_and_variables_add_up(root, home, write):
    write(
        home / ".claude/settings.json", '{"env": {"A": 1, "B": "x"}, "permissions": {"deny": ["Read(/a)"]}}'
    )
    write(".kiosk/config.toml", '[env]\nB = true\n[permissions]\ndeny = ["Read(/b)"]')
    settings = load_settings(root, trust=True)
    assert settings.env == {"A": "1", "B": "true"}
    assert [(rule.text, rule.source, rule.anchor) for rule in settings.rules] == [
        ("Read(/a)", "~/.claude/settings.json", home / ".claude"),
        ("Read(/b)", ".kiosk/config.toml", root),
    ]


def test_an_untrusted_project_can_only_restrict(root, write):
    write(
        ".kiosk/config.toml",
        """
        model = "opus"
        endpoint = "anthropic"
        base_url = "http://localhost:1"
        api_key = "sk-hidden"
        env = { ANTHROPIC_MODEL = "haiku" }
        [permissions]
        allow = ["Bash"]
        ask = ["Edit"]
        deny = ["Read(.env)"]
        additional_directories = [".."]
        default_mode = "acceptEdits"
        """,
    )
    before = load_settings(root)
    assert (before.trusted, len(before.grants), before.problems) == (False, 7, ())
    assert (before.model, rules(before)) == ("opus", ["deny Read(.env)", "ask Edit"])
    assert not any(
        [before.endpoint, before.base_url, before.api_key, before.env, before.extra_folders, before.mode]
    )
    assert load_settings(root, trust=True).trusted
    assert not load_settings(root).trusted
    save_trust(root, before.grants)
    after = load_settings(root)
    assert (after.model, after.mode, after.extra_folders) == ("haiku", "acceptEdits", (root.parent,))
    assert (after.api_key, rules(after)[-1]) == ("sk-hidden", "allow Bash")
    assert "sk-hidden" not in repr(after)


def test_trust_is_asked_again_only_when_the_grants_change(root, write):
    write(PROJECT, permissions(allow=["Bash(make)"], additionalDirectories=["link"]))
    (root / "link").symlink_to("docs")
    save_trust(root, load_settings(root).grants)
    write(PROJECT, permissions(allow=["Bash(make)"], additionalDirectories=["link"], deny=["Edit"]))
    assert load_settings(root).trusted
    (root / "link").unlink()
    (root / "link").symlink_to("/")
    assert not load_settings(root).trusted


def test_a_grant_is_one_line_that_hides_nothing(root, write):
    write(PROJECT, permissions(allow=["Bash(ls\x1b[2K\nrm \u202e*)"]))
    assert load_settings(root).grants == (r"Allow Bash(ls\x1b[2K\nrm \u202e*) without asking",)


@pytest.mark.parametrize("mode", ["bypassPermissions", "bypass-permissions", "auto"])
def test_a_project_cannot_choose_a_mode_that_skips_prompts(root, home, write, mode):
    write(home / ".claude/settings.json", permissions(defaultMode="plan"))
    write(".claude/settings.local.json", permissions(defaultMode=mode))
    settings = load_settings(root, trust=True)
    assert settings.mode == "plan"
    assert settings.problems[0].startswith(".claude/settings.local.json:3: a project cannot")


def test_bypass_gives_way_to_a_ban_or_an_unreadable_mode(root, home, write):
    write(home / ".claude/settings.json", permissions(defaultMode="bypassPermissions"))
    assert load_settings(root).mode == "bypassPermissions"
    write(PROJECT, permissions(defaultMode="plann"))
    assert load_settings(root).mode == "default"
    write(PROJECT, permissions(disableBypassPermissionsMode="disable"))
    assert (load_settings(root).mode, "bypassPermissions" in load_settings(root).modes) == ("default", False)


def test_the_users_settings_need_no_trust_in_the_home_folder(home, write):
    write(home / ".claude/settings.json", permissions(allow=["Edit"]))
    assert (load_settings(home).grants, rules(load_settings(home))) == ((), ["allow Edit"])


def test_a_bad_entry_costs_only_itself(root, write):
    table = {
        "model": "opus",
        "effortLevel": 3,
        "permissions": {"allow": ["Bash:*", "Edit"]},
        "spinnerVerbs": {},
    }
    write(PROJECT, json.dumps(table, indent=1))
    settings = load_settings(root, trust=True)
    assert (settings.model, settings.effort, rules(settings)) == ("opus", None, ["allow Edit"])
    assert [problem.split(": ")[0] for problem in settings.problems] == [f"{PROJECT}:3", f"{PROJECT}:6"]
    assert settings.unsupported == ((PROJECT, "spinnerVerbs"),)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (permissions(deny=["Bash(rm *", "Edit"]), ["deny Edit", "ask Bash"]),
        (permissions(ask=[7]), ["ask *"]),
        ('{"permissions": [{"deny": ["Edit"]}]}', ["deny Edit", "ask *"]),
        (
            '{"permissions": {"deny": ["Read([a].env)", // mine\n"Edit",]}}',
            ["deny Read([a].env)", "deny Edit", "ask *"],
        ),
        ('{"permissions": {"deny": [], "allow": ["Edit"],}}', []),
        ("[" * 100_000, []),
        (permissions(deny=["Read(café)"]).replace("\\u00e9", "é").encode("latin-1"), ["ask Read"]),
        (b"\x89PNG\0\0\0", ["ask *"]),
    ],
    ids=range(8),
)
def test_a_restriction_that_cannot_be_read_asks_instead(root, write, text, expected):
    write(PROJECT, text)
    settings = load_settings(root, trust=True)
    assert list(dict.fromkeys(rules(settings))) == expected
    assert settings.problems[0].startswith(f"{PROJECT}:")
    assert ("asks before every" in settings.problems[0]) == bool(expected)


@pytest.mark.parametrize(
    "text",
    [
        '{"Permissions": {"Deny": ["Edit", "Bash(rm *)"]}}',
        '{"deny": ["Edit", "Bash(rm *)"]}',
        '{"permissions": {"deny": "Edit, Bash(rm *)"}}',
        '{"permissions": {"deny": ["Edit"]}, "permissions": {"deny": ["Bash(rm *)"]}}',
        '\ufeff{"permissions":\r\n{"deny": ["Edit", "Bash(rm *)"]}}',
    ],
)
def test_deny_rules_hold_however_they_are_written(root, write, text):
    write(PROJECT, text)
    assert rules(load_settings(root)) == ["deny Edit", "deny Bash(rm *)"]


def test_a_mistake_in_kiosks_own_file_is_reported_with_its_line(root, write):
    write(".kiosk/config.toml", '[permissions]\nask = []\nmodel = "opus"')
    assert load_settings(root).problems[0].startswith('.kiosk/config.toml:3: "permissions.model" is not')
    write(".kiosk/config.toml", "\nmodel = opus\n")
    assert load_settings(root).problems[0].startswith(".kiosk/config.toml:2: ")
    write(".kiosk/config.toml", "model = “opus”")
    assert "curly quotes" in load_settings(root).problems[0]


def test_a_pipe_is_not_opened(root):
    (root / ".claude").mkdir()
    os.mkfifo(root / PROJECT)
    assert "not a regular file" in load_settings(root).problems[0]


def test_saved_values_are_private_and_outside_the_project(root):
    save_setting("api_key", " sk-key\n")
    save_setting("context_window", 32768)
    save_setting("permissions.default_mode", "plan")
    save_rules(root, "allow", ["Bash(make *)", "Edit", "Edit"])
    remove_rule(root, "allow", "Edit")
    settings = load_settings(root)
    assert (settings.api_key, settings.context_window, settings.mode) == ("sk-key", 32768, "plan")
    assert (rules(settings), settings.grants, settings.problems) == (["allow Bash(make *)"], (), ())
    assert {stat.S_IMODE(path.stat().st_mode) for path in (settings_file(), settings_file(root))} == {0o600}
    assert list(root.iterdir()) == []
    assert load_settings(root.parent).rules == ()
    save_setting("api_key", None)
    assert load_settings(root).api_key is None


def test_bad_values_are_not_saved(root):
    with pytest.raises(KioskError, match="http://"):
        save_setting("base_url", "localhost:8080")
    with pytest.raises(KioskError, match="not valid"):
        save_rules(root, "allow", ["Edit", "Bash("])
    with pytest.raises(KioskError, match="did not save"):
        remove_rule(root, "allow", "Edit")
    assert (load_settings(root).base_url, load_settings(root).rules) == (None, ())


@pytest.mark.parametrize("content", ['version = 1\nmodel = "op', 'version = 2\nmodel = "opus"'])
def test_a_damaged_or_newer_saved_file_is_reported_and_left_alone(root, write, content):
    path = write(settings_file(), content)
    assert "settings.toml:" in load_settings(root).problems[0]
    with pytest.raises(KioskError, match=r"settings\.toml:"):
        save_setting("theme", "light")
    assert path.read_text() == content


def test_damaged_trust_trusts_nothing(root, write):
    write(PROJECT, permissions(allow=["Edit"]))
    write(settings_file(root).with_name("trust.toml"), "version = 1\ngrants = 3")
    settings = load_settings(root)
    assert not settings.trusted
    assert "trust.toml:1" in settings.problems[0]


def test_saves_at_the_same_moment_all_last(root):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda number: save_rules(root, "deny", [f"Read({number})"]), range(12)))
    assert len(load_settings(root).rules) == 12


def test_an_edit_that_a_saved_value_overrides_is_pointed_out(root, home, write):
    save_setting("model", "opus")
    os.utime(settings_file(), (1, 1))
    write(home / ".config/kiosk/config.toml", 'model = "haiku"')
    assert "gives way to the value saved" in load_settings(root).problems[0]
