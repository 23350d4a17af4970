"""Which hardware runs the network: what was asked for, and ONNX Runtime sessions that honour it."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from localization.cores import thread_limit
from localization.errors import BadOption, ModelUnavailable, ProviderUnavailable

NAMES = {
    "cpu": "CPUExecutionProvider",
    "cuda": "CUDAExecutionProvider",
    "tensorrt": "TensorrtExecutionProvider",
}
PRECISIONS = ("fp32", "fp16", "int8")
_HINTS = {
    "cpu": "Install the package's cpu extra.",
    "cuda": "It needs onnxruntime-gpu, an NVIDIA driver, and the CUDA and cuDNN that it was built "
    "for. Or choose the provider cpu.",
    "tensorrt": "It needs all that cuda does, and TensorRT's libraries. Or choose cuda.",
}


@dataclass(frozen=True)
class Choice:
    provider: str = "auto"
    """`auto` takes CUDA if it loads, and else the CPU."""
    precision: str = "fp32"
    exact: bool = False
    """Whether the precision was asked for, and so holds for photos from the air too."""

    @classmethod
    def from_environment(cls) -> "Choice":
        provider = os.environ.get("CROSSFIX_PROVIDER", "").lower() or "auto"
        usual = "fp16" if provider == "tensorrt" else "fp32"
        asked = os.environ.get("CROSSFIX_PRECISION", "").lower()
        return cls(provider, asked or usual, bool(asked))

    def __post_init__(self) -> None:
        if self.provider not in ("auto", *NAMES):
            raise BadOption(f"{self.provider!r} is no provider.", f"Use auto, {', '.join(NAMES)}.")
        if self.precision not in (PRECISIONS if self.provider == "tensorrt" else PRECISIONS[:1]):
            raise BadOption(
                f"The provider {self.provider} has no precision {self.precision!r}.",
                "All have fp32, and tensorrt also fp16 and int8. `crossfix export` makes the rest.",
            )


def unavailable(provider: str, cause: str) -> ProviderUnavailable:
    return ProviderUnavailable(
        f"The provider {provider} cannot be used: {cause}.", _HINTS[provider]
    )


def is_offered(provider: str) -> bool:
    import onnxruntime

    return NAMES[provider] in onnxruntime.get_available_providers()


def open_session(
    model: Path, provider: str, warm_up: dict[str, Any], options: dict[str, str] | None = None
) -> Any:
    """A session that has run once on that provider, and will not move to another."""
    import onnxruntime

    if not is_offered(provider):
        raise unavailable(provider, "this build of ONNX Runtime lacks it")
    settings = onnxruntime.SessionOptions()
    # It ignores the usual limit, and several processes would then each take every core.
    settings.intra_op_num_threads = thread_limit() or 0
    # Idle threads would spin on the cores that the search and the server need.
    settings.add_session_config_entry("session.intra_op.allow_spinning", "0")
    if provider == "cpu":
        # It warns of each fp16 step that it must run in fp32.
        settings.log_severity_level = 3
        try:
            return onnxruntime.InferenceSession(model, settings, [NAMES["cpu"]])
        except Exception as error:  # Its errors have no common base.
            raise ModelUnavailable(
                f"{model} is damaged, or too new for this ONNX Runtime.",
                "Copy the model's folder whole. In the cache, remove the file.",
            ) from error
    # Its default search for the best convolution is repeated for every new shape.
    cuda = (NAMES["cuda"], {"cudnn_conv_algo_search": "HEURISTIC"})
    wanted = [cuda] if provider == "cuda" else [(NAMES[provider], options or {}), cuda]
    try:
        session = onnxruntime.InferenceSession(model, settings, wanted, enable_fallback=False)
        session.disable_fallback()
        # A provider whose libraries are missing is left out with only a warning.
        if session.get_providers()[0] == NAMES[provider]:
            session.run(None, warm_up)
    except Exception as error:
        raise unavailable(provider, " ".join(str(error).split())[-300:]) from error
    if session.get_providers()[0] != NAMES[provider]:
        raise unavailable(provider, "its libraries did not load")
    return session
