"""The URL's TLS options, against servers that have a certificate for `localhost`."""

import contextlib
import shutil
from pathlib import Path

import pytest

from support.database_servers import MysqlServer, PostgresServer, _serve
from support.databases import Mysql, Postgres, read_all
from support.redis_servers import Certificates


@pytest.mark.parametrize("server_class, database_class, flags, verified", [
    (PostgresServer, Postgres, ["--ssl=on", "--ssl-cert-file={}", "--ssl-key-file={}"],
     "sslmode=verify-full&sslrootcert="),
    (MysqlServer, Mysql, ["--require-secure-transport=ON", "--ssl-cert={}", "--ssl-key={}"],
     "ssl-ca="),
], ids=["postgres", "mysql"])
def test_a_server_is_trusted_only_under_its_own_name_and_authority(
    start_node, tmp_path_factory, server_class, database_class, flags, verified
):
    own, other = (Certificates(tmp_path_factory.mktemp("tls")) for _ in range(2))
    with contextlib.contextmanager(_serve)(server_class()) as server:
        server.stop()
        server.command.append(flags[0])
        for flag, source in zip(flags[1:], [own.certificate, own.key]):
            copy = Path(shutil.copy(source, server.folder))
            shutil.chown(copy, server.folder.owner())
            server.command.append(flag.format(copy))
        server.start()
        database = database_class(server)
        database.create_products()

        def read(host, authority):
            url = f"{database.url.replace('127.0.0.1', host)}?{verified}{authority}"
            return read_all(start_node(database.config(url=url)), ["product:1"])[0]

        assert read("localhost", own.authority) == b'{"id":1,"name":"product 1"}'
        for reply in [read("127.0.0.1", own.authority), read("localhost", other.authority)]:
            assert str(reply).startswith("UNAVAILABLE") and "certificate" in str(reply)


def test_mysql_never_goes_on_without_the_tls_that_is_required(mysql, start_node):
    if not mysql.server.is_mariadb:
        pytest.skip("MySQL always offers TLS")
    node = start_node(mysql.config(url=mysql.url + "?ssl-mode=required"))
    (reply,) = read_all(node, ["product:1"])
    assert str(reply).startswith("UNAVAILABLE") and "TLS" in str(reply)
