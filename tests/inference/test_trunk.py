import json
import shutil

import numpy as np
import pytest
import torch

from inference import CrossfixError, Locator
from inference.runtimes import OnnxRuntime, TorchRuntime
from inference.trunk import load_trunk
from inference.weights import find_weights
from tests.making import noise


@pytest.fixture(scope="module")
def weights():
    return find_weights()


@pytest.mark.parametrize("size", [(224, 224), (126, 70)])
def test_the_trunk_gives_the_published_models_output(weights, tmp_path, size):
    # Here, or every test process would spend seconds on it.
    from transformers import Dinov2Config, Dinov2Model

    config = Dinov2Config(hidden_size=384, num_attention_heads=6, image_size=518, patch_size=14)
    (tmp_path / "config.json").write_text(json.dumps(config.to_dict()))
    (tmp_path / "model.safetensors").symlink_to(weights.path)
    rgb = torch.from_numpy(noise(*size)[None])
    scaled = (rgb / 255 - torch.tensor([0.485, 0.456, 0.406])) / torch.tensor([0.229, 0.224, 0.225])
    with torch.inference_mode():
        published = Dinov2Model.from_pretrained(tmp_path)(scaled.permute(0, 3, 1, 2))
        ours = load_trunk(weights.path)(rgb)
    torch.testing.assert_close(ours, published.last_hidden_state, atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("size", [(14, 14), (252, 196), (700, 112)])
def test_onnx_runtime_and_torch_give_the_same_features(weights, size):
    onnx, plain = (kind(weights).encode(noise(*size)) for kind in (OnnxRuntime, TorchRuntime))
    np.testing.assert_allclose(onnx, plain, atol=5e-3)


@pytest.mark.thorough
def test_torch_and_a_model_folder_give_the_same_pose(demo, locator, weights, tmp_path, monkeypatch):
    shutil.copy(weights.path, tmp_path)
    monkeypatch.setenv("CROSSFIX_RUNTIME", "torch")
    monkeypatch.setenv("CROSSFIX_CACHE", str(tmp_path / "empty"))
    photo = demo.photos("drone")[1]
    with Locator(demo.map, model=tmp_path) as offline:
        assert isinstance(offline.runtime, TorchRuntime)
        pose = offline.locate(photo).to_json()["candidates"][0]["pose_3dof"]
    assert not (tmp_path / "empty" / "models").exists()
    monkeypatch.undo()
    assert pose == pytest.approx(
        locator.locate(photo).to_json()["candidates"][0]["pose_3dof"], abs=0.1
    )


def test_a_damaged_model_is_named(demo, tmp_path):
    (tmp_path / "model.safetensors").write_bytes(b"not a model")
    with pytest.raises(CrossfixError, match="is damaged"):
        Locator(demo.map, model=tmp_path)
