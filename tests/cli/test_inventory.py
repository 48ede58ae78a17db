import csv
import io
import json
from pathlib import Path

import pytest
from drawn_drives import Squares, drive, film, use_squares
from PIL import Image
from PIL.ExifTags import GPS, IFD, Base

import elmsign
from elmsign.datasets.video import read_frames

HEADER = (
    "sign,file,first_seconds,last_seconds,sightings,class_id,name,probability,known,latitude,"
    "longitude,picture"
)
GPX = """<?xml version="1.0"?><gpx xmlns="http://www.topografix.com/GPX/1/1"><trk><trkseg>
<trkpt lat="50" lon="-7"><time>2024-05-17T12:00:00Z</time></trkpt><trkpt lat="1" lon="1"/>
<trkpt lat="50.01" lon="-7.02"><time>2024-05-17T12:00:10Z</time></trkpt></trkseg></trk></gpx>"""


@pytest.fixture(autouse=True)
def squares(monkeypatch):
    use_squares(monkeypatch)


def rows(text):
    return list(csv.DictReader(io.StringIO(text)))


def signs(*columns):
    table = rows(Path("out/signs.csv").read_text(encoding="utf-8"))
    return sorted(tuple(row[column] for column in columns) for row in table)


def test_detect_lists_a_videos_frames_and_tracks_and_draws_it(cli):
    film("v.mp4", drive())
    Image.fromarray(next(drive())).save("a.png")
    arguments = "detect", "v.mp4", "a.png", "--every", "5", "--draw", "drawn"
    text = cli(*arguments).out
    assert text.startswith("file,x1,y1,x2,y2,class_id,name,probability,known,frame,seconds,track\n")
    green = [list(row.values())[8:] for row in rows(text) if row["name"] == "green"]
    assert green == [
        *(["false", str(k), str(k / 10), "3"] for k in (0, 5, 10, 15)),
        ["false", "", "", ""],
    ]
    assert cli(*arguments, "--json").json[:10] == elmsign.detect(None, "v.mp4", every=5)
    drawn = list(read_frames(Path("drawn/v.mp4")))
    assert [frame.seconds for frame in drawn] == [0, 0.5, 1, 1.5]
    assert drawn[0].pixels[76, 42:54].mean(0)[0] > 100  # the orange box of an unknown sign


def test_each_sign_gets_one_row_a_crop_and_a_card(cli):
    film("v.mp4", drive())
    cli("inventory", "v.mp4", "--out", "out")
    assert Path("out/signs.csv").read_text(encoding="utf-8").startswith(HEADER + "\n")
    assert signs("class_id", "first_seconds", "last_seconds", "sightings", "known", "latitude") == [
        ("4", "0.0", "0.9", "10", "true", ""),
        ("7", "0.0", "1.9", "20", "false", ""),
        ("9", "0.0", "1.9", "20", "true", ""),
    ]
    crops = [Path("out", picture) for (picture,) in signs("picture")]
    assert [crop.parent.name for crop in crops] == ["9", "Straße", "unknown"]
    assert all(map(Path.is_file, crops)) and not Path("out/signs.geojson").exists()
    page = Path("out/report.html").read_text(encoding="utf-8")
    assert page.count("data:image/webp") == 3 and "Unknown signs: 1" in page
    assert "&lt;b&gt;blue" in page and "<b>blue" not in page


def test_the_name_is_a_vote_and_a_flicker_is_no_sign():
    frames = list(drive())
    frames[-1] = frames[-1][..., ::-1].copy()
    frames[3][80:90, 140:150] = 255
    found = elmsign.inventory(None, film("v.mp4", frames), "out")
    assert sorted((sign["class_id"], sign["sightings"]) for sign in found) == [
        (4, 10),
        (7, 20),
        (9, 20),
    ]


@pytest.mark.parametrize("start", [[], ["--start", "2024-05-17 14:00:02+02:00"]])
def test_a_track_gives_the_cameras_position_at_the_last_sighting(cli, start):
    film("v.mp4", drive(), made="2020-01-01T00:00:00Z" if start else "2024-05-17T12:00:02Z")
    Path("t.gpx").write_text(GPX)
    cli("inventory", "v.mp4", "--out", "out", "--gpx", "t.gpx", *start)
    assert signs("class_id", "latitude", "longitude")[0] == ("4", "50.0029", "-7.0058")
    first, *_ = json.loads(Path("out/signs.geojson").read_bytes())["features"]
    assert first["geometry"]["coordinates"] == [-7.0058, 50.0029]
    assert "camera's at the last sighting" in Path("out/report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("start", "cause"),
    [
        ([], "Give --start"),
        (["--start", "noon"], "Write it as"),
        (["--start", "2024-05-17 14:00"], "time zone"),
    ],
)
def test_a_track_that_cannot_place_the_video_is_refused_at_once(cli, start, cause):
    film("v.mp4", drive(2))
    Path("t.gpx").write_text(GPX)
    assert cause in cli("inventory", "v.mp4", "--out", "out", "--gpx", "t.gpx", *start, code=2).err
    assert not Path("out").exists()


def test_photos_go_by_their_exif_and_a_second_run_keeps_the_users_files(cli):
    for k, pixels in enumerate(drive(4)):
        exif = Image.Exif()
        exif[IFD.Exif] = {Base.DateTimeOriginal: f"2024:05:17 12:00:0{2 * k}"}
        exif[IFD.GPSInfo] = {
            GPS.GPSLatitudeRef: "S",
            GPS.GPSLatitude: (33, 30, 9 * k),
            GPS.GPSLongitude: (18, 15, 0),
        }
        Image.fromarray(pixels).save(f"{9 - k}.png", exif=exif)
    for _ in range(2):
        cli("inventory", ".", "--out", "out")
        assert len(signs("sign")) == 3
        row = signs("class_id", "file", "last_seconds", "sightings", "latitude", "longitude")[0]
        assert row == ("4", "8.png", "2.0", "2", "-33.5025", "18.25")
        Path("out/crops/unknown/mine.png").touch()
    assert len(list(Path("out/crops").glob("*/*"))) == 4
    Path("out/signs.csv").write_text("my,own\n")
    assert "another --out" in cli("inventory", ".", "--out", "out", code=2).err


def test_a_cut_video_keeps_the_rows_so_far(cli):
    path = film(Path("v.mkv"), drive(60), cluster_time_limit="100")
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 4 // 5])
    assert "v.mkv is cut off" in cli("inventory", path, "--out", "out", code=3).err
    assert len(signs("sign")) == 3 and "cut off" in Path("out/report.html").read_text("utf-8")
    assert len(cli("detect", path, "--json", "--draw", "drawn", code=3).json) > 30
    assert len(list(read_frames(Path("drawn/v.mp4")))) > 10


@pytest.mark.parametrize(
    "command", [["inventory", "--out", "out"], ["detect", "--json", "--draw", "out"]]
)
def test_ctrl_c_keeps_the_rows_so_far(cli, monkeypatch, command):
    search = Squares.__call__

    def interrupted(self, pixels, *arguments):
        if pixels[..., 0].max() < 128:
            raise KeyboardInterrupt
        return search(self, pixels, *arguments)

    monkeypatch.setattr(Squares, "__call__", interrupted)
    result = cli(*command, film("v.mp4", drive(60)), code=130)
    if "detect" in command:
        assert len(result.json) == 3 * len(list(read_frames(Path("out/v.mp4")))) > 0
    else:
        assert len(signs("sign")) == 3 and "stopped" in Path("out/report.html").read_text("utf-8")
