import io
import zlib

import pytest
from pypdf import PdfWriter

from tests.demo.parts import answered, assistant, inline, pixels, png, result, user

HAIKU = "claude-haiku-4-5"


def pdf(data):
    return inline("document", "application/pdf", data)


def pages(count, password=None):
    writer, file = PdfWriter(), io.BytesIO()
    for _ in range(count):
        writer.add_blank_page(10, 10)
    if password:
        writer.encrypt(password)
    writer.write(file)
    return file.getvalue()


def cost(api, *blocks, **fields):
    return api.post(user(*blocks), **fields)["usage"]["input_tokens"]


@pytest.mark.parametrize(
    ("format", "options"),
    [
        ("png", {}),
        ("gif", {}),
        ("jpeg", {}),
        ("jpeg", {"progressive": True}),
        ("webp", {}),
        ("webp", {"lossless": True}),
        ("webp", {"mode": "RGBA"}),
    ],
)
def test_an_image_costs_its_patches_and_must_be_whole(api, format, options):
    data = pixels(281, 57, format, **options)
    assert cost(api, inline("image", f"image/{format}", data)) == 11 * 3
    assert "Could not process image" in api.refusal(user(inline("image", f"image/{format}", data[:-6])))


def test_a_large_image_is_scaled_down(api):
    assert cost(api, png(5152, 56)) == 2576 // 28
    assert cost(api, png(3136, 56), model=HAIKU) == 1568 // 28
    assert cost(api, png(2500, 2500)) == 4784
    assert cost(api, png(2500, 2500), model=HAIKU) == 1568


def test_an_image_must_be_what_it_claims(api):
    assert "does not match" in api.refusal(user(inline("image", "image/jpeg", pixels())))
    assert "media_type" in api.refusal(user(inline("image", "image/bmp", pixels(format="bmp"))))
    garbled = {"type": "image", "source": png()["source"] | {"data": "not base64"}}
    assert "invalid base64" in api.refusal(user(garbled))


def test_an_image_is_limited_to_ten_megabytes_of_base64(api):
    data = pixels().ljust(10 * 2**20 * 3 // 4, b"\0")
    assert cost(api, inline("image", "image/png", data)) == 1
    assert "exceeds 10 MB" in api.refusal(user(inline("image", "image/png", data + b"\0")))


def test_a_side_is_limited_inside_a_result_too(api):
    assert api.post(*answered(result(content=[png(1, 8000)])))["usage"]["input_tokens"] < 200
    assert "8000 pixels" in api.refusal(*answered(result(content=[png(1, 8001)])))


def test_the_limit_on_a_side_falls_once_the_history_holds_many_images(api):
    history = [user(png(2001, 1)), assistant("Ok")]
    assert api.post(*history, user(*[png()] * 19))["content"]
    assert "many-image requests: 2000" in api.refusal(*history, user(*[png()] * 20))
    assert api.post(user(png(2000, 1), *[png()] * 20))["content"]


@pytest.mark.parametrize(("model", "limit"), [("claude-sonnet-5-6", 600), (HAIKU, 100)])
def test_images_and_pages_are_counted_over_the_request(api, model, limit):
    assert cost(api, *[png()] * limit, model=model) == limit
    assert f"{limit} images" in api.refusal(user(*[png()] * (limit + 1)), model=model)
    full = pdf(pages(limit))
    assert cost(api, full, model=model) == limit * 1500
    assert f"{limit} PDF pages" in api.refusal(user(full, pdf(pages(1))), model=model)


def test_pages_in_a_compressed_object_stream_are_counted(api):
    packed = zlib.compress(b"<</Type/Pages>><</Type/Page>><</Type /Page>>")
    data = b"%PDF-1.5\n1 0 obj<</Type/ObjStm/Filter/FlateDecode>>stream\n" + packed + b"\nendstream\n%%EOF"
    assert cost(api, pdf(data)) == 2 * 1500


def test_a_pdf_must_be_readable(api):
    assert "password protected" in api.refusal(user(pdf(pages(1, password="secret"))))
    assert "not valid" in api.refusal(user(pdf(pages(1)[:-40])))
