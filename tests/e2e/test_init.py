"""`seawall init` writes a configuration that serves as it is."""

import json
import os

from support.database_servers import PASSWORD
from support.node import seawall


def test_the_file_serves_every_table_that_has_a_key(database, start_node, tmp_path):
    database.create_products()
    wide = ", ".join(f"column_number_{n} INTEGER" for n in range(20))
    for statement in [
        "CREATE TABLE ~my.stock~ (sku VARCHAR(9), ~Shop Id~ INTEGER, ~null~ INTEGER,"
        " ~${x}: #é~ INTEGER, PRIMARY KEY (~Shop Id~, sku))",
        "INSERT INTO ~my.stock~ VALUES ('a', 1, 2, 3)",
        f"CREATE TABLE ~_my_stock_~ (email VARCHAR(50) UNIQUE, {wide})",
        "INSERT INTO ~_my_stock_~ (email) VALUES ('a@example.com')",
        "CREATE TABLE journal (line TEXT)",
    ]:
        database.execute(statement.replace("~", "`" if database.kind == "mysql" else '"'))
    done = seawall("init", database.url, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    text = (tmp_path / "seawall.yaml").read_text()
    assert "columns: [id, name]" in text and "Left out: journal" in text
    assert PASSWORD not in text + done.stdout
    assert ("DB_PASSWORD" in done.stdout) == (database.kind != "sqlite")

    env = {"DB_PASSWORD": PASSWORD}
    assert seawall("check", cwd=tmp_path, env={**os.environ, **env}).returncode == 0
    client = start_node(text, env=env).client
    assert client.get("product:3") == b'{"id":3,"name":"product 3"}'
    rows = [client.get(key) for name in ["_my_stock_", "_my_stock__2"]
            for key in [f"{name}:1:a" if f"{name}:{{Shop" in text else f"{name}:a@example.com"]]
    stock, user = sorted(map(json.loads, rows), key=len)
    assert stock == {"sku": "a", "Shop Id": 1, "null": 2, "${x}: #é": 3} and len(user) == 21


def test_a_variable_in_the_url_is_kept(postgres):
    postgres.create_products()
    url = postgres.url_with(password="${SHOP_KEY}") + "?sslmode=disable"
    done = seawall("init", url, "-c", "-", env={**os.environ, "SHOP_KEY": PASSWORD})
    assert f"url: {url}\n" in done.stdout


def test_a_file_is_replaced_only_when_asked(sqlite, tmp_path):
    sqlite.create_products()
    path = tmp_path / "mine.yaml"
    path.write_text("mine")
    done = seawall("init", "sqlite:shop.db", "-c", path, cwd=tmp_path)
    assert done.returncode == 1 and "--force" in done.stderr and path.read_text() == "mine"
    assert seawall("init", "sqlite:shop.db", "-c", path, "--force", cwd=tmp_path).returncode == 0
    assert sqlite.url in path.read_text()


def test_a_failure_names_its_cause_and_writes_nothing(mysql, tmp_path):
    for url, status, cause in [
        ("oracle://127.0.0.1/shop", 2, "must begin"),
        ("sqlite:missing.db", 1, "No such file"),
        (mysql.url_with(password="n0t-it"), 1, "Access denied"),
        (mysql.url, 1, "no table"),
    ]:
        done = seawall("init", url, cwd=tmp_path)
        assert done.returncode == status and cause in done.stderr and "n0t-it" not in done.stderr
    assert not list(tmp_path.iterdir())
