"""Take the pictures in this folder again, from `kiosk --demo` on a real terminal.

    python -m screenshots.take

It needs the `test` extra and the DejaVu fonts (Debian: fonts-dejavu-core).
"""

import tempfile
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

from tests.e2e.terminal import CTRL_O, ENTER, ESCAPE, F2, KIOSK, TAB, Terminal, bare_environment

FOLDER = Path(__file__).parent
CELL_WIDTH, CELL_HEIGHT, FONT_SIZE, MARGIN = 9, 18, 15, 10


def photograph(terminal, path):
    terminal.read(0.3)
    screen = terminal.screen
    fonts = [ImageFont.truetype(f"DejaVuSansMono{weight}.ttf", FONT_SIZE) for weight in ("", "-Bold")]
    size = (screen.columns * CELL_WIDTH + 2 * MARGIN, screen.lines * CELL_HEIGHT + 2 * MARGIN)
    image = Image.new("RGB", size, _color(screen.buffer[0][0].bg, "black"))
    draw = ImageDraw.Draw(image)
    for row in range(screen.lines):
        cells = [screen.buffer[row][x] for x in range(screen.columns)]
        cells = [cell._replace(fg=cell.bg, bg=cell.fg) if cell.reverse else cell for cell in cells]
        cells = [(MARGIN + x * CELL_WIDTH, cell) for x, cell in enumerate(cells)]
        top = MARGIN + row * CELL_HEIGHT
        for left, cell in cells:
            draw.rectangle(
                (left, top, left + CELL_WIDTH - 1, top + CELL_HEIGHT - 1), _color(cell.bg, "black")
            )
        for left, cell in cells:
            draw.text((left, top), cell.data, _color(cell.fg, "white"), fonts[cell.bold])
    image.save(path, optimize=True)


def _color(name, default):
    return default if name == "default" else f"#{name}"


def take_turn(terminal):
    terminal.type(TAB + ENTER)
    terminal.see("esc stop")
    terminal.lose("esc stop")


def main():
    with (
        tempfile.TemporaryDirectory() as home,
        Terminal([*KIOSK, "--demo"], home, bare_environment(home)) as terminal,
    ):
        terminal.see("Kiosk demo")
        take_turn(terminal)
        terminal.type(TAB + ENTER)
        terminal.answer("Bash", "1")
        terminal.see("╭ Edit")
        photograph(terminal, FOLDER / "permission.png")
        terminal.answer("Edit", "1")
        terminal.answer("Bash", "1")
        terminal.lose("esc stop")
        terminal.type(CTRL_O)
        terminal.see("What the model received")
        photograph(terminal, FOLDER / "log.png")
        terminal.type(CTRL_O)
        take_turn(terminal)
        photograph(terminal, FOLDER / "main.png")
        terminal.type(F2)
        terminal.see("Inspector")
        terminal.type("d")
        terminal.see("1 change")
        photograph(terminal, FOLDER / "inspector.png")
        terminal.type(F2)
        take_turn(terminal)
        take_turn(terminal)
        photograph(terminal, FOLDER / "compaction.png")
        terminal.type(TAB + ENTER)
        terminal.see("Prompt cache")
        photograph(terminal, FOLDER / "usage.png")
        terminal.type(ESCAPE)
        terminal.lose("Prompt cache")
        terminal.resize(80, 24)
        terminal.lose("Largest")
        photograph(terminal, FOLDER / "narrow.png")


if __name__ == "__main__":
    main()
