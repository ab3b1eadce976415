"""TLS on the listeners."""

import shutil
import socket
import ssl
import subprocess

import pytest
import redis

from support.node import seawall
from support.redis_servers import Certificates
from support.wire import Wire, encode


def tls_option(files, ca=False):
    more = f", ca: {files.authority}" if ca else ""
    return f"tls: {{certificate: {files.certificate}, key: {files.key}{more}}}\n"


def connect(node, files, **options):
    return redis.Redis("localhost", node.port, ssl=True, ssl_ca_certs=files.authority, **options)


def handshake(node, files):
    context = ssl.create_default_context(cafile=files.authority)
    plain = socket.create_connection(("127.0.0.1", node.port), timeout=60)
    return context.wrap_socket(plain, server_hostname="localhost", suppress_ragged_eofs=False)


def warm(node):
    keys = node.folder / "keys"
    keys.write_text("name:3\n")
    return seawall("warm", "name", "--keys", keys, "-c", node.config_path)


def new_certificates(folder):
    folder.mkdir()
    return Certificates(folder)


def test_clients_and_commands_reach_a_tls_node(start_shop, certificates):
    node = start_shop(top=tls_option(certificates), password="secret")
    assert connect(node, certificates, password="secret").get("name:1") == b"product 1"
    command = f"redis-cli --tls --cacert {certificates.authority} -p {node.port} -a secret"
    assert subprocess.check_output([*command.split(), "GET", "name:2"]) == b"product 2\n"
    warmed = warm(node)
    assert warmed.returncode == 0, warmed.stderr


def test_plain_and_silent_clients_are_dropped_but_idle_ones_stay(start_shop, certificates, dial):
    node = start_shop(top=tls_option(certificates))
    with handshake(node, certificates) as idle:
        silent = dial(node)
        with pytest.raises(redis.RedisError):
            node.client.ping()
        assert silent.rest() == b""
        idle.sendall(b"PING\r\n")
        assert idle.recv(100) == b"+PONG\r\n"
    assert connect(node, certificates).info("all")["failed_tls_handshakes"] >= 2
    assert "handshake failed: TLS: wrong version number" in node.log


def test_bytes_left_in_a_record_by_a_full_read_are_served(start_shop, certificates):
    node = start_shop(top=tls_option(certificates))
    word = b"x" * 66000
    request = encode("ECHO", word) + encode("QUIT")
    with handshake(node, certificates) as client:
        client.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 1 << 20)
        client.sendall(encode("PING"))
        assert client.recv(100) == b"+PONG\r\n"
        node.freeze()
        for start in range(0, len(request), 10000):
            client.sendall(request[start:][:10000])
        node.thaw()
        assert client.makefile("rb").read() == b"$66000\r\n%s\r\n+OK\r\n" % word


def test_a_large_pipeline_survives_back_pressure(start_shop, certificates):
    pipeline = connect(start_shop(top=tls_option(certificates)), certificates).pipeline(False)
    words = [bytes([i]) * 200_000 for i in range(100)]
    for word in words:
        pipeline.echo(word)
    assert pipeline.execute() == words


def test_a_ca_admits_only_its_clients_and_our_own_commands(start_shop, certificates, tmp_path):
    clients, strangers = (new_certificates(tmp_path / name) for name in ("clients", "strangers"))
    files = f"certificate: {certificates.certificate}, key: {certificates.key}"
    node = start_shop(top=f"tls: {{{files}, ca: {clients.authority}}}\n")

    def ping(own):
        shown = {"ssl_certfile": own.certificate, "ssl_keyfile": own.key} if own else {}
        return connect(node, certificates, **shown).ping()

    assert ping(clients)
    for own in (strangers, None):
        with pytest.raises(redis.ConnectionError):
            ping(own)
    assert warm(node).returncode == 0


def test_a_reload_rotates_the_certificate_and_keeps_connections(start_shop, tmp_path):
    old, new = (new_certificates(tmp_path / name) for name in ("old", "new"))
    node = start_shop(top=tls_option(old))
    client = connect(node, old)
    client_id = client.client_id()
    shutil.copy(new.certificate, old.certificate)
    with pytest.raises(redis.ResponseError, match="key values mismatch"):
        client.execute_command("SW.RELOAD")
    assert connect(node, old).ping()
    assert "certificate refused" in warm(node).stderr

    shutil.copy(new.key, old.key)
    assert client.execute_command("SW.RELOAD")
    assert connect(node, new).ping()
    assert client.client_id() == client_id


def test_a_unix_socket_stays_plain(start_shop, certificates, tmp_path):
    node = start_shop(top=tls_option(certificates))
    node.stop()
    address = f"127.0.0.1:{node.port}"
    text = node.config_path.read_text().replace(address, f"[{address}, 'unix:{tmp_path}/s']")
    node.config_path.write_text(text)
    node.start()
    assert connect(node, certificates).ping()
    wire = Wire(tmp_path / "s")
    assert wire.call("PING") == "PONG"
    wire.close()


@pytest.mark.parametrize(
    "option, cause",
    [
        ("{{certificate: none.pem}}", "none.pem as the TLS certificate: No such file"),
        ("{{certificate: {0.certificate}}}", "as the TLS key: it holds none"),
        ("{{certificate: {0.key}}}", "as the TLS certificate: it holds none"),
        ("{{key: {0.key}}}", "'certificate'"),
    ],
)
def test_unusable_files_are_named(certificates, tmp_path, option, cause):
    path = tmp_path / "seawall.yaml"
    path.write_text("listen: unix:s\nhttp: off\nstate_dir: .\ntls: " + option.format(certificates))
    result = seawall("serve", "-c", path)
    assert result.returncode == 1 and cause in result.stderr
    result = seawall("check", "--offline", "-c", path)
    assert result.returncode == 1 and cause in result.stdout + result.stderr
