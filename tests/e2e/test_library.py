"""The example program, which uses the library as a user would."""

import subprocess

from support.node import BUILD


def example(*arguments):
    result = subprocess.run([BUILD / "example_loader", *arguments], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout.splitlines()


def test_the_example_reads_through_its_loader():
    lines = example()
    assert lines[:4] == [
        "price:42 = 19.99 (miss)",
        "price:42 = 19.99 (hit)",
        "price:42 = 17.99 (miss)",
        "price:43 does not exist",
    ]
    assert lines[4].startswith("price:abc: INVALIDKEY")


def test_the_library_shares_a_fleet_with_the_daemon(sqlite, redis_server, start_node, tmp_path):
    sqlite.create_products()
    config = f"redis: {redis_server.url}\nredis_timeout: 10s\n" + sqlite.config()
    path = tmp_path / "library.yaml"
    path.write_text(f"state_dir: {tmp_path / 'state'}\n{config}")
    assert example(path, "product:1") == ['product:1 = {"id":1,"name":"product 1"} (miss)']

    node = start_node(config)
    assert node.client.get("product:1") == b'{"id":1,"name":"product 1"}'
    assert node.metric("queries", origin="db") == 0


def test_any_allocation_may_fail_in_a_fleet(redis_server):
    program = BUILD / "tests" / "engine_allocation"
    result = subprocess.run([program, redis_server.url], capture_output=True, text=True,
                            timeout=300)
    assert result.returncode == 0, result.stdout + result.stderr
