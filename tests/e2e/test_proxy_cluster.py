"""A Redis Cluster behind a standalone face."""

import itertools
from concurrent.futures import ThreadPoolExecutor

from support.process import wait_until
from support.wire import encode, is_error


def test_keys_spread_over_the_shards_and_are_all_found(redis_servers, start_front, dial):
    cluster = redis_servers.cluster()
    node = start_front(cluster)
    values = {b"k%d" % n: b"%d" % n for n in range(500)}
    node.client.mset(values)
    assert all(primary.client.dbsize() > 100 for primary in cluster.primaries)
    assert node.client.mget(list(values)) == list(values.values())
    assert sorted(node.client.scan_iter(count=7)) == sorted(values)
    assert len({cluster.owner_of(node.client.randomkey().decode()) for _ in range(30)}) == 3
    sha = node.client.script_load("return redis.call('GET', KEYS[1])")
    assert [node.client.evalsha(sha, 1, key) for key in values] == list(values.values())

    wire = dial(node)
    assert is_error(wire.call("RENAME", "a", "b"), "CROSSSLOT")
    assert is_error(wire.pipeline("MULTI", "SET a 1", "SET b 1", "EXEC")[-1], "CROSSSLOT")
    assert is_error(wire.pipeline("WATCH a", "MULTI", "SET b 1", "EXEC")[-1], "CROSSSLOT")
    assert wire.pipeline("EXISTS a b", "FLUSHDB", "DBSIZE", "RANDOMKEY") == [0, "OK", 0, None]


def test_a_half_moved_slot_is_served_from_both_shards(redis_servers, start_front, dial):
    cluster = redis_servers.cluster()
    wire = dial(start_front(cluster))
    slot, source = cluster.slot_of("a"), cluster.owner_of("a")
    target = next(primary for primary in cluster.primaries if primary is not source)
    wire.call("SET", "{a}old", 1)
    cluster.begin_migration(slot, source, target)
    assert wire.pipeline("INCR {a}old", "INCR {a}new", "MULTI", "INCR {a}new", "EXEC") == [
        2, 1, "OK", "QUEUED", [2]]
    wire.send(encode("MGET", "{a}old", "{a}new"))
    wait_until(lambda: source.client.info("errorstats").keys() >= {"errorstat_TRYAGAIN"})
    cluster.end_migration(slot, source, target)
    assert wire.reply() == ["2", "2"]


def test_pipelines_run_once_and_in_order_while_slots_move(redis_servers, start_front, dial):
    cluster = redis_servers.cluster()
    wire = dial(start_front(cluster))
    slot, home = cluster.slot_of("n"), cluster.primaries.index(cluster.owner_of("n"))

    def move_about():
        for i in range(home, home + 9):
            cluster.migrate(slot, cluster.primaries[i % 3], cluster.primaries[(i + 1) % 3])

    counter = itertools.count(1)
    with ThreadPoolExecutor() as pool:
        moving = pool.submit(move_about)
        while not moving.done():
            assert wire.pipeline(*["INCR n"] * 600) == list(itertools.islice(counter, 600))
        moving.result()


def test_a_dead_shard_fails_only_its_own_keys_until_its_replica_takes_over(redis_servers,
                                                                           start_front, dial):
    cluster = redis_servers.cluster(replicated=[0])
    wire = dial(start_front(cluster))
    dead = cluster.owner_of("b")
    assert dead is cluster.primaries[0] is not cluster.owner_of("a")
    assert wire.call("MSET", "a", 1, "b", 2) == "OK"
    cluster.replicas[dead].await_copy_of(dead)
    dead.kill()
    alive, failed, mixed = wire.pipeline("GET a", "GET b", "MGET a b")
    assert alive == "1" and is_error(failed, "UNAVAILABLE") and is_error(mixed, "UNAVAILABLE")
    cluster.fail_over(dead)
    wait_until(lambda: wire.call("MGET", "a", "b") == ["1", "2"])
