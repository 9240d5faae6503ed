"""What the builders share."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

from keras_llda.tables import catalog

if TYPE_CHECKING:
    import tensorflow as tf
    import tensorflow_datasets as tfds
else:
    tfds = catalog.import_tfds()


class LocalBuilder(tfds.core.GeneratorBasedBuilder):
    """Keeps away from TFDS's cloud bucket, which holds none of these data sets."""

    @catalog.without_cloud()
    def __init__(self, *, data_dir: str | os.PathLike | None = None, **kwargs: object) -> None:
        super().__init__(data_dir=data_dir or catalog.data_dir(), **kwargs)

    @catalog.without_cloud()
    def download_and_prepare(
        self, *, download_config: tfds.download.DownloadConfig | None = None, **kwargs: object
    ) -> None:
        config = download_config or tfds.download.DownloadConfig(try_download_gcs=False)
        super().download_and_prepare(download_config=config, **kwargs)

    @catalog.without_cloud()
    def as_dataset(self, *args: object, **kwargs: object) -> "tf.data.Dataset":
        return super().as_dataset(*args, **kwargs)

    @catalog.without_cloud()
    def as_data_source(self, *args: object, **kwargs: object) -> Sequence | dict[str, Sequence]:
        return super().as_data_source(*args, **kwargs)
