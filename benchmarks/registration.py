"""Registration and reconstruction against known answers, on the sample portraits: python -m benchmarks.registration"""

import cv2
import numpy as np

from benchmarks.figures import table
from streamface import geometry
from streamface.events import Observer
from streamface.learning.people import face_of
from streamface.pipeline import Kit
from streamface.reconstruction import RECONSTRUCTORS
from streamface.reconstruction.imaging import LUMA, View
from streamface.registration.blocks import match_blocks
from streamface.registration.warps import register
from streamface.settings import Settings
from tests.footage import BOTH, head
from tests.reconstruction.test_methods import views_of
from tests.registration.test_warps import seen

SIZES = (8, 12, 16, 24)


def errors(width_px):
    """The mean error over the middle of the face: of the blocks' own vectors, and of one warp for the whole face."""
    rng, found = np.random.default_rng(0), []
    for name in sorted(BOTH):
        shifts = rng.uniform(-1.5, 1.5, (50, 2))
        reference, *frames = (
            seen(name, width_px, geometry.similarity(shift_xy=shift), rng) for shift in [(0, 0), *shifts]
        )
        y, x = np.indices((width_px, width_px)).reshape(2, -1) + round(width_px / 4)
        fitted = [
            geometry.apply(warp.matrix, np.c_[x, y]) - np.c_[x, y]
            for warp in register(reference, np.array(frames), face_px=width_px)
        ]
        found.append(
            [
                np.linalg.norm(moves - shifts[:, None], axis=2).mean()
                for moves in (match_blocks(reference, np.array(frames)).xy[:, y, x], fitted)
            ]
        )
    return np.mean(found, 0)


def on_a_fixed_grid(view):
    """A frame resampled onto an aligned grid of its own size, as in the papers' experiments."""
    side = round(view.face_px * geometry.FACE_SIDE / geometry.FACE_WIDTH)
    return View(
        geometry.sample(view.image, geometry.compose(view.pose, geometry.grid(side)), side),
        geometry.invert(geometry.grid(side)),
    )


def main():
    heading = [f"{size} px" for size in SIZES]
    table(
        [
            ["Mean error, px", *heading],
            *(
                [title, *(f"{value:.3f}" for value in row)]
                for title, row in zip(
                    ("Each block's vector", "One warp for the face"),
                    np.transpose([errors(size) for size in SIZES]),
                    strict=True,
                )
            ),
        ]
    )
    prior = Kit.load(Settings(models="builtin"), Observer()).linear.prior
    methods = {f"`{name}`": make(prior, "outliers") for name, make in RECONSTRUCTORS.items()}
    methods["`pca-map`, frames first resampled to a fixed grid"] = lambda views: methods["`pca-map`"](
        list(map(on_a_fixed_grid, views))
    )

    def psnr(method, size):
        return np.mean(
            [cv2.PSNR(method(views_of(head(name), size)) @ LUMA, face_of(head(name)) @ LUMA) for name in BOTH]
        )

    table(
        [
            ["PSNR, dB", *heading],
            *([title, *(f"{psnr(method, size):.1f}" for size in SIZES)] for title, method in methods.items()),
        ]
    )


if __name__ == "__main__":
    main()
