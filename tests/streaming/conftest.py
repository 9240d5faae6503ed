import numpy as np
import pytest

from keras_llda.tables import chunking


@pytest.fixture
def scatter(tmp_path, monkeypatch):
    """Shuffles a table's rows over shards of three formats, to be read in small chunks."""
    monkeypatch.setattr(chunking, "CHUNK_ROWS", 97)

    def scatter(frame, name="shards"):
        folder = tmp_path / name
        folder.mkdir()
        frame = frame.sample(frac=1, random_state=0).reset_index(drop=True)
        first, second, third = (frame.iloc[r] for r in np.array_split(np.arange(len(frame)), 3))
        first.to_parquet(folder / "part-1.parquet", index=False)
        second.to_json(folder / "part-2.jsonl", orient="records", lines=True)
        third.to_csv(folder / "part-10.csv", index=False)
        return folder, frame

    return scatter
