"""Permission rules: reading `Tool(specifier)`, and matching one against a tool, a command or a host."""

import re
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from urllib.parse import urlsplit

from kiosk_tui.contracts.access import Access, Decision, Verdict
from kiosk_tui.contracts.errors import KioskError
from kiosk_tui.contracts.text import visible

MAX_RULE = 10_000
# The tools that Read and Edit rules speak for.
FAMILY = dict.fromkeys(("read", "grep", "glob"), "read") | dict.fromkeys(
    ("edit", "write", "multiedit", "notebookedit"), "edit"
)
_MAIN_INPUTS = ("command", "file_path", "notebook_path", "path", "url")
_RULE = re.compile(r"([\w*.-]+)\s*(?:\((.*)\))?", re.DOTALL)
_PARAMETER = re.compile(r"([\w-]+):\s*(.*)", re.DOTALL)


@dataclass(frozen=True)
class Rule:
    decision: Decision
    text: str
    source: str  # a label such as ".claude/settings.json"
    tool: str  # as `tool_key` spells it
    specifier: str  # empty if the rule covers the whole tool
    anchor: Path  # where a path that starts with `/` or `~` starts

    @property
    def verdict(self) -> Verdict:
        verb = {"allow": "allowed by", "ask": "asked for by", "deny": "denied by"}[self.decision]
        return Verdict(self.decision, f"{verb} {self.text} in {self.source}")


def parse_rule(text: str, decision: Decision, source: str, anchor: Path) -> Rule:
    """`anchor` is where `/x` starts."""
    text = text.strip()
    match = _RULE.fullmatch(text) if len(text) <= MAX_RULE else None
    tool, specifier = (tool_key(match[1]), (match[2] or "").strip()) if match else ("", "")
    if specifier == "*":
        specifier = ""
    elif tool == "bash":  # pasted from a page, a rule would otherwise match nothing
        specifier = specifier.replace("\xa0", " ")
    if len(text) > MAX_RULE:
        problem = f"it is over {MAX_RULE:,} characters; shorten it with *"
    elif not match:
        problem = "write Tool or Tool(specifier), such as Bash(git add *)"
    elif match[2] is not None and not match[2].strip():
        problem = f"its parentheses are empty; write {match[1]} to cover the whole tool"
    elif re.search("[\0\ud800-\udfff]", text):
        problem = "it holds a character that no command or path can; remove it"
    else:
        problem = _misuse(tool, specifier, decision)
    if problem:
        raise KioskError(f"The {decision} rule `{visible(text[:80])}` in {source} is not valid: {problem}.")
    return Rule(decision, text, source, tool, specifier, Path.home() if specifier[:1] == "~" else anchor)


def _misuse(tool: str, specifier: str, decision: Decision) -> str:
    if decision == "allow" and "*" in tool and not re.match(r"mcp__[^*]+__", tool):
        return "an allow rule must name its tool or its MCP server, such as mcp__server__*"
    if tool in FAMILY and specifier.startswith("!") and decision == "allow":
        return "only deny and ask rules can start with !; deny that path instead"
    if tool in FAMILY and specifier.count(",") > 20:
        return "it has over 20 alternatives; split it into several rules"
    if not specifier or tool in FAMILY or tool in ("bash", "monitor", "powershell", "skill", "agent"):
        return ""
    if tool == "webfetch" and not re.fullmatch(
        r"(?!domain|https?:|url:)\w+:.*|domain:\s*[\w*.-]+", specifier
    ):
        return "name a host alone, such as WebFetch(domain:example.org)"
    if tool == "webfetch" and specifier.startswith("domain:"):
        return ""
    if decision == "allow" or not _PARAMETER.fullmatch(specifier):
        return "this tool takes no specifier, except name:value in a deny or ask rule"
    return ""


def split_rules(text: str) -> list[str]:
    """Split at commas and spaces outside parentheses."""
    rules, start, depth = [], 0, 0
    for match in re.finditer(r"[(),\s]", text):
        if match[0] in "()":
            depth = depth + 1 if match[0] == "(" else max(depth - 1, 0)
        elif not depth:
            rules.append(text[start : match.start()])
            start = match.end()
    return [rule for rule in (*rules, text[start:].strip()) if rule]


def tool_key(name: str) -> str:
    """Built-in names are case-blind; an MCP server chooses its own."""
    if name.startswith("mcp__"):
        return name
    return "agent" if name.lower() == "task" else name.lower()


def names_tool(rule: Rule, tool: str) -> bool:
    key = tool_key(tool)
    is_server = rule.tool.startswith("mcp__") and rule.tool.count("__") == 1
    return (
        _wildcard(rule.tool, key)
        or rule.tool == FAMILY.get(key)
        or (is_server and key.startswith(f"{rule.tool}__"))
    )


def matches_call(rule: Rule, access: Access) -> bool:
    """Whether the rule covers the call by its name and input. Paths and commands are matched elsewhere."""
    restricts = rule.decision != "allow"
    if restricts and access.via and rule.tool == tool_key(access.via):
        return not rule.specifier or matches_command(rule.specifier, access.command or "")
    if not names_tool(rule, access.tool):
        return False
    if not rule.specifier:
        return True
    if restricts and (parameter := _PARAMETER.fullmatch(rule.specifier)):
        name, wanted = parameter.groups()
        value = access.input.get(name)
        is_prefix = rule.tool == "bash" and wanted == "*"
        if name not in _MAIN_INPUTS and isinstance(value, str | int | float) and not is_prefix:
            return _wildcard(wanted.lower(), str(value).lower())
    if rule.tool == "webfetch" and rule.specifier.startswith("domain:"):
        return matches_host(rule.specifier.removeprefix("domain:").strip(), host_of(access))
    if rule.tool == "powershell":
        command = str(access.input.get("command")).lower()
        return _matches_powershell(rule.specifier.lower(), command, restricts)
    if rule.tool == "skill":
        name = subject_of(access)
        call = f"{name} {access.input.get('args') or ''}".strip()
        pattern = rule.specifier.removeprefix("/")
        return matches_command(pattern, call) or (restricts and pattern == name)
    return rule.tool == "agent" and _wildcard(rule.specifier.lower(), subject_of(access).lower())


def _matches_powershell(pattern: str, command: str, restricts: bool) -> bool:
    """It is not parsed: an allow rule covers only plain words, and any other rule covers any fragment."""
    if restricts:
        fragments = (" ".join(each.split()) for each in re.split(r"[;|&(){}=\r\n]", command))
        return matches_command(pattern, command.strip(), *fragments)
    is_plain = bool(re.fullmatch(r"[\w ./:=*\\-]+", command, re.ASCII))
    return is_plain and matches_command(pattern, command.strip())


def subject_of(access: Access) -> str:
    """The skill or the agent that a call names."""
    if tool_key(access.tool) == "skill":
        return str(access.input.get("skill", "")).strip().removeprefix("/")
    return str(access.input.get("subagent_type") or "general-purpose")


def host_of(access: Access) -> str:
    """Empty for an address that clients could read in different ways."""
    url = str(access.input.get("url", "")).strip()
    try:
        address = urlsplit(url if "://" in url else f"//{url}")
        host = (address.hostname or "").encode("idna").decode().rstrip(".")
    except ValueError:
        return ""
    return "" if re.search(r"[\\%]", address.netloc) else host


def matches_host(pattern: str, host: str) -> bool:
    wanted, labels = pattern.lower().rstrip(".").split("."), host.split(".")
    if wanted[0] == "*" and len(labels) > len(wanted):
        labels = labels[-len(wanted) :]
    return len(wanted) == len(labels) and all(map(_wildcard, wanted, labels))


def matches_command(pattern: str, *commands: str) -> bool:
    """Whether the pattern matches any of these spellings. `go *` and `go:*` match a bare `go` too."""
    head = pattern.partition("*")[0].rstrip(": ")
    for command in commands:
        if command.startswith(head):
            wanted = f"{pattern[:-2].rstrip()} *" if pattern.endswith(":*") else pattern
            if (wanted.count("*") == 1 and wanted == f"{command} *") or _wildcard(wanted, command):
                return True
    return False


def _wildcard(pattern: str, text: str) -> bool:
    """Only `*` is special."""
    head, star, _ = pattern.partition("*")
    if not star:
        return pattern == text
    return text.startswith(head) and fnmatchcase(text, pattern.replace("[", "[[]").replace("?", "[?]"))
