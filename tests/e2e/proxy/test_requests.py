"""Request rules: network.allow, ask and deny judge each request, and nothing passes them unread."""
import json
import shlex

import pytest
from hosts import allow, echo, python, targets
from test_network import every_route, plain_tcp

API = "api.example.test"
NO_ADMIN = {"domain": API, "path": "/admin"}
READ_ONLY = {"domain": API, "access": "read"}


def rules(w, *hosts, **lists):
    allow(w, *hosts, tlsTerminate={"onlyWhereNeeded": True}, **lists)


def send(w, *requests, flags="", base=f"https://{API}"):
    """Each request is curl's options and then a path. Returns the statuses and the run."""
    parts = [f"-s -o /dev/null -w '%{{http_code}} ' --path-as-is {flags} {options} "
             + shlex.quote(base + path)
             for options, _, path in (request.rpartition(" ") for request in requests)]
    result = w.run("curl " + " --next ".join(parts))
    return [int(status) for status in result.stdout.split()], result


def seen(server):
    return [f"{request.method} {request.path}" for request in server.requests]


@every_route
@pytest.mark.parametrize("scheme, port", [("https", 443), ("http", 8080)])
def test_each_request_of_a_connection_is_judged(w, net, route, scheme, port):
    server = net.http(port, tls=scheme == "https")
    rules(w, API, deny=[NO_ADMIN, {"domain": API, "access": "write", "unless": ["/drafts"]}])
    base = f"{scheme}://{API}:{port}"
    statuses, result = send(w, "/a", "-d x /drafts/1", "/Admin/users?token=t", "-d x /a",
                            "-X GET -d x /b", "-I /c", flags=route, base=base)
    assert statuses == [200, 200, 403, 403, 403, 200]
    assert seen(server) == ["GET /a", "POST /drafts/1", "HEAD /c"] and server.connections <= 4
    assert targets(result)[0] == f"GET {base.replace(':443', '')}/Admin/users"


def test_the_refusal_names_the_rule(w, net):
    net.https()
    rules(w, API, deny=[{**NO_ADMIN, "reason": "Use the console"}])
    answer = w.ok(f"curl -s https://{API}/admin")
    assert "Use the console" in answer and "settings.json (sandbox.network.deny)" in answer


def test_a_path_is_judged_as_a_server_would_read_it(w, net):
    server = net.https()
    rules(w, API, deny=[NO_ADMIN])
    statuses, _ = send(w, "/%61dmin", "/admin;a/", "/x/../admin", "/x/%2e%2e/admin", "//admin",
                       f"--request-target https://{API}/admin /", "--request-target /admin#a /",
                       "/@a%2fb?../admin")
    assert statuses == [403, 403, 400, 400, 400, 403, 403, 200]
    assert seen(server) == ["GET /@a%2fb?../admin"]


def test_a_narrow_allow_opens_its_part_and_narrows_allowed_domains(w, net):
    server = net.https()
    for listed in [], [API]:
        rules(w, *listed, allow=[READ_ONLY, {"domain": API, "path": "/v*/search"}])
        assert send(w, "/a", "-d x /v1/search", "-d x /v1/search/b")[0] == [200, 200, 403]
    assert seen(server) == ["GET /a", "POST /v1/search"] * 2
    rules(w, allow=[READ_ONLY, "*.example.test"])
    assert send(w, "-d x /a")[0] == [200]


def test_a_deny_beats_an_ask_and_an_ask_an_allow_from_any_scope(w, net):
    server = net.https()
    rules(w, allow=[API])
    w.settings(project={"sandbox": {"network": {
        "ask": [{"domain": "a*.example.test", "path": ["/admin", "/pay"]}], "deny": [NO_ADMIN],
        "allow": ["b.example.test"]}}})
    statuses, result = send(w, "/a", "/pay", "/admin")
    assert statuses == [200, 403, 403] and seen(server) == ["GET /a"]
    assert [denial["source"].split()[-1] for denial in result.denials] \
        == ["(sandbox.network.ask)", "(sandbox.network.deny)"]
    w.trust()
    assert w.query("why", "connect", "b.example.test")["verdict"] == "ask"


@pytest.mark.parametrize("key, entry, verdict", [
    ("deny", API, "deny"), ("deny", {"domain": ["b.test", "api.*.test"]}, "deny"),
    ("ask", API, "ask"), ("ask", {"domain": API, "reason": "Costly"}, "ask"),
    ("deny", {"domain": API, "paths": "/admin"}, "deny"),
    ("deny", {"domain": API, "access": "read"}, "deny"),
    ("deny", {"domain": API, "path": "/a?b=c"}, "deny"),
    ("allow", {"domain": API, "access": "reed"}, "deny"),
    ("deny", {"domain": ["b.test", f"https://{API}"]}, "deny"),
    ("deny", {"domain": ["b.test", "no!host"]}, "ask"),
    ("deny", {"domains": API}, "deny"), ("deny", {"path": "/admin"}, "ask")])
def test_a_whole_or_faulty_entry_closes_its_domain(w, net, key, entry, verdict):
    server = net.https()
    rules(w, API, **{key: [entry]})
    assert w.query("why", "connect", API)["verdict"] == verdict
    assert targets(send(w, "/a")[1]) == [f"{API}:443"] and server.connections == 0


@pytest.mark.parametrize("key, entry", [
    ("deny", NO_ADMIN), ("ask", NO_ADMIN), ("allow", READ_ONLY)])
def test_a_host_whose_requests_cannot_be_read_is_closed(w, net, key, entry):
    server = net.https()
    for termination in {}, {"tlsTerminate": {"excludeDomains": [API]}}:
        allow(w, "*.example.test", **{key: [entry]}, **termination)
        result = w.refused("curl -fs https://{b,api}.example.test/a", by="connect api.example")
        assert result.stdout == "hello from b.example.test\n"
        assert "tlsTerminate" in result.denials[0]["fix"]
    assert server.connections == 2
    allow(w, **{key: [entry]})
    assert "needs-termination" in w.cordon("lint", "--json").stdout


@plain_tcp
@pytest.mark.parametrize("key, entry", [("deny", NO_ADMIN), ("allow", READ_ONLY)])
def test_no_upgrade_and_no_other_protocol_passes_a_narrow_rule(w, net, key, entry):
    web, other = net.https(), net.tcp(22, echo)
    rules(w, "*.example.test", **{key: [entry]})
    assert send(w, "-H 'Upgrade: websocket' -H 'Connection: Upgrade' /a")[0] == [403]
    result = w.run(python(rf"""
        print(talk("b.example.test", 22, b"SSH-2.0\r\n"), talk("{API}", 22, b"SSH-2.0\r\n"),
              talk("{API}", 22, b"\x15\3\1\0\2\1\0"))"""))
    assert result.stdout == "b'SSH-2.0\\r\\n' None None\n" and targets(result) == [f"{API}:22"]
    assert web.requests == [] and other.connections == 1


@plain_tcp
def test_a_client_that_waits_for_the_server_is_not_left_hanging(w, net):
    server = net.tcp(3306, lambda peer: peer.sendall(b"greeting"))
    rules(w, API, deny=[NO_ADMIN])
    assert targets(w.refused(f"cat < /dev/tcp/{API}/3306")) == [f"{API}:3306"]
    assert server.connections == 0


def test_another_allowed_name_is_no_way_round(w, net):
    servers = net.http(), net.https()
    rules(w, "*.example.test", deny=[NO_ADMIN])
    w.refused(f"curl -fs -H 'Host: {API}' http://b.example.test/admin")
    w.refused(f"curl -fs --connect-to ::b.example.test https://{API}/admin")
    assert [server.requests for server in servers] == [[], []]


@plain_tcp
def test_where_everything_is_terminated_plain_http_is_read_on_any_port(w, net):
    server = net.http(8080)
    net.tcp(7)
    allow(w, "*.example.test", tlsTerminate={}, deny=[NO_ADMIN])
    assert w.ok(python(rf"""
        import time
        with connect("b.example.test", 7) as peer:
            peer.sendall(b"ping")
            print(peer.recv(4))
        request = b"GET /admin HTTP/1.1\r\nHost: {API}\r\n\r\n"
        print(statuses("b.example.test", 8080, request))
        with connect("b.example.test", 8080) as peer:
            peer.sendall(request[:3])
            time.sleep(0.1)
            peer.sendall(request[3:])
            print(b" 200 " in peer.recv(100))""")) == "b'ping'\n[403]\nFalse\n"
    assert server.requests == []


def test_a_condition_narrows_and_one_that_cannot_be_evaluated_denies(w, net):
    server = net.https()
    beyond = {"domain": API, "path": "/odd", "when": "request_headers.all(h, h != 'a')"}
    rules(w, API, deny=[{"domain": API, "when": "request_method in ['DELETE', 'PUT']"}, beyond,
                        {"domain": API, "path": "/q", "when": "request_query['force'] == '1'"}])
    statuses, _ = send(w, "-d x /a", "-X DELETE /a", "/odd", "/q?force=0", "/q?force=1", "/q")
    assert statuses == [200, 403, 403, 200, 403, 403] and len(server.requests) == 2
    finding, = json.loads(w.cordon("lint", "--json").stdout)["findings"]
    assert finding["code"] == "unsupported-condition" and "/odd" in finding["message"]


def test_graphql_passes_with_only_the_listed_mutations(w, net):
    server = net.https()
    rules(w, API, deny=[{"domain": API, "access": "write",
                         "unless": [{"path": "/graphql", "mutations": ["star"]}]}])
    bodies = [{"query": "{ viewer }"}, {"query": "mutation { star }", "variables": {}},
              {"query": "mutation { star: remove }"}, {"query": "{ a }", "id": "stored"},
              [{"query": "{ a }"}]]
    posts = [f"--json {shlex.quote(json.dumps(body))} /graphql" for body in bodies]
    assert send(w, *posts, posts[0] + "?query=mutation")[0] == [200, 200, 403, 403, 403, 403]
    assert [json.loads(request.body) for request in server.requests] == bodies[:2]


def srt(w, **network):
    w.flags = ["--srt-settings", w.write("~/srt.json", json.dumps({
        "network": {"allowedDomains": [], "deniedDomains": [], "tlsTerminate": {}, **network},
        "filesystem": {"denyRead": [], "allowWrite": [], "denyWrite": []}}))]


def test_the_lists_of_an_srt_file_are_request_rules(w, net):
    server = net.https()
    srt(w, allowRead=[API], allowWrite=[f"{API}/git"], askRead=[f"{API}/pay"],
        askWrite=[f"{API}/git/hooks"], denyRead=[f"{API}/admin"],
        denyWrite=[{"path": f"{API}/**/push", "unless": [f"{API}/git/mine"], "reason": "Not ours"}])
    statuses, _ = send(w, "/a", "/git/hooks", "-d x /git/mine/push", "-d x /a", "/pay", "/admin",
                       "-d x /git/hooks", "-d x /git/theirs/push")
    assert statuses == [200] * 3 + [403] * 5 and len(server.requests) == 3
    srt(w, denyWrite=[{"path": API, "except": []}])
    assert "except" in w.run("true").stderr


def test_the_hardening_keys_of_an_srt_file_hold(w, net):
    net.https(lambda request: request.reply(headers={"Set_Cookie": "a", "X-Kept": "b"}))
    other = net.tcp(22)
    tunnel = python(rf"""talk(*proxy(), b"CONNECT {API}:22 HTTP/1.1\r\n\r\nSSH-2.0\r\n")""")
    srt(w, allowedDomains=[API], stripResponseHeaders=["set-cookie"], requireHostMatch=True,
        refuseOpaqueTunnels=True, ambiguousRequestTarget="refuse")
    head = w.ok(f"curl -si https://{API}/")
    assert "X-Kept" in head and "Cookie" not in head
    assert send(w, f"-H 'Host: {API}:8443' /")[0] == [421]
    assert targets(w.run(tunnel)) == [f"{API}:22"] and other.connections == 0
