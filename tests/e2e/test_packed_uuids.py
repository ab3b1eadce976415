"""UUID keys whose column holds their 16 bytes."""

import uuid

from support.database_servers import PASSWORD
from support.databases import read_all
from support.node import seawall
from support.process import wait_until

# The binlog drops zeros at the end, and a NUL would end a C string.
IDS = [uuid.UUID(f"{n:02x}00ffa2-7b1e-7c3d-9f00-5a6b7c8d0000") for n in range(4)]
TOKEN = {"key": "token:{id}", "table": "token", "value": "name", "params": {"id": "uuid"}}


def create_tokens(db):
    kind = {"mysql": "BINARY(16)", "postgres": "bytea", "sqlite": "BLOB"}[db.kind]
    db.execute(f"CREATE TABLE token (id {kind} PRIMARY KEY, name VARCHAR(9))")
    db.insert("token", [(id.bytes, str(n)) for n, id in enumerate(IDS[:3])])


def test_they_are_read_kept_and_listed(database, start_node):
    create_tokens(database)
    node = start_node(database.config({"token": {**TOKEN, "filter": "trusted"}}, connections=1,
                                      double_delete="0s"))
    wait_until(lambda: node.metric("filter_complete", "token"), "the filter")
    keys = [f"token:{id}" for id in IDS]
    assert node.client.get(f"token:{str(IDS[0]).upper()}") == b"0"
    for _ in range(2):
        assert read_all(node, keys[:3]) == [b"0", b"1", b"2"]
    assert (node.metric("loads", "token"), node.metric("suspects", "token")) == (4, 0)
    assert node.client.get(keys[3]) is None


def test_the_feed_maps_them_to_keys(fed_database, follow):
    db = fed_database
    create_tokens(db)
    query = {**TOKEN, "query": "SELECT name FROM token WHERE id = {id}"}
    del query["table"]
    lookup = {"table": "token", "keys": "SELECT id FROM token WHERE id = {id}"}
    caches = {"token": TOKEN, "found": {**query, "key": "found:{id}", "watch": [lookup]}}
    keys = [f"{name}:{IDS[1]}" for name in caches]
    if db.kind == "mysql":
        text = "REPLACE({id}, '-', '')"
        packed = ", ".join(f"MID({text}, {part})" for part in ["13, 4", "9, 4", "1, 8", "17"])
        caches["swapped"] = {**query, "key": "swapped:{id}", "watch": ["token"],
                             "query": f"SELECT name FROM token WHERE id = UNHEX(CONCAT({packed}))"}
        keys.append("swapped:7b1e7c3d-ffa2-0100-9f00-5a6b7c8d0000")
    fleet = follow(db, caches, count=1)
    assert fleet.read(*keys) == ["1"] * len(keys)
    db.execute("UPDATE token SET name = 'new'")
    assert fleet.heard(*keys) == ["new"] * len(keys)
    assert {fleet.total("feed_clears", name) for name in caches} == {1}


def test_init_declares_them_and_a_wider_column_keeps_their_text(mysql, start_node):
    create_tokens(mysql)
    mysql.execute("CREATE TABLE wide (id VARBINARY(36) PRIMARY KEY)",
                  f"INSERT INTO wide VALUES ('{IDS[0]}')")
    text = seawall("init", mysql.url, "-c", "-").stdout
    assert text.count(": uuid") == 1
    text += """    params: {id: uuid}
  hex:
    {key: 'hex:{id}', origin: db, params: {id: uuid}, value: name,
     query: "SELECT name FROM token WHERE UNHEX(REPLACE({id}, '-', '')) = id"}
"""
    client = start_node(text, env={"DB_PASSWORD": PASSWORD}).client
    assert client.hget(f"token:{IDS[2]}", "name") == client.get(f"hex:{IDS[2]}") == b"2"
    assert client.exists(f"wide:{IDS[0]}")
