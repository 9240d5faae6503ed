import contextlib
import sqlite3

import duckdb
import pytest

from keras_llda.common.errors import InputError
from keras_llda.tables import chunking
from keras_llda.tables.options import Options
from keras_llda.tables.readers.databases import DatabaseReader
from tests.table_files import cells_of

POSTS = {"id": [2**62 + 1, None, 3], "text": ["café", "007", None]}
CREATE = "CREATE TABLE posts (id BIGINT, text TEXT)"
FILL = f"INSERT INTO posts VALUES ({2**62 + 1}, 'café'), (NULL, '007'), (3, NULL)"


def connect_sqlite(path):
    return sqlite3.connect(path, isolation_level=None)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "it's [1]?#%20.db"


@pytest.fixture(params=[connect_sqlite, duckdb.connect])
def save(request, path):
    def save(*statements):
        plain = path.with_name("plain.db")
        with contextlib.closing(request.param(str(plain))) as connection:
            for statement in statements:
                connection.execute(statement)
        plain.rename(path)

    return save


only_sqlite = pytest.mark.parametrize("save", [connect_sqlite], indirect=True)
only_duckdb = pytest.mark.parametrize("save", [duckdb.connect], indirect=True)


def test_the_only_table_is_read_in_one_order_and_left_as_it_was(save, path, monkeypatch):
    monkeypatch.setattr(chunking, "CHUNK_ROWS", 2)
    save(CREATE, FILL, "CREATE INDEX by_id ON posts (id)")
    before = path.read_bytes()
    reader = DatabaseReader(path, Options())
    assert cells_of(reader) == POSTS
    assert cells_of(reader, ["id"]) == {"id": POSTS["id"]}
    assert list(map(len, reader.frames([]))) == [2, 1]
    assert (path.read_bytes(), list(path.parent.iterdir())) == (before, [path])


def test_choosing_a_table(save, path):
    save(CREATE, FILL, "CREATE VIEW Recent AS SELECT id AS id, 1 AS n FROM posts WHERE id = 3")
    assert cells_of(DatabaseReader(path, Options(needed=["TEXT", "id"]))) == POSTS
    assert cells_of(DatabaseReader(path, Options(table="recent"))) == {"id": [3], "n": [1]}
    for options, problem in [
        (Options(), "2 tables"),
        (Options(needed=["id"]), r"2 tables with the column\(s\) 'id'"),
        (Options(needed=["body"]), r"no tables with the column\(s\) 'body'"),
        (Options(table="posts; --"), "no table 'posts; --'"),
    ]:
        with pytest.raises(InputError, match=f"{problem}. Give --table one of: 'Recent', 'posts'"):
            DatabaseReader(path, options)


@pytest.mark.parametrize("name", ['a."b" c', "order", "x'; DROP TABLE posts; --", "a.csv"])
def test_any_name_will_do(save, path, name):
    quoted = '"' + name.replace('"', '""') + '"'
    save(CREATE, f"CREATE TABLE {quoted} AS SELECT 1 AS n, 2 AS {quoted}")
    assert cells_of(DatabaseReader(path, Options(table=name)), [name]) == {name: [2]}


def test_a_view_gives_the_same_rows_on_every_pass(save, path):
    save("CREATE VIEW draws AS SELECT random() AS x")
    reader = DatabaseReader(path, Options())
    assert cells_of(reader) == cells_of(reader)


@only_duckdb
def test_a_view_reads_no_other_file(save, path):
    (other := path.with_name("other.csv")).write_text("text\na\n")
    save(f"CREATE VIEW outside AS FROM read_csv('{other}')")
    with pytest.raises(InputError, match="view that reads other files"):
        cells_of(DatabaseReader(path, Options()))


@only_duckdb
def test_a_table_in_a_schema(save, path):
    save(CREATE, "CREATE SCHEMA raw", "CREATE TABLE raw.posts AS SELECT [0.5::FLOAT] AS v")
    assert cells_of(DatabaseReader(path, Options(table="raw.posts")))["v"][0].tolist() == [0.5]


@only_sqlite
def test_a_column_of_sqlite_may_mix_types(save, path):
    save("CREATE TABLE t (a)", "INSERT INTO t VALUES (1), ('007'), (x'ff'), (0.5)")
    assert cells_of(DatabaseReader(path, Options())) == {"a": [1, "007", b"\xff", 0.5]}


@only_sqlite
def test_rows_that_are_still_in_the_log(save, path):
    save("PRAGMA journal_mode = WAL", CREATE)
    assert not list(DatabaseReader(path, Options()).frames(None))
    assert list(path.parent.iterdir()) == [path]
    with contextlib.closing(connect_sqlite(path)) as writer:
        writer.execute(FILL)
        reader = DatabaseReader(path, Options())
        assert cells_of(reader) == POSTS
        writer.execute(FILL)
        with pytest.raises(InputError, match="changed while"):
            cells_of(reader)


@only_sqlite
def test_a_cut_file(save, path):
    save(CREATE, FILL)
    path.write_bytes(path.read_bytes()[:-3])
    with pytest.raises(InputError, match="damaged"):
        DatabaseReader(path, Options())


def test_refused_files(save, path):
    save(CREATE, "DROP TABLE posts")
    with pytest.raises(InputError, match="has no tables"):
        DatabaseReader(path, Options())
    path.write_bytes(path.read_bytes()[:50])
    with pytest.raises(InputError, match=r"Cannot read|damaged"):
        DatabaseReader(path, Options())
    path.write_text("text\na\n")
    with pytest.raises(InputError, match="neither SQLite nor DuckDB"):
        DatabaseReader(path, Options())
