"""How eyes move: fixations with drift, saccades, pursuit, blinks and a wandering pupil.

Everything is a function of time, so another frame rate samples the very same movements. A person
goes through turns. Each starts with a move to the scene's next target, and rests there until the
next turn starts.
"""

import math
from dataclasses import replace
from functools import lru_cache

import numpy as np
import pandas as pd
from scipy.special import betainc

from gazerig.common.errors import InputError
from gazerig.geometry import angle_between_deg
from gazerig.geometry.normalisation import MEAN_INTEROCULAR_MM
from gazerig.geometry.vectors import FloatArray, norm, unit
from gazerig.synth.people.heads import moving_head
from gazerig.synth.people.looking import draw_looking, turned_aside
from gazerig.synth.people.trace import CLOSURE, EVENT, PUPIL, TARGET, Trace
from gazerig.synth.scene import Scene
from gazerig.synth.streams import IndexArray, Split, Streams

SACCADE_S, SACCADE_S_PER_DEG = 0.021, 0.0027
"""The main sequence: a saccade's duration grows with its amplitude (Baloh et al., 1975)."""
SACCADE_SHAPE = 2.0
"""Of the beta curve that its speed follows. The peak is then 1.5 times the mean."""
SACCADE_ROOM_S = 0.1
FIXATION_S, FIXATION_LOG_SD = 0.25, 0.4
PURSUIT_CHANCE, PURSUIT_S, PURSUIT_DEG_PER_S = 0.12, (0.6, 1.5), (3, 30)
BLINK_CHANCE, CLOSING_S, SHUT_S, OPENING_S = 0.15, 0.08, 0.04, 0.18
BLINK_S = CLOSING_S + SHUT_S + OPENING_S
DRIFT_SD_DEG, DRIFT_HZ = 0.05, (0.3, 4)
PUPIL_HZ = (0.01, 0.15)
LONGEST_S = 10**6
PERSON_RECORDINGS = 2**34
"""Each person's turns are numbered apart, past any recording that a scene can have."""


def natural_trace(scene: Scene, recording: Streams, time_s: FloatArray) -> Trace:
    """`recording` has each frame's person."""
    parts = []
    for person in np.unique(recording.indices):
        rows = np.flatnonzero(recording.indices == person)
        own = replace(recording, indices=recording.indices[rows])
        parts.append(_gaze(scene, own, time_s[rows]).set_index(rows))
    table, pupil = pd.concat(parts).sort_index(), scene.people.pupil_diameter_mm
    table[PUPIL] = pupil.mean + pupil.sd * recording.wander("pupil", time_s, PUPIL_HZ, 1)[:, 0]
    return Trace(table)


def _gaze(scene: Scene, recording: Streams, time_s: FloatArray) -> pd.DataFrame:
    """For one person."""
    if time_s.max() > LONGEST_S:
        raise InputError(
            f"sequence.frame_rate_hz: a sequence lasts at most {LONGEST_S:,} s; raise it"
        )
    number = recording.recording + PERSON_RECORDINGS * (int(recording.indices[0]) + 1)
    horizon = 2 ** math.ceil(math.log2(time_s.max() / (SACCADE_ROOM_S + FIXATION_S / 2) + 4))
    starts_s = _starts_s(recording.seed, recording.split, number, horizon)
    # The first turn's move is over before the first frame.
    first_s = _room_s(replace(recording, indices=np.zeros(1, np.int64), recording=number))
    time_s = time_s + first_s
    turn = np.searchsorted(starts_s, time_s, side="right") - 1
    turns, into_s = replace(recording, indices=turn, recording=number), time_s - starts_s[turn]

    def aim_mm(which: IndexArray) -> tuple[FloatArray, FloatArray]:
        head = moving_head(scene, recording, starts_s[which] - first_s, MEAN_INTEROCULAR_MM)
        eyes_mm, streams = head.position_mm[:, None], replace(turns, indices=which)
        return draw_looking(scene, streams, recording, head, eyes_mm).target_mm[:, 0], eyes_mm[:, 0]

    (from_mm, _), (to_mm, eye_mm) = aim_mm(np.maximum(turn - 1, 0)), aim_mm(turn)
    amplitude_deg, room_s = angle_between_deg(from_mm - eye_mm, to_mm - eye_mm), _room_s(turns)
    slowest, fastest = PURSUIT_DEG_PER_S
    pursues = (room_s > SACCADE_ROOM_S) & (amplitude_deg < fastest * room_s)
    saccade_s = SACCADE_S + SACCADE_S_PER_DEG * amplitude_deg
    moving_s = np.where(pursues, np.minimum(room_s, amplitude_deg / slowest), saccade_s)
    share = np.clip(into_s / np.maximum(moving_s, 1e-9), 0, 1)
    share = np.where(pursues, share, betainc(SACCADE_SHAPE, SACCADE_SHAPE, share))
    gaze_mm = _between(from_mm - eye_mm, to_mm - eye_mm, share)
    drift_deg = DRIFT_SD_DEG * recording.wander("drift", time_s, DRIFT_HZ, 2)

    blink_s = into_s - (starts_s[turn + 1] - starts_s[turn] - BLINK_S - FIXATION_S / 2)
    stages_s = np.cumsum([0, CLOSING_S, SHUT_S, OPENING_S])
    closure = betainc(2, 2, np.interp(blink_s, stages_s, [0, 1, 1, 0])) * _blinks(turns)
    is_moving = (into_s < moving_s) & (amplitude_deg > DRIFT_SD_DEG)
    moves = [closure > 0, is_moving & pursues, is_moving]
    table = pd.DataFrame(eye_mm + turned_aside(gaze_mm, drift_deg), columns=TARGET)
    events = np.select(moves, ["blink", "pursuit", "saccade"], "fixation")
    return table.assign(**{CLOSURE: closure, EVENT: events})


def _room_s(turns: Streams) -> FloatArray:
    """The time that a turn sets aside for its move."""
    pursues = turns.uniform("pursues") < PURSUIT_CHANCE
    return np.where(pursues, turns.uniform("pursuit", PURSUIT_S), SACCADE_ROOM_S)


def _blinks(turns: Streams) -> np.ndarray:
    return turns.uniform("blinks") < BLINK_CHANCE


@lru_cache(maxsize=8)
def _starts_s(seed: int, split: Split, number: int, count: int) -> FloatArray:
    turns = Streams(seed, split, np.arange(count), number)
    resting_s = FIXATION_S * np.exp(FIXATION_LOG_SD * turns.normal("fixation time"))
    resting_s = np.maximum(resting_s, FIXATION_S / 2) + (BLINK_S + FIXATION_S / 2) * _blinks(turns)
    return np.cumsum([0, *(_room_s(turns) + resting_s)])


def _between(start_mm: FloatArray, end_mm: FloatArray, share: FloatArray) -> FloatArray:
    """Evenly in angle and in vergence."""
    angle = np.radians(angle_between_deg(start_mm, end_mm))[:, None] + 1e-9
    gone, left = share[:, None], 1 - share[:, None]
    direction = unit(np.sin(left * angle) * unit(start_mm) + np.sin(gone * angle) * unit(end_mm))
    return direction / (left / norm(start_mm)[:, None] + gone / norm(end_mm)[:, None])
