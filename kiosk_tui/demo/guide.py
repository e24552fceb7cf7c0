"""The demo's scripted model. A reply follows from the request alone, so interrupts and resume work."""

import re
import textwrap
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from kiosk_tui.demo.blocks import as_blocks
from kiosk_tui.demo.logs import LOGS
from kiosk_tui.demo.replies import Call, Part, Say, Think
from kiosk_tui.demo.wire import Json

PROMPTS = (
    "Walk me through the flow of an order",
    "Fix the failing payment test",
    "Map the order flow against yesterday's logs",
    "/compact keep the order flow and the declined cards",
    "Which order had the first declined card?",
    "/usage",
    "Have agents outline the modules",
)

_PAYMENTS = "app/payments.py"
_FAILING_TEST = "test_a_split_bill_is_paid_in_full"
_BUG = """\
    share = total // ways
    return [share] * ways"""
_FIX = """\
    share, leftover = divmod(total, ways)
    return [share + 1] * leftover + [share] * (ways - leftover)"""
_RUN_TESTS = Call("Bash", {"command": "python3 -m unittest -q", "description": "Run the tests"})
_EVENT = re.compile(r"INFO (\S+) order=")
_QUOTED_LINES = 20


@dataclass(frozen=True)
class Step:
    """A call and its result."""

    call: Call
    output: str
    failed: bool

    @property
    def held(self) -> bool:
        return self.failed and self.output.startswith("Held back")

    @property
    def denied(self) -> bool:
        return self.failed and self.output.startswith(("Denied", "The user denied"))


def respond(request: Json) -> list[Part]:
    last = as_blocks(request["messages"][-1]["content"])[-1].get("text", "")
    if last.startswith("<kiosk-note>") and "Call no tool" in last:
        return [Say(_aside(last, request))]
    typed, steps = _current_task(request["messages"])
    if steps and steps[-1].held:
        return [Say("A rule for this file has just arrived. The change keeps to it."), steps[-1].call]
    steps = [step for step in steps if not step.held]
    if denied := next((step for step in steps if step.denied), None):
        edited = any(step.call.name == "Edit" and not step.failed for step in steps)
        state = f"My edit to `{_PAYMENTS}` is in place, but untested." if edited else "I have edited nothing."
        return _stop(f"The {denied.call.name} call was denied, so I have stopped. {state}", denied)
    # Failing tests make a failed command, which is news and no obstacle.
    if broken := next((step for step in steps if step.failed and step.call != _RUN_TESTS), None):
        return _stop(f"The {broken.call.name} call failed, and my script has no way round that.", broken)
    words = set(re.findall("[a-z]+", typed.lower()))
    if words & {"fix", "repair", "failing", "broken"} and words & {
        "test",
        "tests",
        "payment",
        "payments",
        "bug",
        "it",
    }:
        return _fix(steps)
    if "outline" in words:
        return _outline(typed, steps)
    if words & {"map", "logs"}:
        return _map(steps)
    if "declined" in words:
        return _first_decline(steps)
    if words & {"walk", "flow", "trace", "explain", "how"} and words & {"order", "orders", "ordering"}:
        return _walk(steps)
    return [Say(_answer("scripted").format(prompts="\n".join(f"- {prompt}" for prompt in PROMPTS)))]


def _current_task(messages: list[Json]) -> tuple[str, list[Step]]:
    """What the user typed last, and the steps taken since."""
    typed, calls = "", {}
    steps: list[Step] = []
    for message in messages:
        for block in as_blocks(message["content"]):
            if block["type"] == "tool_use":
                calls[block["id"]] = Call(block["name"], block["input"])
            elif block["type"] == "tool_result":
                output = "\n".join(part.get("text", "") for part in as_blocks(block.get("content")))
                steps.append(Step(calls[block["tool_use_id"]], output, bool(block.get("is_error"))))
            elif message["role"] == "user" and not block.get("text", "<kiosk-").startswith("<kiosk-"):
                typed, steps = block["text"], []
    return typed, steps


def _walk(steps: list[Step]) -> list[Part]:
    if not steps:
        return [
            Think("The routes will show where an order enters, and the changes of status how it moves on."),
            Say("I'll find where an order enters and what changes its status."),
            Call("Glob", {"pattern": "app/*.py"}),
            Call("Grep", {"pattern": "POST /orders|move_to", "path": "app", "output_mode": "content"}),
        ]
    if steps[-1].call.name != "Read":
        names = ("api", "orders", "model", "pricing", "inventory", "payments", "kitchen")
        return [
            Say("The steps are in `app/orders.py`. I'll read it with the modules around it."),
            *_read(*(f"app/{name}.py" for name in names)),
        ]
    return [Say(_answer("walk") + (f"\n\n{_answer('noticed')}" if _saw_bug(steps) else ""))]


def _map(steps: list[Step]) -> list[Part]:
    """One small step after another, as a long investigation goes."""
    files = [*(f"app/{name}.py" for name in ("menu", "storage", "receipts")), *LOGS]
    if len(steps) < len(files):
        opening = [Say("I'll read the rest of the code, then check the flow against each half hour's log.")]
        return [*opening * (not steps), *_read(files[len(steps)])]
    events = Counter(_EVENT.findall("\n".join(step.output for step in steps)))
    return [
        Say(_answer("map").format(rows="\n".join(f"| {name} | {n} |" for name, n in events.most_common())))
    ]


def _outline(typed: str, steps: list[Step]) -> list[Part]:
    """The same script plays the lead and its subagents."""
    if path := re.search(r"app/\w+\.py", typed):
        if not steps:
            return [
                Think("One read will do: the report needs only the names that it defines."),
                *_read(path[0]),
            ]
        names = ", ".join(f"`{name}`" for name in re.findall(r"(?:def|class) ([A-Za-z]\w*)", steps[0].output))
        return [Say(f"`{path[0]}` defines {names}.")]
    if steps:
        return [
            Say(
                "Only their reports entered my context:\n\n" + "\n".join(f"- {step.output}" for step in steps)
            )
        ]
    errands = [
        {"description": f"Outline {name}", "prompt": f"Outline app/{name}.py", "subagent_type": "Explore"}
        for name in ("api", "orders", "payments", "inventory")
    ]
    return [
        Say("Four agents will read one module each. F3 shows them."),
        *(Call("Agent", each) for each in errands),
    ]


def _first_decline(steps: list[Step]) -> list[Part]:
    if not steps:
        return [Say("I'll look in what has left my context."), Call("Recall", {"query": "payment.declined"})]
    if len(steps) == 1:
        return [Call("Grep", {"pattern": "payment.declined", "path": LOGS[0], "output_mode": "content"})]
    if not (order := re.search(r"order=(\d+)", steps[-1].output)):
        return [Say(f"`{LOGS[0]}` no longer shows a declined card, and my script looks no further.")]
    if len(steps) == 2:
        return [Call("Grep", {"pattern": f"order={order[1]} ", "path": LOGS[0], "output_mode": "content"})]
    return _stop(f"Order {order[1]}. It stayed `placed`, and was paid at the second try:", steps[-1])


def _aside(order: str, request: Json) -> str:
    if "handover" not in order:
        return "I am a script, so a side question or a recap gets only this line."
    blocks = [block for message in request["messages"] for block in as_blocks(message["content"])]
    calls = [block for block in blocks if block["type"] == "tool_use"]
    files = sorted({call["input"]["file_path"] for call in calls if "file_path" in call["input"]})
    directive = re.search("directive: (.*)", order)
    return _answer("handover").format(
        focus=directive[1] if directive else "all of it",
        fix="was edited" if any(call["name"] == "Edit" for call in calls) else "has not been edited",
        files=", ".join(files) or "none",
    )


def _fix(steps: list[Step]) -> list[Part]:
    if not steps:
        return [Say("I'll run the tests first, to see the failure."), _RUN_TESTS]
    last = steps[-1]
    if last.call.name == "Edit":
        return [Say("Now the tests again."), _RUN_TESTS]
    if last.call.name != "Read":
        return _after_tests(last, edited=len(steps) > 1)
    if not _saw_bug(steps):
        return [
            Say(f"`{_PAYMENTS}` has changed, so the one fix in my script no longer fits. I left it alone.")
        ]
    return [
        Think("1067 // 3 is 355, and three of those make 1065. The shares may differ by one cent at most."),
        Say("`split_evenly` drops the remainder of the division. I'll hand those cents out, one to a card."),
        Call("Edit", {"file_path": _PAYMENTS, "old_string": _BUG, "new_string": _FIX}),
    ]


def _after_tests(run: Step, edited: bool) -> list[Part]:
    summary = re.search(r"^Ran (\d+) tests? .*\s+(OK|FAILED)", run.output, re.MULTILINE)
    if summary is None:
        return _stop("The tests did not run to the end, so I can't tell whether they pass.", run)
    count, verdict = summary.groups()
    if verdict == "OK":
        return [Say(_answer("fixed").format(count=count) if edited else f"All {count} tests already pass.")]
    if edited:
        return _stop(f"I edited `{_PAYMENTS}`, but the tests still fail. My script has no second fix.", run)
    if _FAILING_TEST not in run.output:
        return _stop("The tests fail, but not the one that my script can fix. I have edited nothing.", run)
    return [
        Say(f"`{_FAILING_TEST}` fails. I'll read it beside the code."),
        *_read("tests/test_payments.py", _PAYMENTS),
    ]


def _read(*paths: str) -> list[Call]:
    return [Call("Read", {"file_path": path}) for path in paths]


def _saw_bug(steps: list[Step]) -> bool:
    """Read numbers its lines, so the bug is sought line by line."""
    return any(
        all(line in step.output for line in _BUG.split("\n")) for step in steps if step.call.name == "Read"
    )


def _stop(reason: str, step: Step) -> list[Part]:
    quoted = "\n".join(step.output.strip().split("\n")[-_QUOTED_LINES:])
    return [Say(f"{reason}\n\n{textwrap.indent(quoted, '    ')}")]


def _answer(name: str) -> str:
    return (Path(__file__).parent / "answers" / f"{name}.md").read_text("utf-8").strip()
