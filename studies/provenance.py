"""What made a result, besides its settings: digests of data and code, by what a user calls them."""

from pathlib import PurePath

from gazerig.implicit.config import Viewing
from gazerig.implicit.library import file_digests
from gazerig.studies.run import Run
from gazerig.synth.digests import digest_of, remembered
from gazerig.synth.scene import Scene
from gazerig.synth.settings import differences
from gazerig.synth.source_files import code_digests
from gazerig.train3d.config import Network
from gazerig.train3d.own_code import traced
from gazerig.train3d.recorded.opening import open_dataset
from gazerig.train3d.recorded.selection import Recorded

Digests = dict[str, str]
JOB = "gazerig.studies.job"
"""What this imports decides a run's numbers. The report and the commands are not among it."""


def digests_for(
    data: Scene | Recorded,
    network: Network,
    test_data: dict[str, Scene | Recorded],
    viewing: Viewing | None,
) -> dict[str, Digests]:
    """The fields of a `Run` that hold digests."""
    tested = {
        f"{name} {key}": digest
        for name, each in test_data.items()
        for key, digest in _of_data(each).items()
    }
    return {
        "files": training_digests(data, network),
        "test_files": tested | (file_digests(viewing) if viewing else {}),
        "code": code_digests(JOB),
    }


def training_digests(data: Scene | Recorded, network: Network) -> Digests:
    return _of_data(data) | _of_network(network)


def changed_since(run: Run) -> str | None:
    """What is no longer as it was when the run was planned."""
    now = digests_for(run.data, run.network, run.test_data, run.viewing)
    return what_changed(run, run.model_copy(update=now))


def what_changed(old: Run, new: Run) -> str | None:
    changed = [
        *(f"the {name}" for name in differences(old.files, new.files)),
        *(f"the {name}" for name in differences(old.test_files, new.test_files)),
        *(f"gazerig's own code in {name}/" for name in differences(old.code, new.code)),
    ]
    return changed[0] if changed else None


def _of_data(data: Scene | Recorded) -> Digests:
    if isinstance(data, Scene):
        return data.file_digests()
    # Who is in the other datasets decides who may train from this one.
    others = {f"dataset {PurePath(f).name}": open_dataset(f).digest for f in data.tested_on}
    return {"dataset": open_dataset(data.folder).digest} | others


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
