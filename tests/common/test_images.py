import errno
import io
import struct
import sys
import zlib

import numpy as np
import pillow_heif
import pytest
import skimage.data
from PIL import Image, ImageCms, ImageOps, PngImagePlugin

from gaussmarker import ImageError
from gaussmarker._common.decoding import causes_named
from gaussmarker._common.discovery import find_images
from gaussmarker._common.images import encode_image, read_image

PHOTO = Image.fromarray(skimage.data.chelsea()).resize((60, 40))
GREY = PHOTO.convert("L")
FINE = {"quality": 100, "subsampling": 0}


def distance(image, other):
    return np.abs(np.asarray(image, float) - np.asarray(other.convert("RGB"), float)).mean()


def red_and_blue_swapped():
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    return profile.replace(b"rXYZ", b"----").replace(b"bXYZ", b"rXYZ").replace(b"----", b"bXYZ")


@pytest.mark.parametrize(
    ("saved", "suffix", "options", "shown"),
    [
        (PHOTO.convert("RGBA"), "png", {}, PHOTO),
        (PHOTO.convert("RGBA"), "webp", {"lossless": True}, PHOTO),
        (PHOTO.quantize(), "png", {}, PHOTO.quantize()),
        (PHOTO.convert("CMYK"), "jpg", FINE, PHOTO),
        (PHOTO.convert("CMYK"), "tif", {}, PHOTO),
        (GREY, "jpg", FINE, GREY),
        (GREY.convert("LA"), "png", {}, GREY),
        (Image.fromarray(np.asarray(GREY).astype(np.uint16) * 257), "png", {}, GREY),
        (
            Image.fromarray((np.asarray(GREY).astype(np.uint16) * 257).astype(">u2")),
            "tif",
            {},
            GREY,
        ),
        (Image.fromarray(np.asarray(GREY, np.float32) / 255), "tif", {}, GREY),
        (PHOTO, "png", {"icc_profile": b"not a profile"}, PHOTO),
    ],
)
def test_every_mode_reads_as_a_viewer_shows_it(tmp_path, saved, suffix, options, shown):
    saved.save(tmp_path / f"a.{suffix}", **options)
    assert distance(read_image(tmp_path / f"a.{suffix}"), shown) < 1


def test_16_bit_colour_reads_as_8_bit(tmp_path):
    skimage.io.imsave(tmp_path / "a.tif", np.asarray(PHOTO).astype(np.uint16) * 257)
    assert distance(read_image(tmp_path / "a.tif"), PHOTO) == 0


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tif"])
def test_exif_rotation_is_applied_once_and_metadata_is_dropped(tmp_path, suffix):
    exif = Image.Exif()
    exif[274] = 6
    turned = PHOTO.transpose(Image.Transpose.ROTATE_90)
    turned.save(
        tmp_path / f"a.{suffix}", exif=exif, **(FINE if suffix == "jpg" else {"lossless": 1})
    )
    image = read_image(tmp_path / f"a.{suffix}")
    assert distance(ImageOps.exif_transpose(image), PHOTO) < 1
    assert not image.info


@pytest.mark.parametrize("suffix", ["png", "webp"])
def test_damaged_exif_data_is_ignored(tmp_path, suffix):
    PHOTO.save(tmp_path / f"a.{suffix}", exif=b"junkjunkjunk", lossless=True)
    assert distance(read_image(tmp_path / f"a.{suffix}"), PHOTO) == 0


@pytest.mark.parametrize(
    "tag",
    [
        struct.pack(">HHI4s", 282, 2, 3, b"72"),
        struct.pack(">HHII", 296, 4, 1, 1 << 20),
        struct.pack(">HHIf", 305, 11, 1, 2.0),
    ],
    ids=["text for a number", "too large", "a number for text"],
)
def test_an_odd_exif_tag_does_not_undo_the_rotation(tmp_path, tag):
    exif = b"Exif\0\0MM\0*" + struct.pack(">IHHHIHH", 8, 2, 274, 3, 1, 6, 0) + tag + bytes(4)
    PHOTO.transpose(Image.Transpose.ROTATE_90).save(tmp_path / "a.jpg", exif=exif, **FINE)
    assert distance(read_image(tmp_path / "a.jpg"), PHOTO) < 1


def save_heic(image, path, **options):
    pillow_heif.from_pillow(image).save(path, quality=95, chroma=444, **options)


def save_avif(image, path, **options):
    image.save(path, "AVIF", quality=95, subsampling="4:4:4", **options)


@pytest.mark.parametrize("save", [save_heic, save_avif])
def test_a_phones_photograph_is_upright_and_in_srgb_whatever_its_name(tmp_path, save):
    exif = Image.Exif()
    exif[274] = 6
    stored = Image.merge("RGB", PHOTO.split()[::-1]).transpose(Image.Transpose.ROTATE_90)
    path = tmp_path / "cafe\u0301 au\nlait.jpg"
    save(stored, path, exif=exif.tobytes(), icc_profile=red_and_blue_swapped())
    assert distance(read_image(path), PHOTO) < 2


def test_a_ten_bit_heic_reads_as_8_bit(tmp_path):
    levels = np.asarray(PHOTO).astype(np.uint16) * 257
    deep = pillow_heif.from_bytes("RGB;16", PHOTO.size, levels.tobytes())
    deep.save(tmp_path / "a.hif", quality=95, chroma=444)
    assert distance(read_image(tmp_path / "a.hif"), PHOTO) < 2


def test_heic_without_its_extra_says_how_to_add_it(tmp_path, monkeypatch):
    save_heic(PHOTO, tmp_path / "a.heic")
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    with pytest.raises(ImageError, match="heic extra with `pip install 'pillow-heif"):
        read_image(tmp_path / "a.heic")


@pytest.mark.parametrize("save", [save_heic, save_avif])
def test_a_phones_photograph_that_is_cut_short_is_an_error(tmp_path, save):
    save(PHOTO, tmp_path / "a")
    (tmp_path / "a").write_bytes((tmp_path / "a").read_bytes()[:-200])
    with pytest.raises(ImageError, match="damaged"):
        read_image(tmp_path / "a")


@pytest.mark.parametrize("format", ["PNG", "GIF", "WEBP", "AVIF", "TIFF", "MPO"])
def test_a_file_of_several_pictures_gives_its_first(tmp_path, format):
    later = [Image.new("RGB", PHOTO.size, "red")]
    PHOTO.save(tmp_path / "a", format, save_all=True, append_images=later, quality=95)
    assert distance(read_image(tmp_path / "a"), PHOTO) < 4


def test_what_cannot_be_opened_is_refused_with_its_own_cause(tmp_path):
    (tmp_path / "empty").touch()
    (tmp_path / "loop").symlink_to("loop")
    (tmp_path / "fork").write_bytes(b"\0\5\x16\7\0\2\0\0Mac OS X")
    (tmp_path / "clip").write_bytes(b"\0\0\0\x18ftypisom")
    (tmp_path / "deck").write_bytes(b"%PDF-1.7")
    causes = {"empty": "is empty", "loop": "links", "fork": "not an image"}
    causes |= {"clip": "a video", "deck": "a PDF"}
    for name, cause in causes.items():
        with pytest.raises(ImageError, match=f"{name}: .*{cause}"):
            read_image(tmp_path / name)


def test_what_viewers_overlook_is_overlooked():
    text = PngImagePlugin.PngInfo()
    text.add_text("workflow", "x" * 2**21, zip=True)
    text.add_text("prompt", "a fox")
    png, jpeg = encode_image(PHOTO, pnginfo=text), encode_image(PHOTO, "JPEG", **FINE)
    assert distance(read_image(png.replace(b"a fox", b"a hen")), PHOTO) == 0
    assert read_image(jpeg[:-2]) == read_image(jpeg)


def test_a_png_whose_pixels_are_damaged_is_an_error():
    png = bytearray(encode_image(PHOTO))
    png[len(png) // 2] ^= 0x55
    with pytest.raises(ImageError, match="damaged"):
        read_image(bytes(png))


@pytest.mark.parametrize("options", [{"subsampling": 0}, {"subsampling": 1}, {"progressive": True}])
@pytest.mark.parametrize("format", ["JPEG", "WEBP"])
def test_a_lossy_file_has_the_pixels_whose_hash_earlier_releases_recorded(format, options):
    file = encode_image(PHOTO.resize((203, 131)), format, quality=80, **options)
    assert read_image(file).tobytes() == Image.open(io.BytesIO(file)).tobytes()


@pytest.mark.parametrize("mode", ["F", "I"])
def test_values_with_no_agreed_white_are_an_error_and_not_a_blank_picture(mode):
    with pytest.raises(ImageError, match="no agreed white"):
        read_image(GREY.convert(mode))


def test_the_transparent_level_of_16_bit_grey_shows_white(tmp_path):
    Image.fromarray(np.array([[0, 257]], np.uint16)).save(tmp_path / "a.png", transparency=0)
    assert np.asarray(read_image(tmp_path / "a.png"))[0, :, 0].tolist() == [255, 1]


def test_what_is_transparent_shows_white_whatever_lies_beneath():
    hidden = PHOTO.convert("RGBA")
    hidden.putalpha(0)
    assert read_image(hidden).getextrema() == ((255, 255),) * 3


def test_a_colour_profile_is_honoured(tmp_path):
    stored = Image.merge("RGB", PHOTO.split()[::-1])
    stored.save(tmp_path / "a.png", icc_profile=red_and_blue_swapped())
    assert distance(read_image(tmp_path / "a.png"), PHOTO) < 1


@pytest.mark.parametrize("format", ["PNG", "JPEG", "WEBP", "TIFF"])
def test_a_truncated_file_is_an_error(tmp_path, format):
    data = encode_image(PHOTO, format)
    (tmp_path / "cut").write_bytes(data[: len(data) * 3 // 4])
    with pytest.raises(ImageError, match="damaged"):
        read_image(tmp_path / "cut")


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [13_000, 60_000])
def test_too_many_pixels_are_refused_from_the_header(tmp_path, side):
    data = encode_image(PHOTO)
    header = b"IHDR" + struct.pack(">II", side, side) + data[24:29]
    (tmp_path / "a.png").write_bytes(
        data[:12] + header + zlib.crc32(header).to_bytes(4) + data[33:]
    )
    with pytest.raises(ImageError, match="160 megapixels"):
        read_image(tmp_path / "a.png")


def test_folders_are_searched_in_order_without_hidden_files_or_loops(tmp_path):
    (tmp_path / "sub").mkdir()
    for name in ["b.PNG", "a.jpg", "._a.jpg", ".DS_Store", "notes.txt", "sub/c.webp"]:
        (tmp_path / name).touch()
    (tmp_path / "sub/loop").symlink_to(tmp_path)
    expected = [str(tmp_path / name) for name in ["a.jpg", "b.PNG", "sub/c.webp"]]
    assert list(find_images([tmp_path, "./missing"])) == [*expected, "./missing"]


def test_a_full_disk_is_not_blamed_on_the_sources_path():
    with pytest.raises(ImageError, match="No space; check the disk"), causes_named("a.mp4", "mark"):
        raise OSError(errno.ENOSPC, "No space")
