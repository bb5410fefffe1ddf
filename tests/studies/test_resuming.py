"""Whatever stops a study, the same command ends with the same numbers."""

import random
import resource
import subprocess
import sys
import time

import pytest
import torch

from commands import gazerig, numbers, wait_for
from gazerig.studies.execute import pool
from gazerig.studies.plan.study import Study
from gazerig.studies.store.folder import StudyFolder
from gazerig.train3d.config import Network, Training
from gazerig.train3d.training.loop import train


def start(study, out, **options):
    command = [sys.executable, "-m", "gazerig", "study", study, "--jobs=1", "--out", out]
    return subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, **options
    )


def saved(out):
    return {path: path.stat().st_mtime_ns for path in out.glob("unfinished/*.checkpoint")}


def test_kills_at_random_moments_a_full_disk_and_a_second_command(unbroken, tmp_path):
    (study, expected), rng = unbroken, random.Random(0)
    for _ in range(3):
        before = saved(tmp_path)
        with start(study, tmp_path) as process:
            wait_for(lambda before=before: saved(tmp_path) != before or process.poll() is not None)
            if not before:
                assert "another command" in gazerig("study", study, "--out", tmp_path).output
            time.sleep(rng.uniform(0, 0.5))
            process.kill()
            process.stderr.read()  # it ends only once the worker has gone too
    assert not (tmp_path / "summary.csv").exists()

    before = saved(tmp_path)
    with start(
        study, tmp_path, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (50_000,) * 2)
    ) as process:
        message = process.communicate()[1]
    assert process.returncode
    assert "File too large" in message
    assert "Traceback" not in message
    assert saved(tmp_path) == before

    assert gazerig("study", study, "--jobs=2", "--out", tmp_path).exit_code == 0
    assert numbers(tmp_path) == numbers(expected)
    assert not (tmp_path / "unfinished").exists()


@pytest.mark.parametrize("damage", [None, "cut off", "one bit"])
def test_a_training_carries_on_from_its_checkpoint_or_starts_again_if_that_is_damaged(
    scene, tmp_path, damage
):
    network = Network(eye_px=(16, 8), head_width=16, calibration_parameters=1, dropout=0.2)
    arguments = scene(), network, Training(samples=384, validations=2, validation_samples=1), 0
    path, seen = tmp_path / "checkpoint", []

    def stop(samples):
        if samples == 256:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(*arguments, stop, path)
    content = path.read_bytes()
    damaged = {
        "cut off": content[:5000],
        "one bit": content[:9000] + bytes([content[9000] ^ 1]) + content[9001:],
    }
    path.write_bytes(damaged.get(damage, content))
    resumed, whole = train(*arguments, seen.append, path), train(*arguments)
    assert seen[0] == (64 if damage else 256)
    assert resumed.curve == whole.curve
    torch.testing.assert_close(
        resumed.model.network.state_dict(), whole.model.network.state_dict(), rtol=0, atol=0
    )


def test_each_worker_gets_a_gpu_of_its_own(unbroken, tmp_path, monkeypatch):
    runs = Study.load(unbroken[0], changes={"seeds": 2}).runs
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3,5")
    monkeypatch.setattr("gazerig.train3d.training.hardware.supported_gpus", lambda: [0, 1])
    popen, stand_in = subprocess.Popen, 'read job; echo "$CUDA_VISIBLE_DEVICES"; sleep 0.3; echo {}'
    monkeypatch.setattr(
        subprocess, "Popen", lambda _, **options: popen(["sh", "-c", stand_in], **options)
    )
    jobs, given = {run.name: [run] for run in runs[:2]}, []
    pool.Pool(StudyFolder(tmp_path), jobs, None, pool.usable_gpus(runs)).run(
        lambda _, gpu: given.append(gpu)
    )
    assert sorted(given) == [3, 5]
