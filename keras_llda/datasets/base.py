"""What the builders share."""

from typing import TYPE_CHECKING, Any

from keras_llda.data import catalog

if TYPE_CHECKING:
    import tensorflow_datasets as tfds
else:
    tfds = catalog.import_tfds()

__all__ = ["LocalBuilder", "tfds"]


class LocalBuilder(tfds.core.GeneratorBasedBuilder):
    """Keeps away from TFDS's cloud bucket, which holds none of these data sets."""

    @catalog.without_cloud()
    def __init__(self, *, data_dir: Any = None, **kwargs: Any) -> None:
        super().__init__(data_dir=data_dir or catalog.data_dir(), **kwargs)

    @catalog.without_cloud()
    def download_and_prepare(self, *, download_config: Any = None, **kwargs: Any) -> None:
        config = download_config or tfds.download.DownloadConfig(try_download_gcs=False)
        super().download_and_prepare(download_config=config, **kwargs)

    @catalog.without_cloud()
    def as_dataset(self, *args: Any, **kwargs: Any) -> Any:
        return super().as_dataset(*args, **kwargs)

    @catalog.without_cloud()
    def as_data_source(self, *args: Any, **kwargs: Any) -> Any:
        return super().as_data_source(*args, **kwargs)
