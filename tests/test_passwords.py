from urllib.parse import quote, unquote, urlsplit

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamface import UsageError
from streamface.passwords import encoded, hide


@pytest.mark.parametrize(
    ("typed", "shown"),
    [
        ("rtsp://admin:p@ss#w%rd@cam.local:554/live", "rtsp://cam.local:554/live"),
        ("rtsp://admin:p/w@cam/live", "rtsp://cam/live"),
        ("rtsp://admin:12/34@10.0.0.5/live", "rtsp://10.0.0.5/live"),
        ("rtsp://admin:key=1@cam/live", "rtsp://cam/live"),
        (
            "http://cam/flv?port=1935&user=a&password=b@c&channel=0",
            "http://cam/flv?port=1935&user=a&password=***&channel=0",
        ),
        (
            "http://cam:80/videostream.cgi?loginuse=a&loginpas=b",
            "http://cam:80/videostream.cgi?loginuse=a&loginpas=***",
        ),
        ("rtsp://cam/live?channel=1", "rtsp://cam/live?channel=1"),
    ],
)
def test_the_name_shown_has_no_password(typed, shown):
    assert hide(encoded(typed)) == shown


@pytest.mark.parametrize(
    "mistyped",
    [
        "rtsp:/admin:hunter2@cam/live",
        "admin:hunter2@cam/live",
        "extra argument (rtsp://a:x/hunter2@cam)",
        "rtsp://a:hunter2pass=1@cam/",
    ],
)
def test_a_mistyped_url_is_hidden_too(mistyped):
    assert "hunter2" not in hide(mistyped)


@settings(derandomize=True, database=None, deadline=None, max_examples=500)
@given(st.text("ab1@#/?:&=% .", min_size=1, max_size=8))
def test_any_password_is_understood_or_called_ambiguous_and_never_shown(password):
    password = f"X{password}Z"
    assert unquote(urlsplit(encoded(f"rtsp://admin:{quote(password, safe='')}@10.0.0.5/live")).password) == password
    try:
        url = encoded(f"rtsp://admin:{password}@10.0.0.5/live")
    except UsageError as error:
        assert "%2F" in str(error)
    else:
        assert unquote(urlsplit(url).password) in (password, unquote(password))
        assert hide(url) == "rtsp://10.0.0.5/live"


def test_an_at_sign_in_the_path_is_called_ambiguous():
    with pytest.raises(UsageError, match="%40"):
        encoded("rtsp://admin:secret@cam/live@main")


def test_an_unset_variable_is_named():
    with pytest.raises(UsageError, match="NO_SUCH_PASSWORD"):
        encoded("rtsp://admin:${NO_SUCH_PASSWORD}@cam/")
