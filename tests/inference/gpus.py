"""Stand-ins for a GPU. They show what Crossfix asks of one, not what a real one does."""

from types import SimpleNamespace

import numpy as np
import onnxruntime

from inference.providers import NAMES
from localization.devices import Device


class OnDevice(np.ndarray):
    """Like CuPy's arrays, these refuse to mix with NumPy's."""

    def __array_ufunc__(self, ufunc, method, *inputs, **options):
        return on_device(getattr(ufunc, method))(*inputs, **options)


def on_device(function):
    def call(*arguments, **options):
        flat = [each for one in arguments for each in (one if type(one) is list else [one])]
        assert not any(type(each) is np.ndarray for each in flat), "a host array on the device"
        plain = [np.asarray(each) if type(each) is OnDevice else each for each in arguments]
        made = function(*plain, **options)
        if isinstance(made, tuple):
            return tuple(each.view(OnDevice) for each in made)
        return np.asarray(made).view(OnDevice)

    return call


def strict_device():
    def to_host(array):
        assert type(array) is OnDevice
        return np.asarray(array)

    names = ("arange", "stack", "concatenate", "flatnonzero", "divmod", "bincount")
    xp = SimpleNamespace(**{name: on_device(getattr(np, name)) for name in names})
    xp.asarray = lambda array: np.asarray(array).view(OnDevice)
    as_strided = on_device(np.lib.stride_tricks.as_strided)
    xp.lib = SimpleNamespace(stride_tricks=SimpleNamespace(as_strided=as_strided))
    return Device("Stand-in", xp, to_host)


def pretend_gpu(monkeypatch, graph):
    """ONNX Runtime then offers every provider, and runs each on the CPU."""
    real = onnxruntime.InferenceSession(graph, providers=[NAMES["cpu"]])
    gpu = SimpleNamespace(sessions=[], loads=set(NAMES.values()), most_batch=9, spoils=False)

    class Session:
        def __init__(self, model, settings, providers, enable_fallback=True):
            self.asked = dict(each if type(each) is tuple else (each, {}) for each in providers)
            self.may_fall_back, self.batches = enable_fallback, []
            gpu.sessions.append(self)

        def disable_fallback(self):
            self.may_fall_back = False

        def get_providers(self):
            return [name for name in self.asked if name in gpu.loads] + [NAMES["cpu"]]

        def run(self, outputs, inputs):
            self.batches.append(len(inputs["rgb"]))
            if len(inputs["rgb"]) > gpu.most_batch:
                raise RuntimeError("Failed to allocate memory for requested buffer of size 1024")
            (tokens,) = real.run(outputs, inputs)
            return [tokens[:, ::-1] if gpu.spoils and NAMES["tensorrt"] in self.asked else tokens]

    monkeypatch.setattr(onnxruntime, "InferenceSession", Session)
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: list(NAMES.values()))
    monkeypatch.setattr("inference.gpus.open_gpu", strict_device)
    return gpu
