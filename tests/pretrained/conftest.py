import pytest

from keras_llda.encoders.pretrained import load_backbone
from tests.presets import save_image_preset, save_text_preset


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("KERAS_LLDA_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture(scope="session")
def text_preset(tmp_path_factory):
    return save_text_preset(tmp_path_factory.mktemp("bert"))


@pytest.fixture(scope="session")
def image_preset(tmp_path_factory):
    return save_image_preset(tmp_path_factory.mktemp("resnet"))


@pytest.fixture(scope="session")
def text_backbone(text_preset):
    """Shared, so a test that changes its backbone loads its own."""
    return load_backbone(text_preset, "text")


@pytest.fixture(scope="session")
def image_backbone(image_preset):
    return load_backbone(image_preset, "image")
