"""On SQLite, another process's commit clears the caches on that file."""

import sqlite3

import pytest

from support.fleet import source_of

CACHES = {
    "product": {"key": "product:{id}", "table": "product", "value": "name"},
    "loud": {"key": "loud:{id}", "query": "SELECT upper(name) n FROM product WHERE id = {id}",
             "value": "n"},
}


@pytest.mark.parametrize("journal", ["DELETE", "WAL"])
@pytest.mark.parametrize("alone", [True, False])
def test_a_commit_clears_every_cache_and_quiet_clears_none(sqlite, follow, journal, alone):
    sqlite.execute(f"PRAGMA journal_mode = {journal}")
    sqlite.create_products()
    fleet = follow(sqlite, CACHES, count=1 if alone else 2, alone=alone)
    for name in ["a", "b", "c"]:
        fleet.read("product:1", "loud:1")
        sqlite.execute(f"UPDATE product SET name = '{name}' WHERE id = 1")
        assert fleet.heard("product:1", "loud:1") == [name, name.upper()]
    fleet.settle()
    assert source_of(fleet.nodes[0], "product:1") == "memory"


def test_a_file_that_is_replaced_is_a_change(sqlite, follow, tmp_path):
    sqlite.create_products()
    fleet = follow(sqlite, count=1, alone=True)
    fleet.read("product:1")
    other = sqlite3.connect(tmp_path / "next.db")
    other.executescript("""CREATE TABLE product (id INTEGER PRIMARY KEY, name TEXT);
                           INSERT INTO product VALUES (1, 'new')""")
    other.close()
    (tmp_path / "next.db").rename(sqlite.path)
    assert fleet.heard("product:1") == ["new"]


def test_a_writer_that_never_waits_is_never_refused(sqlite, follow):
    sqlite.create_products()
    fleet = follow(sqlite, count=1, alone=True)
    sqlite.execute("PRAGMA busy_timeout = 0")
    for n in range(3000):
        sqlite.execute(f"UPDATE product SET name = '{n}' WHERE id = 1")
    assert fleet.heard("product:1") == ["2999"]
