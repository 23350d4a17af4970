"""The network's file."""

import json
from dataclasses import asdict
from pathlib import Path

from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save

from inference.ciper.network import Ciper, Shape
from inference.trunk import Trunk
from localization.errors import ModelUnavailable
from localization.folders import replacing, sha256_of


def save_network(network: Ciper, path: Path) -> str:
    """Returns the file's SHA-256."""
    tensors = {name: each.cpu().contiguous() for name, each in network.state_dict().items()}
    with replacing(path) as scratch:
        scratch.write_bytes(save(tensors, {"shape": json.dumps(asdict(network.shape))}))
    return sha256_of(path)


def read_network(path: Path, trunk: Trunk, sha256: str) -> Ciper:
    try:
        if sha256_of(path) != sha256:
            raise ValueError("another checksum")
        with safe_open(path, "pt") as file:
            network = Ciper(trunk, Shape(**json.loads(file.metadata()["shape"])))
        network.load_state_dict(load_file(path))
    except (SafetensorError, OSError, KeyError, TypeError, ValueError, RuntimeError) as error:
        raise ModelUnavailable(
            f"{path} is missing or damaged, or belongs to another model.",
            "Copy the model's folder whole.",
        ) from error
    return network.eval()
