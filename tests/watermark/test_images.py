import struct
import zlib

import numpy as np
import pytest
import skimage.data
from PIL import Image, ImageCms, ImageOps

from gaussmarker import ImageError
from gaussmarker.images import encode_image, read_image
from gaussmarker.walking import find_images

PHOTO = Image.fromarray(skimage.data.chelsea()).resize((60, 40))
GREY = PHOTO.convert("L")
FINE = {"quality": 100, "subsampling": 0}


def distance(image, other):
    return np.abs(np.asarray(image, float) - np.asarray(other.convert("RGB"), float)).mean()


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


def test_values_with_no_agreed_white_are_an_error_and_not_a_blank_picture():
    with pytest.raises(ImageError, match="no agreed white"):
        read_image(GREY.convert("F"))


def test_what_is_transparent_shows_white_whatever_lies_beneath():
    hidden = PHOTO.convert("RGBA")
    hidden.putalpha(0)
    assert read_image(hidden).getextrema() == ((255, 255),) * 3


def test_a_colour_profile_is_honoured(tmp_path):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = profile.replace(b"rXYZ", b"----").replace(b"bXYZ", b"rXYZ").replace(b"----", b"bXYZ")
    Image.merge("RGB", PHOTO.split()[::-1]).save(tmp_path / "a.png", icc_profile=swapped)
    assert distance(read_image(tmp_path / "a.png"), PHOTO) < 1


@pytest.mark.parametrize("format", ["PNG", "JPEG", "WEBP", "TIFF"])
def test_a_truncated_file_is_an_error(tmp_path, format):
    data = encode_image(PHOTO, format)
    (tmp_path / "cut").write_bytes(data[: len(data) * 3 // 4])
    with pytest.raises(ImageError, match="damaged"):
        read_image(tmp_path / "cut")


@pytest.mark.parametrize("side", [13_000, 60_000])
def test_too_many_pixels_are_refused_from_the_header(tmp_path, side):
    data = encode_image(PHOTO)
    header = b"IHDR" + struct.pack(">II", side, side) + data[24:29]
    (tmp_path / "a.png").write_bytes(
        data[:12] + header + zlib.crc32(header).to_bytes(4) + data[33:]
    )
    with pytest.raises(ImageError, match="160 megapixels"):
        read_image(tmp_path / "a.png")


def test_a_hundred_megapixels_are_read(tmp_path):
    Image.new("1", (10_000, 10_000)).save(tmp_path / "a.png")
    assert read_image(tmp_path / "a.png").size == (10_000, 10_000)


def test_folders_are_searched_in_order_without_hidden_files_or_loops(tmp_path):
    (tmp_path / "sub").mkdir()
    for name in ["b.PNG", "a.jpg", "._a.jpg", ".DS_Store", "notes.txt", "sub/c.webp"]:
        (tmp_path / name).touch()
    (tmp_path / "sub/loop").symlink_to(tmp_path)
    expected = [str(tmp_path / name) for name in ["a.jpg", "b.PNG", "sub/c.webp"]]
    assert list(find_images([tmp_path, "./missing"])) == [*expected, "./missing"]
