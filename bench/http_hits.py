"""Hits over HTTP with wrk, beside nginx serving from its proxy cache."""

import contextlib
import http.client
import re
from functools import partial

from .harness import BenchError, Goal, Options, Table, compare, find_program, output_of, pinned
from .servers import Data, Pipe, Server, Site, cpu_seconds, free_port

DATA = Data(keys=10_000, value_size=100)
NGINX = """
daemon off;
master_process off;
pid nginx.pid;
worker_rlimit_nofile 16384;
events {{ worker_connections 1024; }}
http {{
    access_log off;
    keepalive_requests 1000000000;
    open_file_cache max=12000 inactive=1h;
    open_file_cache_valid 1h;
    client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp;
    uwsgi_temp_path temp; scgi_temp_path temp;
    proxy_cache_path cache keys_zone=bench:16m inactive=1h;
    server {{
        listen 127.0.0.1:{port};
        location / {{
            proxy_pass http://127.0.0.1:{upstream};
            proxy_cache bench;
            proxy_cache_valid 1h;
            proxy_ignore_headers Cache-Control;
        }}
    }}
}}
"""
SCRIPT = f"""
local requests = {{}}
function init()
    for n = 1, {DATA.keys} do
        requests[n] = wrk.format("GET", string.format("/v1/keys/product:%06d", n - 1))
    end
end
function request() return requests[math.random(#requests)] end
"""


def read_all(port: int) -> None:
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
        for name, value in DATA.rows():
            connection.request("GET", f"/v1/keys/product:{name}")
            if connection.getresponse().read() != value.encode():
                raise BenchError(f"product:{name} has the wrong value over HTTP")


def rate(site: Site, server: Server, port: int) -> float:
    before = cpu_seconds(server.pid)
    report = output_of([*pinned(1), find_program("wrk"), "-t1", "-c50", "-d1s",
                        "-s", site.folder / "keys.lua", f"http://127.0.0.1:{port}"])
    count = re.search(r"(\d+) requests in", report)
    if not count or "Non-2xx" in report or "Socket errors" in report:
        raise BenchError(f"requests to {server.name} failed:\n{report}")
    return int(count[1]) / (cpu_seconds(server.pid) - before) / 1e3


def run(options: Options) -> Table:
    with Site(options, DATA) as site:
        site.write_origin()
        (site.folder / "keys.lua").write_text(SCRIPT)
        ours, theirs = free_port(), free_port()
        node = site.start_node(http=f"127.0.0.1:{ours}")
        (site.folder / "nginx.conf").write_text(NGINX.format(port=theirs, upstream=ours))
        command = [find_program("nginx"), "-p", site.folder, "-c", "nginx.conf", "-e", "stderr"]
        nginx = site.serve("nginx", theirs, command)
        read_all(theirs)
        pipe = Pipe(node.port)
        hits = pipe.figure("memory_hits")
        rate(site, nginx, theirs)
        if pipe.figure("memory_hits") != hits:
            raise BenchError("nginx does not serve from its cache")
        result = compare(options.rounds,
                         [partial(rate, site, node, ours), partial(rate, site, nginx, theirs)])
    return Table(
        "Thousands of requests a server CPU-second (and Seawall's lead)",
        ["Hits over HTTP", "Seawall", "nginx"],
        [["100 B, 50 connections", *result.cells(".0f")]],
        [Goal("Hits over HTTP", "nginx's proxy cache", 1, result.lead())],
    )
