"""Finds a pretrained model's files: in a folder, on Hugging Face or among keras-hub's presets."""

import contextlib
import difflib
import functools
import importlib
import json
import os
from fnmatch import fnmatch
from pathlib import Path
from types import ModuleType
from typing import Any, Literal

from keras_llda.common.errors import InputError

Kind = Literal["text", "image"]

DEFAULT_ENCODERS: dict[Kind, str] = {
    "text": "hf://sentence-transformers/all-MiniLM-L6-v2",
    "image": "hf://facebook/dinov2-small",
}

# Each library names the architecture in its own field of config.json.
_ARCHITECTURES = {"keras-hub": "class_name", "transformers": "model_type", "timm": "architecture"}
_HUB = "hf://"
_HUB_TIMEOUT = 10
# A repository often holds the same weights in several other formats.
_HUB_WEIGHTS = ["model*.safetensors", "model*.weights.h5"]
_HUB_SETTINGS = [
    *("config*.json", "*/config.json", "tokenizer_config.json", "preprocessor*.json"),
    *("modules.json", "sentence_*_config.json", "task.json", "image_converter.json"),
]
_HUB_OTHERS = [
    *("tokenizer.json", "*tokens*.json", "vocab.*", "merges.txt", "*.model", "assets/*"),
    *("metadata.json", "model*.json"),
]
_HUB_IGNORED = ("onnx/", "openvino/", "coreml/")


def import_extra(module: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise InputError(
            f"Pretrained encoders need {module.split('.')[0]}, which cannot be imported ({error}). "
            'In the folder of keras_llda\'s source, run: pip install ".[pretrained]"'
        ) from error


class Source:
    """A model's files. Its settings come first, so that a wrong model costs no long download."""

    def __init__(self, name: str | os.PathLike, kind: Kind) -> None:
        self.name = os.fspath(name)
        self.kind = kind
        presets = import_extra("keras_hub").models.Backbone.presets
        folder = Path(os.path.expanduser(self.name))  # noqa: PTH111
        self._listing: list[str] = []
        self._is_offline = False
        if self.name.startswith(_HUB):
            self._location = self._open_repository()
            self._download(_HUB_SETTINGS)
        elif self.name and os.path.isdir(folder):  # noqa: PTH112 (pathlib's raises on long names)
            self._location = str(folder.resolve())
        elif self.name in presets or self.name.startswith("kaggle://"):
            self._location = self.name
        else:
            guesses = difflib.get_close_matches(self.name, presets, n=1, cutoff=0.8)
            if self.name.count("/") == 1 and self.name[0].isalnum():
                guesses = [_HUB + self.name]
            guess = f" Did you mean {guesses[0]}?" if guesses else ""
            raise InputError(
                f"The encoder {self.name!r} is not a folder, a keras-hub preset or a name like "
                f"{DEFAULT_ENCODERS[kind]}.{guess}"
            )

    @functools.cached_property
    def config(self) -> dict[str, Any]:
        if config := self.settings("config.json"):
            return config
        raise InputError(
            f"Cannot load the encoder {self.name}: it has no config.json, or access to it "
            "was refused. Pass a model saved by keras-hub, transformers or timm."
        )

    @property
    def library(self) -> str:
        """The one that saved the model."""
        return next((name for name, key in _ARCHITECTURES.items() if key in self.config), "timm")

    @property
    def architecture(self) -> str:
        return str(self.config.get(_ARCHITECTURES[self.library]))

    def file(self, name: str) -> str | None:
        """Returns the local path of one of the model's files, or None if it has no such file."""
        try:
            return import_extra("keras_hub.src.utils.preset_utils").get_file(self._location, name)
        except FileNotFoundError:
            return None
        except Exception as error:  # Each hub's client has errors of its own.
            raise self._unreachable(error) from error

    def settings(self, name: str, required: bool = False) -> Any:
        """Returns the content of one of the model's JSON files, or {} if it has no such file."""
        path = self.file(name)
        if required and not path:
            raise InputError(
                f"The encoder {self.name} lacks {name}, and would give other vectors without it. "
                "Download or copy the whole model again, with its folders."
            )
        return json.loads(Path(path).read_bytes()) if path else {}

    def find(self, pattern: str) -> str | None:
        """Returns the name of a file or a folder that matches, among those on this machine."""
        return min((path.name for path in Path(self._location).glob(pattern)), default=None)

    def check_cached(self, name: str) -> None:
        """Offline, refuses to take a file that was never downloaded for one that does not exist."""
        if self.file(name):
            return
        # Here Hugging Face's cache notes the files that a commit is known not to have.
        snapshot = Path(self._location)
        note = snapshot.parent.parent / ".no_exist" / snapshot.name / name
        if self._listing:
            with contextlib.suppress(OSError):  # The cache may be read-only.
                note.parent.mkdir(parents=True, exist_ok=True)
                note.touch()
        elif self._is_offline and not note.exists():
            raise InputError(
                f"Hugging Face is out of reach, and its cache of {self.name} lacks {name}, which "
                "would decide the vectors. Load the encoder once with a connection, or download "
                "all of it elsewhere and pass its folder."
            )

    def fetch(self) -> str:
        """Returns what keras-hub's `from_preset` takes, having downloaded the rest if need be."""
        self._download(_HUB_WEIGHTS + _HUB_OTHERS)
        return self._location

    def unsupported(self, reason: str) -> InputError:
        return InputError(
            f"The encoder {self.name} is not supported: {reason}. "
            f"Pass another, such as {DEFAULT_ENCODERS[self.kind]}."
        )

    def _open_repository(self) -> str:
        """Returns the model's folder in Hugging Face's cache. Offline, an earlier one serves."""
        hub = import_extra("huggingface_hub")
        import_extra("safetensors")
        repository = self.name.removeprefix(_HUB)
        try:
            # Asked first, because a download would wait and retry for long before it gave up.
            listing = hub.model_info(repository, timeout=_HUB_TIMEOUT).siblings
            self._listing = [file.rfilename for file in listing]
            folder = Path(hub.hf_hub_download(repository, "config.json")).parent
        except Exception as error:
            try:
                config = hub.hf_hub_download(repository, "config.json", local_files_only=True)
            except Exception:
                raise self._unreachable(error) from error
            folder, self._is_offline = Path(config).parent, True
            if not any(any(folder.glob(pattern)) for pattern in _HUB_WEIGHTS):
                raise self._unreachable(error) from error
        return str(folder)

    def _download(self, patterns: list[str]) -> None:
        for name in self._listing:
            if any(fnmatch(name, p) for p in patterns) and not name.startswith(_HUB_IGNORED):
                try:
                    # The folder is named after its commit, which spares a request for a known file.
                    import_extra("huggingface_hub").hf_hub_download(
                        self.name.removeprefix(_HUB), name, revision=Path(self._location).name
                    )
                except Exception as error:
                    raise self._unreachable(error) from error

    def _unreachable(self, error: Exception) -> InputError:
        return InputError(
            f"Cannot download the encoder {self.name} ({summary(error)}). Check its name and the "
            "network, and log in if it is private. Or download it elsewhere, and pass its folder."
        )


def summary(error: Exception) -> str:
    """The first line of another library's error."""
    return f"{type(error).__name__}: {str(error).strip()}".splitlines()[0][:200].rstrip(".: ")
