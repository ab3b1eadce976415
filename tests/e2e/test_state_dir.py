"""A `state_dir` that is full or out of reach costs errors and reloads, never a stale value."""

import resource

import pytest
import redis

from support.process import wait_until


@pytest.fixture
def network(redis_server, start_proxy):
    return start_proxy(redis_server.port)


@pytest.fixture
def writer(fleet, redis_server, network):
    """A node that has lost Redis, in a warm fleet of two."""
    node, = fleet.start(f"redis://127.0.0.1:{network.port}", 1, redis_timeout="1s")
    fleet.start(redis_server.url, 1)
    fleet.warm()
    network.refuse()
    wait_until(lambda: "is unavailable" in node.log, "the node to lose Redis")
    return node


def hide_state(node):
    """Puts a file in the folder's place. Returns a function that undoes it."""
    state, away = node.folder / "state", node.folder / "away"
    state.rename(away)
    state.touch()

    def restore():
        state.unlink()
        away.rename(state)

    return restore


def test_a_full_disk_fails_the_deletes_that_it_cannot_record(fleet, writer, network):
    pid = writer.child.pid
    limits = resource.prlimit(pid, resource.RLIMIT_FSIZE)
    resource.prlimit(pid, resource.RLIMIT_FSIZE, (8, limits[1]))
    with pytest.raises(redis.ResponseError, match="^UNAVAILABLE.*cannot be written: No space"):
        writer.client.delete(*fleet.update("new", [1]))
    assert writer.client.get("product:1") == b"new"

    resource.prlimit(pid, resource.RLIMIT_FSIZE, limits)
    assert writer.client.delete("product:1") == 1
    writer.kill()
    network.accept()
    writer.start()
    fleet.assert_fresh()


def test_a_node_starts_serves_and_stops_on_a_full_disk(fleet, redis_server):
    node, = fleet.start(redis_server.url, 1)
    fleet.warm()
    node.stop()
    saved = (node.folder / "state" / "hot-keys").read_bytes()
    node.popen_options["preexec_fn"] = lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))
    node.start()
    fleet.settle()
    assert node.client.delete(*fleet.update("new", [1])) == 1
    fleet.assert_fresh()
    assert node.metric("doubts") == 0 and node.stop() == 0
    assert (node.folder / "state" / "hot-keys").read_bytes() == saved


def test_a_folder_out_of_reach_at_start_hides_no_lost_delete(fleet, writer, network):
    writer.client.delete(*fleet.update("new"))
    writer.kill()
    hide_state(writer)
    network.accept()
    writer.start()
    fleet.assert_fresh()
    assert writer.metric("doubts") == 1 and "cannot be written: Not a directory" in writer.log


def test_deletes_fail_without_redis_until_the_folder_is_back(fleet, writer, network):
    writer.kill()
    restore = hide_state(writer)
    writer.start()
    with pytest.raises(redis.ResponseError, match="^UNAVAILABLE.*state_dir"):
        writer.client.delete(*fleet.update("new", [1]))
    restore()
    assert writer.client.delete("product:1") == 1
    writer.kill()
    network.accept()
    writer.start()
    fleet.assert_fresh()
