"""Seeded damage to what Kiosk's own parsers read. KIOSK_FUZZ=100 runs a hundred times as long."""

import json
import os
import random
import shutil
from contextlib import suppress

from kiosk_tui.contracts.access import Access
from kiosk_tui.contracts.errors import KioskError
from kiosk_tui.contracts.records import Prompt
from kiosk_tui.demo.replies import Call, Reply, Say, Think
from kiosk_tui.permissions.policy import Policy, judge
from kiosk_tui.permissions.rules import parse_rule, split_rules
from kiosk_tui.project import frontmatter
from kiosk_tui.project.disk import FileFault
from kiosk_tui.store.history import Stored
from tests.harness import is_summary_request, write
from tests.permissions.test_generated import NOISE, command

TIMES = int(os.environ.get("KIOSK_FUZZ", "1"))
ODD = [*NOISE, "\0", "\u2028", "\x85", "\xa0", "\ufeff", "\U0001f600", "İ", ": ", ",", "/", "**", "9" * 5000]
FIELDS = [
    "name: a", "description: Use when: x, y # z", "description: >\n  folded\n  text", "tools: Read, Bash(a, b)",
    "paths:\n  - '*.py'\n  - \"a/{b,c}\"", "paths: [a, {b: c}]", "model: null", "a: &x [1]\nb: *x", "? a\n: b",
    "hooks:\n  Stop:\n    - hooks: [{type: command}]", "when: 2026-13-45", "n: 0x1f", "t: !!binary x", "<<: {a: 1}",
    "# comment", "---", "...", "- item", "",
]  # fmt: skip
RULES = [
    "Read(.env)", "Edit(/src/**/*.{a,b})", "Read(!sub/[an]*)", "Read(~/x)", "Read(//etc/[[:alpha:]]?)", "Bash",
    "Bash(git * x:*)", "mcp__a__*", "WebFetch(domain:*.a.org)", "Skill(a *)", "Agent(model:x)", "Edit(a\\ b/)",
]  # fmt: skip


def mutate(rng, text, noise=ODD):
    """Unlike a slip of the hand, it cuts, repeats and moves whole stretches."""
    for _ in range(rng.randint(0, 4)):
        start, end = sorted(rng.randint(0, len(text)) for _ in "ab")
        middle = rng.choice(
            [
                text[:0],
                rng.choice(noise),
                text[start:end] * 2,
                text[end:][:9],
                text[start:end] + rng.choice(noise),
            ]
        )
        text = text[:start] + middle + text[rng.choice([start, end]) :]
    return text


def test_any_command_gets_a_verdict_and_none_hides_a_denied_one_before_it(root):
    rng = random.Random(1)
    policy = Policy(
        root, (parse_rule("Bash(rm *)", "deny", "fuzz", root), parse_rule("Bash", "allow", "fuzz", root))
    )
    for _ in range(60 * TIMES):
        text = mutate(rng, command(rng, 3))
        verdict = judge(Access("Bash", command=text, cwd=root), Policy(root))
        assert verdict.reason and all(0 <= start <= end <= len(text) for start, end in verdict.spans), text
        assert judge(Access("Bash", command=f"rm x\n{text}", cwd=root), policy).decision != "allow", text


def test_any_rule_is_refused_or_can_be_applied_and_a_denial_allows_nothing(root):
    rng = random.Random(2)
    calls = [
        Access("Bash", command="git push x > src/a.b", cwd=root),
        Access("Edit", writes=(root / "src/a/b.a",)),
        Access("WebFetch", {"url": "https://b.a.org/x"}),
        Access("mcp__a__b"),
    ]
    for _ in range(60 * TIMES):
        for text in split_rules(mutate(rng, " ".join(rng.sample(RULES, 2)))):
            with suppress(KioskError):
                policy = Policy(root, (parse_rule(text, rng.choice(["ask", "deny"]), "fuzz", root),))
                assert all(judge(call, policy).decision != "allow" for call in calls), text


def test_any_frontmatter_is_read_or_its_line_is_named():
    rng = random.Random(3)
    for _ in range(300 * TIMES):
        text = "---\n" + mutate(rng, "\n".join(rng.choices(FIELDS, k=3)) + "\n---\n") + "Body."
        try:
            block, body = frontmatter.split(text)
            assert text.endswith(body)
            parsed = frontmatter.parse(block, rng.choice([None, {"name", "tools"}.__contains__]))
            for name in parsed.lines:
                assert "\n" not in parsed.text(name)
                assert all(parsed.strings(name))
        except FileFault as fault:
            assert 0 <= fault.line <= text.count("\n") + 1, text


def lose_lines(rng, lines):
    """What crashes, disks and programs that synchronise folders do."""
    at = rng.randrange(1, len(lines))
    line = lines[at]
    lines[at : at + 1] = rng.choice(
        [
            [],
            [line, line],
            [line[: rng.randrange(len(line))]],
            [bytes(len(line))],
            [line, *lines[at - 3 : at]],
            [line.replace(b"\n", b"\r\n")],
            [rng.randbytes(40) + b"\n"],
        ]
    )


def change_a_value(rng, lines):
    """What a hand or a script does: the line is still JSON."""
    at = rng.randrange(len(lines))
    holder = record = json.loads(lines[at])
    while True:
        key = rng.choice(list(holder) if isinstance(holder, dict) else range(len(holder)))
        if not (holder[key] and isinstance(holder[key], dict | list) and rng.random() < 0.7):
            break
        holder = holder[key]
    holder[key] = rng.choice([None, -1, 10**12, 1.5, "", "x", [], [1], {}, {"a": None}, True])
    lines[at] = json.dumps(record).encode() + b"\n"


async def test_a_damaged_journal_opens_with_every_intact_prompt_and_goes_on(serve, kiosk, root):
    write(root, "CLAUDE.md", "Be brief.")
    write(root, "a", "old")
    work = [
        Reply(
            Think("Hm."), Call("Read", {"file_path": "a"}), Call("Write", {"file_path": "b", "content": "b"})
        ),
        Reply(Think("So."), Say("Written.")),
    ]
    replies = iter(work * 3)
    server = serve(
        lambda request: Reply(Say("Short.")) if is_summary_request(request) else next(replies, work[1])
    )
    driver = await kiosk(mode="acceptEdits")
    for step in ("one @a", "/compact", "two", "/rewind 1", "three"):
        await (driver.command if step[0] == "/" else driver.say)(step)
    journal, rng = driver.workbench.conversation.journal, random.Random(4)
    whole = journal.path.read_bytes().splitlines(keepends=True)
    for attempt in range(12 * TIMES):
        lines, damage = whole.copy(), (lose_lines, change_a_value)[attempt % 2]
        damage(rng, lines)
        copy = journal.folder.with_name(f"damaged{attempt:05}")
        write(copy, "journal.jsonl", "").write_bytes(b"".join(lines))
        changed = [line[:300] for line in lines if line not in whole] or len(lines) - len(whole)
        driver.events.clear()
        try:
            await driver.open(Stored(copy, 0, 0))
        except KioskError as error:
            assert damage is change_a_value and ("Upgrade" in str(error) or str(copy) in str(error)), changed
            continue
        ending = await driver.say("go on")
        if damage is lose_lines:
            assert ending == "done", (changed, driver.notices())
            prompts = {event.text for event in driver.replayed if isinstance(event, Prompt)}
            assert all(
                json.loads(line)["text"] in prompts
                for line in whole
                if b'"Prompt"' in line and b"\n" + line in b"".join(lines)
            )
        shutil.rmtree(copy)
    server.refusals.clear()  # of lost thinking, which Kiosk then strips, and of changed values
