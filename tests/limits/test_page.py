"""docs/limits.md states the figures that the code enforces."""

import inspect
import re
from fractions import Fraction
from pathlib import Path
from pkgutil import resolve_name

from gaussmarker.cli.app import open_app

PAGE = Path(__file__).parents[2] / "docs" / "limits.md"
UNITS = {"": 1, "MiB": 2**20, "MB": 10**6, "megapixels": 10**6, "%": Fraction(1, 100)}
# A row's first cell, and the constant behind each figure in its second.
ROWS = {
    "An image": ["gaussmarker._common.decoding:MAX_PIXELS"],
    "A PDF to verify": [
        "gaussmarker.verification.pdf:MAX_PAGES",
        "gaussmarker.verification.pdf:MAX_PICTURES",
        "gaussmarker._common.decoding:MAX_PIXELS",
        "gaussmarker.verification.pdf:MAX_SECONDS",
    ],
    "A TIFF's pages": [
        "gaussmarker._common.decoding:MAX_PAGES",
        "gaussmarker._common.decoding:MAX_PIXELS",
    ],
    "A video to mark or verify": [
        "gaussmarker._common.video.clip:MAX_HOURS",
        "gaussmarker._common.video.clip:MAX_FRAMES",
        "gaussmarker._common.video.stream:MAX_PIXELS",
    ],
    "An animation": ["gaussmarker._common.video.animations:MAX_ANIMATION_PIXELS"],
    "A PNG's texts that a copy keeps": ["gaussmarker.issuing.metadata:MAX_TEXT_BYTES"],
    "Your own bits in a payload": ["gaussmarker.schemes.keys:MAX_PAYLOAD_BITS"],
    "Your own bits, in small noise": ["gaussmarker.schemes.pilot.v1.layout:SMALL_PAYLOAD_BITS"],
    "Noise for a `pilot` mark": [
        "gaussmarker.schemes.pilot.v1.layout:MIN_VALUES",
        "gaussmarker.schemes.pilot.v1.layout:MIN_SIDE",
    ],
    "Noise for a `paper` mark": ["gaussmarker.schemes.paper.material:MIN_SIDE"],
    "A picture to mark or top up": ["gaussmarker.issuing.checking:MIN_SIDE"],
    "A generated image's side": ["gaussmarker.pipelines.latent:LONGEST_SIDE"],
    "Your own bits, in version 2 of the mark": ["gaussmarker.schemes.keys:MAX_VERSION_2_BITS"],
    "Noise for version 2 of the mark": [
        "gaussmarker.schemes.pilot.v2.layout:PLANES",
        "gaussmarker.schemes.pilot.v2.layout:MIN_SIDE",
        "gaussmarker.schemes.pilot.v2.layout:MIN_CELLS",
    ],
    "A picture searched for version 2": ["gaussmarker.schemes.pilot.v2.layout:MIN_SIDE"],
    "Pictures to train an embedder on": [
        "gaussmarker.schemes.pilot.v2.pixels.training:MOST_PICTURES"
    ],
    "A border or bars around it": ["gaussmarker.schemes.pilot.v2.reading.poses:MOST_BORDER"],
    "A picture searched at every angle": ["gaussmarker.schemes.pilot.v2.reading.poses:MOST_ASPECT"],
    "Pictures to train version 2's restorer on": [
        "gaussmarker.schemes.pilot.v2.noise.training:MOST_PAIRS"
    ],
    "`--workers`": ["gaussmarker._common.cluster.connecting:MAX_WORKERS"],
    "Originals to search": ["gaussmarker.verification.originals.collection:MAX_ORIGINALS"],
    "Records of one picture that are tested": ["gaussmarker.verification.sightings:MAX_ALIKE"],
    "Images in an evidence report": ["gaussmarker.verification.results:MAX_REPORT_IMAGES"],
    "A record's prompt": ["gaussmarker.ledger.record:MAX_PROMPT"],
    "A record's fields": ["gaussmarker.ledger.record:MAX_FIELDS"],
    "A field's name": ["gaussmarker.ledger.record:MAX_FIELD_NAME"],
    "A field's value": ["gaussmarker.ledger.record:MAX_FIELD_VALUE"],
    "Records that share one payload": ["gaussmarker.verification.tracing:MAX_NAMESAKES"],
    "A name in a file's credentials": ["gaussmarker.credentials.manifests:MAX_TEXT"],
    "A table's size": ["disco.works.tables:MAX_BYTES"],
    "A table's rows": ["disco.works.tables:MAX_ROWS"],
    "The header's place": ["disco.works.tables:HEADER_ROWS"],
    "A work's year": ["disco.works.work:FIRST_YEAR", "disco.works.work:LAST_YEAR"],
    "A video's frame": ["gaussmarker._common.video.stream:MAX_PIXELS"],
    "Scenes taken from a video": ["disco.frames.extract:MAX_SCENES"],
    "Shots of a scene": ["disco.works.work:MAX_SHOTS"],
    "Frames in a folder": ["disco.frames.sources:MAX_FRAMES"],
    "A frame as the model sees it": ["disco.works.work:LONGEST_SIDE"],
    "Frames in one question": ["disco.probes.settings:MOST_FRAMES"],
    "An answer": ["disco.works.titles.replies:MAX_ANSWER"],
    "An answer or a caption in a report": ["disco.report.formats:LONGEST_TEXT"],
    "Captions in a report": ["disco.report.page:MOST_CAPTIONS"],
    "Pictures in a list of results": ["gaussmarker_app.services.jobs:MOST_JOBS"],
    "Visits": ["gaussmarker_app.services.visits:MOST_VISITS"],
    "A picture to stress": ["gaussmarker_app.services.stress:MOST_PIXELS"],
    "Images generated at once": ["gaussmarker_app.tabs.generate:MOST_IMAGES"],
    "Frames uploaded at once": ["gaussmarker_app.tabs.audit.prepare:MOST_FILES"],
    "Calls that wait": ["gaussmarker_app.services.limits:MOST_WAITING"],
    "Failed logins from an address": ["gaussmarker_app.http.login:LOGINS_A_MINUTE"],
    "Sessions": [
        "gaussmarker_app.http.sessions:MOST_SESSIONS",
        "gaussmarker_app.http.sessions:SESSION_DAYS",
    ],
    "The API's token": ["gaussmarker.cli.serve:SHORTEST_TOKEN"],
    "Manifests for one binding": ["gaussmarker_app.http.soft_binding:MOST_MATCHES"],
}


def stated(row):
    """The figures in a row's limit, with their units multiplied out."""
    cells = dict(re.findall(r"^\| (.+?) \| (.+?) \|", PAGE.read_text("utf-8"), re.M))
    figures = re.findall(r"(\d[\d,]*) ?(MiB|MB|megapixels|%)?", cells[row])
    return [float(int(digits.replace(",", "")) * UNITS[unit]) for digits, unit in figures]


def test_the_page_states_the_constants():
    enforced = {row: list(map(resolve_name, names)) for row, names in ROWS.items()}
    assert {row: stated(row) for row in ROWS} == enforced


def test_the_page_states_the_apps_defaults():
    options = inspect.signature(open_app).parameters
    assert stated("An image or a video to mark or verify") == [
        options["image_mb"].default * UNITS["MB"]
    ]
    assert stated("An upload to audit") == [options["video_mb"].default * UNITS["MB"]]
    assert stated("Images from an address, with `--public`") == [options["rate"].default]
