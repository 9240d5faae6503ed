"""Reads and writes a whole table in one call."""

from keras_llda.tables.readers.cells import joined
from keras_llda.tables.shards import Shards
from keras_llda.tables.writing import write_tables


def read_table(path, columns=(), **options):
    return Shards(path, hints=columns, **options).frame()


def write_table(frame, path):
    write_tables([frame], path)


def cells_of(reader, only=None):
    """What a reader yields, as a dictionary of lists with None for a gap."""
    frame = joined(list(reader.frames(only)))
    return frame.astype(object).where(frame.notna(), None).to_dict("list")
