import pytest

from kiosk_tui.contracts.access import Access
from kiosk_tui.contracts.errors import KioskError
from kiosk_tui.permissions.policy import hides, judge
from kiosk_tui.permissions.rules import parse_rule, split_rules


def test_a_list_splits_only_outside_parentheses():
    text = " Read, Bash(git add *) Edit,,Bash(echo (a, b))\nWebFetch(domain:a.org)"
    assert split_rules(text) == [
        "Read",
        "Bash(git add *)",
        "Edit",
        "Bash(echo (a, b))",
        "WebFetch(domain:a.org)",
    ]


@pytest.mark.parametrize(
    ("text", "decision", "cause"),
    [
        ("", "deny", "Tool or Tool"),
        ("Bash:*", "allow", "Tool or Tool"),
        ("Bash(ls", "allow", "Tool or Tool"),
        ("Bash()", "allow", "empty"),
        ("*", "allow", "must name its tool"),
        ("mcp__*", "allow", "must name its tool"),
        ("Read(!x)", "allow", "only deny and ask"),
        ("WebFetch(https://a.org)", "deny", "host alone"),
        ("WebFetch(domain:a.org/docs)", "allow", "host alone"),
        ("WebSearch(cats)", "allow", "no specifier"),
        ("Read(a\0b)", "deny", "character"),
        (f"Read({'{a,b}' * 30})", "deny", "alternatives"),
        (f"Bash({'x' * 10_000})", "deny", "over 10,000"),
    ],
    ids=lambda value: ascii(value[:20]),
)
def test_a_bad_rule_is_refused_with_its_cause_and_source(text, decision, cause, root):
    with pytest.raises(KioskError, match=f"in my.json .*{cause}"):
        parse_rule(text, decision, "my.json", root)


@pytest.mark.parametrize(
    ("rule", "matches", "misses"),
    [
        ("Bash(make all)", ["make all", "make  'all'"], ["make all -j"]),
        ("Bash(go *)", ["go", "go vet ./x"], ["gofmt"]),
        ("Bash(go:*)", ["go", "go vet ./x"], ["gofmt"]),
        ("Bash(go*)", ["go vet", "gofmt"], ["cargo"]),
        ("Bash(git * dev)", ["git push up dev"], ["git dev"]),
        ("Bash(* -h *)", ["ncdu -h x"], ["ncdu -h"]),
        ("Bash(go:* x)", ["go:vet x"], ["go vet x"]),
        ("Bash(make [a]?)", ["make [a]?"], ["make ab"]),
        ("Bash(*)", ["make", "make > out"], []),
        ("bash( make * )", ["make all"], ["cmake"]),
    ],
)
def test_command_patterns(rule, matches, misses, bash):
    assert [
        command for command in matches + misses if bash(command, allow=rule).decision == "allow"
    ] == matches


def fetch(url):
    return Access("WebFetch", {"url": url})


@pytest.mark.parametrize(
    ("rule", "matches", "misses"),
    [
        (
            "WebFetch(domain:a.org)",
            [fetch("https://A.org./x"), fetch("a.org:8080")],
            [fetch("https://b.a.org")],
        ),
        ("WebFetch(domain:a.org)", [], [fetch("https://a.org@b.org"), fetch("https://b.org\\@a.org")]),
        ("WebFetch(domain:*.a.org)", [fetch("https://c.b.a.org")], [fetch("https://a.org")]),
        ("WebFetch(domain:a.*.org)", [fetch("https://a.b.org")], [fetch("https://a.b.c.org")]),
        ("WebFetch(*)", [fetch("https://a.org")], [fetch("https://[")]),
        ("mcp__srv", [Access("mcp__srv__get")], [Access("mcp__srv2__get")]),
        ("mcp__srv__*", [Access("mcp__srv__get")], [Access("mcp__other__get")]),
        ("mcp__srv__get", [Access("mcp__srv__get")], [Access("mcp__srv__get_all")]),
        ("mcp__srv__get_*", [Access("mcp__srv__get_all")], [Access("mcp__srv__put")]),
        ("Task(Explore)", [Access("Agent", {"subagent_type": "Explore"})], [Access("Agent")]),
        (
            "Skill(ship)",
            [Access("Skill", {"skill": "ship"})],
            [Access("Skill", {"skill": "ship", "args": "x"})],
        ),
        (
            "Skill(ship *)",
            [Access("Skill", {"skill": "ship", "args": "x"})],
            [Access("Skill", {"skill": "s"})],
        ),
    ],
)
def test_rules_for_other_tools(rule, matches, misses, policy):
    assert [
        call for call in matches + misses if judge(call, policy(allow=rule)).decision == "allow"
    ] == matches


def test_a_deny_can_name_an_input_other_than_the_main_one(policy, root):
    rules = policy(allow="Agent", deny="Agent(model:opus*) Bash(run_in_background:true) Bash(timeout:*)")
    assert judge(Access("Agent", {"model": "opus-5"}), rules).decision == "deny"
    assert judge(Access("Agent", {"model": "haiku"}), rules).decision == "allow"
    assert judge(Access("Bash", {"run_in_background": True}, command="ls"), rules).decision == "deny"
    assert judge(Access("Bash", {"timeout": 5}, command="ls"), rules).decision == "allow"


def test_deny_beats_ask_and_ask_beats_allow_however_specific(bash):
    assert bash("make all", allow="Bash(make all)", ask="Bash(make *)").decision == "ask"
    verdict = bash("make all", allow="Bash(make all)", ask="Bash(make all)", deny="Bash(m*)")
    assert (verdict.decision, verdict.reason) == ("deny", "denied by Bash(m*) in settings")


def test_only_a_bare_deny_hides_a_tool(policy):
    rules = policy(deny="Edit mcp__* Bash(rm *)", ask="Read")
    tools = ["Edit", "Write", "mcp__a__b", "Bash", "Read"]
    assert [tool for tool in tools if hides(tool, rules)] == ["Edit", "Write", "mcp__a__b"]


def test_a_harmless_tool_passes_in_every_mode_unless_a_rule_objects(policy):
    call = Access("TaskList", harmless=True)
    assert (
        judge(call, policy(mode="plan")).decision == judge(call, policy(mode="dontAsk")).decision == "allow"
    )
    assert judge(call, policy()).read_only
    assert judge(call, policy(ask="TaskList")).decision == "ask"


def test_plan_mode_asks_about_a_server_tool_even_if_it_is_allowed(policy):
    rules = policy(allow="mcp__db WebFetch", mode="plan")
    assert judge(Access("mcp__db__drop"), rules).decision == "ask"
    assert judge(fetch("https://a.org"), rules).decision == "allow"


@pytest.mark.parametrize(
    ("call", "rule"),
    [
        (fetch("https://a.org/x"), "WebFetch(domain:a.org)"),
        (Access("Skill", {"skill": "ship", "args": "now"}), "Skill(ship *)"),
        (Access("mcp__db__get"), "mcp__db__get"),
    ],
)
def test_another_tool_asks_and_offers_its_own_rule(call, rule, policy):
    verdict = judge(call, policy())
    assert (verdict.decision, verdict.suggestions) == ("ask", (rule,))


def test_a_no_break_space_in_a_command_rule_is_a_space(root):
    assert parse_rule("Bash(git\xa0push *)", "deny", "a file", root).specifier == "git push *"
