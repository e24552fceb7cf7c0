"""Take the pictures in this folder again, from `kiosk --demo` on a real terminal.

    python -m screenshots.take

To add a picture, add to `tour` the keys that lead to it and a `yield` of its name.
It needs the `test` extra and the DejaVu fonts (Debian: fonts-dejavu-core).
"""

import tempfile
from pathlib import Path

from PIL import Image, ImageColor, ImageDraw, ImageFont

from tests.e2e.terminal import CTRL_O, ENTER, ESCAPE, F2, KIOSK, TAB, Terminal, bare_environment

FOLDER = Path(__file__).parent
CELL_WIDTH, CELL_HEIGHT, FONT_SIZE, MARGIN = 9, 18, 15, 10
COLORS = 160
THEMES = {"dark": "", "light": "-light"}  # and what each adds to a file's name


def photograph(terminal, path):
    terminal.read(0.3)
    screen = terminal.screen
    fonts = [ImageFont.truetype(f"DejaVuSansMono{weight}.ttf", FONT_SIZE) for weight in ("", "-Bold")]
    size = (screen.columns * CELL_WIDTH + 2 * MARGIN, screen.lines * CELL_HEIGHT + 2 * MARGIN)
    image = Image.new("RGB", size, _color(screen.buffer[screen.lines - 1][0].bg, "black"))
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
    _reduced(image, screen).save(path, optimize=True)


def _reduced(image, screen):
    """A palette makes the file small. The screen's own colours go in first, or rare ones would be lost."""
    cells = [cell for row in screen.buffer.values() for cell in row.values()]
    own = sorted({_color(name, "black") for cell in cells for name in (cell.fg, cell.bg)})
    values = [value for name in own for value in ImageColor.getrgb(name)]
    palette = Image.new("P", (1, 1))
    palette.putpalette(values + image.quantize(COLORS - len(own)).getpalette())
    return image.quantize(palette=palette, dither=Image.Dither.NONE)


def _color(name, default):
    return default if name == "default" else f"#{name}"


def take_turn(terminal):
    terminal.type(TAB + ENTER)
    terminal.see("esc stop")
    terminal.lose("esc stop")


def tour(terminal):
    """Yields a name whenever the screen is worth a picture."""
    take_turn(terminal)
    terminal.type(TAB + ENTER)
    terminal.answer("Bash", "1")
    terminal.see("╭ Edit")
    yield "permission"
    terminal.answer("Edit", "1")
    terminal.answer("Bash", "1")
    terminal.lose("esc stop")
    terminal.type(CTRL_O)
    terminal.see("What the model received")
    yield "log"
    terminal.type(CTRL_O)
    take_turn(terminal)
    yield "main"
    terminal.type(F2)
    terminal.see("Inspector")
    terminal.type("d")
    terminal.see("1 change")
    yield "inspector"
    terminal.type(F2)
    take_turn(terminal)
    take_turn(terminal)
    yield "compaction"
    terminal.type(TAB + ENTER)
    terminal.see("Prompt cache")
    yield "usage"
    terminal.type(ESCAPE)
    terminal.lose("Prompt cache")
    take_turn(terminal)
    terminal.type(f"/tasks{ENTER}")
    terminal.see("Background work")
    yield "subagents"
    terminal.type(ESCAPE)
    terminal.lose("Background work")
    terminal.resize(80, 24)
    terminal.lose("Largest")
    yield "narrow"


def main():
    for theme, suffix in THEMES.items():
        with (
            tempfile.TemporaryDirectory() as home,
            Terminal([*KIOSK, "--demo"], home, bare_environment(home)) as terminal,
        ):
            terminal.see("Kiosk demo")
            terminal.type(f"/theme {theme}{ENTER}")
            terminal.see(f"Theme: {theme}")
            for name in tour(terminal):
                photograph(terminal, FOLDER / f"{name}{suffix}.png")


if __name__ == "__main__":
    main()
