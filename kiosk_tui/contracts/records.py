"""The records of a journal. Class and field names are the stored format: see docs/files.md."""

from dataclasses import dataclass, field
from typing import Literal

from kiosk_tui.contracts.text import Json
from kiosk_tui.contracts.tool import Status

FORMAT = 1

Level = Literal["info", "warning", "error"]


@dataclass(slots=True, kw_only=True)
class Record:
    n: int = 0  # position in the journal, from 1; a gap means that a record was lost
    at: float = 0  # Unix time


@dataclass(slots=True, kw_only=True)
class Header(Record):
    format: int = FORMAT
    version: str
    root: str


@dataclass(slots=True, kw_only=True)
class Prefix(Record):
    """The system prompt and the tools. Any but the first rebuilds the window."""

    system: str
    appended: str = ""
    style: str = ""  # the name of the output style that `system` includes
    tools: list[Json]
    reason: str = ""


@dataclass(slots=True, kw_only=True)
class ModelChoice(Record):
    model: str
    effort: str
    fast: bool = False
    inline: bool = False  # only the effort changed, by a message that keeps the cache


@dataclass(slots=True, kw_only=True)
class Prompt(Record):
    text: str


@dataclass(slots=True, kw_only=True)
class Attachment(Record):
    """What an `@` in a message named."""

    label: str
    content: list[Json]
    seen: dict[str, str]


@dataclass(slots=True, kw_only=True)
class Note(Record):
    """News from Kiosk to the model."""

    topic: str
    text: str
    lasting: bool = False  # it replaces an unsent one on its topic, and outlasts a compaction
    origin: str = ""


@dataclass(slots=True, kw_only=True)
class Instruction(Record):
    """An instruction file came into force, changed or went away."""

    path: str
    label: str
    why: str
    change: Literal["loaded", "changed", "removed"]
    text: str  # the whole file as it is now
    sent: str  # what the model is told: the text, a diff, or nothing if it is back to what the model has


@dataclass(slots=True, kw_only=True)
class Sent(Record):
    """The window went out as it is here. What comes before the reply is placed after it."""


@dataclass(slots=True, kw_only=True)
class Spend(Record):
    """An answered request. On its own, one whose answer stays out of the window."""

    model: str
    usage: Json
    seconds: float
    purpose: str = "main"
    ttl: int = 300  # seconds that its cache entries live
    origins: dict[str, int] = field(default_factory=dict)  # its prompt's tokens by skill, plugin or server


@dataclass(slots=True, kw_only=True)
class Aside(Record):
    """A side question and its answer. Neither enters the window."""

    question: str
    answer: str


@dataclass(slots=True, kw_only=True)
class Reply(Spend):
    """A model's message, holding only blocks that can be sent back. It may hold none."""

    id: str
    content: list[Json]
    stop_reason: str


@dataclass(slots=True, kw_only=True)
class CallStart(Record):
    """The gate let a call through."""

    call_id: str
    verdict: str
    mark: Json | None = None  # the files that it names, as they are now


@dataclass(slots=True, kw_only=True)
class Changed(Record):
    """What a call did to files."""

    changes: list[Json]
    uncovered: list[str]  # what no rewind can undo


@dataclass(slots=True, kw_only=True)
class Rewind(Record):
    to: int  # the conversation is again as it was just before this record; 0 leaves it alone
    changes: list[Json]  # what the rewind itself did to files
    report: str


@dataclass(slots=True, kw_only=True)
class Result(Record):
    call_id: str
    tool: str
    target: str
    status: Status
    content: list[Json]
    summary: str
    verdict: str = ""
    diff: str = ""
    seconds: float = 0
    seen: dict[str, str] = field(default_factory=dict)
    origin: str = ""  # the skill, subagent, plugin or server that it came from
    loads: list[Json] = field(default_factory=list)  # definitions of the deferred tools that it found


@dataclass(slots=True, kw_only=True)
class Rebuild(Record):
    """A deliberate edit of history. All thinking after the first edited item is gone for good."""

    reason: str
    replaced: dict[str, str] = field(default_factory=dict)  # item id: the text that stands for it
    how: Literal["cleared", "dropped", "edited"] = "cleared"
    restored: list[str] = field(default_factory=list)
    undo: bool = False  # of the last compaction
    strip_thinking: bool = False  # all of it, wherever the first edit is
    instructions: list[Json] | None = None  # Instruction fields; they replace all such items, at the front


@dataclass(slots=True, kw_only=True)
class Compaction(Record):
    """`instructions` and `parts` take the place of every item before `keep_from`."""

    reason: str
    keep_from: str  # an item's id; empty if none is kept
    instructions: list[Json]
    parts: list[Json]  # each has a kind, label, why, key, block, pinned and origin
    before: int  # tokens
    report: str


@dataclass(slots=True, kw_only=True)
class Pins(Record):
    pinned: dict[str, bool]  # by item id


@dataclass(slots=True, kw_only=True)
class Scheduled(Record):
    """A scheduled prompt was set, moved on or removed. A rewind leaves it alone."""

    id: str
    job: Json | None
    owner: str  # the conversation's id, so that a copy of it does not fire the job too


@dataclass(slots=True, kw_only=True)
class Task(Record):
    """An item of the checklist, as it is from now on."""

    id: str
    subject: str
    status: Literal["pending", "in_progress", "completed", "deleted"] = "pending"
    description: str = ""
    active_form: str = ""
    owner: str = ""
    blocked_by: list[str] = field(default_factory=list)
    metadata: Json = field(default_factory=dict)


@dataclass(slots=True, kw_only=True)
class Title(Record):
    name: str


@dataclass(slots=True, kw_only=True)
class Notice(Record):
    """For the user alone."""

    level: Level
    text: str
