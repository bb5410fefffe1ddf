"""The ranges from which each person's features are drawn, for each value of `people.faces`.

They are estimates: the plain ones from infrared photographs, and the real ones from webcam crops
and the usual clinical measures. Sizes vary as well as tones, because a feature of fixed size would
tell a network how far away it is. Lengths are in millimetres.
"""

from dataclasses import dataclass

import numpy as np

from gazerig.geometry.vectors import FloatArray
from gazerig.synth.scene.population import People
from gazerig.synth.streams import Streams

type Ranges = dict[str, float | tuple[float, float]]

PLAIN: Ranges = {
    # The head
    "head depth": (64, 76),
    "temple": (37, 48),
    "head height": (108, 122),
    "head centre": (0, 6),
    "forehead": (15.5, 20),
    "feature size": (0.88, 1.12),
    "socket": (5, 9),
    "brow y": (-21, -16),
    "brow": (2.5, 6.5),
    "bridge": (0.5, 5),
    "nose slope": (0.3, 0.48),
    "nose length": (30, 39),
    "nose width": (7.5, 10),
    "cheek": (2, 5.5),
    # The skin and hair
    "texture size": (0.82, 1.18),
    "gloss": (0.05, 0.17),
    "mottle": (0.015, 0.04),
    "wrinkles": (0.03, 0.13),
    "wetness": 2.5,  # times the skin's gloss
    "near wetness": (8, 25),  # a near light looks larger, and more of the tears face it
    "socket darkness": 0.2,
    "corner darkness": 0.22,
    "eyebrow y": (-23, -17.5),
    "eyebrow arch": (2.5, 7),
    "eyebrow thickness": (3, 5.2),
    "eyebrow density": (0.35, 0.9),
    "crease height": (2, 4.6),
    "crease depth": (0.15, 0.36),
    "lash length": (5, 8.5),
    "lash lift": (-0.25, 0.3),
    "lash density": (0.9, 1.8),
    "lash line": 0.32,
    "lower lashes": 0.45,
    "has crease": 0.7,
    "hollow": 0,
    "sclera whiteness": 1,
    "iris darkness": 1,
    # The lids. A hood and a fold run from none at 0 to full at 1, so a range below 0 is rarity.
    "hood": 0,
    "epicanthic fold": 0,
    "overhang": 1,
    "caruncle": 3.4,
    "inner wrap": 0.72,
    "outer wrap": 0.9,
    "lids outward": 0,
    "lids downward": 0,
    "corner drop": 1,
    "lid tilt": (0, 1.8),
    "lid skew": (0.05, 0.3),
    # At 40° down the mean shares narrow the opening from 9.7 to 6.4 mm (Read et al., 2006).
    "upper follows": (0.87, 1.13),
    "lower follows": (0.47, 0.67),
    "pivot behind": 0,
    "corners follow": 0.15,
    "crease follows": 0.4,
    # Spectacles
    "lens y": (1, 5),
    "lens height": (15, 20),
    "rim tone": (0.04, 0.3),
    "rim gloss": 0.04,
}

REAL: Ranges = PLAIN | {
    "forehead": (14, 22),
    "socket": (6, 13),
    "brow y": (-19, -13),
    "brow": (2.5, 8),
    "bridge": (0.5, 7),
    "gloss": (0.03, 0.2),
    "mottle": (0.03, 0.1),
    "wrinkles": (0.05, 0.3),
    "socket darkness": (0.1, 0.55),
    "corner darkness": (0.15, 0.55),
    "eyebrow y": (-21, -13),
    "eyebrow thickness": (3, 6),
    "eyebrow density": (0.6, 1.5),
    "crease depth": (0.4, 0.68),
    "lash lift": (-0.45, 0.25),
    "lash density": (1, 2.4),
    "lash line": (0.4, 1.1),
    "sclera whiteness": (0.75, 1.08),
    "iris darkness": (0.4, 1),
    "hood": (-1.5, 1),
    "epicanthic fold": (-2.5, 1.5),
    "overhang": (0.5, 2.5),
    "caruncle": (3.3, 5.3),
    "inner wrap": (0.75, 0.9),
    "outer wrap": (0.95, 1.1),
    # The upper lid rests about 4 mm above the pupil and the lower 5.5 mm below it. Both
    # corners are lower than it is. The opening is as it looks, with the lashes' tail at its
    # outer end, and its place was fitted to one person's webcam crops.
    "lids outward": 0.9,
    "lids downward": 0.75,
    "corner drop": (0.7, 2.7),
    "lid tilt": (-0.4, 1.4),
    "lid skew": (-0.05, 0.25),
    "upper follows": (0.65, 0.95),
    "lower follows": (0.25, 0.5),
    "pivot behind": (1, 3),
    "has crease": 0.92,
    "hollow": (0, 0.6),
    "lower lashes": (0.4, 1.0),
    "lens y": (1, 10),
    "lens height": (12, 20),
    "rim tone": (0.01, 0.2),
    "rim gloss": (0.03, 0.4),
}


@dataclass(frozen=True)
class FaceDraws:
    """Call it with a feature's name, for its value in each frame."""

    people: People
    person: Streams

    def __call__(self, name: str) -> FloatArray:
        span = (REAL if self.people.faces == "real" else PLAIN)[name]
        if isinstance(span, tuple):
            return self.person.uniform(name, span)
        return np.full(len(self.person.indices), span, float)

    def degree_of(self, name: str) -> FloatArray:
        return self(name).clip(0, 1)
