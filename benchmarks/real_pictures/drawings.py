"""Made-up charts, diagrams, logos and stickers. Training draws none of these kinds."""

import io
from collections.abc import Callable, Iterator

import numpy as np
from matplotlib import font_manager
from matplotlib.figure import Figure
from PIL import Image, ImageDraw, ImageFilter, ImageFont

Draws = np.random.Generator
WORDS = "Harbour", "NOVA", "Field Notes", "ORBIT", "Maple & Co", "Tidal", "QUARTZ", "Hello!"
FAMILIES = "DejaVu Sans", "DejaVu Serif", "DejaVu Sans Mono"


def _colour(draws: Draws) -> tuple[int, ...]:
    return tuple(draws.integers(256, size=3).tolist())


def _font(size: float, draws: Draws) -> ImageFont.FreeTypeFont:
    family, weight = draws.choice(FAMILIES), draws.choice(["normal", "bold"])
    face = font_manager.FontProperties(family=[str(family)], weight=str(weight))
    return ImageFont.truetype(font_manager.findfont(face), size)


def chart(draws: Draws) -> Image.Image:
    figure = Figure(
        (8, 5), dpi=draws.choice([100, 128]), facecolor=str(draws.choice(["w", "0.93"]))
    )
    axes, values = figure.subplots(), draws.normal(size=(40, 3)).cumsum(0)
    plots: list[Callable[[], object]] = [
        lambda: axes.plot(values),
        lambda: axes.bar(range(12), np.abs(values[:12, 0]), color="teal"),
        lambda: axes.scatter(draws.normal(size=300), draws.normal(size=300), c=draws.random(300)),
        lambda: axes.pie(draws.random(5), labels=WORDS[:5]),
        lambda: axes.stackplot(range(40), np.abs(values.T)),
    ]
    plots[draws.integers(len(plots))]()
    axes.set_title(str(draws.choice(WORDS)))
    figure.savefig(file := io.BytesIO(), format="png")
    return Image.open(file).convert("RGB")


def diagram(draws: Draws) -> Image.Image:
    """Labelled boxes, joined by lines."""
    picture = Image.new("RGB", (2048, 1536), str(draws.choice(["white", "ivory", "#1e1e28"])))
    pen, middles = ImageDraw.Draw(picture), draws.uniform(250, (1800, 1300), (9, 2))
    pen.line(middles.flatten().tolist(), "grey", 6)
    for x, y in middles:
        fill = tuple(128 + each // 2 for each in _colour(draws))
        pen.rounded_rectangle((x - 190, y - 70, x + 190, y + 70), 24, fill, "black", 4)
        pen.text((x, y), str(draws.choice(WORDS)), "black", _font(48, draws), "mm")
    return picture.reduce(2)


def logo(draws: Draws) -> Image.Image:
    """An emblem and a name, on a transparent ground."""
    picture = Image.new("RGBA", (2048, 2048))
    pen = ImageDraw.Draw(picture)
    for radius in 520, 330, 150:
        sides, turn = int(draws.choice([3, 4, 6, 40])), float(draws.uniform(0, 90))
        pen.regular_polygon((1024, 760, radius), sides, turn, _colour(draws))
    pen.text((1024, 1580), str(draws.choice(WORDS)), _colour(draws), _font(250, draws), "mm")
    return picture.reduce(int(draws.choice([2, 4])))


def sticker(draws: Draws) -> Image.Image:
    """A shaded blob with a face and a white rim, on a transparent ground."""
    shape = Image.new("L", (1024, 1024))
    for x, y in draws.uniform(380, 644, (5, 2)):
        ImageDraw.Draw(shape).circle((x, y), draws.uniform(160, 300), 255)
    corners = Image.fromarray(draws.integers(60, 256, (2, 2, 3), np.uint8))
    picture = Image.new("RGBA", shape.size, "white")
    picture.paste(corners.resize(shape.size, Image.Resampling.BICUBIC), mask=shape)
    pen = ImageDraw.Draw(picture)
    for x in 430, 594:
        pen.circle((x, 430), 36, "black")
    pen.arc((400, 420, 624, 600), 20, 160, "black", 16)
    pen.text((512, 690), str(draws.choice(WORDS)), "white", _font(64, draws), "mm")
    picture.putalpha(shape.filter(ImageFilter.GaussianBlur(14)).point(lambda a: min(255, 12 * a)))
    return picture.reduce(2)


def made_up(count: int) -> Iterator[tuple[str, Image.Image]]:
    kinds = chart, diagram, logo, sticker
    for index in range(count):
        kind = kinds[index % len(kinds)]
        yield f"{kind.__name__}-{index}", kind(np.random.default_rng(index))
