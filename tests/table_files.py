"""Reads and writes a whole table in one call."""

from keras_llda.tables.shards import Shards
from keras_llda.tables.writing import write_tables


def read_table(path, columns=(), **options):
    return Shards(path, hints=columns, **options).frame()


def write_table(frame, path):
    write_tables([frame], path)
