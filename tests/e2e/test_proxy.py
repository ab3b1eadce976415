"""Pass-through to one Redis: sharing, the state of a connection, and failures."""

import pytest

from support.process import wait_until
from support.wire import encode, is_error

SPIN = ("local function now() local t = redis.call('TIME') return t[1] + t[2] / 1e6 end "
        "local stop = now() + ARGV[1] while now() < stop do end return 'done'")


def own_connections(node):
    return node.metric("passthrough_connections") - 1


def test_many_clients_share_one_connection(front, dial):
    wires = [dial(front) for _ in range(100)]
    for n, wire in enumerate(wires):
        wire.send(encode("MULTI") + encode("INCRBY", f"k{n}", n) + encode("EXEC") + encode("PING"))
    assert [wire.replies(4)[2] for wire in wires] == [[n] for n in range(100)]
    assert front.metric("passthrough_connections") == 1


def test_a_blocked_client_delays_nobody_and_gives_its_connection_back(front, redis_server, dial):
    blocked, other = dial(front), dial(front)
    blocked.send(encode("SET", "a", 1) + encode("BLPOP", "jobs", 0) + encode("INCR", "a"))
    wait_until(lambda: redis_server.client.info()["blocked_clients"] == 1)
    assert other.pipeline("GET a", "RPUSH jobs x") == ["1", 1]
    assert blocked.replies(3) == ["OK", ["jobs", "x"], 2]
    wait_until(lambda: own_connections(front) == 0)


@pytest.mark.parametrize("behind", [0, 10_000, 1_000_000])
def test_a_client_that_leaves_while_blocked_takes_no_job(front, redis_server, dial, behind):
    wire = dial(front).send(encode("BLPOP", "jobs", 0))
    wait_until(lambda: redis_server.client.info()["blocked_clients"] == 1)
    wire.send(encode("PING") * behind)
    wire.close()
    wait_until(lambda: redis_server.client.info()["blocked_clients"] == 0)
    assert dial(front).pipeline("RPUSH jobs x", "LLEN jobs") == [1, 1]


def test_a_node_stops_although_clients_block_and_listen(front, redis_server, dial):
    blocked, listener = dial(front).send(encode("BLPOP", "jobs", 0)), dial(front)
    listener.call("SUBSCRIBE", "news")
    wait_until(lambda: redis_server.client.info()["blocked_clients"] == 1)
    assert front.stop() == 0
    assert blocked.rest() == listener.rest() == b""


def test_watch_sees_other_clients_and_is_not_shared(front, dial):
    watcher, other = dial(front), dial(front)
    assert watcher.pipeline("WATCH a", "GET a") == ["OK", None]
    assert other.pipeline("UNWATCH", "MULTI", "SET a 1", "EXEC")[-1] == ["OK"]
    assert watcher.pipeline("SELECT 1", "MULTI", "SET a 2", "EXEC")[-1] is None
    assert watcher.pipeline("MULTI", "SET a 3", "EXEC", "SELECT 0", "GET a")[2:] == [
        ["OK"], "OK", "1"]


@pytest.mark.parametrize("protocol", [2, 3])
def test_subscriptions_behave_as_on_redis(any_front, redis_servers, dial, protocol):
    def converse(server):
        wire, publisher = dial(server), dial(server)
        wire.call("HELLO", protocol)
        heard = wire.send(b"SET k v\r\nSUBSCRIBE a b\r\nPSUBSCRIBE a*\r\nSSUBSCRIBE s\r\n"
                          b"SSUBSCRIBE t\r\nSSUBSCRIBE u\r\nPING\r\nGET k\r\n"
                          b"SUBSCRIBE\r\n").replies(10)
        heard += publisher.pipeline("PUBSUB NUMSUB a c", "PUBSUB NUMPAT", "PUBSUB SHARDNUMSUB t")
        publisher.call("PUBLISH", "a", "x" * 100_000)
        heard += wire.replies(2)
        publisher.call("SPUBLISH", "t", "y")
        heard += wire.replies(1)
        wire.send(b"UNSUBSCRIBE a\r\nUNSUBSCRIBE\r\nUNSUBSCRIBE\r\nPUNSUBSCRIBE\r\n"
                  b"SUNSUBSCRIBE\r\nGET k\r\nSUBSCRIBE a\r\nRESET\r\nGET k\r\n")
        heard += wire.replies(4) + [reply[2] for reply in wire.replies(3)] + wire.replies(4)
        return heard

    assert converse(any_front) == converse(redis_servers.standalone())


def test_monitor_shows_commands(any_front, dial):
    monitor = dial(any_front)
    assert monitor.call("MONITOR") == "OK"
    dial(any_front).pipeline("SET a 1", "SET b 1", "SET c 1")
    missing = {f'"SET" "{key}" "1"' for key in "abc"}
    while missing:
        missing.discard(monitor.reply().partition("] ")[2])


def test_tracking_pushes_invalidations(any_front, dial):
    reader = dial(any_front)
    reader.call("HELLO", 3)
    assert reader.pipeline("CLIENT TRACKING ON", "GET a", "GET b") == ["OK", None, None]
    for key in "ab":
        dial(any_front).call("SET", key, 1)
        assert reader.reply() == ["invalidate", [key]]


def test_tracking_redirects_to_another_client(front, dial):
    listener, reader = dial(front), dial(front)
    number = listener.call("CLIENT", "ID")
    listener.call("SUBSCRIBE", "__redis__:invalidate")
    assert reader.pipeline(f"CLIENT TRACKING ON REDIRECT {number}", "GET a") == ["OK", None]
    dial(front).call("SET", "a", 1)
    assert listener.reply() == ["message", "__redis__:invalidate", ["a"]]
    assert is_error(dial(front).call("CLIENT", "TRACKING", "ON", "REDIRECT", 999), "ERR")


def test_redirected_invalidations_reach_no_other_client(front, dial):
    listener, reader, stranger = dial(front), dial(front), dial(front)
    number = listener.call("CLIENT", "ID")
    listener.call("SUBSCRIBE", "__redis__:invalidate")
    assert reader.pipeline(f"CLIENT TRACKING ON REDIRECT {number}", "GET a") == ["OK", None]
    listener.call("UNSUBSCRIBE")
    stranger.call("SUBSCRIBE", "news")
    listener.call("SUBSCRIBE", "__redis__:invalidate")
    assert dial(front).pipeline("SET a 1", "PUBLISH news hello") == ["OK", 1]
    assert stranger.reply() == ["message", "news", "hello"]
    assert listener.reply() == ["message", "__redis__:invalidate", ["a"]]


def test_client_reply_silences_only_its_own_client(front, dial):
    wire = dial(front)
    wire.send(b"CLIENT REPLY SKIP\r\nINCR n\r\nINCR n\r\nCLIENT REPLY OFF\r\nINCR n\r\nPING\r\n"
              b"MULTI\r\nINCR n\r\nPING\r\nEXEC\r\nBLPOP l 0.001\r\nNOSUCH\r\n")
    assert dial(front).call("SET", "a", 1) == "OK"
    assert wire.send(b"CLIENT REPLY ON\r\nINCR n\r\n").replies(3) == [2, "OK", 5]


@pytest.mark.concurrent
def test_clients_are_listed_unblocked_and_killed_by_their_numbers(start_node, redis_server, dial):
    front = start_node(f"redis: {redis_server.url}\nthreads: 4")
    worker, operator = dial(front), dial(front)
    number, _ = worker.pipeline("CLIENT ID", "CLIENT SETNAME worker")
    worker.send(encode("BLPOP", "jobs", 0))
    wait_until(lambda: redis_server.client.info()["blocked_clients"] == 1)
    [listed] = [each for each in front.client.client_list() if each["name"] == "worker"]
    assert (listed["id"], listed["addr"]) == (str(number), "%s:%d" % worker.socket.getsockname())
    assert operator.pipeline(f"CLIENT UNBLOCK {number}", "CLIENT UNBLOCK 999") == [1, 0]
    assert worker.reply() is None
    assert operator.call("CLIENT", "KILL", "ID", number) == 1
    assert worker.rest() == b""
    assert operator.pipeline("CLIENT KILL TYPE normal", "SET a 1")[1] == "OK"


def test_wait_counts_replicas_that_have_the_clients_write(front, redis_server, redis_servers, dial):
    replica = redis_servers.standalone(replicaof=f"127.0.0.1 {redis_server.port}")
    replica.await_copy_of(redis_server)
    wire = dial(front)
    assert wire.pipeline("SET a 1", "WAIT 1 0") == ["OK", 1]
    replica.freeze()
    assert wire.pipeline("SET a 2", "WAIT 1 50", "DBSIZE") == ["OK", 0, 1]


def test_it_looks_like_one_server_with_the_data_of_redis(any_front, dial):
    client = any_front.client
    client.mset({f"k{n}": n for n in range(50)})
    info = client.info()
    assert (info["redis_mode"], info["role"]) == ("standalone", "master")
    assert info["cluster_enabled"] == 0
    assert (info["db0"]["keys"], info["maxmemory_policy"]) == (50, "noeviction")
    assert (info["tcp_port"], info["loading"]) == (any_front.port, 0) and "memory_entries" in info
    assert client.info("commandstats")["cmdstat_mset"]["calls"] >= 1
    wire = dial(any_front)
    assert wire.call("HELLO", 3)["version"] == info["redis_version"] == any_front.redis_version
    assert wire.call("COMMAND", "COUNT") > 200
    for reply in wire.pipeline("CLUSTER SLOTS", "READONLY", "SENTINEL MASTERS"):
        assert is_error(reply, "ERR") and "standalone client" in reply
    for reply in wire.pipeline("SYNC", "PSYNC ? -1", "REPLICAOF NO ONE", "SCRIPT DEBUG YES"):
        assert is_error(reply, "ERR Seawall")
    assert wire.call("GET", "k7") == "7"


def test_redis_is_given_its_own_password_and_databases(redis_servers, start_node, dial):
    server = redis_servers.standalone(requirepass="inner", databases=40)
    wire = dial(start_node(f"redis: redis://:inner@{server.address}/2", password="outer"))
    assert is_error(wire.call("SET", "a", 1), "NOAUTH")
    assert wire.pipeline("AUTH outer", "SET a 1", "SELECT 39", "SET a 2") == ["OK"] * 4
    assert is_error(wire.call("SELECT", 40), "ERR DB index")
    assert set(server.client.info("keyspace")) == {"db0", "db39"}


def test_it_works_for_a_user_who_may_not_run_command(redis_servers, start_node, dial):
    server = redis_servers.standalone(user="app on >secret ~* &* +@all -command -config")
    wire = dial(start_node(f"redis: redis://app:secret@{server.address}"))
    assert wire.pipeline("RPUSH l x", "BLPOP l 0", "WATCH a", "SET a 1", "MULTI", "INCR a",
                         "EXEC") == [1, ["l", "x"], "OK", "OK", "OK", "QUEUED", None]


def test_a_user_who_may_not_discard_leaves_no_transaction_open(redis_servers, start_node, dial):
    server = redis_servers.standalone(user="app on >secret ~* &* +@all -discard")
    node = start_node(f"redis: redis://app:secret@{server.address}\nthreads: 1")
    wire = dial(node)
    assert is_error(wire.pipeline("MULTI", "INCR")[1], "ERR wrong number")
    assert dial(node).pipeline("SET a 1", "GET a") == ["OK", "1"]
    assert is_error(wire.call("EXEC"), "EXECABORT")


@pytest.mark.parametrize("denied", ["-multi", "-@transaction -command"])
def test_a_user_who_may_not_multi_runs_no_part_of_a_transaction(redis_servers, start_node, dial,
                                                                denied):
    server = redis_servers.standalone(user=f"app on >secret ~* &* +@all {denied}")
    wire = dial(start_node(f"redis: redis://app:secret@{server.address}"))
    _, first, second, result = wire.pipeline("MULTI", "INCR a", "INCR b", "EXEC")
    assert server.client.dbsize() == 0
    assert is_error(first, "NOPERM") and is_error(second, "NOPERM")
    assert is_error(result, "EXECABORT")


def test_nor_is_that_taken_on_trust_while_redis_is_away(redis_server, start_node, dial):
    redis_server.kill()
    wire = dial(start_node(f"redis: {redis_server.url}\nthreads: 1"))
    _, queued, result = wire.pipeline("MULTI", "INCR a", "EXEC")
    assert is_error(queued, "UNAVAILABLE") and is_error(result, "EXECABORT")


def test_a_user_who_may_not_unwatch_leaves_no_watch_to_another(redis_servers, start_node, dial):
    server = redis_servers.standalone(user="app on >secret ~* &* +@all -unwatch")
    node = start_node(f"redis: redis://app:secret@{server.address}\nthreads: 1")
    assert dial(node).pipeline("WATCH a", "UNWATCH", "SET a 1") == ["OK"] * 3
    assert dial(node).pipeline("WATCH b", "MULTI", "INCR b", "EXEC")[-1] == [1]


def test_a_request_that_redis_hangs_up_on_hurts_only_its_sender(redis_servers, start_node, dial):
    server = redis_servers.standalone(proto_max_bulk_len="1mb")
    node = start_node(f"redis: {server.url}\nthreads: 1")
    other = dial(node)
    assert other.call("SET", "a", 1) == "OK"
    [shared] = [each["id"] for each in server.client.client_list() if each["cmd"] == "set"]
    assert is_error(dial(node).call("SET", "b", "x" * 2_000_000), "")
    assert is_error(dial(node).send(b"*1\r\n$04\r\nTIME\r\n").reply(), "ERR Protocol error")
    assert other.call("GET", "a") == "1"
    assert server.client.client_list(client_id=[shared])[0]["cmd"] == "get"


# ---- Failures ----


def test_a_long_script_is_not_cut_off_and_can_be_killed(redis_servers, start_node, dial):
    server = redis_servers.standalone(busy_reply_threshold=100)
    node = start_node(f"redis: {server.url}\nthreads: 1\npassthrough_timeout: 250ms")
    wire = dial(node)
    assert wire.pipeline("SET a 1", "DEBUG SLEEP 0.8") == ["OK", "OK"]
    assert wire.call("EVAL", SPIN, 0, 0.8) == "done"
    wire.send(encode("EVAL", SPIN, 0, 60))
    wait_until(lambda: dial(node).call("SCRIPT", "KILL") == "OK")
    assert "killed" in wire.reply()


def test_a_command_of_unknown_fate_is_an_error_and_runs_once(redis_server, start_proxy, start_node,
                                                             dial):
    network = start_proxy(redis_server.port)
    wire = dial(start_node(f"redis: redis://127.0.0.1:{network.port}\nthreads: 1"))
    assert wire.call("INCR", "n") == 1
    network.freeze(requests=False)
    wire.send(encode("INCR", "n") + encode("PING") + encode("INCR", "n"))
    wait_until(lambda: redis_server.client.get("n") == b"3")
    network.cut()
    network.thaw()
    first, pong, second = wire.replies(3)
    assert first == second and is_error(first, "UNAVAILABLE") and "may or may not" in first
    assert (pong, wire.call("GET", "n")) == ("PONG", "3")


@pytest.mark.parametrize("fault", ["kill", "freeze"])
def test_cached_reads_go_on_without_redis(start_shop, redis_server, dial, fault):
    node = start_shop(top=f"redis: {redis_server.url}\nthreads: 1\npassthrough_timeout: 500ms\n")
    assert dial(node).call("SET", "a", 1) == "OK"
    getattr(redis_server, fault)()
    wire = dial(node)
    assert wire.call("HELLO", 3)["proto"] == 3 and "loading:0" in wire.call("INFO")
    failed, *rest = wire.pipeline("GET a", "GET name:1", "DEL name:1", "GET name:2")
    assert is_error(failed, "UNAVAILABLE") and rest == ["product 1", 1, "product 2"]
    assert "has not run" in wire.call("INCR", "n")
    redis_server.start() if fault == "kill" else redis_server.thaw()
    wait_until(lambda: wire.call("INCR", "m") == 1)


def test_a_client_that_loses_its_state_is_closed(front, redis_server, dial):
    subscriber, watcher, plain = dial(front), dial(front), dial(front)
    subscriber.call("SUBSCRIBE", "news")
    watcher.call("WATCH", "a")
    plain.call("SET", "a", 1)
    redis_server.kill()
    assert subscriber.rest() == watcher.rest() == b""
    redis_server.start()
    wait_until(lambda: plain.call("SET", "a", 1) == "OK")


def test_commands_follow_a_sentinel_failover(redis_servers, start_node, dial):
    sentinels = redis_servers.sentinels()
    node = start_node(f"redis: {sentinels.url}\nthreads: 1")
    wire, subscriber = dial(node), dial(node)
    assert wire.call("SET", "a", 1) == "OK"
    subscriber.call("SUBSCRIBE", "news")
    sentinels.fail_over()
    assert subscriber.rest() == b""
    wait_until(lambda: wire.call("SET", "a", 2) == "OK")
    assert sentinels.primary.client.get("a") == b"2"
