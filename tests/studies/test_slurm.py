"""Against a real Slurm, with one node on loopback, which these tests start."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest

from commands import gazerig, numbers, wait_for
from gazerig.studies.execute.slurm import Cluster
from gazerig.studies.plan.study import Study
from gazerig.synth import InputError


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def ask(*command):
    return subprocess.run(command, capture_output=True, text=True, check=False).stdout.strip()


@pytest.fixture
def slurm(monkeypatch):
    if not all(map(shutil.which, ("slurmctld", "slurmd", "munged"))) or os.geteuid():
        assert not os.environ.get("GAZERIG_TEST_SLURM"), "Slurm is required here"
        pytest.skip("needs root, and Debian's slurmctld, slurmd, slurm-client and munge")
    with ExitStack() as stack:
        home, host = (
            Path(stack.enter_context(tempfile.TemporaryDirectory())),
            socket.gethostname().split(".")[0],
        )
        home.chmod(0o755)
        settings = {
            "ClusterName": "test",
            "SlurmctldHost": f"{host}(127.0.0.1)",
            "SlurmctldPort": free_port(),
            "SlurmdPort": free_port(),
            "CommunicationParameters": "NoCtldInAddrAny,NoInAddrAny",
            "SlurmUser": "root",
            "AuthInfo": f"socket={home}/munge.socket,cred_expire=5",
            "ProctrackType": "proctrack/linuxproc",
            "TaskPlugin": "task/none",
            "SelectType": "select/cons_tres",
            "SelectTypeParameters": "CR_CPU",
            "SlurmdParameters": "config_overrides",
            "SchedulerParameters": "sched_interval=1,batch_sched_delay=0",
            "MpiDefault": "none",
            "KillWait": 1,
            "StateSaveLocation": home / "state",
            "SlurmdSpoolDir": home / "spool",
            **{
                f"Slurm{name}{kind}File": home / f"{name}.{kind}"
                for name in ("ctld", "d")
                for kind in ("Pid", "Log")
            },
            "NodeName": f"{host} NodeAddr=127.0.0.1 CPUs=2",
            "PartitionName": "main Nodes=ALL Default=YES State=UP",
        }
        (home / "slurm.conf").write_text(
            "".join(f"{key}={value}\n" for key, value in settings.items())
        )
        monkeypatch.setenv("SLURM_CONF", str(home / "slurm.conf"))
        subprocess.run(["mungekey", "--create", f"--keyfile={home}/munge.key"], check=True)
        files = [f"--{name}-file={home}/munge.{name}" for name in ("key", "pid", "log", "seed")]
        for command in (
            ["munged", "-F", "-f", f"--socket={home}/munge.socket", *files],
            ["slurmctld", "-D"],
            ["slurmd", "-D"],
        ):
            process = stack.enter_context(
                subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
            )
            stack.callback(process.terminate)
            wait_for((home / "munge.socket").exists, 20)
        wait_for(lambda: ask("sinfo", "--noheader", "--format=%t") == "idle", 60)
        yield
        ask("scancel", "--name=gazerig")


def test_an_array_that_is_preempted_gives_a_local_runs_numbers(slurm, unbroken, tmp_path):
    (study, expected), out, cluster = unbroken, tmp_path / "my results", tmp_path / "cluster.toml"
    command = ["study", study, "--slurm", cluster, "--out", out]
    cluster.write_text('partition = "none"')
    assert "sbatch refused the jobs" in gazerig(*command).output
    cluster.write_text('partition = "main"\ntime = "00:20:00"\n')
    assert "Slurm has 2 runs" in gazerig(*command).output
    job = (out / "runs/a-seed0/slurm-job.txt").read_text()
    assert "TimeLimit=00:20:00" in ask("scontrol", "show", "job", job)
    assert "0 of 2 runs to do; Slurm has 2" in gazerig(*command).output
    assert "holds results for" in gazerig(*command, "--set=train.samples=99").output

    wait_for(lambda: list(out.glob(f"unfinished/{Study.load(study).runs[0].job}.checkpoint")))
    ask("scontrol", "requeue", job)  # as pre-emption does

    def released():  # Slurm would hold a requeued job back for a while
        ask("scontrol", "update", f"job={job}", "StartTime=now")
        return not ask("squeue", "--noheader")

    wait_for(released)
    assert "Restarts=1" in ask("scontrol", "show", "job", job)
    result = gazerig(*command)
    assert (result.exit_code, result.output.partition("\n")[0]) == (0, "0 of 2 runs to do")
    assert numbers(out) == numbers(expected)


@pytest.mark.parametrize(
    ("time", "minutes"), [(90, 90), ("90", 90), ("02:30:00", 150), ("1-12", 2160)]
)
def test_times_are_read_as_slurm_writes_them(time, minutes):
    assert Cluster.parse({"time": time}).time == minutes


@pytest.mark.parametrize("table", [{"time": "2:30"}, {"partition": "a\nrm x"}, {"gpu": 1}])
def test_an_ambiguous_or_unsafe_setting_is_refused(table):
    with pytest.raises(InputError, match=next(iter(table))):
        Cluster.parse(table)
