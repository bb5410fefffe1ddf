"""Each person's tones, in infrared or in visible light."""

from functools import partial
from typing import NamedTuple

import numpy as np

from gazerig.geometry.vectors import FloatArray
from gazerig.synth.people.faces import FaceDraws
from gazerig.synth.scene import Scene
from gazerig.synth.scene.population import People
from gazerig.synth.streams import Streams

# Each person lies somewhere along each of these runs of RGB colours.
SKIN = [(0.93, 0.75, 0.66), (0.84, 0.63, 0.49), (0.63, 0.43, 0.3), (0.34, 0.22, 0.16)]
IRIS = [(0.42, 0.55, 0.68), (0.42, 0.48, 0.33), (0.46, 0.3, 0.14), (0.2, 0.11, 0.07)]
HAIR = [(0.42, 0.3, 0.18), (0.2, 0.13, 0.08), (0.07, 0.05, 0.05)]
FLESH = (0.86, 0.5, 0.48)
DARK_PUPIL = 0.05
SCLERA = (0.93, 0.89, 0.85)


class Tones(NamedTuple):
    """Reflectances of shape (frames, 3). In infrared the three are the same."""

    skin: FloatArray
    flesh: FloatArray
    hair: FloatArray
    sclera: FloatArray
    iris: FloatArray
    pupil: FloatArray
    background: FloatArray


def draw_tones(scene: Scene, person: Streams) -> Tones:
    """The colours above are as a camera shows them, so its mean tone curve is undone."""
    tones = (
        _infrared(person) if scene.rig.spectrum == "infrared" else _visible(person, scene.people)
    )
    power = 1 + sum(scene.rig.tone_curve) / 2
    return Tones(*(tone**power + np.zeros(3) for tone in tones))


def _infrared(person: Streams) -> Tones:
    """Melanin hardly absorbs here: all skin is bright, and every iris mid-grey."""
    draw = partial(person.uniform, shape=(1,))
    skin = draw("skin tone", (0.68, 0.86))
    return Tones(
        skin=skin,
        flesh=skin * draw("flesh tone", (0.88, 1.0)),
        hair=draw("hair tone", (0.08, 0.3)),
        sclera=draw("sclera tone", (0.6, 0.68)),
        iris=draw("iris tone", (0.33, 0.5)),
        pupil=np.full_like(skin, DARK_PUPIL),
        background=draw("background", (0.02, 0.1)),
    )


def _visible(person: Streams, people: People) -> Tones:
    melanin, draw = person.uniform("melanin"), FaceDraws(people, person)

    def along(colours: list[tuple[float, float, float]], place: FloatArray) -> FloatArray:
        stops = np.linspace(0, 1, len(colours))
        return np.stack([np.interp(place, stops, each) for each in np.array(colours).T], axis=-1)

    def at_least_as_dark(purpose: str) -> FloatArray:
        return 1 - (1 - 0.8 * melanin) * person.uniform(purpose)

    skin = along(SKIN, melanin)
    return Tones(
        skin=skin,
        flesh=0.6 * skin + 0.4 * np.array(FLESH),
        hair=along(HAIR, at_least_as_dark("hair colour")),
        sclera=SCLERA
        * person.uniform("sclera tone", (0.88, 1.0), (1,))
        * draw("sclera whiteness")[:, None],
        iris=along(IRIS, at_least_as_dark("iris colour")) * draw("iris darkness")[:, None],
        pupil=np.full_like(skin, DARK_PUPIL),
        background=person.uniform("background", (0.15, 0.5), (1,)),
    )
