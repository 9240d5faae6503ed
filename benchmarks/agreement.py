"""Compares our pretrained encoders' vectors with those of their publishers' own libraries.

python benchmarks/agreement.py [--python OTHER] [--text NAME ...] [--image NAME ...]

OTHER is an interpreter with sentence-transformers, model2vec, timm and torchvision, which need not
share an environment with TensorFlow. A NAME is one on Hugging Face, or for texts a folder. Exits
with status 1 unless every cosine is above 0.999.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

LEAST_COSINE = 0.999
TEXT_MODELS = [
    "sentence-transformers/all-MiniLM-L6-v2",
    "sentence-transformers/all-mpnet-base-v2",
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    "intfloat/e5-small-v2",
]
IMAGE_MODELS = ["timm/resnet18.a1_in1k", "facebook/dinov2-small"]
TEXTS = [
    "Topic models for groups of anything",
    "Schrödinger's café: a naïve RÉSUMÉ of Erdős–Rényi graphs",
    r"On $L^p$ bounds for $\alpha$-stable processes, x² ≤ ½",
    "Die Straße ist groß. Ελληνικά, русский, 宇宙の話 🙂",
    "tabs\tand\nlines, a no-break\u00a0space, a soft\u00adhyphen",
    "注文したカードは、どこですか？ ＡＢＣ １２３！ 카드가 어디에 있나요? मेरा कार्ड कहाँ है",
    "``Quoted'' words...  and snake_case, C++ or #tags",
    "",
    "A long text about galaxies. " * 60 + "It ends with recipes for bread. " * 90,
]


def write_images(folder: Path) -> None:
    """Writes scikit-learn's two sample photographs in several sizes, formats and orientations."""
    from sklearn.datasets import load_sample_images

    temple, flower = map(Image.fromarray, load_sample_images().images)
    sideways = Image.Exif()
    sideways[0x0112] = 6
    temple.save(folder / "wide.jpg")
    flower.crop((180, 0, 461, 427)).save(folder / "tall.png")
    flower.resize((128, 128)).save(folder / "small.jpg")
    temple.resize((2000, 1500)).save(folder / "large.webp")
    flower.rotate(90, expand=True).save(folder / "sideways.jpg", exif=sideways)
    temple.convert("L").save(folder / "grey.jpg")
    flower.convert("CMYK").save(folder / "cmyk.jpg")
    flower.save(folder / "palette.gif")


def publishers_text_vectors(name: str) -> np.ndarray:
    from model2vec import StaticModel
    from sentence_transformers import SentenceTransformer
    from transformers.utils import cached_file

    config = cached_file(name, "config.json", _raise_exceptions_for_missing_entries=False)
    if config and "normalize" in json.loads(Path(config).read_bytes()):
        return StaticModel.from_pretrained(name).encode(TEXTS, max_length=None).astype("float32")
    prompt = "query: " if "e5-" in name else None  # as its model card says
    model = SentenceTransformer(name, device="cpu").float()
    if hasattr(model.tokenizer, "no_truncation"):  # A static model, which has no window.
        model.tokenizer.no_truncation()
    return model.encode(TEXTS, prompt=prompt)


def publishers_vectors(name: str, kind: str, paths: list[Path]) -> np.ndarray:
    import torch

    torch.set_grad_enabled(False)
    if kind == "text":
        return publishers_text_vectors(name)
    images = [ImageOps.exif_transpose(Image.open(path)).convert("RGB") for path in paths]
    if name.startswith("timm/"):
        import timm

        model = timm.create_model(f"hf_hub:{name}", pretrained=True, num_classes=0).eval()
        transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
        return model(torch.stack([transform(image) for image in images])).numpy()
    from transformers import AutoImageProcessor, AutoModel

    inputs = AutoImageProcessor.from_pretrained(name)(images, return_tensors="pt")
    return AutoModel.from_pretrained(name).eval()(**inputs).last_hidden_state[:, 0].numpy()


def our_vectors(name: str, kind: str, paths: list[Path]) -> np.ndarray:
    from keras_llda.encoders.pretrained import load_backbone

    backbone = load_backbone(name if Path(name).is_dir() else f"hf://{name}", kind)
    if kind == "image":
        return backbone([path.read_bytes() for path in paths]).numpy()
    backbone.truncate = True  # They read only the first window.
    return backbone(TEXTS).numpy()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--python", default=sys.executable, help="has the publishers' libraries")
    parser.add_argument("--text", nargs="*", default=TEXT_MODELS, metavar="NAME")
    parser.add_argument("--image", nargs="*", default=IMAGE_MODELS, metavar="NAME")
    parser.add_argument("--publishers-into", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    models = [(name, "text") for name in options.text] + [(name, "image") for name in options.image]

    if folder := options.publishers_into:
        paths = sorted(folder.iterdir())
        np.savez(folder / "theirs.npz", *(publishers_vectors(*model, paths) for model in models))
        return

    agreed = True
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        write_images(folder)
        paths = sorted(folder.iterdir())
        command = [options.python, __file__, *sys.argv[1:], "--publishers-into", folder]
        subprocess.run(command, check=True)
        with np.load(folder / "theirs.npz") as results:
            references = list(results.values())
        for (name, kind), theirs in zip(models, references, strict=True):
            ours = our_vectors(name, kind, paths)
            has_vector = ours.any(axis=1) | theirs.any(axis=1)  # Static ones give "" zeros.
            ours, theirs = ours[has_vector], theirs[has_vector]
            lengths = np.linalg.norm([ours, theirs], axis=2)
            cosines = (ours * theirs).sum(axis=1) / lengths.prod(axis=0)
            gap = abs(lengths[0] / lengths[1] - 1).max()
            print(
                f"{name}: cosine {cosines.min():.6f} at least and {cosines.mean():.6f} on average "
                f"over {len(ours)} inputs; lengths within {gap:.2%}"
            )
            agreed &= cosines.min() > LEAST_COSINE
    sys.exit(0 if agreed else 1)


if __name__ == "__main__":
    main()
