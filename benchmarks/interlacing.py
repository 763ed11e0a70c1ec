"""What interlacing costs a crowd, and how much of that comes back by moving each face's odd rows into place.

    python -m benchmarks.interlacing FACES [--models DIR] [--people 150]

FACES is as for `benchmarks.crowds`.
"""

import itertools
import tempfile
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np

from benchmarks.crowds import FPS, GROWTH, cast, figures, film, read_options, walkers
from benchmarks.figures import table
from streamface.ingest import fields
from tests import footage


def one_field(plane):
    return fields.with_odd_rows(plane, fields.between_even_rows(plane))


MENDS = {"Interlaced": fields.rewoven, "One field only": one_field, "Left combed": np.asarray}


def main():
    args = read_options(__doc__)
    rows = [["Named % / wrong", "Progressive", *MENDS]]
    with tempfile.TemporaryDirectory() as scratch:
        people, listed = cast(args.faces, args.people, Path(scratch))
        tracks = partial(footage.tracks, watchlist=Path(scratch) / "gallery", models=args.models)
        write = partial(footage.write, Path(scratch) / "camera.mp4", rate=FPS)
        for width_px in (9, 14, 28):
            rng = np.random.default_rng(width_px)
            crowd = list(walkers(people, width_px, rng))
            images = [image[: len(image) // 4 * 4] for image in film(crowd, width_px, rng)]  # as x264's fields need
            runs = [tracks(write(images, options={"crf": "23"}))]
            woven = itertools.starmap(footage.woven, itertools.pairwise(images))
            video = write(woven, options={"crf": "23", "x264-params": "tff=1"})
            for mend in MENDS.values():
                with patch("streamface.tracking.windows.rewoven", mend):
                    runs.append(tracks(video))
            cells = ("{2} / {3}".format(*figures(crowd, listed, run)) for run in runs)
            rows.append([f"{width_px} to {width_px * GROWTH:.0f} px", *cells])
    table(rows)


if __name__ == "__main__":
    main()
