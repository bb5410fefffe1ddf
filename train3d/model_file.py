"""`model.safetensors`: the weights, with their settings and what is known of their limits."""

import hashlib
import json
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Self

import torch
from torch import nn

from gazerig.common.errors import InputError
from gazerig.common.tensor_file import Arrays, read_tensors, write_tensors
from gazerig.train3d.config import Network
from gazerig.train3d.finder.network import Finder
from gazerig.train3d.network import GazeNetwork, build_network
from gazerig.train3d.personal.checks import Usual
from gazerig.train3d.sight.familiar import Familiar
from gazerig.train3d.sight.judging import Sight
from gazerig.train3d.sight.viewer import Viewer
from gazerig.train3d.sources.identity import Known

FORMATS = ("gazerig-model-1", "gazerig-model-2", "gazerig-model-3", "gazerig-model-4")
MODEL_NAME = "model.safetensors"
NETWORK, VIEWER, FAMILIAR, FINDER = "", "viewer:", "familiar:", "finder:"
"""Before the arrays' names. A model keeps the viewer that its limits were set with."""


@dataclass(frozen=True)
class Model:
    network: GazeNetwork
    sight: Sight
    usual: Usual
    known: Known = field(default_factory=Known)
    finder: Finder | None = None
    """`gazerig train` gives a model one, from format 4 on. A study does not."""

    def needed_finder(self) -> Finder:
        if not self.finder:
            raise InputError(
                "these frames have no eye points, and this model has no eye finder",
                fix="train a model with gazerig train, or give the points in a dataset's table",
            )
        return self.finder

    @cached_property
    def digest(self) -> str:
        weights = (array.tobytes() for array in _arrays(self.network).values())
        return hashlib.sha256(b"".join(weights)).hexdigest()[:16]

    def save(self, path: Path) -> None:
        arrays = _arrays(self.network)
        if familiar := self.sight.familiar:
            arrays |= {VIEWER + name: each for name, each in _arrays(self.sight.viewer).items()}
            arrays |= {FAMILIAR + name: each for name, each in vars(familiar).items()}
        if self.finder:
            arrays |= {FINDER + name: each for name, each in _arrays(self.finder).items()}
        metadata = {
            "format": FORMATS[-1],
            "network": self.network.config.model_dump_json(),
            "usual": self.usual.model_dump_json(),
            "known": self.known.model_dump_json(),
        }
        write_tensors(path, arrays, metadata)

    @classmethod
    def load(cls, path: str | Path, trust_code: bool = False) -> Self:
        """From a model file, or a folder that holds one. Its own code runs only if trusted."""
        path = model_path(path)
        arrays, metadata = read_tensors(path, "model", FORMATS)
        config = Network.stored(json.loads(metadata["network"]))
        if config.own_code and not trust_code:
            raise InputError(
                f"{path}: needs the code in {' and '.join(config.own_code.values())}; "
                "if you trust that, add --trust-code, or trust_code=True in Python"
            )
        try:
            network = _loaded(build_network(config), _part(arrays, NETWORK))
        except RuntimeError:
            raise InputError(f"{path}: its weights do not fit the network that it names") from None
        if familiar := _part(arrays, FAMILIAR):
            sight = Sight(_loaded(Viewer(), _part(arrays, VIEWER)), Familiar(**familiar))
        else:
            sight = Sight()
        usual = Usual.model_validate_json(metadata.get("usual", "{}"))
        known = Known.model_validate_json(metadata.get("known", "{}"))
        finder = _loaded(Finder(), weights) if (weights := _part(arrays, FINDER)) else None
        return cls(network, sight, usual, known, finder)


def model_path(path: str | Path) -> Path:
    return Path(path, MODEL_NAME) if Path(path).is_dir() else Path(path)


def read_settings(path: str | Path) -> tuple[Network, Known | None]:
    """Without running any code that it names. Format 1 does not say who trained it."""
    _, metadata = read_tensors(model_path(path), "model", FORMATS)
    known = Known.model_validate_json(metadata["known"]) if "known" in metadata else None
    return Network.stored(json.loads(metadata["network"])), known


def _arrays(module: nn.Module) -> Arrays:
    return {name: tensor.cpu().numpy() for name, tensor in module.state_dict().items()}


def _part(arrays: Arrays, prefix: str) -> Arrays:
    own = (name for name in arrays if "".join(name.rpartition(":")[:2]) == prefix)
    return {name.removeprefix(prefix): arrays[name] for name in own}


def _loaded[M: nn.Module](module: M, arrays: Arrays) -> M:
    module.load_state_dict({name: torch.tensor(array) for name, array in arrays.items()})
    return module.eval()
