"""Each format's extension leads to its reader."""

import contextlib
import sqlite3

import deltalake
import duckdb
import pandas as pd
import pyarrow as pa
import pyreadstat
import pytest
import xlwt

from keras_llda.common.errors import InputError
from keras_llda.tables.shards import Shards
from keras_llda.tables.sources import default_columns

POSTS = pd.DataFrame({"code": ["007", "8"], "text": ["café", "NA"]})


def write_xls(path):
    book = xlwt.Workbook()
    sheet = book.add_sheet("Posts")
    for row, cells in enumerate([POSTS.columns, *POSTS.to_numpy()]):
        for column, cell in enumerate(cells):
            sheet.write(row, column, cell)
    book.save(path)


def write_sqlite(path):
    with contextlib.closing(sqlite3.connect(path)) as database:
        POSTS.to_sql("posts", database, index=False)
        POSTS[:1].to_sql("drafts", database, index=False)


def write_duckdb(path):
    with duckdb.connect(path) as database:
        database.from_arrow(pa.table(POSTS)).create("posts")


WRITERS = {
    "a.xls": write_xls,
    "a.ods": lambda path: POSTS.to_excel(path, index=False),
    "a.feather": POSTS.to_feather,
    "a.arrow": POSTS.to_feather,
    "a.sqlite": write_sqlite,
    "a.db": write_sqlite,
    "a.duckdb": write_duckdb,
    "a.sav": lambda path: pyreadstat.write_sav(POSTS, path),
    "a.zsav": lambda path: pyreadstat.write_sav(POSTS, path, compress=True),
    "a.dta": lambda path: pyreadstat.write_dta(POSTS, path),
}


@pytest.mark.parametrize("name", WRITERS)
def test_a_file_alone_or_in_its_folder(tmp_path, name):
    WRITERS[name](tmp_path / name)
    for source in (tmp_path / name, tmp_path):
        shards = Shards(source, ["TEXT"], table="posts")
        pd.testing.assert_frame_equal(shards.frame(), POSTS)
        (chunk,) = shards.chunks(["TEXT"])
        pd.testing.assert_frame_equal(chunk.frame, POSTS[["text"]])


def test_a_delta_table_is_one_shard_of_its_live_rows(tmp_path):
    folder = tmp_path / "posts"
    deltalake.write_deltalake(folder, pa.table({"code": ["1"], "text": ["replaced"]}))
    before = Shards(folder).identity()
    deltalake.write_deltalake(folder, pa.table(POSTS), mode="overwrite")
    shards = Shards(folder, ["text"])
    pd.testing.assert_frame_equal(shards.frame(), POSTS)
    assert shards.sizes == [sum(file.stat().st_size for file in shards.files)]
    assert Shards(folder).identity() != before
    assert default_columns(folder) == {}
    for source in (tmp_path, shards.files[0], [folder, folder]):
        with pytest.raises(InputError, match=r"posts is a Delta Lake table.*Name that folder"):
            Shards(source)
