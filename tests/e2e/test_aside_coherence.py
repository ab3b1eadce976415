"""Aside caches against direct writers, on each kind of Redis and through its failures."""

import os
import random
import threading

import pytest
import redis

from support.asides import await_copy
from support.process import wait_until

KEYS = [f"user:{i}" for i in range(12)]


@pytest.fixture(params=["standalone", "sentinel", "cluster"])
def deployment(request, redis_servers):
    """The URL, and a function that gives the primary of a key."""
    if request.param == "cluster":
        cluster = redis_servers.cluster()
        return cluster.url, cluster.owner_of
    group = redis_servers.sentinels() if request.param == "sentinel" else None
    primary = group.primary if group else redis_servers.standalone()
    return (group or primary).url, lambda key: primary


@pytest.mark.concurrent
def test_copies_follow_random_writers(deployment, start_aside):
    url, primary_of = deployment
    seed = int(os.environ.get("SEAWALL_SEED", 1))
    nodes = [start_aside(url, ttl="never", max_unconfirmed="1h") for _ in range(2)]
    failures = []

    def write(chance, client, key):
        choice = chance.random()
        if choice < 0.15:
            client.delete(key)
        elif choice < 0.3:
            client.set(key, chance.getrandbits(60), px=chance.randint(1, 5))
        else:
            client.set(key, chance.getrandbits(60))

    def act(number, chance):
        client, own = nodes[number % 2].connect(), f"user:own{number}"
        for _ in range(60):
            key, choice = chance.choice(KEYS), chance.random()
            if choice < 0.2:
                write(chance, primary_of(key).client, key)
            elif choice < 0.3:
                write(chance, client, key)
            elif choice < 0.4:
                value = b"%d" % chance.getrandbits(60)
                replies = client.pipeline(False).get(own).set(own, value).get(own).execute()
                allowed = {value, None} if flushes else {value}
                if replies[0] == value or not {replies[2], client.get(own)} <= allowed:
                    failures.append((seed, own, value, replies))
            else:
                client.mget(chance.sample(KEYS, 3)) if choice < 0.5 else client.get(key)

    def act_and_report(*arguments):
        try:
            act(*arguments)
        except redis.RedisError as error:
            failures.append((seed, error))

    def agrees():
        truth = [primary_of(key).client.get(key) for key in KEYS]
        return all(node.client.mget(KEYS) == truth for node in nodes)

    for round_number in range(12):
        flushes = round_number % 4 == 3
        chances = [random.Random(f"{seed} {round_number} {i}") for i in range(4)]
        threads = [threading.Thread(target=act_and_report, args=own) for own in enumerate(chances)]
        for thread in threads:
            thread.start()
        if flushes:
            primary_of(KEYS[round_number]).client.flushall()
        for thread in threads:
            thread.join()
        wait_until(agrees, f"the copies to agree with Redis (seed {seed})")
    assert not failures and all(node.metric("aside_hits") > 100 for node in nodes)


def await_copy_through_errors(node, key, value):
    def is_copied():
        try:
            return await_copy(node.client, key, value) or True
        except redis.ResponseError:
            return False

    wait_until(is_copied, timeout=60)


def test_a_sentinel_failover_moves_tracking_off_the_old_primary(redis_servers, start_aside):
    group = redis_servers.sentinels()
    node = start_aside(group.url, max_unconfirmed="1h")
    group.primary.client.set("user:1", "old")
    await_copy(node.client, "user:1", b"old")
    group.fail_over()
    for value in (b"new", b"newer"):
        group.primary.client.set("user:1", value)
        await_copy_through_errors(node, "user:1", value)


def test_copies_follow_a_clusters_reshard_and_failover(redis_servers, start_aside):
    cluster = redis_servers.cluster(replicated=[0])
    node = start_aside(cluster.url, max_unconfirmed="1h")
    target = cluster.primaries[0]
    key = next(key for key in KEYS if cluster.owner_of(key) is not target)
    source, slot = cluster.owner_of(key), cluster.slot_of(key)
    source.client.set(key, "old")
    await_copy(node.client, key, b"old")

    cluster.begin_migration(slot, source, target)
    cluster.move_keys(slot, source, target)
    assert node.client.set(key, "moving") and node.client.get(key) == b"moving"
    cluster.end_migration(slot, source, target)
    target.client.set(key, "moved")
    await_copy(node.client, key, b"moved")

    cluster.fail_over(target)
    for value in (b"new", b"newer"):
        cluster.primaries[0].client.set(key, value)
        await_copy_through_errors(node, key, value)


def test_wait_holds_readers_on_a_cluster(redis_servers, start_aside, dial):
    url = redis_servers.cluster().url
    one, other = (start_aside(url, wait="20s") for _ in range(2))
    assert one.client.get("user:1") is None
    held = dial(other).send(b"GET user:1\r\n")
    wait_until(lambda: other.metric("aside_fetches") > 1)
    one.client.set("user:1", "ann")
    assert held.reply() == "ann"


def test_reads_fail_while_redis_is_gone_and_nothing_old_returns(redis_server, start_aside):
    node = start_aside(redis_server.url, max_unconfirmed="1h")
    node.client.set("user:1", "old")
    await_copy(node.client, "user:1", b"old")
    redis_server.kill()
    wait_until(lambda: node.metric("aside_tracking") == 0)
    with pytest.raises(redis.ResponseError, match="UNAVAILABLE"):
        node.client.get("user:1")
    redis_server.start()
    await_copy_through_errors(node, "user:1", None)
