"""`model.safetensors`: the weights, with the network's settings and a format version."""

from pathlib import Path

from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save

from gazerig.synth import InputError
from gazerig.synth.folders import write_whole
from gazerig.train3d.config import Network
from gazerig.train3d.network import GazeNetwork, build_network

FORMAT = "gazerig-model-1"
MODEL_NAME = "model.safetensors"


def save_model(network: GazeNetwork, path: Path) -> None:
    weights = {name: tensor.cpu().contiguous() for name, tensor in network.state_dict().items()}
    metadata = {"format": FORMAT, "network": network.config.model_dump_json()}
    write_whole(path, save(weights, metadata))


def load_model(path: str | Path, trust_code: bool = False) -> GazeNetwork:
    """From a model file, or a folder that holds one. It runs no code of its own unless trusted."""
    path = Path(path, MODEL_NAME) if Path(path).is_dir() else path
    try:
        with safe_open(path, "pt") as file:
            metadata = file.metadata() or {}
    except (OSError, SafetensorError) as error:
        raise InputError(f"{path}: not a readable model file ({error})") from None
    if metadata.get("format") != FORMAT:
        raise InputError(f"{path}: not a {FORMAT} file; if a newer gazerig wrote it, upgrade")
    config = Network.model_validate_json(metadata["network"])
    if config.own_code and not trust_code:
        raise InputError(
            f"{path}: needs the code in {' and '.join(config.own_code.values())}; "
            "if you trust that, add --trust-code, or trust_code=True in Python"
        )
    network = build_network(config)
    try:
        network.load_state_dict(load_file(path))
    except RuntimeError:
        raise InputError(f"{path}: its weights do not fit the network that it names") from None
    return network.eval()
