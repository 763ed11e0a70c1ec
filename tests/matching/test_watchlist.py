import errno
import os
import unicodedata

import cv2
import numpy as np
import pillow_heif
import pytest
from PIL import Image

from streamface import UsageError
from streamface.events import Observer
from streamface.matching import watchlist
from streamface.matching.portraits import count_rivals, read_portrait
from streamface.models.yunet import Faces
from streamface.sinks.pictures import portrait
from tests import footage
from tests.footage import EILEEN, GALLERY, GRACE

PLAIN = GALLERY / f"{EILEEN}.jpg"


def enrol(folder, kit):
    return watchlist.enrol(folder, kit.comparer, 0.9, Observer())


def rotated(image, path):
    exif = Image.Exif()
    exif[0x0112] = 6
    image.rotate(90, expand=True).save(path, exif=exif, quality=95)


SAVERS = {
    "rotated.jpg": rotated,
    **{
        f"turned {degrees} with no tag.png": lambda image, path, by=degrees: image.rotate(by, expand=True).save(path)
        for degrees in (90, 180, 270)
    },
    "a.heic": lambda image, path: pillow_heif.from_pillow(image).save(path, quality=90),
    "a.webp": lambda image, path: image.save(path, quality=95),
    "sixteen.png": lambda image, path: cv2.imwrite(str(path), np.asarray(image)[..., ::-1].astype(np.uint16) * 257),
    "sixteen-grey.png": lambda image, path: Image.fromarray(
        np.asarray(image.convert("L")).astype(np.uint16) * 257
    ).save(path),
    "alpha.png": lambda image, path: image.convert("RGBA").save(path),
    "cmyk.jpg": lambda image, path: image.convert("CMYK").save(path, quality=95),
    "LOUD.JPG": lambda image, path: image.save(path, quality=95),
    "really-a-png.jpg": lambda image, path: image.save(path, "PNG"),
    "no extension": lambda image, path: image.save(path, "PNG"),
    "48-megapixels.jpg": lambda image, path: image.resize(
        (7000, 7000 * image.height // image.width), Image.BILINEAR
    ).save(path),
    "close-up.png": lambda image, path: (
        image.crop((image.width * 0.26, image.height * 0.27, image.width * 0.74, image.height * 0.8))
        .resize((900, 1000))
        .save(path)
    ),
}


@pytest.mark.parametrize("name", SAVERS)
def test_a_photo_is_enrolled_like_the_plain_one(tmp_path, kit, name):
    SAVERS[name](Image.open(PLAIN), tmp_path / name)
    plain = kit.comparer.template(read_portrait(PLAIN, kit.networks).face)["small"][0]
    assert enrol(tmp_path, kit).templates["small"][0].astype(float) @ plain > (
        0.8 if "close" in name or "grey" in name else 0.93
    )


def crop_and_snapshot(width_px):
    (crop,) = footage.film(lambda t: [(EILEEN, 100, 100, width_px)], 1, size=(200, 200))
    return crop, cv2.copyMakeBorder(crop, 700, 1260, 2500, 1140, cv2.BORDER_CONSTANT, value=(110, 110, 110))


def test_a_speck_of_a_face_far_off_is_not_taken_for_a_photos_subject(tmp_path, kit):
    cv2.imwrite(str(tmp_path / "a.png"), crop_and_snapshot(20)[1])
    assert enrol(tmp_path, kit).photos[0].problem == "no face was found in it"


@pytest.mark.parametrize("width_px", [30, 64])
def test_a_small_face_in_a_4k_snapshot_is_enrolled_and_shown_as_its_crop_is(tmp_path, kit, width_px):
    for name, image in zip(("crop", "snapshot"), crop_and_snapshot(width_px), strict=True):
        cv2.imwrite(str(tmp_path / f"{name}.png"), image)
    found = enrol(tmp_path, kit)
    assert found.photos[1].face.width == pytest.approx(found.photos[0].face.width, rel=0.2)
    assert np.prod(found.templates["small"].astype(float), 0).sum() > 0.85
    shown = [cv2.imdecode(np.frombuffer(portrait(each.path, each.face), np.uint8), 0) for each in found.photos]
    assert np.corrcoef([picture.ravel() for picture in shown])[0, 1] > 0.8


def test_a_photo_that_lies_on_its_side_is_shown_upright(tmp_path, kit):
    Image.open(PLAIN).save(tmp_path / "plain.png")
    Image.open(PLAIN).rotate(90, expand=True).save(tmp_path / "scan.png")
    plain, scan = enrol(tmp_path, kit).photos
    assert (plain.face.turns, scan.face.turns) == (0, 3)
    assert portrait(scan.path, scan.face) == portrait(plain.path, plain.face)


def test_names_stay_whole_and_clutter_is_passed_over(tmp_path, kit):
    names = ["José Ñ", '=<b>Zoë, "Z"', "J. R. Hartley", "王芳"]
    (tmp_path / unicodedata.normalize("NFD", names[0])).mkdir()
    for place in (unicodedata.normalize("NFD", "José Ñ/é.jpg"), *(f"{name}.jpg" for name in names), "._x.jpg"):
        (tmp_path / place).write_bytes(PLAIN.read_bytes())
    for clutter in (".DS_Store", "Thumbs.db", "notes.txt"):
        (tmp_path / clutter).write_text("x")
    found = enrol(tmp_path, kit)
    assert sorted(found.names) == sorted(names)
    assert [photo.problem for photo in found.photos] == [None] * 5


@pytest.mark.parametrize(
    ("blur_px", "is_enrolled", "said"), [(5, True, "its face is unclear"), (8.6, False, "clear enough to recognise")]
)
def test_a_face_that_shows_little_is_weak_and_a_smudge_is_refused(tmp_path, kit, blur_px, is_enrolled, said):
    cv2.imwrite(str(tmp_path / "a.png"), cv2.GaussianBlur(footage.head(EILEEN), (0, 0), blur_px))
    (photo,) = enrol(tmp_path, kit).photos
    assert bool(photo.face) == is_enrolled
    assert said in photo.problem


def test_a_weak_photo_counts_for_less_beside_a_good_one(tmp_path, kit):
    crop = footage.picture([(EILEEN, 30, 30, 10)], size=(60, 60))
    (tmp_path / "both").mkdir()
    for good, weak in ("good.jpg", "weak.png"), ("both/2.jpg", "both/1.png"):
        (tmp_path / good).write_bytes(PLAIN.read_bytes())
        cv2.imwrite(str(tmp_path / weak), crop)
    found = enrol(tmp_path, kit)
    vectors = dict(zip(found.names, found.templates["small"].astype(float), strict=True))
    expected = vectors["good"] + watchlist.WEAK_WEIGHT * vectors["weak"]
    assert vectors["both"] == pytest.approx(expected / np.linalg.norm(expected), abs=1e-3)
    assert found.portraits["both"].path.name == "2.jpg"


def test_each_bad_photo_is_refused_by_name_with_its_reason(tmp_path, kit, monkeypatch):
    cv2.imwrite(
        str(tmp_path / "two.png"), footage.picture([(EILEEN, 80, 90, 60), (GRACE, 220, 90, 54)], size=(300, 200))
    )
    cv2.imwrite(
        str(tmp_path / "bystander.png"),
        footage.picture([(GRACE, 250, 40, 24), (EILEEN, 110, 100, 80)], size=(300, 200)),
    )
    cv2.imwrite(str(tmp_path / "wall.png"), footage.picture([]))
    (tmp_path / "broken.jpg").write_bytes(PLAIN.read_bytes()[:3000])
    (tmp_path / "empty.jpg").touch()
    (tmp_path / "link.jpg").symlink_to("nowhere")
    Image.new("1", (20_000, 15_000)).save(tmp_path / "vast.png")
    reasons = {photo.person: photo.problem for photo in enrol(tmp_path, kit).photos}
    assert reasons.pop("bystander") is None
    expected = {
        "broken": "broken",
        "empty": "not a picture",
        "link": "No such file",
        "two": "2 faces",
        "vast": "megapixels",
        "wall": "no face",
    }
    assert all(expected[name] in reason for name, reason in reasons.items())


@pytest.mark.parametrize(
    ("first_x", "other_x", "rivals"),
    [(30, -5, 0), (30, 85, 0), (30, 2, 1), (58, -5, 1), (58, -30, 0)],
    ids=["cropped", "cropped on the right", "both whole", "a couple", "mostly cut off"],
)
def test_a_face_that_a_crop_cuts_through_is_no_rival_to_the_one_in_its_middle(first_x, other_x, rivals):
    faces = Faces(np.array([[first_x, 30, 80, 100], [other_x, 20, 60, 80]]), np.zeros((2, 5, 2)), np.full(2, 0.9))
    assert count_rivals(faces, 140, 170) == rivals


def test_a_list_with_no_usable_photo_stops_the_watch_before_any_video(tmp_path):
    with pytest.raises(UsageError, match="no photos"):
        footage.watch("missing.mp4", watchlist=tmp_path)
    (tmp_path / "a.jpg").touch()
    with pytest.raises(UsageError, match="no usable photo"):
        footage.watch("missing.mp4", watchlist=tmp_path)


def test_a_list_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(watchlist, "MAX_PHOTOS", 1)
    with pytest.raises(UsageError, match="limit"):
        watchlist.list_photos(GALLERY)


def test_the_cache_reads_only_what_changed(gallery, kit, own_cache, monkeypatch):
    read = []
    monkeypatch.setattr(
        watchlist, "read_portrait", lambda path, networks: read.append(path.stem) or read_portrait(path, networks)
    )
    first = enrol(gallery, kit)
    assert (enrol(gallery, kit).templates["small"] == first.templates["small"]).all()
    assert len(read) == 2
    photo, before = gallery / f"{EILEEN}.jpg", (gallery / f"{EILEEN}.jpg").stat()
    photo.write_bytes((gallery / f"{GRACE}.jpg").read_bytes())
    os.utime(photo, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert enrol(gallery, kit).twins == [[EILEEN, GRACE]]
    (gallery / f"{GRACE}.jpg").unlink()
    assert (enrol(gallery, kit).names, enrol(gallery, kit).twins, read[2:]) == ([EILEEN], [], [EILEEN])
    (cached,) = own_cache.rglob("*.npz")
    assert GRACE.encode() not in cached.read_bytes()
    assert cached.stat().st_mode & 0o077 == 0
    cached.write_bytes(b"damaged")
    assert enrol(gallery, kit).names == [EILEEN]
    monkeypatch.setattr(type(kit.comparer), "id", "other-models")
    enrol(gallery, kit)
    assert len(read) == 5


@pytest.mark.parametrize(
    ("file", "name"),
    [("Ada.jpg.jpg", "Ada"), ("Ada.PNG.webp", "Ada"), ("Dr. A. King", "Dr. A. King"), ("ada.king.gif", "ada.king")],
)
def test_a_name_keeps_its_dots_and_loses_every_extension(tmp_path, file, name):
    PLAIN.copy(tmp_path / file)
    assert [photo.person for photo in watchlist.list_photos(tmp_path)] == [name]


def test_someone_with_no_photo_that_can_be_read_is_not_left_off_in_silence(gallery, kit):
    (gallery / "Bo").mkdir()
    for file in ("Ada.pdf", "Bo/clip.mov", f"{GRACE}.CR3", "notes.txt"):
        (gallery / file).write_text("not a photo")
    ada, bo = enrol(gallery, kit).problems()
    assert (f"from {gallery / 'Ada.pdf'}:" in ada, f"from {gallery / 'Bo'}:" in bo) == (True, True)


@pytest.mark.parametrize("code", [errno.EACCES, errno.EIO])
def test_a_photo_that_the_system_withheld_is_tried_again(gallery, kit, monkeypatch, code):
    """As when the user has since joined the file's group, or a network drive is back."""
    really_open = Image.open

    def withholding(path, **options):
        if EILEEN in str(path):
            raise OSError(code, os.strerror(code))
        return really_open(path, **options)

    with monkeypatch.context() as patch:
        patch.setattr(Image, "open", withholding)
        assert enrol(gallery, kit).names == [GRACE]
    again = enrol(gallery, kit)
    plain = kit.comparer.template(read_portrait(gallery / f"{EILEEN}.jpg", kit.networks).face)["small"][0]
    assert np.array_equal(again.templates["small"][again.names.index(EILEEN)], plain)
