"""Primaries are replaced and slots move: invalidations keep arriving, and no old row returns."""

from support.fleet import frozen, source_of
from support.process import wait_until

LOG = "sw:{log}:records"


def entry_of(n):
    return f"sw:e:product:{n}"


def cut_replication(primary, replica):
    replica.await_copy_of(primary)
    replica.call("CONFIG", "SET", "masterauth", "wrong", "masteruser", "nobody")
    primary.call("CLIENT", "KILL", "TYPE", "replica")


def delete_unreplicated(fleet, primary, replica, ids):
    """Leaves the replica with old rows, and no running node that remembers deleting them."""
    cut_replication(primary, replica)
    writer = fleet.nodes[0]
    writer.client.delete(*fleet.update("new", ids))
    assert writer.stop() == 0
    assert replica.client.info("keyspace")["db0"]["keys"] >= len(ids)


def test_a_sentinel_failover_that_loses_deletes_brings_no_old_row_back(fleet, redis_servers):
    group = redis_servers.sentinels(3)
    _, first, _ = fleet.start(group.url, 3)
    fleet.warm()
    delete_unreplicated(fleet, group.primary, group.replica, fleet.ids)
    group.primary.kill()
    group.fail_over()
    fleet.assert_fresh()
    first.client.delete(*fleet.update("newer"))
    fleet.assert_fresh()


def test_a_deposed_primary_that_still_answers_is_left(fleet, redis_servers):
    group = redis_servers.sentinels()
    nodes = fleet.start(group.url)
    fleet.warm()
    group.fail_over()
    nodes[0].client.delete(*fleet.update("during"))
    wait_until(lambda: all("moved the primary" in node.log for node in nodes))
    fleet.assert_fresh()
    assert "seawall" not in [client["name"] for client in group.replica.client.client_list()]


def test_one_sentinel_is_enough_to_start_and_none_to_go_on(fleet, redis_servers):
    group = redis_servers.sentinels(3)
    group.sentinels[0].freeze()
    group.sentinels[1].kill()
    writer, _ = fleet.start(group.url)
    fleet.warm()
    group.sentinels[2].kill()
    wait_until(lambda: f"{group.sentinels[2].address} is unavailable" in writer.log)
    writer.client.delete(*fleet.update("new"))
    fleet.assert_fresh()


def test_a_shards_failover_loses_no_delete_and_leaves_the_others_warm(fleet, redis_servers):
    cluster = redis_servers.cluster(replicated=range(3))
    log_shard = cluster.owner_of(LOG)
    plain_shard = next(shard for shard in cluster.primaries if shard is not log_shard)
    seeds = "redis://" + ",".join(server.address for server in cluster.primaries)
    fleet.start(seeds, 3, redis_timeout="1s")

    for shard, stop in ((plain_shard, plain_shard.freeze), (log_shard, log_shard.kill)):
        fleet.warm()
        lost = [n for n in fleet.ids if cluster.owner_of(entry_of(n)) is shard]
        delete_unreplicated(fleet, shard, cluster.replicas[shard], lost)
        fleet.nodes.pop(0)
        stop()
        cluster.fail_over(shard)
        successor = cluster.owner_of(entry_of(lost[0]))
        for node in fleet.nodes:
            wait_until(lambda: f"{successor.address} is connected" in node.log, "the new primary")
        loads = fleet.metric("loads")
        fleet.assert_fresh()
        assert fleet.metric("loads") - loads == len(lost)


def test_a_clear_that_the_logs_failover_lost_still_holds(fleet, redis_servers):
    cluster = redis_servers.cluster(2, replicated=range(2))
    shard = cluster.owner_of(LOG)
    writer, = fleet.start(cluster.url, 1)
    fleet.warm()
    cut_replication(shard, cluster.replicas[shard])
    fleet.update("new")
    writer.client.execute_command("SW.CLEAR", "product")
    assert writer.stop() == 0
    shard.kill()
    cluster.fail_over(shard)
    fleet.start(cluster.owner_of(LOG).url, 1)
    fleet.assert_fresh()


def test_nothing_is_stale_at_any_step_of_a_reshard(fleet, redis_servers):
    cluster = redis_servers.cluster(2)
    writer, reader = fleet.start(cluster.url, double_delete="50ms")
    slot, source = cluster.slot_of(entry_of(1)), cluster.owner_of(entry_of(1))
    target, = set(cluster.primaries) - {source}
    for there, back in ((source, target), (target, source)):
        for step in (cluster.begin_migration, cluster.move_keys, cluster.end_migration):
            fleet.warm()
            step(slot, there, back)
            writer.client.delete(*fleet.update(step.__name__, [1]))
            assert writer.metric("undelivered_invalidations") == 0
            fleet.assert_fresh()
    writer.client.get("product:1")
    wait_until(lambda: reader.client.get("product:1") and source.client.exists(entry_of(1)))


def test_a_delete_follows_an_entry_that_has_moved_ahead_of_its_slot(fleet, redis_servers):
    cluster = redis_servers.cluster(2)
    writer, = fleet.start(cluster.url, 1)
    fleet.warm()
    slot, source = cluster.slot_of(entry_of(1)), cluster.owner_of(entry_of(1))
    target, = set(cluster.primaries) - {source}
    cluster.begin_migration(slot, source, target)
    cluster.move_keys(slot, source, target)
    assert target.call("CLUSTER", "COUNTKEYSINSLOT", slot) == 1
    writer.client.delete("product:1")
    assert target.call("CLUSTER", "COUNTKEYSINSLOT", slot) == 0


def test_the_log_moves_to_another_shard(fleet, redis_servers):
    cluster = redis_servers.cluster(2)
    writer, _ = fleet.start(cluster.url, redis_timeout="300ms")
    slot, source = cluster.slot_of(LOG), cluster.owner_of(LOG)
    target, = set(cluster.primaries) - {source}
    fleet.warm()
    for n, step in enumerate((cluster.begin_migration, cluster.move_keys, cluster.end_migration)):
        step(slot, source, target)
        writer.client.delete(*fleet.update("new", [n + 1]))
    fleet.assert_fresh()
    assert target.client.exists(LOG)


def test_a_frozen_seed_and_shard_costs_only_its_own_keys(fleet, redis_servers):
    cluster = redis_servers.cluster()
    shard = next(shard for shard in cluster.primaries if shard is not cluster.owner_of(LOG))
    seeds = f"redis://{shard.address},{cluster.owner_of(LOG).address}"
    with frozen(shard):
        first, second = fleet.start(seeds, redis_timeout="1s")
        first.client.mget(fleet.keys())
        for n in fleet.ids:
            is_lost = cluster.owner_of(entry_of(n)) is shard
            assert source_of(second, f"product:{n}") == ("origin" if is_lost else "redis")
