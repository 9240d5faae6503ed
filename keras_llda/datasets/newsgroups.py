"""20 Newsgroups, which TFDS lacks."""

import contextlib
import hashlib
import re
import tarfile
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import ClassVar

from keras_llda.datasets.base import LocalBuilder, tfds
from keras_llda.tables.formats import reading

ARCHIVE = "20news-bydate.tar.gz"
HOMEPAGE = "http://qwone.com/~jason/20Newsgroups/"
# The homepage has no HTTPS. This copy and its digest are those that scikit-learn uses.
URL = "https://ndownloader.figshare.com/files/5975967"
SHA256 = "8f1b2514ca22a5ade8fbb9cfa5727df95fa587f4c87b786e15c759fa66d95610"
GROUPS = (
    "alt.atheism",
    "comp.graphics",
    "comp.os.ms-windows.misc",
    "comp.sys.ibm.pc.hardware",
    "comp.sys.mac.hardware",
    "comp.windows.x",
    "misc.forsale",
    "rec.autos",
    "rec.motorcycles",
    "rec.sport.baseball",
    "rec.sport.hockey",
    "sci.crypt",
    "sci.electronics",
    "sci.med",
    "sci.space",
    "soc.religion.christian",
    "talk.politics.guns",
    "talk.politics.mideast",
    "talk.politics.misc",
    "talk.religion.misc",
)

_SUBJECT = re.compile(r"^Subject:(.*(?:\n[ \t].*)*)", re.MULTILINE | re.IGNORECASE)
_CITATION = """@inproceedings{lang1995newsweeder,
  author = {Ken Lang},
  title = {NewsWeeder: Learning to Filter Netnews},
  booktitle = {Proceedings of the Twelfth International Conference on Machine Learning},
  year = {1995}
}"""


class Newsgroups(LocalBuilder):
    """The "bydate" split of 20 Newsgroups, collected by Ken Lang: `tfds:newsgroups20`.

    The splits are train and test. A post has an `id` ("sci.med/58061"), its group as `label`, and
    as `text` its subject and body, without the other headers.
    """

    name = "newsgroups20"
    VERSION = tfds.core.Version("1.0.0")
    RELEASE_NOTES: ClassVar = {"1.0.0": "Subjects and bodies."}
    MANUAL_DOWNLOAD_INSTRUCTIONS = f"Without a connection, put {ARCHIVE} from {HOMEPAGE} there."

    def _info(self) -> tfds.core.DatasetInfo:
        label = tfds.features.ClassLabel(names=GROUPS)
        features = {"id": tfds.features.Text(), "label": label, "text": tfds.features.Text()}
        return tfds.core.DatasetInfo(
            builder=self,
            description="Usenet posts from 20 newsgroups, collected by Ken Lang and split by date.",
            features=tfds.features.FeaturesDict(features),
            supervised_keys=("text", "label"),
            homepage=HOMEPAGE,
            citation=_CITATION,
        )

    def _split_generators(self, dl_manager: tfds.download.DownloadManager) -> dict[str, Iterator]:
        archive = _archive(dl_manager)
        return {split: self._generate_examples(archive, split) for split in ("train", "test")}

    def _generate_examples(self, archive: Path, split: str) -> Iterator[tuple[str, dict]]:
        with reading(archive, tarfile.TarError), tarfile.open(archive) as files:
            for member in files:
                path = PurePosixPath(member.name)
                is_post = path.match(f"20news-bydate-{split}/*/*") and path.name.isdigit()
                if is_post and (file := files.extractfile(member)):
                    group = path.parent.name
                    key = f"{group}/{path.name}"
                    yield key, {"id": key, "label": group, "text": _subject_and_body(file.read())}


def _archive(dl_manager: tfds.download.DownloadManager) -> Path:
    with contextlib.suppress(AssertionError):  # It is raised for an empty manual folder.
        if (path := Path(dl_manager.manual_dir, ARCHIVE)).is_file():
            return path
    try:
        path = Path(dl_manager.download(URL))
    except Exception as error:
        raise OSError(f"{ARCHIVE} is at {HOMEPAGE}, and did not download: {error}") from error
    if hashlib.sha256(path.read_bytes()).hexdigest() != SHA256:
        path.unlink()  # TFDS would take it from its cache ever after.
        raise OSError(f"{ARCHIVE} is at {HOMEPAGE}, and {URL} gave another file")
    return path


def _subject_and_body(post: bytes) -> str:
    # The posts name no encoding, and Latin-1 reads any byte.
    headers, _, body = post.decode("latin-1").replace("\r\n", "\n").partition("\n\n")
    subject = _SUBJECT.search(headers)
    return f"{' '.join(subject[1].split()) if subject else ''}\n\n{body}"
