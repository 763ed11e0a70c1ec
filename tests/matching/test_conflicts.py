import shutil

import numpy as np
import pytest

from streamface import UsageError
from streamface.events import Observer
from streamface.matching.conflicts import strays
from streamface.settings import Settings
from streamface.web.editing import Editor
from tests import footage
from tests.footage import EILEEN, GALLERY, GRACE


def refused(faces, names=None, unclear=""):
    """Each letter of `faces` is a photo of that person, and a capital is a blurred one."""
    vectors = np.eye(26)[[ord(letter) - ord("a") for letter in faces.lower()]]
    blur = np.array([[0.95 if letter.isupper() else 0.7] for letter in faces])
    is_stray = strays(
        list(names or "x" * len(faces)), {"small": vectors, "blur": blur}, ~np.isin(list(faces), list(unclear)), 0.5
    )
    return "".join(letter for letter, stray in zip(faces, is_stray, strict=True) if stray)


@pytest.mark.parametrize(
    ("faces", "expected"),
    [("a", ""), ("aaa", ""), ("aba", "b"), ("abbab", "aa"), ("ab", "ab"), ("abab", "abab"), ("aB", ""), ("BBa", "")],
)
def test_a_photo_must_agree_with_most_of_the_sharp_ones_under_its_name(faces, expected):
    assert refused(faces) == expected


@pytest.mark.parametrize(("copies", "expected"), [(1, [False, False]), (2, [False, False, True])])
def test_a_doubtful_photo_is_refused_only_if_the_person_keeps_others(copies, expected):
    vectors = np.array([[1, 0]] * copies + [[0.15, 0.99]])
    templates = {"small": vectors, "blur": 0 * vectors}
    assert strays(["x"] * len(vectors), templates, np.ones(len(vectors), bool), 0.5).tolist() == expected


def test_a_profile_does_not_unseat_the_photo_from_the_front():
    assert refused("ap", unclear="p") == ""


def test_blurred_photos_go_too_where_the_sharp_ones_settle_nothing():
    assert (refused("abC"), refused("aabC")) == ("abC", "b")


def test_names_are_judged_apart():
    assert refused("abcabd", "xyzxyz") == "cd"


def test_a_large_folder_is_judged_by_a_sample():
    assert refused("a" * 300 + "b" + "a" * 300) == "b"


def test_a_misfiled_photo_does_not_give_a_stranger_the_name(tmp_path, clip):
    (folder := tmp_path / "list" / EILEEN).mkdir(parents=True)
    for number, name in enumerate([GRACE, EILEEN, EILEEN]):
        shutil.copy(GALLERY / f"{name}.jpg", folder / f"{number}.jpg")
    for _ in "afresh", "from the cache":
        notes = footage.Notes()
        tracks = footage.tracks(clip, watchlist=folder.parent, observer=notes)
        assert sorted(track.person or "" for track in tracks) == ["", EILEEN]
        assert ["0.jpg: its face is unlike" in warning for warning in notes.warnings] == [True]


def test_the_page_does_not_save_a_photo_of_someone_else(gallery):
    editor = Editor(gallery, Settings(models="builtin"), Observer())
    editor.add(EILEEN, (GALLERY / f"{EILEEN}.jpg").read_bytes())
    with pytest.raises(UsageError, match="unlike"):
        editor.add(EILEEN, (GALLERY / f"{GRACE}.jpg").read_bytes())
    assert len(list(gallery.rglob("*.jpg"))) == 3
    assert [photo["problem"] for person in editor.people() for photo in person["photos"]] == [None] * 3
