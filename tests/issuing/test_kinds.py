"""A copy is the same kind of file as its source. Other programs write each source and read its copy."""

import io
import struct

import numpy as np
import pillow_heif
import pytest
import pyvips
from PIL import Image, ImageCms

from gaussmarker import ImageError, Marker, MarkWarning, Verifier
from gaussmarker._common import colours, pictures
from gaussmarker._common.decoding import PictureFile
from gaussmarker._common.images import encode_image, read_image
from gaussmarker._common.media import PNG_HEADER_BYTES, png_chunk
from gaussmarker.issuing.changing import changed_strips
from gaussmarker.schemes.change import applied
from gaussmarker.schemes.dispatch import pixel_scheme
from tests.cli.using import KEY, photo
from tests.issuing.programs import convert, identify, stored_values, tags_of, write_tags

pytestmark = pytest.mark.filterwarnings("ignore:.*under the margin")
MARKER = Marker(None, KEY)
ALPHA = "-alpha set -channel A -fx i>40?0.8:0 +channel"
DEEP = "-evaluate multiply 0.999 -depth 16"
KINDS = {
    "usual.jpg": "-quality 85",
    "fine.jpg": "-quality 97 -sampling-factor 1x1 -interlace JPEG",
    "camera.jpg": "-quality 92 -sampling-factor 2x1",
    "grey.jpg": "-colorspace Gray",
    "print.jpg": "-colorspace CMYK",
    "alpha.png": ALPHA,
    "deep.png": f"{DEEP} {ALPHA}",
    "deep-grey.png": f"-colorspace Gray {DEEP}",
    "lossy.webp": "-quality 85",
    "lossless.webp": f"{ALPHA} -define webp:lossless=true",
    "usual.avif": "-quality 70",
    "phone.heic": "-quality 60",
    "plain.bmp": "-define bmp:format=bmp3",
    "lzw.tif": f"{ALPHA} -compress LZW",
    "deep.tif": f"{DEEP} -compress Zip -endian MSB -define tiff:endian=msb",
    "print.tif": f"-colorspace CMYK {DEEP} -compress None",
    "jpeg.tif": "-compress JPEG -quality 90",
    "turned.tif": "-orient RightTop -compress RLE",
    "float.tif": "-define quantum:format=floating-point -depth 32 -compress Zip",
    "negative.tif": f"-colorspace Gray {DEEP} -define quantum:polarity=min-is-white",
    "pages.tif": "( +clone -flop -resize 400x300! -colorspace Gray ) -compress LZW",
}


def marked(source, marker=MARKER, **options):
    [made] = marker.mark([source], **options)
    copy = source.with_stem("copy")
    copy.write_bytes(made.file)
    return copy, made


def distance(one, other):
    return np.sqrt(np.mean((np.asarray(one, float) - np.asarray(other, float)) ** 2))


@pytest.mark.parametrize("name", KINDS)
def test_what_went_in_comes_out_and_the_mark_is_read(name, master, tmp_path):
    convert(master, *KINDS[name].split(), source := tmp_path / name)
    copy, made = marked(source)
    assert identify(copy) == identify(source)
    before, after = stored_values(source), stored_values(copy)
    is_lossy = name in ("lossy.webp", "usual.avif", "phone.heic", "jpeg.tif")
    assert 0 < distance(before, after) < (5 if is_lossy else 3)
    if "print" not in name:
        assert np.array_equal(before[:, 3], after[:, 3])
    if "deep" in name:
        assert np.mean(after[:, 0] % 1 > 0) > 0.5
    if is_lossy or name.endswith("jpg"):
        assert 0.9 < len(made.file) / source.stat().st_size < 1.7
    assert Verifier(KEY).verify(copy).payload == made.payload


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("a.gif", "", "256 colours"),
        ("a.jp2", "", "JPEG 2000"),
        ("lab.tif", "-colorspace Lab", "Lab colours"),
        ("fax.tif", "-monochrome -compress Group4", "1-bit"),
    ],
)
def test_what_cannot_be_kept_is_refused_until_a_format_is_chosen(
    name, options, cause, master, tmp_path
):
    convert(master, *options.split(), source := tmp_path / name)
    with pytest.raises(ImageError, match=f"Cannot mark .*{name}: .*{cause}.*such as png"):
        MARKER.mark([source])
    if "fax" not in name:
        copy, made = marked(source, format="png")
        assert distance(read_image(copy), photo()) < 8
        assert Verifier(KEY).verify(copy).payload == made.payload


def test_a_mark_that_a_codec_has_weakened_is_never_called_sound():
    [made] = MARKER.mark([encode_image(photo(), "WEBP", quality=60)])
    is_sound = pixel_scheme(KEY).meets_margin(read_image(made.file), KEY, made.mark)
    assert is_sound == (made.problem is None)


def test_a_coarse_jpegs_own_steps_do_not_round_the_mark_away():
    source = encode_image(photo(size=(640, 640)), "JPEG", quality=50)
    [made] = MARKER.mark([source])
    assert (
        Verifier(KEY).verify(encode_image(made.image, "JPEG", quality=70)).payload == made.payload
    )
    assert len(made.file) < 1.5 * len(source)


@pytest.mark.parametrize("format", ["avif", "heic"])
def test_ten_bits_stay_ten(format, tmp_path):
    values, source = np.asarray(photo()).astype(np.uint16) * 257, tmp_path / f"a.{format}"
    if format == "heic":
        pillow_heif.from_bytes("RGB;16", photo().size, values.tobytes()).save(source, quality=70)
    else:
        deep = pyvips.Image.new_from_array(values, interpretation="rgb16")
        deep.heifsave(source, bitdepth=10, Q=80, effort=1, compression="av1")
    copy, made = marked(source)
    assert tags_of(copy)[0]["QuickTime:ImagePixelDepth"] == "10 10 10"
    assert distance(read_image(copy), photo()) < 5
    assert Verifier(KEY).verify(copy).payload == made.payload


@pytest.mark.parametrize("options", [{"big_tiff": True}, {"compression": "zstd"}], ids=str)
def test_a_newer_kind_of_tiff_is_marked_with_its_rights(options):
    [made] = MARKER.mark([encode_image(photo(), "TIFF", artist="Zoe", **options)])
    with Image.open(io.BytesIO(made.file)) as copy:
        assert (copy.format, copy.getexif()[315], made.notes) == ("TIFF", "Zoe", [])


def test_a_12_bit_tiff_is_refused_and_not_read_as_black(master, tmp_path):
    convert(master, "-colorspace", "Gray", "-depth", 12, source := tmp_path / "a.tif")
    with pytest.raises(ImageError, match="12-bit values"):
        MARKER.mark([source], format="png")


def test_each_page_has_a_record_of_its_own_and_no_other_format_holds_them(ledger, signer, tmp_path):
    pages = [photo(), Image.new("RGB", (200, 200), "white"), photo("coffee", (400, 300))]
    pages[0].save(source := tmp_path / "a.tif", save_all=True, append_images=pages[1:])
    copy, made = marked(source, Marker(None, KEY, ledger=ledger))
    assert len(identify(copy)) == 3
    assert [record.settings["page"] for record in made.records] == [1, 3]
    reading = Verifier(KEY, ledger=ledger).verify(convert(f"{copy}[2]", "png:-"))
    assert (reading.record.id, reading.match) == (made.records[1].id, "exact")
    with pytest.raises(ImageError, match="3 pages"):
        MARKER.mark([source], format="png")
    with pytest.raises(ImageError, match="would add a page"):
        Marker(None, KEY, signer=signer).mark([source])


def test_a_palette_becomes_full_colour_and_that_is_said():
    with pytest.warns(MarkWarning, match="palette"):
        [made] = MARKER.mark([encode_image(photo().quantize(200))])
    assert made.image.mode == "RGB"


@pytest.mark.parametrize(("orientation", "format"), [(6, "same"), (5, "same"), (8, "webp")])
def test_a_turned_photograph_shows_as_it_did(orientation, format, ledger):
    exif = Image.Exif()
    exif[274] = orientation
    source = encode_image(photo(), "JPEG", quality=95, exif=exif)
    [made] = Marker(None, KEY, ledger=ledger).mark([source], format=format, metadata="none")
    with Image.open(io.BytesIO(made.file)) as copy:
        assert copy.getexif()[274] == (orientation if format == "same" else 1)
    assert distance(read_image(made.file), read_image(source)) < 4
    reading = Verifier(KEY, ledger=ledger).verify(made.file)
    assert (reading.match, str(reading.pose)) == ("exact", "upright")


def coded(transfer):
    """In PQ, paper is white at 58%."""
    return photo().point(lambda level: 40 + 0.42 * level) if transfer == colours.PQ else photo()


def with_chunk(name, content):
    png = encode_image(coded(content[1]))
    return png[:PNG_HEADER_BYTES] + png_chunk(name, content) + png[PNG_HEADER_BYTES:]


def adobe_rgb(path):
    photo().save(path := path / "a.jpg", quality=95)
    write_tags(path, "-InteropIndex#=R03", "-ColorSpace#=65535")
    return path.read_bytes()


def numbered_avif(primaries, transfer):
    plain = encode_image(coded(transfer), "AVIF", quality=90)
    return plain.replace(b"nclx\0\1\0\x0d", struct.pack(">4sHH", b"nclx", primaries, transfer))


@pytest.mark.parametrize(
    ("make", "tag", "other"),
    [
        (adobe_rgb, "EXIF:InteropIndex", "png"),
        (lambda _: with_chunk(b"gAMA", (100_000).to_bytes(4)), "PNG:Gamma", "jpeg"),
        (lambda _: with_chunk(b"cICP", bytes([12, 13, 0, 1])), "PNG:ColorPrimaries", "webp"),
        (
            lambda _: with_chunk(b"cICP", bytes([9, 16, 0, 1])),
            "PNG:TransferCharacteristics",
            "avif",
        ),
        (lambda _: numbered_avif(12, 13), "QuickTime:ColorPrimaries", "tiff"),
        (lambda _: numbered_avif(9, 16), "QuickTime:TransferCharacteristics", "png"),
    ],
    ids=["Adobe RGB", "linear", "P3 PNG", "PQ PNG", "P3 AVIF", "PQ AVIF"],
)
def test_colours_that_are_named_by_tags_stay_in_the_same_format_and_another(
    make, tag, other, tmp_path
):
    (source := tmp_path / "source").write_bytes(make(tmp_path))
    shown = read_image(source)
    assert distance(shown, photo()) > 4
    copy, made = marked(source, metadata="none")
    if "PNG:C" in tag or "PNG:T" in tag:  # Older releases of exiftool do not know the chunk.
        assert source.read_bytes()[PNG_HEADER_BYTES:][:16] in made.file
    else:
        before, after = tags_of(source, copy)
        assert before[tag] == after[tag]
    [converted] = MARKER.mark([source], format=other)
    for each in made, converted:
        assert np.abs(np.mean(np.asarray(read_image(each.file), float) - shown, (0, 1))).max() < 1.5
        assert Verifier(KEY).verify(each.file).payload == each.payload


def test_high_dynamic_range_is_refused_a_format_that_cannot_name_it():
    with pytest.raises(ImageError, match="high dynamic range"):
        MARKER.mark([with_chunk(b"cICP", bytes([9, 16, 0, 1]))], format="jpeg")


def test_a_made_profile_of_display_p3_is_the_one_that_libvips_ships():
    theirs = pyvips.Operation.call("profile_load", "p3")
    ours = colours.profile_of(
        with_chunk(b"cICP", bytes([12, 13, 0, 1])), "image/png", None, False, False
    )
    assert distance(colours.in_srgb(photo(), ours), colours.in_srgb(photo(), bytes(theirs))) < 0.5


def test_an_embedded_profile_is_kept_byte_for_byte():
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    source = encode_image(photo(), "JPEG", icc_profile=profile)
    for format in "same", "png", "webp", "avif", "tiff":
        with Image.open(io.BytesIO(MARKER.mark([source], format=format).files[0])) as copy:
            assert copy.info["icc_profile"] == profile


def smooth_change():
    return np.random.default_rng(0).normal(0, 4, (24, 24, 3)).astype(np.float32)


def test_a_change_that_is_added_in_strips_is_the_one_that_the_scheme_measured():
    cut_out = photo(size=(700, 500))
    cut_out.putalpha(Image.linear_gradient("L").resize(cut_out.size).point(lambda v: v // 64 * 85))
    page = PictureFile(cut_out).decode().pages[0]
    ours = np.concatenate(list(changed_strips(page, smooth_change())))
    assert np.mean(ours != np.asarray(applied(cut_out, smooth_change()))) < 0.001


@pytest.mark.parametrize("kind", ["linear", "CMYK"])
def test_a_change_shows_as_large_in_any_colour_space_as_in_srgb(kind):
    grey = Image.linear_gradient("L").resize((400, 400)).point(lambda v: 30 + v // 2).convert("RGB")
    grey.info["icc_profile"] = colours.made_profile(colours.SRGB, lambda levels: levels)
    source = grey if kind == "linear" else Image.new("CMYK", grey.size, (90, 90, 90, 120))
    page = PictureFile(source).decode().pages[0]
    changed = page.in_srgb(np.concatenate(list(changed_strips(page, smooth_change()))))
    plain = page.shown()
    wanted = np.asarray(applied(plain, smooth_change()), float) - plain
    got = np.asarray(changed, float) - plain
    assert (got * wanted).sum() / (wanted**2).sum() == pytest.approx(1, abs=0.15)


def test_a_picture_of_many_strips_is_recorded_as_verify_hashes_it(ledger, monkeypatch):
    monkeypatch.setattr(pictures.strips_of, "__defaults__", (1, 2**16))
    [made] = Marker(None, KEY, ledger=ledger).mark([encode_image(photo(size=(2100, 700)), "JPEG")])
    assert Verifier(KEY, ledger=ledger).verify(made.file).match == "exact"


def test_the_psnr_is_that_of_the_files_visible_pixels():
    cut_out = photo()
    cut_out.putalpha(
        Image.linear_gradient("L").resize(cut_out.size).point(lambda v: 255 * (v > 60))
    )
    [made] = MARKER.mark([cut_out])
    before, after = np.asarray(cut_out), np.asarray(made.image)
    visible = before[..., 3] > 0
    assert np.array_equal(before[~visible], after[~visible])
    error = distance(before[visible][:, :3], after[visible][:, :3])
    assert made.psnr == pytest.approx(20 * np.log10(255 / error), abs=0.01)


def test_a_mark_that_compression_removes_is_not_blamed_on_the_picture():
    with pytest.raises(ImageError, match="cannot be read, and compression weakens it"):
        Marker(None, KEY).mark([photo()], format="jpeg", quality=1)
