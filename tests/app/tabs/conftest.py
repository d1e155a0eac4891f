import pytest

from tests.app.vlms import GUESSED, HEDGED, KNOWN, UNKNOWN
from tests.disco.scripted import picture_work


@pytest.fixture(scope="package")
def stills(tmp_path_factory):
    """By shade, the files of a work of twelve scenes."""
    folder = tmp_path_factory.mktemp("stills")
    shades = KNOWN, HEDGED, UNKNOWN, GUESSED
    return {n: sorted(picture_work(folder, "Any", shade=n).source.iterdir()) for n in shades}
