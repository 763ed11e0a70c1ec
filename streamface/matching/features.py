"""The linear features of Hennings-Yeomans et al. Each gives F, (features, pixels), from (n, pixels) labelled faces.

Every F is scaled so that the training faces' features have a total variance of one, which keeps γ comparable.
"""

import math
from collections.abc import Callable

import numpy as np

from streamface.reconstruction.subspaces import principal_axes


def normalised(faces: np.ndarray) -> np.ndarray:
    """Each row with zero mean and unit energy."""
    centred = faces - faces.mean(-1, keepdims=True)
    return centred / np.maximum(np.linalg.norm(centred, axis=-1, keepdims=True), 1e-9)


def _scaled(matrix: np.ndarray, faces: np.ndarray) -> np.ndarray:
    return matrix / math.sqrt((faces @ matrix.T).var(0).sum())


def eigenfaces(faces: np.ndarray, people: np.ndarray, count: int) -> np.ndarray:
    """Turk and Pentland, 1991."""
    return _scaled(principal_axes(faces - faces.mean(0), count)[0], faces)


def fisherfaces(faces: np.ndarray, people: np.ndarray, count: int) -> np.ndarray:
    """Belhumeur, Hespanha and Kriegman, 1997: PCA, then the directions that best part people from each other."""
    from scipy.linalg import eigh

    labels = np.unique(people, return_inverse=True)[1]
    classes = int(labels.max()) + 1
    axes = principal_axes(faces - faces.mean(0), min(150, max(count, (len(faces) - classes) // 3)))[0]
    reduced = (faces - faces.mean(0)) @ axes.T
    members = np.eye(classes)[labels]
    means = members @ (members.T @ reduced / members.sum(0)[:, None])
    within = (reduced - means).T @ (reduced - means)
    within += 0.01 * np.trace(within) / len(within) * np.eye(len(within)) + 1e-9 * np.eye(len(within))
    directions = eigh(means.T @ means, within)[1][:, ::-1][:, : min(count, classes - 1)]
    return _scaled(directions.T @ axes, faces)


def cfa(faces: np.ndarray, people: np.ndarray, count: int, *, noise_share: float = 0.1) -> np.ndarray:
    """Class-dependence feature analysis: a correlation filter h = T⁻¹X(XᴴT⁻¹X)⁻¹u for each of `count` training people.

    T is the mean power spectrum blended with white noise. A filter answers 1 to its person's photos and 0 to all
    others, or as nearly as it can where photos outnumber pixels.
    """
    side = math.isqrt(faces.shape[1])
    spectra = np.fft.fft2(faces.reshape(-1, side, side), norm="ortho")
    power = np.square(abs(spectra)).mean(0)
    whitening = ((1 - noise_share) * power + noise_share * power.mean()) ** -0.5

    def filtered(spectrum: np.ndarray) -> np.ndarray:
        return np.fft.ifft2(spectrum * whitening, norm="ortho").real.reshape(len(spectrum), -1)

    names, photos = np.unique(people, return_counts=True)
    wanted = people[:, None] == names[np.argsort(-photos, kind="stable")[:count]]
    # With Z = T^-½ X, the filter is T^-½ times the least-norm solution of Zᴴg = u.
    white_filters = np.linalg.lstsq(filtered(spectra), wanted.astype(float), rcond=0.03)[0].T
    return _scaled(filtered(np.fft.fft2(white_filters.reshape(-1, side, side), norm="ortho")), faces)


FEATURES: dict[str, Callable[[np.ndarray, np.ndarray, int], np.ndarray]] = {
    "fisherfaces": fisherfaces,
    "eigenfaces": eigenfaces,
    "cfa": cfa,
}
