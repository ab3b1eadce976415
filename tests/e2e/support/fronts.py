"""Nodes that are plain proxies, with one worker, in front of Redis."""

import pytest


@pytest.fixture
def start_front(start_node):
    def start(behind):
        node = start_node(f"redis: {behind.url}\nthreads: 1\n")
        server = getattr(behind, "primaries", [behind])[0]
        node.redis_version = server.client.info()["redis_version"]
        return node

    return start


@pytest.fixture
def front(start_front, redis_server):
    return start_front(redis_server)


@pytest.fixture(params=["standalone", "cluster"])
def any_redis(request, redis_servers):
    return getattr(redis_servers, request.param)()


@pytest.fixture
def any_front(start_front, any_redis):
    return start_front(any_redis)
