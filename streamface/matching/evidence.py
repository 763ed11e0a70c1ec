"""All that a track has shown of a face, in bounded memory however long the track is."""

from dataclasses import dataclass

import cv2
import numpy as np

from streamface import geometry
from streamface.matching.glimpses import Glimpse
from streamface.matching.sharpness import Sharpness
from streamface.models.embedder import unit
from streamface.models.restorer import RestoringEmbedder

MAX_ASPECTS, MAX_EMBEDDED, MAX_GLIMPSES = 5, 3, 8
AMPLE_PX = 56
"""A face is worth its number of pixels, up to this width."""
SAME_ASPECT = 0.95
"""Reconstructions that correlate this well show the head from one side, and can be averaged as pictures."""
SAME_FACE, SURELY_SAME_FACE = 0.2, 0.4
"""Cosines between the small network's vectors: about 2.5 and 5 deviations of those between strangers."""


def precision(vector: np.ndarray) -> float:
    """How much a glimpse is worth. The small network's vector is a mean of unit vectors: the longer, the surer."""
    certainty = min(float(vector @ vector), 0.8)
    return certainty / (1 - certainty) + 1e-9


def _outline(face: np.ndarray) -> np.ndarray:
    grey = cv2.resize(face[geometry.BROWS_TO_CHIN][..., 1], (18, 20), interpolation=cv2.INTER_AREA).ravel()
    return unit(grey - grey.mean())


class Aspect:
    """Glimpses of the head from one side and at one size, fused into one picture and one vector."""

    def __init__(self, glimpse: Glimpse) -> None:
        self.face, self.vector, self.patch = glimpse.face, glimpse.vector, glimpse.patch
        self.face_px, self.frames, self.glimpses = float(glimpse.patch.box_xywh[2]), glimpse.frames, 1
        self._best = precision(glimpse.vector)
        self.outline = _outline(self.face)
        self.large: np.ndarray | None = None
        self._mirrored: np.ndarray | None = None
        self._sharpness: Sharpness | None = None
        self._frames_when_embedded = 0

    @property
    def weight(self) -> float:
        return precision(self.vector) * min(self.face_px, AMPLE_PX) ** 2 * min(self.frames, 20) ** 0.3

    @property
    def sharpness(self) -> Sharpness:
        self._sharpness = self._sharpness or Sharpness.of(self.face)
        return self._sharpness

    @property
    def sharp_px(self) -> float:
        return self.sharpness.width_px(self.face_px)

    def takes(self, other: Aspect) -> bool:
        return 0.8 < other.face_px / self.face_px < 1.25 and float(self.outline @ other.outline) > SAME_ASPECT

    def absorb(self, other: Aspect) -> None:
        """Past `MAX_GLIMPSES`, older glimpses fade, so that a head which slowly turns does not smear."""
        share = other.frames / (other.frames + self.frames * min(1, MAX_GLIMPSES / self.glimpses))
        self.face = cv2.addWeighted(self.face, 1 - share, other.face, share, 0)
        self.vector = self.vector + share * (other.vector - self.vector)
        self.face_px += share * (other.face_px - self.face_px)
        self.frames, self.glimpses, self.outline = self.frames + other.frames, self.glimpses + 1, _outline(self.face)
        self._mirrored = self._sharpness = None
        if other._best > self._best:
            self.patch, self._best = other.patch, other._best

    def embed(self, large: RestoringEmbedder) -> np.ndarray:
        """The large embedder costs ten times the small one, so it runs again only on a much fuller picture."""
        if self.large is None or min(self.frames, 30) > 1.5 * self._frames_when_embedded:
            self.large, self._frames_when_embedded = unit(large.of_filmed(self.face, self.sharp_px)), self.frames
        return self.large

    def embed_mirrored(self, large: RestoringEmbedder) -> np.ndarray:
        if self._mirrored is None:
            self._mirrored = unit(large.of_filmed(self.face[:, ::-1], self.sharp_px))
        return self._mirrored


@dataclass(frozen=True)
class Probe:
    """A track, ready to be scored: its best picture, its unit vectors, and how large and how clear the face was.

    `sharp_px` is less than `face_px` where the picture is too soft for its size.
    """

    face: np.ndarray
    small: np.ndarray
    large: np.ndarray | None
    face_px: float
    sharp_px: float
    clarity: float
    is_smeared: bool


class Evidence:
    def __init__(self) -> None:
        self._aspects: list[Aspect] = []
        self.glimpses = 0

    def add(self, glimpse: Glimpse) -> None:
        self.glimpses += 1
        self._add(Aspect(glimpse))

    def merge(self, other: Evidence) -> None:
        self.glimpses += other.glimpses
        for aspect in other._aspects:
            self._add(aspect)

    def _add(self, new: Aspect) -> None:
        if home := next((aspect for aspect in self._aspects if aspect.takes(new)), None):
            home.absorb(new)
        else:
            self._aspects.append(new)
        self._aspects = sorted(self._aspects, key=lambda aspect: -aspect.weight)[:MAX_ASPECTS]

    def likeness(self, vector: np.ndarray) -> float:
        """The cosine between a small-network vector and the nearest aspect's."""
        return max(float(unit(aspect.vector) @ unit(vector)) for aspect in self._aspects)

    @property
    def aspects(self) -> list[Aspect]:
        """The best aspect, then those that agree with it."""
        best = unit(self._aspects[0].vector)
        return [
            aspect for aspect in self._aspects if unit(aspect.vector) @ best > SAME_FACE or aspect is self._aspects[0]
        ]

    @property
    def weight(self) -> float:
        return sum(aspect.weight for aspect in self._aspects)

    def _weighed_aspects(self) -> tuple[list[Aspect], np.ndarray]:
        aspects = self.aspects
        weights = np.array([aspect.weight for aspect in aspects])
        return aspects, weights / weights.sum()

    @property
    def small(self) -> np.ndarray:
        """The small network's unit vector for the whole track."""
        aspects, shares = self._weighed_aspects()
        return unit(shares @ [aspect.vector for aspect in aspects]).astype(np.float32)

    def probe(self, large: RestoringEmbedder | None, most: int = MAX_EMBEDDED) -> Probe:
        """The large embedder sees at `most` so many pictures: aspects, or a lone aspect and its mirror image."""
        aspects, shares = self._weighed_aspects()
        large_vector = None
        if large:
            chosen = np.flatnonzero(shares >= 0.4 * shares[0])[:most]
            large_vector = unit(shares[chosen] @ [aspects[index].embed(large) for index in chosen]).astype(np.float32)
            if len(chosen) == 1 < most:
                large_vector = unit(large_vector + aspects[0].embed_mirrored(large))
        face_px, sharp_px = np.exp(shares @ np.log([(each.face_px, each.sharp_px) for each in aspects])).tolist()
        clarity = float(shares @ np.linalg.norm([aspect.vector for aspect in aspects], axis=1))
        best = aspects[0]
        return Probe(best.face, self.small, large_vector, face_px, sharp_px, clarity, best.sharpness.is_smeared())
