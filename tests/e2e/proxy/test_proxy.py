"""The proxy itself: what it makes of bad requests, its limits, and its own confinement."""
import os
import resource
import shutil
import signal
import socket
import subprocess
from pathlib import Path

import pytest
from hosts import allow, python, targets
from world import wait_until

GET = "GET http://a.example.test/ HTTP/1.1\r\nHost: a.example.test\r\n"
POST = GET.replace("GET", "POST")
SECOND = GET.replace("test/", "test/second") + "Connection: close\r\n\r\n"


def statuses(w, requests, place="proxy()"):
    result = w.run(python(f"for text in {requests!r}: print(*statuses(*{place}, text.encode()))"))
    assert result.returncode == 0, result.stderr
    return result.stdout.splitlines(), targets(result)


def test_every_request_of_a_connection_is_checked(w, net):
    server = net.http()
    allow(w, "a.example.test")
    assert statuses(w, [GET + "\r\n" + SECOND,
                        GET + "\r\n" + SECOND.replace("a.ex", "b.ex"),
                        GET + "\r\n" + SECOND.replace("Host: a.", "Host: c.")]) \
        == (["200 200", "200 403", "200 403"], ["b.example.test:80", "c.example.test:80"])
    assert [request.path for request in server.requests] == ["/", "/second", "/", "/"]


@pytest.mark.needs("plain-tcp")
def test_a_request_line_that_only_a_lenient_server_reads_is_not_relayed(w, net):
    server = net.http()
    allow(w, "a.example.test")
    lines = ["GET\t/\tHTTP/1.1", "GET / HTTP/01.1", "GET / http/1.1", "GET / HTTP/0.9"]
    answers, _ = statuses(w, [f"{line}\r\nHost: b.example.test\r\nConnection: close\r\n\r\n"
                              for line in lines], '("a.example.test", 80)')
    assert server.requests == [] and answers == ["400"] * len(lines)


@pytest.mark.needs("plain-tcp")
def test_so_is_plain_http_that_knows_no_proxy(w, net):
    server = net.http()
    allow(w, "a.example.test")
    request = "GET / HTTP/1.1\r\nHost: {}.example.test\r\n\r\n".format
    assert statuses(w, [request("a") + request("b")], '("a.example.test", 80)') \
        == (["200 403"], ["b.example.test:80"])
    assert len(server.requests) == 1


def test_a_request_for_an_https_url_goes_on_over_verified_tls(w, net):
    server = net.https()
    allow(w, "a.example.test")
    request = SECOND.replace("http:", "https:")
    assert statuses(w, [request])[0] == ["200"]
    del w.env["SSL_CERT_FILE"]
    assert statuses(w, [request])[0] == ["502"] and len(server.requests) == 1


@pytest.mark.parametrize("client", [
    "curl -s http", "curl -sI http", "curl -s https", "wget -qO- http",
    "python3 -c 'import sys, urllib.request as r; r.urlopen(sys.argv[1])' http"])
def test_a_server_that_is_down_fails_the_client_and_is_named(w, net, client):
    if not shutil.which(client.split()[0], path=w.env["PATH"]):
        pytest.skip("needs the tool")
    net.http(8080)
    allow(w, "a.example.test")
    result = w.refused(f"{client}://a.example.test:8081",
                       by="cordon: connect to a.example.test:8081: Connection refused")
    assert result.stdout == ""
    w.ok(f"{client.removesuffix('s')}://a.example.test:8080")


def test_a_server_that_hangs_up_gives_no_answer(w, net):
    net.http(respond=lambda request: setattr(request, "close_connection", True))
    allow(w, "a.example.test")
    assert w.run("curl -s http://a.example.test").returncode == 52


def test_ambiguous_requests_are_refused_and_end_only_their_connection(w, net):
    server = net.http()
    allow(w, "a.example.test")
    faulty = [POST + "Content-Length: 5\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n",
              POST + "Content-Length: 0\r\nContent-Length: 1\r\n\r\n",
              POST + "Content-Length: +0\r\n\r\n",
              POST + "Transfer-Encoding: chunked\r\n\r\nzz\r\n\r\n",
              GET + "X: folded\r\n line\r\n\r\n",
              GET + "X: bare\nY: feed\r\n\r\n",
              GET + "Host: b.example.test\r\n\r\n",
              GET.replace("//", "//b.example.test@") + "\r\n",
              "CONNECT a.example.test\0.b:80 HTTP/1.1\r\n\r\n",
              "\1\2\3"]
    assert statuses(w, [text + SECOND for text in faulty] + [SECOND])[0] \
        == ["400"] * len(faulty) + ["200"]
    assert [request.path for request in server.requests] == ["/second"]


def test_a_fragment_and_an_upgrade_to_http2_go_no_further(w, net):
    server = net.http()
    allow(w, "a.example.test")
    assert statuses(w, [SECOND.replace("second", "second?a#b")])[0] == ["200"]
    w.ok("curl -fsS --http2 http://a.example.test/")
    assert server.requests[0].path == "/second?a"
    assert set(server.requests[1].headers) == {"Host", "User-Agent", "Accept"}


def test_a_sloppy_response_with_one_meaning_is_passed_on(w, net):
    chunks = b"Transfer-Encoding: chunked\r\n\r\n2\t\r\nok\r\n0\r\n\r\n"
    answers = [b"X-A : b\r\nContent-Length: 2\r\n\r\nok", b"Content-Length: 9\r\n" + chunks,
               b"Content-Length: 2\r\nContent-Length: 2\r\n\r\nok", chunks,
               b"Content-Length: 2\r\nContent-Length: 1\r\n\r\nok"]
    net.http(respond=lambda request: request.wfile.write(
        b"HTTP/1.1 200 OK\r\n" + answers[int(request.path[1:])]))
    allow(w, "a.example.test")
    result = w.refused("curl -fsS 'http://a.example.test/[0-4]'", by="error: 502")
    assert result.stdout == "ok" * 4 and "502" in result.stderr


def test_a_head_past_the_limit_is_refused(w, net):
    net.http()
    allow(w, "a.example.test")
    assert w.ok(python(f"""
        for size in 60000, 70000:
            head = {SECOND[:-2]!r} + "X: " + "x" * size + "\\r\\n\\r\\n"
            print(*statuses(*proxy(), head.encode()))""")) == "200\n431\n"


def test_socks_only_connects_and_a_proxy_login_goes_no_further(w, net):
    server = net.http()
    allow(w, "a.example.test")
    assert w.ok(python(r"""
        for command, name in (1, b"a"), (1, b"b"), (2, b"a"), (3, b"a"):
            request = bytes([5, command, 0, 3, 14]) + name + b".example.test\0P"
            print(talk(*proxy("FTP_PROXY"), b"\5\1\0", request)[3])""")).split() == list("0277")
    w.ok("curl -fs -U u:token http://a.example.test/")
    assert "Proxy-Authorization" not in server.requests[0].headers


def test_connections_past_the_limit_are_refused_until_one_closes(w, net):
    net.tcp(7)
    allow(w, "a.example.test")
    result = w.run(python(r"""
        def tunnel():
            try:
                peer = connect(*proxy())
                peer.sendall(b"CONNECT a.example.test:7 HTTP/1.1\r\n\r\n")
                return peer if b" 200 " in peer.recv(100) else None
            except OSError:
                return None
        held = list(iter(tunnel, None))
        print(len(held))
        held[0].shutdown(socket.SHUT_WR)
        held[0].recv(1)
        print(any(tunnel() for _ in range(100)))"""),
                   preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (124, 124)))
    assert result.stdout == "20\nTrue\n" and "past the limit of 20 at once" in result.stderr


def start_proxy(w):
    """A run that has used the network and waits for a line, and its proxy's process id."""
    run = w.start("curl -fs http://a.example.test/; read; curl -fs http://a.example.test/",
                  stdin=subprocess.PIPE)
    assert run.stdout.readline() == "hello from a.example.test\n"
    return run, int(w.host(f"pgrep -P {run.pid} -x cordon-proxy"))


def test_a_process_outside_gets_no_service(w, net):
    server = net.http()
    allow(w, "a.example.test")
    start_proxy(w)
    rows = [row.split() for row in Path("/proc/net/tcp").read_text().splitlines()]
    ports = [int(row[1][9:], 16) for row in rows if row[1][:8] == "0300007F" and row[3] == "0A"]
    assert len(ports) == ("private-loopback" in w.lost)
    for port in ports:
        with socket.create_connection(("127.0.0.3", port)) as peer:
            assert peer.recv(1) == b""
    assert server.connections == 1


def test_the_proxy_is_a_confined_process_and_its_end_closes_the_network(w, net):
    server = net.http()
    allow(w, "a.example.test")
    run, proxy = start_proxy(w)
    status = Path(f"/proc/{proxy}/status").read_text()
    assert all(line in status for line in ("Seccomp:\t2", "NoNewPrivs:\t1", "CapPrm:\t" + "0" * 16))
    os.kill(proxy, signal.SIGKILL)
    shown, said = run.communicate("\n")
    assert shown == "" and "the proxy ended early" in said and server.connections == 1


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_a_slow_server_learns_that_the_client_has_given_up(w, net, scheme):
    heard = []

    def stall(request):
        request.wfile.write(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\nx\r\n")
        heard.append(request.rfile.read())
    net.http(80, stall), net.https(stall)
    allow(w, "a.example.test", tlsTerminate={})
    run = w.start(f"curl -sN {scheme}://a.example.test/ | (head -c1; echo) & read; "
                  "kill $(jobs -p); read", stdin=subprocess.PIPE)
    assert run.stdout.readline() == "x\n" and not heard
    print(file=run.stdin, flush=True)
    wait_until(lambda: heard)


def test_a_client_that_has_finished_writing_gets_its_answers(w, net):
    net.http()
    allow(w, "a.example.test")
    assert w.ok(python(r"""
        request = b"GET http://a.example.test/ HTTP/1.1\r\nHost: a.example.test\r\n\r\n"
        print(talk(*proxy(), request * 2).count(b"hello from"))""")) == "2\n"
