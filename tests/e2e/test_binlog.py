"""What is particular to the binlog: statements, cascades, XA, large events and positions."""

import contextlib
import json
import threading

import pytest

from support.binlogs import FedMysql
from support.database_servers import PASSWORD, USER
from support.fleet import source_of
from support.node import seawall
from support.process import wait_until

PRODUCT = {"key": "product:{id}", "table": "product", "value": "name"}


class Watched:
    """One node, which knows products 1 and 2 from memory before each change."""

    def __init__(self, db, fleet):
        self.db, self.fleet = db, fleet
        [self.node] = fleet.nodes

    def change(self, *statements):
        """Gives product 1 afterwards, and whether product 2 was spared."""
        # The reader confirms DDL first and reads the schema next. Rows in between are a clear.
        self.fleet.settle()
        self.fleet.heard("product:1", "product:2")
        self.db.execute(*statements)
        return self.outcome()

    def outcome(self):
        self.fleet.settle()
        spared = source_of(self.node, "product:2") == "memory"
        return self.fleet.read("product:1")[0], spared


@pytest.fixture
def watch(follow):
    def start(db, cache=PRODUCT, **options):
        brisk = {"max_unconfirmed": "100ms", "key": "pace:{id}"}  # makes the feed confirm often
        watched = Watched(db, follow(db, {"product": cache, "pace": {**cache, **brisk}}, count=1,
                                     **options))
        watched.fleet.read("product:1", "product:2")
        return watched
    return start


def rename(name):
    return f"UPDATE product SET name = '{name}' WHERE id = 1"


def test_statements_clear_what_they_may_have_changed(fed_mysql, watch):
    db = fed_mysql
    db.create_products()
    db.execute("CREATE TABLE other (id INT)", f"CREATE DATABASE {db.name}x",
               f"CREATE TABLE {db.name}x.product LIKE product",
               "CREATE TRIGGER t AFTER INSERT ON other FOR EACH ROW "
               "UPDATE product SET name = NEW.id WHERE id = 1")
    change = watch(db).change
    assert change("ALTER TABLE other ADD INDEX (id)", "TRUNCATE other", "ANALYZE TABLE product",
                  "CREATE INDEX i ON product (name)", "FLUSH BINARY LOGS", f"USE {db.name}x",
                  "INSERT INTO product VALUES (2, 'x')", "TRUNCATE product",
                  f"USE {db.name}") == ("product 1", True)
    assert change("INSERT INTO other VALUES (5)") == ("5", True)
    assert change("SET binlog_format = STATEMENT", "INSERT INTO other VALUES (6)") == ("6", False)
    if db.is_mariadb:
        dump = db.server.folder / f"{db.name}.tsv"
        db.execute(f"SELECT 7 INTO OUTFILE '{dump}'")
        assert change(f"LOAD DATA INFILE '{dump}' INTO TABLE other") == ("7", False)
    db.execute("SET binlog_format = ROW",
               "CREATE TABLE next AS SELECT id, 'next' name FROM product")
    assert change("RENAME TABLE product TO last, next TO product") == ("next", False)
    assert change(rename("row")) == ("row", True)
    assert change("DROP TABLE product",
                  "CREATE TABLE product AS SELECT 'made' name, id FROM last") == ("made", False)
    assert change(rename("row")) == ("row", True)
    assert change("USE mysql", f"/* x */ truncate `{db.name}`.`product`") == (None, False)


def test_savepoints_and_tables_without_transactions(fed_mysql, watch):
    fed_mysql.create_products()
    change = watch(fed_mysql).change
    assert change("BEGIN", rename("kept"), "SAVEPOINT s", rename("undone"), "ROLLBACK TO s",
                  "COMMIT") == ("kept", True)
    fed_mysql.execute("ALTER TABLE product ENGINE = MyISAM")
    assert change("BEGIN", rename("stays"), "ROLLBACK") == ("stays", True)


def test_a_minimal_image_without_the_key_clears(fed_mysql, watch):
    fed_mysql.execute("CREATE TABLE product (pk INT PRIMARY KEY, id INT UNIQUE, name TEXT)",
                      "INSERT INTO product VALUES (2, 1, 'a'), (1, 2, 'b')")
    change = watch(fed_mysql).change
    assert change("SET binlog_row_image = MINIMAL", rename("new")) == ("new", False)


def test_columns_that_the_server_hides_are_skipped(fed_mysql, watch):
    db = fed_mysql
    db.execute("CREATE TABLE product (secret INT INVISIBLE, a JSON, b JSON, name VARCHAR(9), "
               "twice INT AS (id * 2) VIRTUAL, id INT PRIMARY KEY)",
               "INSERT INTO product (id, name, b) VALUES (1, 'a', JSON_OBJECT('x', REPEAT('x', 99),"
               " 'y', 1, 'l', JSON_ARRAY(1))), (2, 'b', NULL)")
    cache = {**PRODUCT, "watch": [{"table": "product", "columns": ["name"]}]}
    change = watch(db, cache).change
    if db.is_mariadb:
        db.execute("ALTER TABLE product ADD UNIQUE (b), ADD SYSTEM VERSIONING",
                   "SET system_versioning_alter_history = KEEP", "ALTER TABLE product ADD c TEXT")
    else:
        db.execute("ALTER TABLE product ADD INDEX ((id + 1)), "
                   "ADD INDEX ((CAST(b->'$.l' AS UNSIGNED ARRAY)))",
                   "ALTER TABLE product ADD c TEXT", "SET binlog_row_value_options = PARTIAL_JSON")
    patch = "UPDATE product SET b = JSON_SET(b, '$.y', 2), name = 'A' WHERE id = 1"
    assert change(patch) == ("A", True)
    assert change("DELETE FROM product WHERE id = 1") == (None, True)


@pytest.mark.parametrize("compressed", [False, True])
def test_a_row_larger_than_a_packet(fed_mysql, watch, compressed):
    db = fed_mysql
    db.execute("CREATE TABLE product (picture LONGBLOB, id INT PRIMARY KEY, name TEXT)",
               "INSERT INTO product VALUES ('', 1, 'a'), ('', 2, 'b')")
    change = watch(db).change
    grow = "UPDATE product SET picture = REPEAT('x', {0} << 20), name = '{0}' WHERE id = 1".format
    with contextlib.ExitStack() as settings:
        if compressed and db.is_mariadb:
            settings.enter_context(db.setting("log_bin_compress", 1))
        elif compressed:
            db.execute("SET binlog_transaction_compression = ON")
        assert change(grow(17)) == ("17", True)
        assert change(grow(18)) == ("18", not compressed)  # too large to unpack
        assert change("DELETE FROM product WHERE id = 1") == (None, True)


def test_cascades_come_down_several_levels_from_tables_that_are_not_watched(fed_mysql, watch):
    db = fed_mysql
    db.execute(
        "CREATE TABLE land (id INT PRIMARY KEY, name TEXT)",
        "CREATE TABLE `sel``ler` (id INT PRIMARY KEY, land INT, note TEXT,"
        " FOREIGN KEY (land) REFERENCES land (id) ON DELETE CASCADE ON UPDATE CASCADE)",
        "CREATE TABLE brand (id INT PRIMARY KEY)",
        "CREATE TABLE product (id INT PRIMARY KEY, name INT, brand INT,"
        " FOREIGN KEY (brand) REFERENCES brand (id))",
        "INSERT INTO land VALUES (1, ''), (2, '')", "INSERT INTO brand VALUES (1)",
        "INSERT INTO `sel``ler` VALUES (1, 1, ''), (2, 2, '')",
        "INSERT INTO product VALUES (1, 1, NULL), (2, 2, NULL)",
    )
    change = watch(db).change
    db.execute("ALTER TABLE product ADD FOREIGN KEY (name) REFERENCES `sel``ler` (id)"
               " ON DELETE SET NULL ON UPDATE CASCADE")
    assert change("UPDATE land SET name = 'x'", "UPDATE land SET id = 7 WHERE id = 1",
                  "UPDATE `sel``ler` SET note = 'x'", "DELETE FROM brand") == ("1", True)
    assert change("UPDATE `sel``ler` SET id = 5 WHERE id = 1")[0] == "5"
    assert change("DELETE FROM land WHERE id = 7")[0] is None


def test_a_cascade_along_the_key_invalidates_only_that_key(fed_mysql, watch):
    fed_mysql.execute(
        "CREATE TABLE item (x INT, code INT PRIMARY KEY)",
        "CREATE TABLE product (id INT PRIMARY KEY, name TEXT,"
        " FOREIGN KEY (id) REFERENCES item (code) ON DELETE CASCADE ON UPDATE CASCADE)",
        "INSERT INTO item VALUES (0, 1), (0, 2), (0, 3)",
        "INSERT INTO product VALUES (1, 'a'), (2, 'b'), (3, 'c')",
    )
    change = watch(fed_mysql).change
    assert change("DELETE FROM item WHERE code = 1") == (None, True)
    assert change("UPDATE item SET code = 1 WHERE code = 3") == ("c", True)


def test_xa_invalidates_when_it_commits_even_after_a_reconnection(fed_mysql, watch):
    db = fed_mysql
    db.create_products()
    watched = watch(db)

    def prepare(name):
        assert watched.change("XA START 'a', 'b'", rename(name), "XA END 'a', 'b'",
                              "XA PREPARE 'a', 'b'")[0] != name

    prepare("one")
    assert watched.change("XA COMMIT 'a', 'b'") == ("one", True)
    prepare("never")
    assert watched.change("XA ROLLBACK 'a', 'b'") == ("one", True)
    assert watched.change("XA START 'c'", rename("two"), "XA END 'c'",
                          "XA COMMIT 'c' ONE PHASE") == ("two", True)
    prepare("three")
    watched.node.stop()
    watched.node.start()
    assert watched.change("XA COMMIT 'a', 'b'")[0] == "three"


@contextlib.contextmanager
def held_commit(db, watched, *statements):
    """Within the block the last statement is logged but not visible, and the feed waits for it."""
    with contextlib.closing(db.server.connect(db.name)) as connection:
        for statement in statements[:-1]:
            connection.cursor().execute(statement)
        watched.fleet.heard("product:1", "product:2")
        writer = threading.Thread(target=connection.cursor().execute, args=statements[-1:])
        with db.absent_standby() as await_held:
            writer.start()
            await_held()
            wait_until(lambda: watched.node.metric("feed_lag_ms", "product") > 500, "a lag")
            yield
        writer.join()


def test_an_xa_commit_is_awaited_until_it_is_visible(fed_mysql, watch):
    fed_mysql.create_products()
    watched = watch(fed_mysql)
    with held_commit(fed_mysql, watched, "XA START 'x'", rename("new"), "XA END 'x'",
                     "XA PREPARE 'x'", "XA COMMIT 'x'"):
        assert watched.fleet.read("product:1") == ["product 1"]
    assert watched.outcome() == ("new", True)


def test_mysql_without_gtids_is_awaited_and_resumed(fed_mysql, watch, start_binlog_server):
    if fed_mysql.is_mariadb:
        pytest.skip("MariaDB always has GTIDs")
    db = FedMysql(start_binlog_server("--gtid-mode=OFF", "--innodb-native-foreign-keys=ON"))
    db.execute("CREATE TABLE seller (id INT PRIMARY KEY)", "INSERT INTO seller VALUES (1), (2)",
               "CREATE TABLE product (id INT PRIMARY KEY, name TEXT, seller INT,"
               " FOREIGN KEY (seller) REFERENCES seller (id) ON DELETE CASCADE)",
               "INSERT INTO product VALUES (1, 'a', 1), (2, 'b', 2)",
               "CREATE USER narrow IDENTIFIED BY 'x'", f"GRANT SELECT ON {db.name}.* TO narrow",
               "GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO narrow")
    watched = watch(db)
    with held_commit(db, watched, rename("seen")):
        assert watched.fleet.read("product:1") == ["a"]
    assert watched.outcome() == ("seen", True)

    node = watched.node
    node.stop()
    node.config_path.write_text(node.config_path.read_text().replace(
        '"feed": true', f'"feed": "mysql://narrow:x@127.0.0.1:{db.port}/{db.name}"'))
    node.start()
    with held_commit(db, watched, rename("counted")):
        assert watched.fleet.read("product:1") == ["seen"]
    assert watched.outcome() == ("counted", True)
    assert "from its checkpoint" in node.log
    assert watched.change("DELETE FROM seller WHERE id = 1") == (None, False)


def test_columns_swapped_while_the_feed_is_away_give_no_wrong_key(fed_mysql, watch):
    db = fed_mysql
    db.execute("CREATE TABLE product (id INT PRIMARY KEY, other INT, name TEXT)",
               "INSERT INTO product VALUES (1, 2, 'a'), (2, 1, 'b')")
    watched = watch(db)
    watched.node.stop()
    db.execute(rename("A"), "ALTER TABLE product MODIFY other INT FIRST")
    watched.node.start()
    assert watched.outcome()[0] == "A"
    assert watched.fleet.total("feed_invalidations") == 0
    assert watched.change(rename("B")) == ("B", True)
    assert watched.change("SET sql_log_bin = 0", "ALTER TABLE product ADD unlogged INT FIRST",
                          "SET sql_log_bin = 1", rename("C")) == ("C", False)
    assert watched.change(rename("D")) == ("D", True)


def test_a_purge_of_what_was_read_is_no_gap_but_a_reset_is(fed_mysql, watch):
    db = fed_mysql
    db.create_products()
    if not db.is_mariadb:
        db.execute("SET gtid_next = 'AUTOMATIC:tag'", rename("tagged"))
    watched = watch(db)
    assert watched.change(rename("read")) == ("read", True)
    watched.node.stop()
    db.lose_position()
    db.execute(rename("missed"))
    watched.node.start()
    assert watched.outcome()[0] == "missed"
    assert "after a gap" not in watched.node.log
    reset = "RESET MASTER" if db.is_mariadb else "RESET BINARY LOGS AND GTIDS"
    assert watched.change("SET sql_log_bin = 0", rename("lost"), "SET sql_log_bin = 1",
                          reset) == ("lost", False)
    assert watched.change(rename("again")) == ("again", True)


def test_a_frozen_stream_is_noticed_and_resumed(fed_mysql, watch, start_proxy):
    db = fed_mysql
    db.create_products()
    proxy = start_proxy(db.port)
    watched = watch(db, feed=db.url_with(port=proxy.port))
    proxy.freeze()
    db.execute(rename("new"))
    wait_until(lambda: "has stopped" in watched.node.log, "the feed to give up")
    proxy.thaw()
    assert watched.outcome() == ("new", True)


def test_two_fleets_do_not_end_each_others_streams(fed_mysql, follow):
    fed_mysql.create_products()
    fleet = follow(fed_mysql, count=2, alone=True)
    fleet.read("product:1")
    fed_mysql.execute(rename("new"))
    assert fleet.heard("product:1") == ["new"]
    assert not any("gap" in node.log or "stopped" in node.log for node in fleet.nodes)


def replicate(source, replica):
    settings = {"HOST": "127.0.0.1", "PORT": source.port, "USER": USER, "PASSWORD": PASSWORD}
    word = "MASTER" if source.is_mariadb else "SOURCE"
    where = ", ".join(f"{word}_{name} = {value!r}" for name, value in settings.items())
    if source.is_mariadb:
        [(position,)] = source.execute("SELECT @@gtid_binlog_pos")
        replica.execute("RESET MASTER", f"SET GLOBAL gtid_slave_pos = '{position}'",
                        f"CHANGE MASTER TO {where}, MASTER_USE_GTID = slave_pos")
    else:
        [(position,)] = source.execute("SELECT @@gtid_executed")
        replica.execute("RESET BINARY LOGS AND GTIDS", f"SET GLOBAL gtid_purged = '{position}'",
                        f"CHANGE REPLICATION SOURCE TO {where},"
                        " SOURCE_AUTO_POSITION = 1, SOURCE_SSL = 1")
    replica.execute("START REPLICA")


def start_replica(db, start_binlog_server):
    replica = FedMysql(start_binlog_server("--server-id=2", "--log-slave-updates"))
    replica.execute(f"CREATE DATABASE {db.name}", f"USE {db.name}")
    replicate(db, replica)
    return replica


def test_a_failover_resumes_by_gtid_unless_the_new_primary_is_behind(
        fed_mysql, watch, start_binlog_server, start_proxy):
    db = fed_mysql
    replica = start_replica(db, start_binlog_server)
    db.create_products()
    proxy = start_proxy(db.port)
    watched = watch(db, url=db.url_with(port=proxy.port))
    assert watched.change(rename("before")) == ("before", True)
    proxy.refuse()
    db.execute(rename("during"))
    wait_until(lambda: replica.execute("SHOW TABLES") and replica.execute(
        "SELECT 1 FROM product WHERE name = 'during'"), "the replica")
    replica.execute("STOP REPLICA")
    proxy.target_port = replica.port
    proxy.accept()
    assert watched.outcome() == ("during", True)
    watched.db = replica
    assert watched.change(rename("after")) == ("after", True)

    proxy.target_port = db.port
    proxy.cut()
    assert watched.outcome() == ("during", False)
    assert "after a gap" in watched.node.log


def test_a_failover_is_a_gap_if_the_new_primary_does_not_yet_show_what_was_read(
        fed_mysql, watch, start_binlog_server, start_proxy):
    db = fed_mysql
    replica = start_replica(db, start_binlog_server)
    db.create_products()
    wait_until(lambda: replica.execute("SHOW TABLES") and replica.execute("SELECT 1 FROM product"))
    proxy = start_proxy(db.port)
    watched = watch(db, url=db.url_with(port=proxy.port))
    node = watched.node

    def has_begun():  # a feed keeps asking where the binlog ends; MySQL's waits in one query
        asked = replica.execute("SHOW GLOBAL STATUS LIKE 'Com_show_bin%status'")
        return int(asked[0][1]) > 5 or replica.execute(
            "SELECT 1 FROM information_schema.processlist WHERE info LIKE 'SELECT WAIT_FOR%'")

    with replica.absent_standby() as await_held:
        db.execute(rename("new"))
        await_held()
        watched.fleet.settle()
        node.stop()
        proxy.target_port = replica.port
        node.start()
        wait_until(has_begun, "the feed to choose where it starts")
        assert node.client.get("product:1") == b"product 1"
    assert watched.outcome()[0] == "new"


def test_names_in_any_case_where_the_server_folds_them(watch, start_binlog_server):
    db = FedMysql(start_binlog_server("--lower-case-table-names=1"))
    db.create_products()
    change = watch(db, {**PRODUCT, "key": "product:{ID}", "table": "Product"}).change
    assert change("UPDATE PRODUCT SET name = 'new' WHERE id = 1") == ("new", True)
    assert change(f"TRUNCATE {db.name.upper()}.PRODUCT") == (None, False)


@pytest.fixture
def check(tmp_path):
    def run(db, **origin):
        path = tmp_path / "check.yaml"
        path.write_text(db.config({"product": PRODUCT}, **{"feed": True, **origin}))
        findings = json.loads(seawall("check", "--json", "-c", path).stdout)["findings"]
        return "\n".join(item["message"] for item in findings if item["level"] != "ok")
    return run


def test_check_prints_the_sql_that_mends_each_lack(fed_mysql, check):
    db = fed_mysql
    db.create_products()
    assert check(db) == ""
    user = f"'{db.name}'@'%'"
    db.execute(f"CREATE USER {user} IDENTIFIED BY 'x'", f"GRANT SELECT ON product TO {user}",
               "CREATE TABLE seller (id INT PRIMARY KEY)", "ALTER TABLE product ADD seller INT,"
               " ADD FOREIGN KEY (seller) REFERENCES seller (id) ON DELETE CASCADE")
    feed = f"mysql://{db.name}:x@127.0.0.1:{db.port}/{db.name}"
    grant = f"GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO {user};"
    assert grant in check(db, feed=feed)
    db.execute(f"GRANT REPLICATION CLIENT ON *.* TO {user}")
    assert grant in check(db, feed=feed)
    db.execute(grant)
    if db.is_mariadb:
        grant = f"GRANT SELECT ON `{db.name}`.`seller` TO {user};"
        assert grant in check(db, feed=feed)
        db.execute(grant)
        assert "table seller cascade into table product" in check(db, feed=feed)
    db.execute("ALTER TABLE product DROP FOREIGN KEY product_ibfk_1")
    assert check(db, feed=feed) == ""
    with db.setting("binlog_format", "MIXED"), db.setting("binlog_row_image", "MINIMAL"):
        found = check(db)
    assert "binlog_format = 'ROW'" in found and "binlog_row_image = 'FULL'" in found


def test_check_names_server_options_that_hide_changes(fed_mysql, mysql, check, start_binlog_server):
    mysql.create_products()
    assert "keeps no binlog" in check(mysql)
    options = "--server-id=2", "--binlog-do-db=other", "--skip-log-slave-updates"
    db = FedMysql(start_binlog_server(*options))
    db.create_products()
    assert f"add binlog-do-db={db.name} to" in check(db)
    replicate(fed_mysql, db)
    wait_until(lambda: "_updates=ON" in check(db), "the finding")
