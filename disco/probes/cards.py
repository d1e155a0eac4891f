"""The reading test: a picture of one random word, which a model that sees and works can read."""

import secrets

from PIL import Image, ImageDraw, ImageFont

from disco.models import Reply
from disco.works import cleaned

TRIES = 3  # Cards in one test. A model passes at the first that it reads.
SIZE = 512, 288
WORDS = """ANCHOR APPLE BASKET BOTTLE BREAD BRIDGE BUTTER CAMEL CANDLE CARPET CARROT CASTLE CHAIR
CHEESE CHERRY CLOUD COFFEE DESERT DRAGON EAGLE ENGINE FARMER FOREST GARDEN GINGER GUITAR HAMMER
HORSE ISLAND JACKET JUNGLE KETTLE LADDER LEMON MARKET MEADOW MONKEY NEEDLE OCEAN ONION PARROT PENCIL
PEPPER PIANO PLANET POCKET RABBIT RIVER ROCKET SADDLE SALMON SPIDER SUGAR SUMMER TEMPLE TIGER TOMATO
TRAIN TUNNEL TURTLE VALLEY WALNUT WINDOW WINTER""".split()  # noqa: SIM905


def card(word: str, ground: tuple[int, ...] = (255, 255, 255)) -> Image.Image:
    image, centre = Image.new("RGB", SIZE, ground), (SIZE[0] / 2, SIZE[1] / 2)
    ImageDraw.Draw(image).text(centre, word, "black", ImageFont.load_default(96), anchor="mm")
    return image


def draw() -> tuple[str, Image.Image]:
    """A word and its card. The ground's shade is random too, so that no cache has seen the card."""
    word = secrets.choice(WORDS)
    return word, card(word, tuple(192 + secrets.randbelow(64) for _ in "RGB"))


def was_read(word: str, reply: Reply) -> bool | None:
    """None if the query failed, or the model ran out of tokens before it said anything."""
    text = cleaned(reply.text)
    if reply.outcome == "failed" or (reply.outcome == "cut_off" and not text):
        return None
    return word in "".join(text.upper().split())
