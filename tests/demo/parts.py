"""The pieces that requests are built from, and a way to send them."""

import base64
import io

import anthropic
import pytest
from PIL import Image

from kiosk_tui.demo.server import KEY

MODEL = "claude-sonnet-5-6"
MARK = {"type": "ephemeral"}
MARK_1H = {"type": "ephemeral", "ttl": "1h"}


def text(words="Hi", **extra):
    return {"type": "text", "text": words, **extra}


def message(role, *blocks, **extra):
    return {"role": role, "content": [text(b) if isinstance(b, str) else b for b in blocks], **extra}


def user(*blocks, **extra):
    return message("user", *blocks, **extra)


def assistant(*blocks):
    return message("assistant", *blocks)


def system(*blocks, **extra):
    return message("system", *blocks, **extra)


def call(id="a", **extra):
    return {"type": "tool_use", "id": id, "name": "Read", "input": {}, **extra}


def result(id="a", content="ok", **extra):
    return {"type": "tool_result", "tool_use_id": id, "content": content, **extra}


def tool(name="Read", **extra):
    return {"name": name, "input_schema": {"type": "object"}, **extra}


def answered(*blocks):
    """A conversation whose last message holds these blocks, after one call."""
    return [user("Hi"), assistant(call()), user(*blocks)]


def inline(kind, media_type, data):
    source = {"type": "base64", "media_type": media_type, "data": base64.b64encode(data).decode()}
    return {"type": kind, "source": source}


def pixels(width=28, height=28, format="png", mode="L", **options):
    file = io.BytesIO()
    Image.new(mode, (width, height)).save(file, format, **options)
    return file.getvalue()


def png(width=28, height=28):
    return inline("image", "image/png", pixels(width, height))


class Api:
    """A server, and the real SDK pointed at it."""

    def __init__(self, server, http):
        self.server = server
        self.client = anthropic.Anthropic(api_key=KEY, base_url=server.url, max_retries=0, http_client=http)

    def post(self, *messages, betas="", stream=False, **fields):
        """The body goes out exactly as it is given here, and the reply comes back as plain data."""
        body = {"model": MODEL, "max_tokens": 2000, "messages": list(messages or [user("Hi")]), **fields}
        return self.client.post(
            "/v1/messages",
            cast_to=object,
            body=body | {"stream": stream},
            options={"headers": {"anthropic-beta": betas} if betas else {}},
            stream=stream,
            stream_cls=anthropic.Stream[object],
        )

    def refusal(self, *messages, **fields):
        with pytest.raises(anthropic.BadRequestError) as caught:
            self.post(*messages, **fields)
        error = caught.value.body["error"]
        assert error["type"] == "invalid_request_error"
        assert self.server.refusals[-1] == error["message"]
        return error["message"]
