import pytest

from streamface.events import Observer
from streamface.settings import Settings
from streamface.web.editing import Editor
from tests.footage import EILEEN, GRACE


@pytest.mark.parametrize(("other", "is_left"), [("Thumbs.db", False), ("notes.txt", True), (".notes", True)])
def test_a_removed_persons_folder_goes_too_unless_it_holds_something_else(gallery, other, is_left):
    (gallery / GRACE / "1984").mkdir(parents=True)
    (gallery / f"{GRACE}.jpg").move_into(gallery / GRACE / "1984")
    (gallery / GRACE / other).write_text("x")
    editor = Editor(gallery, Settings(), Observer())
    assert editor.remove(GRACE, None)
    assert [person["name"] for person in editor.people()] == [EILEEN]
    assert (gallery / GRACE).exists() == (gallery / GRACE / other).exists() == is_left


def test_removing_a_linked_folder_leaves_its_photos_where_they_belong(tmp_path, gallery):
    (tmp_path / "album").mkdir()
    photo = (gallery / f"{GRACE}.jpg").move_into(tmp_path / "album")
    (gallery / GRACE).symlink_to(tmp_path / "album")
    assert Editor(gallery, Settings(), Observer()).remove(GRACE, None)
    assert photo.exists()
    assert not (gallery / GRACE).is_symlink()
