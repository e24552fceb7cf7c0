"""AskUserQuestion and PushNotification."""

import asyncio
import html
import time

from kiosk_tui.contracts.access import Access
from kiosk_tui.contracts.events import Attention, Listener, QuestionsAsked
from kiosk_tui.contracts.text import Json, strip_escapes, text_block, visible
from kiosk_tui.contracts.tool import Outcome, Progress, Tool, ToolError, Workspace
from kiosk_tui.integrations.web import new_client
from kiosk_tui.tools.schema import BOOLEAN, STRING, check_input, inputs

MAX_MESSAGE, WEBHOOK_SECONDS = 200, 10
MAX_SENT, PERIOD = 5, 300  # notifications in so many seconds

_OPTION = inputs({"label": STRING}, {"description": STRING, "preview": STRING})
_QUESTION = inputs(
    {"question": STRING, "options": {"type": "array", "items": _OPTION, "minItems": 2, "maxItems": 4}},
    {"header": STRING, "multiSelect": BOOLEAN},
)


class _UserTool(Tool):
    deferred = alone = True

    def __init__(self, workspace: Workspace, emit: Listener) -> None:
        super().__init__(workspace)
        self.emit = emit

    def access(self, input: Json) -> Access:
        return Access(self.name, input, harmless=True)


class AskUserQuestion(_UserTool):
    name = "AskUserQuestion"
    main_input = ""
    schema = inputs({"questions": {"type": "array", "items": _QUESTION, "minItems": 1, "maxItems": 4}})

    async def run(self, input: Json, progress: Progress) -> Outcome:
        questions = [
            each | {"options": _items(_QUESTION, each, "options")}
            for each in _items(self.schema, input, "questions")
        ]
        self.emit(asked := QuestionsAsked(questions, asyncio.get_running_loop().create_future()))
        if (answers := await asked.answer) is None:
            text = "The user closed the questions without answering. Wait for their lead."
            return Outcome([text_block(text)], "not answered", "denied", ends_turn=True)
        pairs = (f"{each['question']}\n→ {answer}" for each, answer in zip(questions, answers, strict=True))
        return Outcome([text_block("\n\n".join(["The user answered:", *pairs]))], "; ".join(answers))


def _items(schema: Json, holder: Json, name: str) -> list[Json]:
    rule, items = schema["properties"][name], holder[name]
    if not rule["minItems"] <= len(items) <= rule["maxItems"] or not all(type(it) is dict for it in items):
        raise ToolError(f"`{name}` must hold {rule['minItems']} to {rule['maxItems']} objects.")
    return [check_input(rule["items"], item) for item in items]


class PushNotification(_UserTool):
    name = "PushNotification"
    main_input = "message"
    schema = inputs({"message": STRING}, {"status": STRING})
    _sent: tuple[float, ...] = ()

    async def run(self, input: Json, progress: Progress) -> Outcome:
        if not 0 < len(text := visible(" ".join(strip_escapes(input["message"]).split()))) <= MAX_MESSAGE:
            raise ToolError(f"`message` takes 1 to {MAX_MESSAGE} characters.")
        if len(recent := [at for at in self._sent if time.monotonic() - at < PERIOD]) >= MAX_SENT:
            raise ToolError(
                f"Not sent: the limit is {MAX_SENT} in {PERIOD // 60} minutes. Say it in your answer."
            )
        self._sent = (*recent, time.monotonic())
        self.emit(Attention(text))
        if not (webhook := self.workspace.setting("webhook")):
            return Outcome([text_block("Sent to the terminal only: no webhook is set.")], "sent")
        if fault := await _post(webhook, f"{self.workspace.root.name}: {text}"):
            raise ToolError(f"The webhook failed ({fault}). Tell the user to check webhook.")
        return Outcome(
            [text_block("Sent to the terminal and the user's webhook.")], "sent, and to the webhook"
        )


async def _post(url: str, text: str) -> str:
    """What went wrong, if anything. Never an error's own words, which can hold the address."""
    # Services differ in the field that they read. None may take the text for a mention.
    body = {
        "message": text,
        "text": html.escape(text, False),
        "content": text,
        "allowed_mentions": {"parse": []},
    }
    try:
        client = await asyncio.to_thread(new_client, url)
        async with (
            asyncio.timeout(WEBHOOK_SECONDS),
            client,
            client.stream("POST", url, json=body) as response,
        ):
            return f"it answered {response.status_code}" * (not response.is_success)
    except Exception as error:
        return type(error).__name__
