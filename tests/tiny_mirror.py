"""A tiny generated mirror in the official layout, with classes that a model can learn."""

import gzip
import hashlib
import io
import struct
import zipfile
from functools import cache
from pathlib import Path

import numpy as np
from scipy.io import savemat

CLASSES, TRACKS, FRAMES, TEST_ROWS = 43, 3, 4, 129
TRAIN_ROWS = CLASSES * TRACKS * FRAMES
HOG_WIDTHS = {1: 1568, 2: 1568, 3: 2916}
# People, images of each, and pixels.
FACES = {
    "Yale_32x32.mat": (4, 11, 64),
    "ORL_32x32.mat": (5, 10, 64),
    "YaleB_32x32.mat": (3, 48, 64),
    "umist.mat": (4, 12, 42),
}
SCENES = (*range(12), *range(600, 606))
HEADER = "Filename;Width;Height;Roi.X1;Roi.Y1;Roi.X2;Roi.Y2;ClassId"


def build(folder: Path, classes: int = CLASSES) -> Path:
    """Write every built-in set's files and SHA256SUMS into `folder`, and return it."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in _files(classes).items():
        (folder / name).write_bytes(content)
    write_sums(folder)
    return folder


def write_sums(folder: Path) -> Path:
    files = sorted(
        f for f in folder.iterdir() if f.suffix in (".zip", ".mat", ".gz", ".csv", ".data")
    )
    lines = [f"{hashlib.sha256(file.read_bytes()).hexdigest()}  {file.name}\n" for file in files]
    (folder / "SHA256SUMS").write_text("".join(lines))
    return folder / "SHA256SUMS"


def zipped(members: dict[str, bytes], method: int = zipfile.ZIP_STORED) -> bytes:
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content, method)
    return stream.getvalue()


def unzipped(path: Path) -> dict[str, bytes]:
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def edit(path: Path, change) -> None:
    """Let `change` alter a zip's members in place, and keep the mirror's checksums right."""
    members = unzipped(path)
    change(members)
    path.write_bytes(zipped(members, zipfile.ZIP_DEFLATED))
    write_sums(path.parent)


def matlab(**variables) -> bytes:
    stream = io.BytesIO()
    savemat(stream, variables)
    # The header holds the time of writing, which would change the checksum.
    return b"MATLAB 5.0 MAT-file".ljust(116) + stream.getvalue()[116:]


def _sign(random, pattern, colour):
    """A class's coarse pattern in its colour, inside a border, as a PPM file and its geometry."""
    width, height = random.integers(30, 37, 2)
    image = np.full((height, width, 3), 110.0)
    rows, columns = (np.arange(side - 8) * len(pattern) // (side - 8) for side in (height, width))
    image[4:-4, 4:-4] = np.where(pattern[np.ix_(rows, columns)][..., None], colour, 20)
    image = image * random.uniform(0.7, 1) + random.normal(0, 3, image.shape)
    content = b"P6\n%d %d\n255\n" % (width, height) + image.clip(0, 255).astype(np.uint8).tobytes()
    return content, f"{width};{height};4;4;{width - 5};{height - 5}"


def _hog_file(random, centre):
    """Values such as 0.27, written as bytes, since formatting four million numbers is slow."""
    hundredths = centre + random.integers(0, 12, len(centre))
    lines = np.tile(np.frombuffer(b"0.00\n", np.uint8), (len(centre), 1))
    lines[:, 2], lines[:, 3] = ord("0") + hundredths // 10, ord("0") + hundredths % 10
    return lines.tobytes()


def _sheet(lines):
    return "".join(f"{line}\r\n" for line in [HEADER, *lines]).encode()


def _gtsrb(random, classes):
    patterns = random.random((classes, 5, 5)) < 0.5
    colours = random.integers(120, 256, (classes, 3))
    centres = {n: random.integers(0, 25, (classes, width)) for n, width in HOG_WIDTHS.items()}
    images = {"Training": {}, "Test": {}}
    hog = {part: {"GTSRB/Feature_description.txt": b"Generated vectors.\n"} for part in images}

    def add(part, stem, label):
        content, geometry = _sign(random, patterns[label], colours[label])
        images[part][f"GTSRB/Final_{part}/Images/{stem}.ppm"] = content
        for n, centre in centres.items():
            name = f"GTSRB/Final_{part}/HOG/HOG_0{n}/{stem}.txt"
            hog[part][name] = _hog_file(random, centre[label])
        return f"{stem.rpartition('/')[2]}.ppm;{geometry};{label}"

    for label in range(classes):
        stems = [f"{label:05}/{track:05}_{frame:05}" for track, frame in np.ndindex(TRACKS, FRAMES)]
        sheet = _sheet([add("Training", stem, label) for stem in stems])
        images["Training"][f"GTSRB/Final_Training/Images/{label:05}/GT-{label:05}.csv"] = sheet
    labels = random.permutation(TEST_ROWS // CLASSES * classes) % classes
    sheet = _sheet([add("Test", f"{number:05}", label) for number, label in enumerate(labels)])
    unlabelled = b"".join(line.rpartition(b";")[0] + b"\r\n" for line in sheet.splitlines())
    images["Test"]["GTSRB/Final_Test/Images/GT-final_test.test.csv"] = unlabelled

    files = {"GTSRB_Final_Test_GT.zip": zipped({"GT-final_test.csv": sheet})}
    for kind, parts in {"Images": images, "HOG": hog}.items():
        for part, members in parts.items():
            # Nothing may rely on the members' order.
            shuffled = {name: members[name] for name in random.permutation(list(members)).tolist()}
            files[f"GTSRB_Final_{part}_{kind}.zip"] = zipped(shuffled)
    return files


def _belgium(random, classes=6):
    """Three poles a class to train on and one to test, with three views of each."""
    patterns, colours = (
        random.random((classes, 5, 5)) < 0.5,
        random.integers(120, 256, (classes, 3)),
    )
    files = {}
    for part, poles in {"Training": (1, 2, 3), "Testing": (4,)}.items():
        members = {}
        for label in range(classes):
            lines = []
            for name in (f"{pole:05}_{view:05}.ppm" for pole in poles for view in range(3)):
                content, geometry = _sign(random, patterns[label], colours[label])
                width, height, x1, y1, x2, y2 = geometry.split(";")
                members[f"{part}/{label:05}/{name}"] = content
                lines.append(";".join([name, height, width, y1, x1, y2, x2, str(label)]))
            members[f"{part}/{label:05}/GT-{label:05}.csv"] = _sheet([*lines, lines[0]])
        files[f"BelgiumTSC_{part}.zip"] = zipped(members)
    return files


def _gtsdb(random):
    """Scenes of 160×96 pixels. Each third has no sign, and the others have one of each category."""
    patterns, colours = random.random((43, 4, 4)) < 0.6, random.integers(150, 256, (43, 3))
    members, lines = {}, []
    for number in SCENES:
        image = random.integers(80, 120, (96, 160, 3), np.uint8)
        for k, label in enumerate(random.permutation([1, 18, 35, 13]) if number % 3 else []):
            side, x, y = 4 * random.integers(6, 9), 40 * k + 4, random.integers(4, 60)
            inside = patterns[label].repeat(side // 4, 0).repeat(side // 4, 1)
            image[y : y + side, x : x + side] = np.where(inside[..., None], colours[label], 20)
            lines.append(f"{number:05}.ppm;{x};{y};{x + side - 1};{y + side - 1};{label}\n")
        members[f"FullIJCNN2013/{number:05}.ppm"] = b"P6\n160 96\n255\n" + image.tobytes()
    members["FullIJCNN2013/01/00000.ppm"] = b"P6\n1 1\n255\nabc"
    members["FullIJCNN2013/gt.txt"] = "".join([*lines, lines[0]]).encode()
    return {"FullIJCNN2013.zip": zipped(members)}


def idx(values) -> bytes:
    return struct.pack(f">HBB{values.ndim}I", 0, 8, values.ndim, *values.shape) + values.tobytes()


def _mnist(random):
    digits = (random.random((10, 7, 7)) < 0.3).repeat(4, 1).repeat(4, 2)
    files = {}
    for part, count in {"train": 200, "t10k": 50}.items():
        labels = (random.permutation(count) % 10).astype(np.uint8)
        images = (200 * digits[labels] + random.integers(0, 56, (count, 28, 28))).astype(np.uint8)
        for name, values in {"images-idx3": images, "labels-idx1": labels}.items():
            files[f"{part}-{name}-ubyte.gz"] = gzip.compress(idx(values), 1, mtime=0)
    return files


def _tables(random):
    X = random.random((300, 8)).round(4)
    y = np.sin(3 * X[:, 1]) + X[:, 2] + random.normal(1, 0.05, len(X))
    houses = [[*x, round(1e5 * target)] for x, target in zip(X, y, strict=True)]
    shells = [["FIM"[int(3 * x[0])], *x[1:], round(8 * t)] for x, t in zip(X, y, strict=True)]
    return {
        name: "".join(",".join(map(str, row)) + "\n" for row in rows).encode()
        for name, rows in {"cal_housing.data": houses, "abalone.csv": shells}.items()
    }


@cache
def _files(classes):
    random = np.random.default_rng(0)
    files = _gtsrb(random, classes)
    for name, (people, images, pixels) in FACES.items():
        who = np.repeat(np.arange(people), images)
        faces = random.uniform(60, 200, (people, pixels))[who]
        faces = (faces + random.normal(0, 30, faces.shape)).clip(0, 255).round()
        if name == "umist.mat":
            faces[1] = faces[0]
        files[name] = matlab(fea=faces, gnd=who[:, None] + 1.0)
    return files | _belgium(random) | _gtsdb(random) | _mnist(random) | _tables(random)
