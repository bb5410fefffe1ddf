import tracemalloc

import pytest
import torch
from torch.testing import assert_close

from gazerig.train3d.config import Network, Training
from gazerig.train3d.network import GazeNetwork
from gazerig.train3d.sources.order import prefetched
from gazerig.train3d.sources.scene_frames import SceneSource
from gazerig.train3d.training import loop
from gazerig.train3d.training.hardware import speed_up

TINY = Network(eye_px=(16, 8), eye_interocular_px=30, face_px=(16, 8), head_width=16)


def batches(scene, **settings):
    source = SceneSource(scene, TINY.crop_sizes)
    return source.training(Training(**settings), 0, False).batches(0)


def test_exactly_the_samples_asked_for_are_seen_and_people_are_mixed(scene):
    seen = list(prefetched(batches(scene({"people.frames_each": 100}), samples=10_001)))
    assert sum(len(batch.person) for batch in seen) == 10_001
    assert min(len(batch.person.unique()) for batch in seen) > 30


def test_iris_labels_stay_on_a_fixed_one_percent_while_jitter_is_new(scene):
    seen = list(batches(scene(), samples=20_000, people=10_000, iris_fraction=0.01, jitter=0.04))
    person, iris_px = (
        torch.cat([getattr(b, name) for b in seen]) for name in ("person", "iris_px")
    )
    labelled = iris_px.isfinite().all(dim=2).all(dim=1)
    people, times = person[labelled].unique(return_counts=True)
    assert 70 < len(people) < 130
    assert (times == 2).all()
    first, second = iris_px[person == people[0]]
    assert (first != second).all()


def test_memory_does_not_grow_with_the_samples(scene):
    def peak_bytes(samples):
        tracemalloc.start()
        next(batches(scene(), samples=samples))
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    assert peak_bytes(10**9) < 1.1 * peak_bytes(10**5)


def test_a_seed_fixes_the_weights_and_personal_parameters_learn(scene):
    config = Training(samples=256, validations=1, validation_samples=8)
    personal = TINY.model_validate(TINY.table() | {"calibration_parameters": 2})
    first, again, other = (
        loop.train(scene(), personal, config, seed).model.network for seed in (0, 0, 1)
    )
    assert_close(first.state_dict(), again.state_dict(), rtol=0, atol=0)
    assert (first.mean_calibration != other.mean_calibration).all()


def test_the_weights_that_validate_best_are_kept(scene, monkeypatch):
    scores, snapshots = iter([3.0, 1.0, 2.0]), []

    def validate(network, data):
        assert next(data.validation()).test.source.split == "validation"
        snapshots.append(network.gaze_head[0].weight.clone())
        return next(scores)

    monkeypatch.setattr(loop, "validation_miss_mm", validate)
    trained = loop.train(scene(), TINY, Training(samples=384, validations=3))
    assert [torch.equal(trained.model.network.gaze_head[0].weight, s) for s in snapshots] == [
        False,
        True,
        False,
    ]


@pytest.mark.parametrize(("face_px", "is_safe"), [((48, 12), True), ((8, 8), False)])
def test_bfloat16_is_not_used_where_its_gradients_are_wrong(face_px, is_safe):
    network = GazeNetwork(Network(face_px=face_px))
    speed_up(network, Training(precision="bfloat16"), torch.device("cpu"))
    assert network.trains_in_bfloat16 == is_safe
