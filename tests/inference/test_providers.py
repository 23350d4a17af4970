"""CUDA and TensorRT, against stand-ins: nothing here needs a GPU, or shows one working."""

import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnxruntime.quantization.CalTableFlatBuffers.TrtTable import TrtTable
from PIL import Image

from inference import CrossfixError, Locator, gpus, runtimes
from inference.providers import NAMES, Choice
from inference.runtimes import OnnxRuntime, TensorRtRuntime, graph_of
from inference.weights import CALIBRATION_FILE, find_weights
from tests.crossfix.running import run
from tests.inference.gpus import pretend_gpu, strict_device
from tests.making import noise


@pytest.fixture
def weights():
    return find_weights()


@pytest.fixture(autouse=True)
def _own_runtimes(monkeypatch):
    monkeypatch.setattr(runtimes, "_runtime", runtimes._runtime.__wrapped__)
    monkeypatch.setenv("CROSSFIX_TENSORRT_SIZES", "28x42")


@pytest.fixture
def gpu(monkeypatch, weights):
    return pretend_gpu(monkeypatch, graph_of(weights))


@pytest.mark.parametrize("runtime", ["onnx", "torch"])
@pytest.mark.parametrize("provider", ["cuda", "tensorrt"])
def test_a_provider_that_is_not_there_is_an_error(demo, monkeypatch, runtime, provider):
    monkeypatch.setenv("CROSSFIX_RUNTIME", runtime)
    monkeypatch.setenv("CROSSFIX_PROVIDER", provider)
    with pytest.raises(CrossfixError, match=f"{provider} cannot be used"):
        Locator(demo.map)


@pytest.mark.parametrize("provider", ["cuda", "tensorrt"])
def test_one_that_is_left_out_with_a_warning_is_an_error_too(gpu, weights, monkeypatch, provider):
    gpu.loads.remove(NAMES[provider])
    monkeypatch.setenv("CROSSFIX_PROVIDER", provider)
    with pytest.raises(CrossfixError, match=f"{provider} cannot be used: its libraries"):
        runtimes.load_runtime(weights)
    assert not any(each.may_fall_back for each in gpu.sessions)


def test_with_no_choice_the_provider_is_reported_as_it_is(gpu, weights, caplog):
    assert OnnxRuntime(weights).provider == "cuda"
    gpu.loads.remove(NAMES["cuda"])
    assert OnnxRuntime(weights).provider == "cpu"
    assert "Running on the CPU" in caplog.text


def test_tensorrt_runs_its_fixed_sizes_and_leaves_others_to_cuda(gpu, weights):
    runtime = TensorRtRuntime(weights, Choice("tensorrt", "fp16"))
    cuda, engine = gpu.sessions
    options = engine.asked[NAMES["tensorrt"]]
    assert (options["trt_fp16_enable"], options["trt_int8_enable"]) == ("True", "False")
    assert {options[f"trt_profile_{end}_shapes"] for end in ("min", "opt", "max")} == {
        "rgb:1x28x42x3"
    }
    for size in [(42, 28)] * 5 + [(28, 28)]:
        runtime.encode(noise(*size))
    # Each has had a warm-up, and CUDA has checked the engine's first three answers.
    assert (len(engine.batches), len(cuda.batches)) == (1 + 5, 1 + 3 + 1)
    assert runtime.key != OnnxRuntime(weights).key


def test_an_engine_that_spoils_the_features_is_never_believed(gpu, weights):
    gpu.spoils = True
    runtime = TensorRtRuntime(weights, Choice("tensorrt", "fp16"))
    for _ in range(5):
        with pytest.raises(CrossfixError, match="spoils the features"):
            runtime.encode(noise(42, 28))


def test_int8_needs_a_table_which_calibrate_makes(gpu, weights, demo, tmp_path, monkeypatch):
    with pytest.raises(CrossfixError, match="crossfix calibrate"):
        TensorRtRuntime(weights, Choice("tensorrt", "int8"))
    monkeypatch.undo()
    (tmp_path / "site" / "photos").mkdir(parents=True)
    shutil.copy(demo.map, tmp_path / "site")
    shutil.copy(demo.photos()[0], tmp_path / "site" / "photos")
    assert "on 2 pictures" in run("calibrate", tmp_path / "site", "--out", tmp_path / "m").stdout
    table = TrtTable.GetRootAs((tmp_path / "m" / CALIBRATION_FILE).read_bytes())
    rows = (table.Dict(index) for index in range(table.DictLength()))
    ranges = {row.Key().decode(): float(row.Value()) for row in rows}
    products = [
        each for each in onnx.load(graph_of(weights)).graph.node if each.op_type == "MatMul"
    ]
    assert all(0 < ranges[each.output[0]] < np.inf for each in products)

    gpu = pretend_gpu(monkeypatch, graph_of(weights))
    monkeypatch.setenv("CROSSFIX_TENSORRT_SIZES", "28x42")
    for precision in ("fp16", "int8"):
        TensorRtRuntime(find_weights(tmp_path / "m"), Choice("tensorrt", precision))
    half, whole = (each.asked[NAMES["tensorrt"]] for each in gpu.sessions[1::2])
    assert Path(whole["trt_engine_cache_path"], whole["trt_int8_calibration_table_name"]).exists()
    assert half["trt_engine_cache_path"] != whole["trt_engine_cache_path"]


def test_the_search_keeps_its_arrays_on_the_device_and_gives_the_same_scores():
    assert gpus.agrees_with_cpu(strict_device())


def test_out_of_memory_a_photo_gets_smaller_batches_and_then_5001(gpu, demo, tmp_path):
    photo, corner = demo.photos("panorama")[0], tmp_path / "corner.png"
    Image.fromarray(noise(200, 200)).save(corner)
    with Locator(corner, metres_per_pixel=0.2) as locator:
        gpu.most_batch = 2
        assert locator.locate(photo).candidates
        batches = gpu.sessions[0].batches
        assert (batches.count(4), batches.count(2), locator.runtime.batch) == (1, 2, 2)
        gpu.most_batch = 0
        assert locator.locate(photo).error.code == 5001
        gpu.most_batch = 1
        assert locator.locate(photo).candidates
