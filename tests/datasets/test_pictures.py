import io
import struct
import zlib

import numpy as np
import pytest
from caps import capped
from damage import damaged
from PIL import Image

from elmsign.datasets import pictures
from elmsign.datasets.pictures import MAX_SIDE, decode_picture, find_pictures, read_picture
from elmsign.errors import DataError

RGB = np.random.default_rng(0).integers(0, 256, (12, 16, 3), dtype=np.uint8)
GREY = RGB[..., 0]


def saved(image, format, **options):
    stream = io.BytesIO()
    image = Image.fromarray(image) if isinstance(image, np.ndarray) else image
    image.save(stream, format, **options)
    return stream.getvalue()


@pytest.mark.parametrize("format", ["PPM", "PNG", "WEBP"])
def test_lossless_formats_give_their_pixels(format):
    assert np.array_equal(decode_picture(saved(RGB, format, lossless=True), "x"), RGB)
    assert np.array_equal(
        decode_picture(saved(GREY, format, lossless=True), "x"), np.dstack([GREY] * 3)
    )


@pytest.mark.parametrize("format", ["PPM", "PNG"])
def test_sixteen_bits_are_scaled(format):
    content = saved(GREY.astype(np.int32 if format == "PPM" else np.uint16) * 257, format)
    assert np.array_equal(decode_picture(content, "x")[..., 1], GREY)


def test_ten_bit_colour_is_scaled():
    content = b"P6 1 1 1023\n" + struct.pack(">3H", 1023, 0, 341)
    assert decode_picture(content, "x").tolist() == [[[255, 0, 85]]]


@pytest.mark.parametrize(
    ("mode", "format"), [("RGB", "JPEG"), ("CMYK", "JPEG"), ("RGB", "MPO"), ("P", "PNG")]
)
def test_colour_survives_each_mode(mode, format):
    image = Image.new("RGB", (16, 16), (204, 51, 0)).convert(mode)
    options = {"save_all": True, "append_images": [image.rotate(45)]} if format == "MPO" else {}
    pixels = decode_picture(saved(image, format, **options), "x")
    assert np.abs(pixels - np.array([204, 51, 0])).max() <= 3


def test_transparent_parts_become_grey():
    rgba = np.array([[[255, 0, 0, 255], [255, 0, 0, 0]]], np.uint8)
    assert decode_picture(saved(rgba, "PNG"), "x").tolist() == [[[255, 0, 0], [128] * 3]]
    for white in (np.uint8(255), np.uint16(65535)):
        content = saved(np.array([[white, 0]], white.dtype), "PNG", transparency=0)
        assert decode_picture(content, "x").tolist() == [[[255] * 3, [128] * 3]]


@pytest.mark.parametrize("format", ["PNG", "WEBP", "JPEG"])
def test_exif_turns_the_image(format):
    exif = Image.Exif()
    exif[0x0112] = 6
    plain = decode_picture(saved(RGB, format, lossless=True), "x")
    turned = decode_picture(saved(RGB, format, lossless=True, exif=exif), "x")
    assert np.array_equal(turned, np.rot90(plain, -1))


def test_only_large_images_are_shrunk():
    assert decode_picture(saved(Image.new("L", (270, 266)), "PPM"), "x").shape == (266, 270, 3)
    photo = saved(Image.new("L", (16320, 12240), 200), "JPEG")  # 200 megapixels
    with capped(10, 200):
        pixels = decode_picture(photo, "x")
    assert pixels.shape == (MAX_SIDE * 3 // 4, MAX_SIDE, 3)
    assert (pixels == 200).all()


def test_too_many_pixels_are_refused_from_the_header():
    png = bytearray(saved(RGB, "PNG"))
    png[16:24] = struct.pack(">II", 30000, 30000)
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
    for content in (bytes(png), b"P6 30000 30000 255\n"):
        with capped(5, 100), pytest.raises(DataError, match=r"big has 30,000 × 30,000.*500 mega"):
            decode_picture(content, "big")


@pytest.mark.parametrize("format", ["PPM", "PNG", "JPEG", "WEBP"])
def test_truncated_images_are_named(format):
    with pytest.raises(DataError, match="cut is damaged"):
        decode_picture(saved(RGB, format)[:-40], "cut")


def test_empty_foreign_and_missing_files_are_named(tmp_path):
    (tmp_path / "a.png").touch()
    (tmp_path / "b.png").write_text("<html>")
    for name, cause in [("a", "is empty"), ("b", "is not a PPM"), ("c", "is missing")]:
        with pytest.raises(DataError, match=f"{name}.png {cause}"):
            read_picture(tmp_path / f"{name}.png")


@pytest.mark.parametrize("format", ["PPM", "PNG", "JPEG", "WEBP"])
def test_damage_gives_an_image_or_one_error(format):
    refused = 0
    with capped(20, 1024):
        for content in damaged(saved(RGB, format), 300):
            try:
                pixels = decode_picture(content, "sign")
            except DataError as error:
                assert str(error).startswith("sign ")
                refused += 1
                continue
            assert pixels.dtype == np.uint8 and pixels.shape[2] == 3 and pixels.size
            if format == "PNG":  # the one format of the four with checksums
                assert np.array_equal(pixels, RGB)
    assert refused > 50


def test_folders_are_searched_in_order_without_strays(tmp_path, caplog):
    wanted = ["a/1.JPG", "a/b/2.WebP", "c.ppm"]
    for name in [*wanted, "a/._1.JPG", ".git/x.png", "Thumbs.db", "notes.txt", "d.GIF"]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    found = find_pictures([tmp_path / "gone.png", tmp_path])
    assert [path.relative_to(tmp_path).as_posix() for path in found] == ["gone.png", *wanted]
    assert "d.GIF" in caplog.text


def test_a_folder_without_images_is_an_error(tmp_path):
    (tmp_path / ".DS_Store").touch()
    with pytest.raises(DataError, match="holds no PPM"):
        find_pictures([tmp_path])


def test_a_ppm_with_converted_line_ends_keeps_its_colours():
    content = saved(RGB, "PPM")
    header = content[: -RGB.size].replace(b"\n", b"\r\n")
    assert b"\n" in RGB.tobytes()
    for copy in (content.replace(b"\n", b"\r\n"), header + RGB.tobytes()):
        assert np.array_equal(decode_picture(copy, "x"), RGB)
    with pytest.raises(DataError, match="CRLF"):
        decode_picture(header + RGB.tobytes() + b"??", "x")


def test_a_huge_image_is_shrunk_by_strips_to_the_same_picture(monkeypatch):
    content = saved(Image.fromarray(RGB).resize((4200, 300), Image.Resampling.BICUBIC), "BMP")
    whole = decode_picture(content, "x")
    monkeypatch.setattr(pictures, "_HUGE_PIXELS", 10**6)
    monkeypatch.setattr(pictures, "_STRIP_PIXELS", 10**5)
    assert np.abs(decode_picture(content, "x") - whole.astype(int)).max() <= 3


def test_lack_of_memory_is_not_called_damage(monkeypatch):
    def full(*_):
        raise MemoryError

    content = saved(RGB, "PNG")
    monkeypatch.setattr(Image.core, "new", full)
    with pytest.raises(DataError, match="too many pixels for the free memory"):
        decode_picture(content, "x")
