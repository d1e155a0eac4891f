"""A copy says whose the picture is and where it came from, and leaks nothing. exiftool is the judge."""

import io

import pytest
from PIL import Image, PngImagePlugin

from gaussmarker import Marker, MarkWarning, Verifier, mark_files
from gaussmarker._common.images import encode_image
from gaussmarker.credentials import read_credentials
from gaussmarker.issuing.encoding import Encoder
from tests.cli.using import KEY, photo
from tests.credentials.test_statements import actions_of
from tests.issuing.programs import convert, tags_of, write_tags
from tests.schemes.tiny import tiny_pipeline

pytestmark = pytest.mark.filterwarnings("ignore:.*under the margin")
IPTC = "http://cv.iptc.org/newscodes/digitalsourcetype/"
RIGHTS = {
    "EXIF:Artist": "Zoë (Acme) 李",
    "EXIF:Copyright": "© 2026 Acme & Sons",
    "EXIF:ImageDescription": "An astronaut",
    "EXIF:DateTimeOriginal": "2026:03:04 05:06:07",
    "EXIF:XResolution": 300,
    "XMP:Rights": "© Acme <all rights reserved>",
    "XMP:WebStatement": "https://acme.example/licence",
    "XMP:CreatorWorkEmail": "desk@acme.example",
    "XMP:DigitalSourceType": f"{IPTC}digitalCapture",
}
OLDER = {"IPTC:By-line": "Zoë", "IPTC:Credit": "Acme Images", "IPTC:Keywords": ["space", "flag"]}
LEAKS = {
    "EXIF:GPSAreaInformation": "leak 1",
    "EXIF:SerialNumber": "leak 2",
    "EXIF:UserComment": "leak 3",
    "XMP:City": "leak 4",
    "XMP-aux:SerialNumber": "leak 5",
    "IPTC:City": "leak 6",
}


def tagged(path, master):
    convert(master, "-quality", 90, path)
    Image.new("RGB", (16, 16)).save(preview := path.with_name("preview.jpg"), comment="preview")
    pairs = (RIGHTS | OLDER | LEAKS).items()
    tags = [
        f"-{x}={y}" for x, value in pairs for y in (value if isinstance(value, list) else [value])
    ]
    tags += ["-EXIF:YResolution=300", "-EXIF:ResolutionUnit=inches", "-IPTC:CodedCharacterSet=UTF8"]
    previews = ("ThumbnailImage", "XMP:ThumbnailImage", "PhotoshopThumbnail")
    write_tags(path, *tags, *(f"-{x}<={preview}" for x in previews if path.suffix == ".jpg"))
    return path


@pytest.fixture(scope="module")
def agency(master, tmp_path_factory):
    return tagged(tmp_path_factory.mktemp("agency") / "a.jpg", master)


def tags_in(file, folder):
    (folder / "copy").write_bytes(file)
    return tags_of(folder / "copy")[0]


def among(tags, wanted):
    return {name: tags.get(name) for name in wanted}


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp", "avif", "heic"])
def test_rights_survive_signing_and_nothing_leaks(suffix, master, signer, ledger, tmp_path):
    source = tagged(tmp_path / f"a.{suffix}", master)
    [made] = Marker(None, KEY, signer=signer, ledger=ledger).mark([source])
    wanted = RIGHTS | (OLDER if suffix in ("jpg", "png", "tif") else {})
    tags = tags_in(made.file, tmp_path)
    assert among(tags, wanted) == wanted
    assert "ExifTool:Warning" not in tags
    assert "leak" in str(tags_of(source))
    assert "leak" not in str(tags)
    assert b"leak" not in made.file
    assert not [name for name in tags if "Thumbnail" in name or "GPS" in name]
    reading = Verifier(KEY, ledger=ledger).verify(made.file)
    assert (reading.match, reading.credentials.state, reading.conflict) == ("exact", "valid", None)


@pytest.mark.parametrize("format", ["png", "tiff", "webp", "avif"])
def test_rights_follow_a_picture_into_another_format(format, agency, tmp_path):
    tags = tags_in(Marker(None, KEY).mark([agency], format=format).files[0], tmp_path)
    moved = {"XMP:Creator": "Zoë", "XMP:Credit": "Acme Images", "XMP:Subject": ["space", "flag"]}
    wanted = RIGHTS | (OLDER if format in ("png", "tiff") else moved)
    assert among(tags, wanted) == wanted
    assert "leak" not in str(tags)


def test_all_keeps_everything_but_previews_and_none_only_how_to_show_it(agency, tmp_path):
    everything, nothing = (
        tags_in(Marker(None, KEY).mark([agency], metadata=choice).files[0], tmp_path)
        for choice in ("all", "none")
    )
    assert all(leak in str(everything) for leak in LEAKS.values())
    assert (
        len([name for name in tags_of(agency)[0] if name.endswith(("Thumbnail", "ThumbnailImage"))])
        == 3
    )
    assert not [name for name in everything if "Thumbnail" in name]
    assert [name for name in RIGHTS | OLDER | LEAKS if name in nothing] == ["EXIF:XResolution"]


@pytest.mark.filterwarnings("ignore:The serial")
@pytest.mark.parametrize("suffix", ["jpg", "tif", "avif"])
def test_an_earlier_copy_is_resumed_only_if_it_has_the_metadata_that_is_asked_for(
    suffix, master, signer, ledger, tmp_path, monkeypatch
):
    source = tagged(tmp_path / f"a.{suffix}", master)
    marker = Marker(None, KEY, signer=signer, ledger=ledger)

    def run(**options):
        [saved] = mark_files(marker, [source], tmp_path / "out", quality=90, **options)
        return saved

    assert b"leak" in run(metadata="all").path.read_bytes()
    assert b"leak" not in run().path.read_bytes()
    write_tags(source, "-XMP:Rights=Corrected")
    corrected = run()
    assert b"Corrected" in corrected.path.read_bytes()
    monkeypatch.delattr(Encoder, "encode")
    again = run()
    assert (again.path, again.resumed, ledger.count()) == (corrected.path, True, 1)


def test_a_generators_prompt_is_dropped_wherever_it_lies_and_a_pngs_author_is_kept(tmp_path):
    texts, exif = PngImagePlugin.PngInfo(), Image.Exif()
    for keyword in "prompt", "workflow", "parameters", "Comment":
        texts.add_text(keyword, "a secret", zip=keyword == "workflow")
    texts.add_text("Description", "a secret --ar 3:2 Job ID: 01234567-89ab-cdef-0123-456789abcdef")
    texts.add_text("Author", "Zoë")
    exif[270], exif[272] = 'workflow:{"a secret": 1}', 'prompt:{"a secret": 1}'
    source = encode_image(photo(), pnginfo=texts, exif=exif)
    for format, author in ("same", "PNG:Author"), ("jpeg", "XMP:Creator"):
        tags = tags_in(Marker(None, KEY).mark([source], format=format).files[0], tmp_path)
        assert tags[author] == "Zoë"
        assert "secret" not in str(tags)


@pytest.mark.parametrize("xmp", [b"<x:xmpmeta", b'<!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>'])
def test_damaged_metadata_is_said_to_be_left_out(xmp):
    with pytest.warns(MarkWarning, match="XMP is damaged"):
        assert Marker(None, KEY).mark([encode_image(photo(), "JPEG", xmp=xmp)]).payloads[0]


def label_of(file):
    with Image.open(io.BytesIO(file)) as image:
        return image.info.get("xmp", b"").decode()


def test_a_generated_picture_says_so_without_a_signer(tmp_path):
    marker = Marker(tiny_pipeline(), KEY, model_version="2 <b>")
    tags = tags_in(marker.generate(num_inference_steps=1).files[0], tmp_path)
    assert tags["XMP:DigitalSourceType"] == f"{IPTC}trainedAlgorithmicMedia"
    assert (tags["XMP:AISystemUsed"], tags["XMP:AISystemVersionUsed"]) == ("DDPMPipeline", "2 <b>")


def test_a_named_model_made_all_of_a_picture_unless_its_source_says_otherwise(agency, signer):
    whole, part = Marker(None, KEY, signer=signer).mark([photo(), agency], model="acme/painter")
    assert actions_of(whole.file) == ["c2pa.created", "c2pa.watermarked.bound"]
    for made, term in (whole, "trained"), (part, "compositeWithTrained"):
        assert read_credentials(made.file).source_type == f"{IPTC}{term}AlgorithmicMedia"
        assert f"{IPTC}{term}AlgorithmicMedia" in label_of(made.file)
    assert "digitalCapture" not in label_of(part.file)


def test_credentials_that_are_lost_are_said_to_be_and_their_origin_stays(signer):
    signed = signer.sign(encode_image(photo(), "JPEG"), model="acme/painter", binding=None)
    with pytest.warns(MarkWarning, match="Content Credentials"):
        [made] = Marker(None, KEY).mark([signed])
    assert read_credentials(made.file).state == "absent"
    assert f"{IPTC}trainedAlgorithmicMedia" in label_of(made.file)
    assert "acme/painter" in label_of(made.file)
    [carried] = Marker(None, KEY, signer=signer).mark([signed], model="acme/painter")
    said = read_credentials(carried.file)
    assert (carried.notes, said.derived) == ([], True)
    assert said.source_type == f"{IPTC}trainedAlgorithmicMedia"
