from dataclasses import replace

import numpy as np
import pytest

from gazerig.implicit.config import Viewing
from gazerig.implicit.fitting import Prior
from gazerig.implicit.pairing import fit_checked
from gazerig.implicit.replay import Replay
from gazerig.synth import InputError, Scene

VIEWING, PRIOR = Viewing(maps="observers"), Prior.of(np.zeros(2), 4 * np.eye(2))


@pytest.mark.parametrize("person", range(3))
def test_only_the_right_pairing_of_gaze_and_maps_is_accepted(person):
    replay, other = (Replay.of(VIEWING, Scene.load("nir"), 0, n) for n in (person, person + 5))
    viewed, gaze_deg = replay.viewed(VIEWING), replay.gaze_deg

    def fit(points_deg, shown):
        return fit_checked(lambda offset: (points_deg + 1 + offset)[:, None], PRIOR, shown)

    assert fit(gaze_deg, viewed) == pytest.approx([-1, -1], abs=0.5)
    wrong = [
        ("mirrored", gaze_deg * (-1, 1), viewed),
        ("before or after", gaze_deg, replace(viewed, maps=np.roll(viewed.maps, 1, axis=0))),
        ("before or after", gaze_deg, replace(viewed, maps=np.roll(viewed.maps, -1, axis=0))),
        ("shuffled|before or after|mirrored", gaze_deg, other.viewed(VIEWING)),
        ("no better than shuffled", gaze_deg, replay.viewed(Viewing(maps="centre"))),
    ]
    for message, points_deg, shown in wrong:
        with pytest.raises(InputError, match=message):
            fit(points_deg, shown)
