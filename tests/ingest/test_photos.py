import io
import struct

import numpy as np
import pytest
from PIL import Image

from streamface.errors import SourceError
from streamface.ingest.photos import read_photo, taken_at
from tests import footage

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:PIL.TiffImagePlugin")

PIXELS = np.random.default_rng(0).integers(0, 256, (24, 16, 3), np.uint8)
TURNED = (0x0112, 3, 1, 6)
"""A tag's number, type, count and value."""


def exif_of(*tags):
    entries = b"".join(struct.pack("<HHII", *tag) for tag in sorted(tags))
    return b"Exif\0\0II*\0" + struct.pack("<IH", 8, len(tags)) + entries + bytes(4)


def saved(exif, kind="JPEG"):
    """Without a `dpi` in its header, Pillow cannot even open a JPEG whose resolution tag points nowhere."""
    Image.fromarray(PIXELS).save(file := io.BytesIO(), kind, exif=exif, dpi=(72, 72))
    return file


ODD_TAGS = {
    "a resolution as text": (0x011A, 2, 3, 0x3237),
    "a maker as a fraction": (0x010F, 5, 1, 8),
    "a pointer as text": (0x8769, 2, 2, 0x41),
    "a value past the end": (0x8298, 2, 40, 9000),
}


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP"])
@pytest.mark.parametrize("name", ODD_TAGS)
def test_an_odd_tag_does_not_keep_a_photo_from_being_turned(name, kind):
    clean = read_photo(saved(exif_of(TURNED), kind))
    assert clean.shape == (16, 24, 3)
    assert np.array_equal(read_photo(saved(exif_of(TURNED, ODD_TAGS[name]), kind)), clean)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP"])
def test_no_damage_to_the_tags_loses_the_picture(tmp_path, kind):
    rng, path = np.random.default_rng(1), tmp_path / "photo"
    for _ in range(300):
        exif = bytearray(exif_of(TURNED, (0x011A, 5, 1, 8), (0x0131, 2, 4, 0x414141), (0x8769, 4, 1, 8)))
        exif[rng.integers(6, len(exif))] = rng.choice([0, 1, 2, 5, 7, 255])
        path.write_bytes(saved(bytes(exif), kind).getvalue())
        assert read_photo(path).size == PIXELS.size
        assert taken_at(path) is None


@pytest.mark.parametrize(("kind", "white"), [("u2", 65535), ("u2", 4095), ("u2", 1023), ("i4", 255), ("f4", 1)])
def test_deep_grey_is_read_by_the_bits_that_it_fills(kind, white):
    Image.fromarray((PIXELS[..., 0] / 255 * white).astype(kind)).save(file := io.BytesIO(), "TIFF")
    assert read_photo(file)[..., 0] == pytest.approx(PIXELS[..., 0].astype(float), abs=1)


def test_a_photo_that_is_cut_short_is_refused():
    with pytest.raises(SourceError, match="it is broken"):
        read_photo(io.BytesIO(saved(exif_of(TURNED)).getvalue()[:-200]))


def test_odd_tags_in_a_watchlist_print_nothing_of_pillows(tmp_path):
    photo = Image.open(next(footage.GALLERY.glob("*.jpg"))).rotate(90, expand=True)
    (tmp_path / "Ada").mkdir()
    for number, tag in enumerate(ODD_TAGS.values()):
        photo.save(tmp_path / "Ada" / f"{number}.jpg", exif=exif_of(TURNED, tag))
    result = footage.run("watchlist", tmp_path)
    assert result.returncode == 0
    assert "0 photos refused" in result.stdout and "Warning" not in result.stderr
