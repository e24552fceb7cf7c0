"""A scripted reply as the API sends it: one message, or a stream of events."""

import json
import secrets
from collections.abc import Iterator

from kiosk_tui.demo.blocks import THINKING_KINDS
from kiosk_tui.demo.prompt import Prompt
from kiosk_tui.demo.replies import Call, Part, Raw, Reply, Say, Think
from kiosk_tui.demo.wire import Json, tokens


def new_id(kind: str) -> str:
    return f"{kind}_{secrets.token_hex(12)}"


class Answer:
    """`content` is complete once the notary has signed it."""

    def __init__(self, reply: Reply, prompt: Prompt, model_id: str, usage: Json) -> None:
        self.reply = reply
        self._parts = _parts(reply, prompt)
        self.content = [_block(part, prompt.settings.shows_thinking) for part in self._parts]
        self.usage = usage
        self.id = new_id("msg")
        self._head = {"id": self.id, "type": "message", "role": "assistant", "model": model_id}

    def message(self) -> Json:
        return self._head | {"content": self.content, **self._ending(), "usage": self.usage | self._output()}

    def events(self) -> Iterator[Json]:
        """All but `message_stop`."""
        empty: Json = {"content": [], "stop_reason": None, "stop_sequence": None}
        usage = self.usage | {"output_tokens": 1}
        yield {"type": "message_start", "message": self._head | empty | {"usage": usage}}
        yield {"type": "ping"}
        for index, (part, block) in enumerate(zip(self._parts, self.content, strict=True)):
            start, deltas = self._split(part, block)
            yield {"type": "content_block_start", "index": index, "content_block": start}
            for delta in deltas:
                yield {"type": "content_block_delta", "index": index, "delta": delta}
            yield {"type": "content_block_stop", "index": index}
        yield {"type": "message_delta", "delta": self._ending(), "usage": self._output()}

    def _split(self, part: Part, block: Json) -> tuple[Json, list[Json]]:
        match part:
            case Say(text):
                return block | {"text": ""}, self._deltas("text_delta", "text", text)
            case Think():
                signature = {"type": "signature_delta", "signature": block["signature"]}
                thoughts = self._deltas("thinking_delta", "thinking", block["thinking"])
                return block | {"thinking": "", "signature": ""}, [*thoughts, signature]
            case Call(_, input):
                text = input if isinstance(input, str) else json.dumps(input, ensure_ascii=False)
                return block | {"input": {}}, self._deltas("input_json_delta", "partial_json", text)
            case Raw():
                return block, []

    def _deltas(self, kind: str, field: str, text: str) -> list[Json]:
        size = self.reply.chunk
        return [{"type": kind, field: text[at : at + size]} for at in range(0, len(text), size)]

    def _ending(self) -> Json:
        ending: Json = {"stop_reason": self.reply.stop_reason, "stop_sequence": None}
        if self.reply.stop_reason == "refusal":
            ending["stop_details"] = {"type": "refusal", "category": None, "explanation": None}
        return ending

    def _output(self) -> Json:
        thinking = sum(tokens(block) for block in self.content if block["type"] in THINKING_KINDS)
        found = (block["content"] for block in self.content if block["type"] == "web_search_tool_result")
        searches = sum(isinstance(hits, list) for hits in found)  # one that failed is not billed
        return {
            "output_tokens": sum(map(tokens, self.content)),
            "output_tokens_details": {"thinking_tokens": thinking},
        } | ({"server_tool_use": {"web_search_requests": searches}} if searches else {})


def _parts(reply: Reply, prompt: Prompt) -> list[Part]:
    """The script's blocks, as far as a model with the request's thinking settings could send them."""
    parts, mode = list(reply.blocks), prompt.settings.thinking["type"]
    if mode == "disabled":
        return [part for part in parts if not isinstance(part, Think)]
    # The next request is valid only if this turn opens with thinking.
    if mode == "enabled" and reply.has_calls and not prompt.turns.opening:
        opens_well = _block(parts[0], shows_thinking=False)["type"] in THINKING_KINDS
        return parts if opens_well else [Think("This needs a tool."), *parts]
    return parts


def _block(part: Part, shows_thinking: bool) -> Json:
    match part:
        case Say(text):
            return {"type": "text", "text": text}
        case Think(text):
            return {"type": "thinking", "thinking": text if shows_thinking else ""}
        case Call(name, input):
            whole = {} if isinstance(input, str) else input
            return {"type": "tool_use", "id": new_id("toolu"), "name": name, "input": whole}
        case Raw(block):
            return dict(block)
