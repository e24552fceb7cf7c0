import json
import tomllib
from dataclasses import replace

import pytest

from kiosk_tui.project.files import Plugin, Section
from kiosk_tui.project.hooks import MAX_ENTRIES, enabled, read_hooks


def section(value, label="settings.json", **flags):
    return Section(value, label, text=json.dumps({"hooks": value}, indent=1), **flags)


def group(matcher="", **fields):
    return {"matcher": matcher, "hooks": [{"type": "command", "command": "check.sh"} | fields]}


def read(*groups, event="PreToolUse", **flags):
    return read_hooks([section({event: list(groups)}, **flags)])


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        ("check.sh", "write it as"),
        ({"type": "command", "command": "check.sh"}, '"hooks"'),
        (group("(Edit"), "not a regular expression"),
        (group("((a{999}){999}){999}"), "repeats"),
        (group(["Edit"]), 'make "matcher" text'),
        (group(type="script"), "command, http or prompt"),
        (group(command=" "), 'give it a "command"'),
        (group(type="http", url="file:///etc/hosts"), "http://"),
        (group(shell="powershell"), "unsupported"),
        (group(args="-v"), "a list"),
        (group(**{"if": "Bash(git"}), "Tool(specifier)"),
        (group(**{"async": "soon"}), "true or false"),
    ],
)
def test_a_bad_entry_costs_only_itself(bad, cause):
    hooks, [problem] = read(group(command="before"), bad, group(command="after"))
    assert [hook.summary for hook in hooks] == ["before", "after"]
    assert cause in problem and problem.startswith("settings.json:")


@pytest.mark.parametrize(
    ("odd", "note"),
    [
        (group(timeout=5000), "not milliseconds"),
        (group(timeout="soon"), "read as 600"),
        (group(command="prettier $CLAUDE_TOOL_INPUT_FILE_PATH"), "$CLAUDE_TOOL_INPUT_FILE_PATH is never set"),
        (group(onFailur="block"), '"onFailur"'),
        (group(onFailure="deny"), 'read as "block"'),
        (group("mcp__github"), "mcp__github__.*"),
        (group("Bash(git push *)"), '"if"'),
    ],
)
def test_an_odd_hook_is_kept_and_reported(odd, note):
    [hook], [problem] = read(odd)
    assert note in problem and 0 < hook.timeout <= 3600


def test_a_problem_names_its_line():
    given = section({"Stop": [group(), group(command="slow.sh", timeout=9000)]})
    _, [problem] = read_hooks([given])
    assert "slow.sh" in given.text.split("\n")[int(problem.split(":")[1]) - 1]


def test_what_is_unsupported_is_reported_once():
    value = {"TeammateIdle": [group()], "Stop": [group(type="agent"), group(type="agent"), group()]}
    hooks, problems = read_hooks([section(value), section(value, "other.json")])
    assert len(hooks) == 2
    assert ["TeammateIdle" in problems[0], '"agent"' in problems[1]] == [True] * len(problems)


def test_other_spellings_read_alike():
    text = '[[pre_tool_use]]\nMatcher = " Edit "\nhooks = [{type = "Command", command = "check.sh", '
    text += 'on_failure = "Block", timeout = "5", async = "no", description = "Checks"}]'
    expected = read(group("Edit", onFailure="block", timeout=5))
    assert read_hooks([Section(tomllib.loads(text), "settings.json")]) == expected
    assert expected[0][0].fail_closed and not expected[1]


def test_default_timeouts_follow_the_event_and_the_type():
    asks = {"hooks": [{"type": "prompt", "prompt": "Done?"}]}
    hooks, _ = read_hooks([section({"Stop": [group(), asks], "SessionEnd": [group()]})])
    assert [hook.timeout for hook in hooks] == [600, 30, 1.5]


def test_odd_shapes_and_sizes_are_reported():
    assert "map each event" in read_hooks([section([group()])])[1][0]
    assert "only tool events" in read(group(**{"if": "Bash"}), event="Stop")[1][0]
    hooks, [problem] = read(*[group()] * (MAX_ENTRIES + 1))
    assert len(hooks) == MAX_ENTRIES and "skipped" in problem


def test_a_grant_is_one_line_that_changes_with_all_that_matters():
    http = {"type": "http", "url": "http://localhost/a"}
    variants = [
        *({"command": text} for text in ("a b", "a\nb", "a\\nb", "a\u202eb", "a" * 900, "a" * 900 + "b")),
        *({}, {"args": []}, {"args": ["a b"]}, {"args": ["a", "b"]}, {"if": "Bash"}, {"async": True}),
        *({"onFailure": "block"}, http, http | {"headers": {"A": "$B"}}, http | {"allowedEnvVars": ["B"]}),
    ]
    hooks, _ = read(*(group(**fields) for fields in variants), group("Edit"), project=True)
    grants = {hook.grant for hook in hooks}
    assert len(grants) == len(variants) + 1 and all(grant.isprintable() for grant in grants)
    assert 'On PreToolUse, run "check.sh", matcher "Edit"' in grants
    assert read(group())[0][0].grant == ""


def test_a_plugin_that_the_project_enabled_needs_trust(root):
    plugin = Plugin("lint", root / "lint", root / "data", project=True)
    [hook], _ = read_hooks([section({"Stop": [group()]})], plugin=plugin)
    assert hook.plugin == "lint" and str(root / "lint") in hook.grant


def test_switching_off_follows_rank_and_spares_managed_hooks():
    [mine], _ = read(group())
    managed = replace(mine, managed=True, source="managed.json")
    other = replace(mine, matcher="Edit")
    on, off = Section(False, "a"), Section(True, "b")
    assert enabled([mine, other, managed], [off, on]) == [managed, other]
    assert enabled([mine, other, managed], [on, off]) == [managed]
    assert enabled([mine, managed], [on, replace(off, managed=True)]) == []
