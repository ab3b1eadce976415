"""`seawall check` on the file and on the origins."""

import json

import pytest

from support.node import seawall


@pytest.fixture
def check(tmp_path):
    """Gives the messages that are not `ok`, having compared both reports and the exit status."""
    def run(config, *flags):
        (tmp_path / "seawall.yaml").write_text(config)
        plain = seawall("check", *flags, cwd=tmp_path)
        done = seawall("check", "--json", *flags, cwd=tmp_path)
        report = json.loads(done.stdout)
        found = [f for f in report["findings"] if f["level"] != "ok"]
        assert report["ok"] == (not found)
        assert done.returncode == plain.returncode == (1 if found else 0), done.stderr
        assert all(f["message"] in plain.stdout + plain.stderr for f in found)
        return [f"{f['level']}: {f['message']}" for f in found]
    return run


def test_a_sound_configuration_has_no_findings(database, check):
    database.create_products()
    assert check(database.config({
        "table": {"key": "t:{id}", "table": "product", "params": {"id": {"min": 5}}},
        "query": {"key": "q:{id}", "query": "SELECT name FROM product WHERE id = {id}",
                  "filter": {"keys": "SELECT id FROM product"}},
    })) == []


def test_each_cache_that_would_go_wrong_is_named(database, check):
    database.create_products()
    findings = check(database.config({
        "a": {"key": "a:{id}", "table": "missing"},
        "b": {"key": "b:{id}", "table": "product", "columns": ["id", "colour"]},
        "c": {"key": "c:{sku}", "table": "product"},
        "d": {"key": "d:{name}", "table": "product"},
        "e": {"key": "e:{id}", "query": "SELECT id FROM product WHERE id >= {id}"},
        "f": {"key": "f:{id}", "query": "SELECT id, id FROM product WHERE id = {id}"},
        "g": {"key": "g:{id}", "query": "SELECT colour FROM product WHERE id = {id}"},
        "h": {"key": "h:{id}", "table": "product", "filter": {"keys": "SELECT * FROM product"}},
    }))
    expected = [
        ("error: cache a", "table 'missing' does not exist"),
        ("error: cache b", "no column 'colour'"),
        ("error: cache c", "no column 'sku'"),
        ("warning: cache d", "not indexed"),
        ("warning: cache d", "not unique"),
        ("error: cache e", "more than one row"),
        ("warning: cache f", "two columns are named 'id'"),
        ("error: cache g", "colour"),
        ("error: cache h", "one column for each placeholder"),
    ]
    assert len(findings) == len(expected), findings
    for finding, (start, cause) in zip(findings, expected):
        assert finding.startswith(start) and cause in finding
    database.execute(findings[3].split("; ")[1])
    mended = {"d": {"key": "d:{name}", "table": "product", "rows": "many"}}
    assert check(database.config(mended)) == []


@pytest.mark.parametrize("kind, column", [
    ("fed_mysql", "VARCHAR(9) COLLATE latin1_swedish_ci NOT NULL DEFAULT 'a''b' COMMENT 'c'"),
    ("fed_mysql", "CHAR(9) COLLATE utf8mb4_german2_ci NOT NULL DEFAULT 'a''b'"),
    ("fed_postgres", "varchar(9) COLLATE loose DEFAULT 'a''b'"),
])
def test_a_collation_that_folding_lacks_is_mended(request, kind, column, check, tmp_path):
    db = request.getfixturevalue(kind)
    if kind == "fed_postgres":
        db.execute("CREATE COLLATION loose (provider = icu, locale = 'de', deterministic = false)")
    db.execute(f"CREATE TABLE word (id {column} PRIMARY KEY, n INT)")
    table = {"w": {"key": "w:{id}", "table": "word"}}
    query = {"w": {"key": "w:{id}", "query": "SELECT n FROM word WHERE id = {id}",
                   "watch": ["word"]}}
    assert check(db.config(table)) == []
    advice = seawall("check", cwd=tmp_path).stdout
    (finding,) = [line for line in advice.splitlines() if "cache w: the collation" in line]
    assert check(db.config(query, feed=True)) == []
    assert finding in seawall("check", cwd=tmp_path).stdout
    remedy = finding.split("; ")[1]
    db.execute(remedy, "INSERT INTO word (n) VALUES (1)")
    assert db.execute("SELECT id FROM word") == [("a'b",)]
    assert check(db.config(table, feed=True)) == []
    assert "collation" not in seawall("check", cwd=tmp_path).stdout


def test_a_collation_that_makes_every_delete_a_clear_is_a_finding(mysql, check):
    mysql.execute("CREATE TABLE word (id VARCHAR(9) COLLATE macce_general_ci PRIMARY KEY)")
    (finding,) = check(mysql.config({"w": {"key": "w:{id}", "table": "word"}}))
    assert "reloads every key" in finding


def test_an_origin_that_cannot_be_reached_is_one_finding(server_database, check):
    config = server_database.config(url=server_database.url_with(password="n0t-it"))
    (finding,) = check(config)
    assert "origin db" in finding and "password" in finding and "n0t-it" not in finding


def test_offline_connects_to_nothing(postgres, start_proxy, check):
    proxy = start_proxy(postgres.port)
    assert check(postgres.config(url=postgres.url_with(port=proxy.port)), "--offline") == []
    assert proxy.connections == 0


def test_a_bad_file_query_or_url_option_is_found_offline(sqlite, check):
    query = {"q": {"key": "q:{id}", "query": "SELECT 1 WHERE '{id}'"}}
    for config, cause in [
        ("memroy: 1GB", "memory"),
        (sqlite.config(query), "does not use {id}"),
        (sqlite.config(url="postgres://127.0.0.1/db?sslmood=require"), "no option 'sslmood'"),
        (sqlite.config(url="mysql://127.0.0.1/db?ssl-mode=maybe"), "ssl-mode must be"),
    ]:
        (finding,) = check(config, "--offline")
        assert "seawall.yaml:" in finding and cause in finding
