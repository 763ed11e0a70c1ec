import numpy as np
import pytest

from streamface.matching.evidence import Evidence
from streamface.matching.glimpses import Glimpse
from streamface.models.catalog import WEIGHTS
from streamface.models.restorer import RestoringEmbedder
from streamface.tracking.windows import Patch


def test_a_full_look_at_a_lone_aspect_is_the_same_for_its_mirror_image():
    large = RestoringEmbedder(WEIGHTS / "smallface.onnx", WEIGHTS / "restorer.onnx")
    face = np.random.default_rng(0).uniform(0, 255, (14, 14, 3)).astype(np.float32).repeat(8, 0).repeat(8, 1)
    one, other = Evidence(), Evidence()
    for evidence, picture in ((one, face), (other, face[:, ::-1])):
        patch = Patch(picture, np.eye(2, 3), np.array([0, 0, 16, 20]), 0, None)
        evidence.add(Glimpse(picture, np.full(4, 0.25), 5, patch))
    assert one.probe(large).large == pytest.approx(other.probe(large).large, abs=1e-5)
    assert one.probe(large, 1).large @ other.probe(large, 1).large < 0.99
