"""A feed's election, confirmation and reload, which are the same on every database."""

from support.fleet import frozen, source_of
from support.process import wait_until

PRODUCT = {"key": "product:{id}", "table": "product", "value": "name"}


def test_a_node_without_redis_is_its_own_leader(fed_postgres, follow):
    fed_postgres.create_products()
    fleet = follow(fed_postgres, count=1, alone=True)
    assert fleet.read("product:1") == ["product 1"]
    fed_postgres.execute("UPDATE product SET name = 'new' WHERE id = 1")
    assert fleet.heard("product:1") == ["new"]


def test_a_frozen_leader_is_replaced_and_steps_down_when_it_wakes(fed_postgres, follow):
    fed_postgres.create_products()
    fleet = follow(fed_postgres)
    fleet.read("product:1")
    old = fleet.leader()
    [new] = [node for node in fleet.nodes if node is not old]
    with frozen(old):
        fed_postgres.execute("UPDATE product SET name = 'new' WHERE id = 1")
        fleet.settle(nodes=[new])
        assert new.client.get("product:1") == b"new"
    assert fleet.heard("product:1") == ["new"]
    assert fleet.leader() is new
    slots = "SELECT temporary, active FROM pg_replication_slots"
    wait_until(lambda: fed_postgres.execute(slots) == [(False, True)], "the permanent slot alone")


def test_without_its_feed_no_tier_outlasts_max_unconfirmed(fed_postgres, follow, start_proxy):
    db = fed_postgres
    db.create_products()
    proxy = start_proxy(db.port)
    brief = {**PRODUCT, "max_unconfirmed": "400ms"}
    caches = {"product": brief, "strict": {**brief, "key": "strict:{id}", "consistency": "strict"}}
    fleet = follow(db, caches, feed=db.url_with(port=proxy.port))
    keys = ["product:1", "strict:1"]
    assert fleet.read(*keys) == ["product 1"] * 2
    proxy.refuse()
    db.execute("UPDATE product SET name = 'new' WHERE id = 1")
    for node in fleet.nodes:
        wait_until(lambda: node.client.mget(keys) == [b"new"] * 2, "a reload")
        wait_until(lambda: not node.metric("feed_confirmed", "product"), "the metric")
    proxy.accept()
    fleet.settle()


def test_a_leader_that_cannot_reach_the_database_yields(fed_postgres, follow, start_proxy):
    db = fed_postgres
    db.create_products()
    proxy = start_proxy(db.port)
    follow(db, count=1, feed=db.url_with(port=proxy.port))
    fleet = follow(db, count=1)
    fleet.read("product:1")
    proxy.refuse()
    db.execute("UPDATE product SET name = 'new' WHERE id = 1")
    assert fleet.heard("product:1") == ["new"]
    assert fleet.leader() is fleet.nodes[1]


def test_changes_made_while_redis_is_away_or_flushed_arrive(fed_postgres, follow):
    fed_postgres.create_products()
    fleet = follow(fed_postgres)
    fleet.read("product:1")
    fleet.redis.client.flushall()
    fed_postgres.execute("UPDATE product SET name = 'flushed' WHERE id = 1")
    assert fleet.heard("product:1") == ["flushed"]
    fleet.redis.client.save()
    fleet.redis.kill()
    fed_postgres.execute("UPDATE product SET name = 'restarted' WHERE id = 1")
    fleet.redis.start()
    assert fleet.heard("product:1") == ["restarted"]


def test_the_feed_works_on_a_cluster(fed_postgres, follow, redis_servers):
    fed_postgres.create_products(50)
    follow.redis = redis_servers.cluster()
    fleet = follow(fed_postgres)
    keys = [f"product:{n}" for n in range(1, 51)]
    fleet.read(*keys)
    fed_postgres.execute("UPDATE product SET name = 'new'")
    assert fleet.heard(*keys) == ["new"] * 50


def test_a_reload_keeps_a_feed_that_is_the_same_and_covers_a_new_cache(fed_postgres, follow):
    fed_postgres.create_products()
    fleet = follow(fed_postgres, count=1)
    [node] = fleet.nodes
    fleet.read("product:1")

    def reload(caches):
        node.write_config(fleet.config(fed_postgres, caches))
        node.client.execute_command("SW.RELOAD")
        fleet.settle()
        return node.log.count("this node reads the feed")

    assert reload({"product": {**PRODUCT, "ttl": "1h"}}) == 1
    caches = {"product": {**PRODUCT, "ttl": "1h"}, "item": {**PRODUCT, "key": "item:{id}"}}
    assert reload(caches) == 2
    assert source_of(node, "product:1") == "memory"
    fleet.read("item:1")
    fed_postgres.execute("UPDATE product SET name = 'new' WHERE id = 1")
    assert fleet.heard("product:1", "item:1") == ["new", "new"]


def test_a_cache_that_the_leader_lacks_is_unconfirmed_and_cleared_by_the_next(fed_postgres, follow):
    fed_postgres.create_products()
    follow(fed_postgres, count=1)
    caches = {"product": PRODUCT, "item": {**PRODUCT, "key": "item:{id}"}}
    fleet = follow(fed_postgres, caches, count=1, settled=False)
    old, new = fleet.nodes
    assert new.client.get("item:1") == b"product 1"
    fed_postgres.execute("UPDATE product SET name = 'new' WHERE id = 1")
    fleet.settle(["product"])
    assert not new.metric("feed_confirmed", "item")
    old.stop()
    assert fleet.heard("item:1") == ["new"]
    assert new.metric("feed_clears", "product") == 0


def test_a_confirmed_feed_makes_the_filter_complete(fed_postgres, follow):
    fed_postgres.create_products()
    fleet = follow(fed_postgres, {"product": {**PRODUCT, "filter": "on"}})
    for node in fleet.nodes:
        wait_until(lambda: node.metric("filter_complete", "product"), "a complete filter")
    fed_postgres.execute("INSERT INTO product VALUES (5000, 'new')")
    fleet.settle()
    for node in fleet.nodes:
        values = node.client.mget([f"product:{n}" for n in range(1000, 5001)])
        assert values == [None] * 4000 + [b"new"]
        assert node.metric("filter_answers", "product") > 3000
