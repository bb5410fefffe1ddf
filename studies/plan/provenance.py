"""What made a result, besides its settings: digests of data and code, by what a user calls them."""

from gazerig.common.digests import digest_of, remembered
from gazerig.common.own_code import load_traced, traced
from gazerig.common.settings import differences
from gazerig.common.source_files import code_digests
from gazerig.implicit.config import Viewing
from gazerig.implicit.library import file_digests
from gazerig.studies.plan.run import Data, Run
from gazerig.trackers.config import TrackerKind
from gazerig.train3d.config import Network

Digests = dict[str, str]
JOB = "gazerig.studies.execute.job"
"""What this imports decides a run's numbers. The report and the commands are not among it."""
ANALYSIS = ("gazerig.studies.metrics", "gazerig.studies.statistics")
"""Planning imports these for their names. A new metric leaves stored runs as they are."""


def digests_for(
    data: Data,
    network: Network,
    tracker: TrackerKind,
    test_data: dict[str, Data],
    viewing: Viewing | None,
) -> dict[str, Digests]:
    """The fields of a `Run` that hold digests."""
    tested = {
        f"{name} {key}": digest
        for name, each in test_data.items()
        for key, digest in each.file_digests().items()
    }
    return {
        "files": training_digests(data, network) | _of_tracker(tracker),
        "test_files": tested | (file_digests(viewing) if viewing else {}),
        "code": code_digests(JOB, ANALYSIS),
    }


def training_digests(data: Data, network: Network) -> Digests:
    return data.file_digests() | _of_network(network)


def changed_since(run: Run) -> str | None:
    """What is no longer as it was when the run was planned."""
    now = digests_for(run.data, run.network, run.tracker, run.test_data, run.viewing)
    return what_changed(run, run.model_copy(update=now))


def what_changed(old: Run, new: Run) -> str | None:
    changed = [
        *(f"the {name}" for name in differences(old.files, new.files)),
        *(f"the {name}" for name in differences(old.test_files, new.test_files)),
        *(f"gazerig's own code in {name}/" for name in differences(old.code, new.code)),
    ]
    return changed[0] if changed else None


@remembered()
def _of_tracker(tracker: TrackerKind) -> Digests:
    if tracker.model:
        from gazerig.train3d.model_file import model_path

        return {"tracker.model": digest_of(model_path(tracker.model).read_bytes())}
    return {
        f"code of {name}" if name == key else name: digest
        for key, path in tracker.own_code.items()
        for name, digest in load_traced(key, path)[1].items()
    }


@remembered()
def _of_network(network: Network) -> Digests:
    """The layers too, which show a change in anything else that the code reads."""
    if not network.own_code:
        return {}
    from gazerig.train3d.network import build_network

    built, digests = traced(network.own_code, lambda: build_network(network))
    kinds = [type(layer).__name__ for layer in built.modules()]
    shapes = [tuple(weights.shape) for weights in built.parameters()]
    return digests | {"shape of the network": digest_of(f"{kinds} {shapes}")}
