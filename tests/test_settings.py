import pytest

from streamface import UsageError
from streamface.settings import load_settings
from tests.footage import ROOT


@pytest.mark.parametrize("path", sorted((ROOT / "pipelines").glob("*.toml")), ids=lambda path: path.name)
def test_every_ready_pipeline_loads(path):
    assert load_settings(path).model_fields_set


def test_the_default_pipeline_is_the_defaults():
    assert dict(load_settings(ROOT / "pipelines/default.toml")) == dict(load_settings())


@pytest.mark.parametrize("typed", ["16:9", " 16 : 9", "16/9", "16x9", "1920×1080", "1.778", "1.778:1", 1.778])
def test_an_aspect_is_read_however_it_is_typed(typed):
    assert load_settings(aspect=typed).aspect == pytest.approx(16 / 9, abs=1e-3)


def test_a_file_saved_by_notepad_works_and_options_override_it(tmp_path):
    (tmp_path / "a.toml").write_bytes(
        '\ufeffmin_face = 12\r\nwatchlist = "Zoë"\r\nfrom = "1:30"\r\nto = 00:02:00\r\n'.encode()
        + b'[mqtt]\r\nurl = "a"\r\ntopic = "t"\r\n'
    )
    settings = load_settings(tmp_path / "a.toml", min_face=20, to_s=None, mqtt="mqtt://b")
    assert (settings.min_face, settings.watchlist, settings.from_s, settings.to_s) == (20, tmp_path / "Zoë", 90, 120)
    assert (settings.mqtt.url, settings.mqtt.topic) == ("mqtt://b", "t")


def test_paths_start_from_the_file_or_from_home_and_cameras_are_left_alone(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", "/home/ada")
    (tmp_path / "door 12:30.mp4").touch()
    urls = "door 12:30.mp4", "~/a.mp4", "~Videos/a.mp4", "rtsp://a/b", "webcam:0"
    (tmp_path / "a.toml").write_text('watchlist = "~Pictures"\n' + "".join(f'[[cameras]]\nurl = "{u}"\n' for u in urls))
    settings = load_settings(tmp_path / "a.toml")
    assert settings.watchlist == tmp_path / "~Pictures"
    expected = [f"{tmp_path}/{urls[0]}", "/home/ada/a.mp4", f"{tmp_path}/{urls[2]}", *urls[3:]]
    assert [camera.url for camera in settings.cameras] == expected


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("min-face = 8", "min-face is not a setting; the nearest is min_face"),
        ('reconstructor = "tikonov"', "the nearest is tikhonov"),
        ("false_alarm_rate = 2", "false_alarm_rate cannot be '2'"),
        ("min_face = nan", "min_face cannot be"),
        ('aspect = "16:0"', "such as 16:9"),
        ('aspect = "wide"', "such as 16:9"),
        ("rotate = 45", "give 90, 180 or 270"),
        ("aspect = 169", "aspect cannot be"),
        ("min_face = true", "min_face cannot be"),
        (
            '[[cameras]]\nurl = "rtsp://a:hunter2@b"\nignor = []',
            "cameras.1.ignor is not a setting; the nearest is ignore",
        ),
        ('[[cameras]]\nurl = "a"\nignore = [[0, 0, 640, 480]]', "shares of the frame"),
        ('[[cameras]]\nurl = "a"\nwatchlist = "b"', "move watchlist above"),
        ('[cameras]\nurl = "rtsp://a:hunter2@b"', "[[cameras]]"),
        ('mqtt = "mqtt://a:hunter2@b"', "mqtt"),
        ('watchlist = "C:\\Users\\me"', "single quotes"),
        ("min_face =", "line 1"),
        ("from = 9\nto = 5", "--to must come after --from"),
    ],
)
def test_a_mistake_is_named(tmp_path, text, said):
    (tmp_path / "a.toml").write_text(text + "\n")
    with pytest.raises(UsageError) as error:
        load_settings(tmp_path / "a.toml")
    assert said in str(error.value)
    assert "hunter2" not in str(error.value)
