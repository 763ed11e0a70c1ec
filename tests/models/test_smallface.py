import numpy as np

from streamface.learning.probes import filmed_probes
from streamface.matching.evidence import SAME_FACE
from tests.footage import EILEEN, GRACE, head


def test_two_people_do_not_look_alike_just_because_both_are_tiny(kit):
    def vectors(name):
        filmed = filmed_probes([head(name)] * 18, 8, kit.networks, {"": kit.reconstructor})
        return np.array([probes[""].small for probes in filmed if probes])

    eileen, grace = vectors(EILEEN), vectors(GRACE)
    assert (eileen @ grace.T).mean() < SAME_FACE / 2 < (eileen[::2] @ eileen[1::2].T).mean()
