import base64
import io
import json
import random

import pypdf
import pytest
from PIL import Image
from pypdf.generic import DictionaryObject, NameObject, StreamObject

from kiosk_tui.contracts.tool import ToolError


def encoded(image, kind="PNG", **options):
    image.save(buffer := io.BytesIO(), kind, **options)
    return buffer.getvalue()


async def sent_image(call, name):
    source = (await call.outcome("Read", file_path=name)).content[-1]["source"]
    image = Image.open(io.BytesIO(base64.b64decode(source["data"])))
    assert source["media_type"] == Image.MIME[image.format]
    assert len(source["data"]) <= 5_000_000
    return image


def pdf(pages, password=None):
    writer = pypdf.PdfWriter()
    for number in range(1, pages + 1):
        page = writer.add_blank_page(200, 200)
        font = DictionaryObject({NameObject("/BaseFont"): NameObject("/Helvetica")})
        fonts = DictionaryObject({NameObject("/F"): font})
        page[NameObject("/Resources")] = DictionaryObject({NameObject("/Font"): fonts})
        stream = StreamObject()
        stream.set_data(b"BT /F 12 Tf (leaf %d) Tj ET" % number)
        page.replace_contents(stream)
    if password:
        writer.encrypt(password)
    writer.write(buffer := io.BytesIO())
    return buffer.getvalue()


async def test_an_image_is_labelled_by_its_content_not_its_name(call, put):
    put("a.PNG", encoded(Image.new("RGB", (30, 20)), "JPEG"))
    put("b.bmp", encoded(Image.new("RGB", (30, 20)), "BMP"))
    assert (await sent_image(call, "a.PNG")).format == "JPEG"
    assert (await sent_image(call, "b.bmp")).format == "PNG"


async def test_a_tall_image_is_resized(call, put):
    put("a.png", encoded(Image.new("RGB", (90, 9_000))))
    assert (await sent_image(call, "a.png")).size == (20, 2_000)
    assert "90×9000, shown at 20×2000" in await call("Read", file_path="a.png")


async def test_a_heavy_image_is_made_lighter(call, put):
    noise = Image.frombytes("RGB", (1_200, 1_200), random.Random(1).randbytes(1_200 * 1_200 * 3))
    put("a.png", encoded(noise, compress_level=0))
    assert (await sent_image(call, "a.png")).size == (1_200, 1_200)


async def test_a_photograph_is_turned_upright(call, put):
    exif = Image.Exif()
    exif[0x0112] = 6
    put("a.jpg", encoded(Image.new("RGB", (30, 20)), "JPEG", exif=exif))
    assert (await sent_image(call, "a.jpg")).size == (20, 30)


async def test_sixteen_bit_grey_keeps_its_shade(call, put):
    put("a.png", encoded(Image.new("I;16", (4, 4), 0x8000)))
    assert (await sent_image(call, "a.png")).getpixel((0, 0)) == (128, 128, 128)


@pytest.mark.parametrize(("kind", "end"), [("PNG", 200), ("PNG", -12), ("JPEG", -200), ("PNG", 4)])
async def test_a_truncated_image_is_refused(call, put, kind, end):
    put("a.png", encoded(Image.linear_gradient("L"), kind)[:end])
    with pytest.raises(ToolError, match="damaged or not an image"):
        await call("Read", file_path="a.png")


async def test_an_image_with_too_many_pixels_is_refused(call, put):
    put("a.png", encoded(Image.new("1", (9_000, 9_000))))
    with pytest.raises(ToolError, match="pixels"):
        await call("Read", file_path="a.png")


@pytest.mark.parametrize(
    ("pages", "expected"), [(None, range(1, 11)), (3, [3]), ("24-99", [24, 25]), ("2-", range(2, 22))]
)
async def test_a_pdf_is_sent_as_a_document_of_the_chosen_pages(call, put, pages, expected):
    put("a.pdf", pdf(25))
    note, document = (await call.outcome("Read", file_path="a.pdf", pages=pages)).content
    sent = pypdf.PdfReader(io.BytesIO(base64.b64decode(document["source"]["data"])))
    assert [page.extract_text() for page in sent.pages] == [f"leaf {number}" for number in expected]
    assert (f'Next: pages="{expected[-1] + 1}-' in note["text"]) == (expected[-1] < 25)


async def test_a_pdf_is_text_where_the_endpoint_takes_no_documents(call, workspace, put):
    workspace.documents = False
    put("a.pdf", pdf(2))
    assert (await call("Read", file_path="a.pdf")).endswith("[Page 1]\nleaf 1\n[Page 2]\nleaf 2")


@pytest.mark.parametrize(
    ("data", "pages", "message"),
    [
        (pdf(1, "secret"), None, "encrypted"),
        (pdf(1)[:100], None, "damaged"),
        (pdf(1), "2", "has 1 page"),
        (pdf(1), "first", "one range"),
    ],
    ids=["encrypted", "broken", "past the end", "no range"],
)
async def test_an_unusable_pdf_is_refused(call, put, data, pages, message):
    put("a.pdf", data)
    with pytest.raises(ToolError, match=message):
        await call("Read", file_path="a.pdf", pages=pages)


async def test_a_notebook_reads_as_cells_with_outputs(call, put):
    outputs = [
        {"text": ["4\n"]},
        {"data": {"image/png": base64.b64encode(encoded(Image.new("RGB", (3, 3)))).decode()}},
        {"ename": "E", "evalue": "v", "traceback": ["\x1b[31mKeyError\x1b[0m"]},
    ]
    cells = [
        {"cell_type": "markdown", "source": "# Sums"},
        {"cell_type": "code", "id": "c2", "source": ["x = 2\n", "x + x"], "outputs": outputs},
    ]
    put("a.ipynb", json.dumps({"cells": cells}))
    assert (await call("Read", file_path="a.ipynb")).startswith(
        "1|[Cell 1, markdown]\n2|# Sums\n3|[Cell 2, code, id c2]\n4|x = 2\n5|x + x\n"
        "6|[Output]\n7|4\n8|[Output: image]\n9|[Output]\n10|KeyError\n"
    )
    assert (await sent_image(call, "a.ipynb")).size == (3, 3)
    with pytest.raises(ToolError, match="only part of a notebook"):
        await call("Write", file_path="a.ipynb", content="{}")


async def test_a_notebook_with_a_merge_conflict_reads_as_text(call, put):
    put("a.ipynb", "{\n<<<<<<< HEAD\n")
    assert await call("Read", file_path="a.ipynb") == "1|{\n2|<<<<<<< HEAD"
