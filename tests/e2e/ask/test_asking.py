"""An unlisted host holds the connection while the user, or a program of theirs, is asked."""
import json

import pytest
from hosts import allow, targets
from terminal import Terminal
from world import CORDON, wait_until

FETCH = "curl -fsS http://a.example.test/"
QUESTION = r"let the command connect to a.example.test:80\?\s+\[once/always/no\] "


@pytest.fixture
def terminal(w):
    made = Terminal(w)
    yield made
    made.close()


def ask_program(w, body, scope="user", seconds=60, **settings):
    w.write("~/ask", f'#!/bin/sh\necho "$@" $CORDON_SESSION >> ~/asked\n{body}\n', 0o755)
    w.write("~/asked")
    w.settings(**{scope: {"cordon": {"askProgram": "~/ask", "askTimeoutSeconds": seconds},
                          **settings}})


@pytest.mark.parametrize("answer, status", [("o\r", 0), ("no\r", 22), ("\r", 22), ("\x04", 22)])
def test_the_terminal_is_asked(w, net, terminal, answer, status):
    server = net.http()
    run = terminal.start([CORDON, "-c", f"{FETCH} && {FETCH}"])
    terminal.expect(QUESTION)
    assert server.connections == 0 and net.queries == []
    terminal.type(answer)
    assert run.wait(20) == status and len(server.requests) == (0 if status else 2)
    assert not w.exists(".claude/settings.local.json")


def test_always_saves_a_rule(w, net, terminal):
    net.http()
    w.trust()
    run = terminal.start([CORDON, "-c", FETCH])
    terminal.expect(QUESTION)
    terminal.type("always\r")
    terminal.expect(r"saved WebFetch\(domain:a.example.test\)")
    assert run.wait(20) == 0
    saved = json.loads(w.read(".claude/settings.local.json"))
    assert saved["permissions"]["allow"] == ["WebFetch(domain:a.example.test)"]
    w.ok(FETCH)


def test_an_ask_entry_is_shown_and_a_yes_to_it_is_not_saved(w, net, terminal):
    server = net.http()
    allow(w, "a.example.test", tlsTerminate={},
          ask=[{"domain": "a.example.test", "access": "write", "reason": "Costs money"}])
    run = terminal.start([CORDON, "-c", f"{FETCH} && {FETCH}buy?n=1 -d x"])
    terminal.expect(r"Costs money.*\s+.*send POST http://a.example.test/buy\?n=1\?\s+\[once/no\] ")
    assert len(server.requests) == 1
    terminal.type("once\r")
    assert run.wait(20) == 0 and len(server.requests) == 2


@pytest.mark.parametrize("fields, asked", [
    ({}, ["/b/1/x", "/b/1/y", "/b/2/x"]),
    ({"yesCovers": ["/b", "/b/*"]}, ["/b/1/x", "/b/2/x"]),
    ({"yesLasts": "request"}, ["/b/1/x", "/b/1/x", "/b/1/y", "/b/2/x"])])
def test_a_yes_covers_what_the_entry_says(w, net, fields, asked):
    server = net.https()
    ask_program(w, 'echo "$CORDON_REQUEST" >> ~/requests; echo once', sandbox={"network": {
        "allowedDomains": ["a.example.test"], "tlsTerminate": {},
        "ask": [{"domain": "a.example.test", "access": "write", **fields}]}})
    w.ok("curl -fsS -d x https://a.example.test/b/{1/x,1/x,1/y,2/x}")
    assert w.read("~/requests").split("\n")[:-1] \
        == [f"POST https://a.example.test{path}" for path in asked]
    assert len(server.requests) == 4


@pytest.mark.needs("plain-tcp")
def test_a_stream_to_a_read_only_host_is_asked_about(w, net):
    server = net.tcp(22, lambda peer: peer.sendall(b"banner"))
    for answer, heard in ("no", ""), ("once", "banner"):
        ask_program(w, f"echo {answer}", sandbox={"network": {
            "tlsTerminate": {}, "allow": [{"domain": "a.example.test", "access": "read"}]}})
        assert w.run("{ echo hi >&0; head -c 6; } <> /dev/tcp/a.example.test/22").stdout == heard
    assert server.connections == 1


def test_the_command_can_neither_answer_nor_overhear(w, net, terminal):
    server = net.http()
    run = terminal.start([CORDON, "-c", f"""
        read -r first < /dev/tty
        (until [ -e asked ]; do sleep 0.01; done; echo once > /dev/tty; touch said) &
        (read -r -t 60 heard < /dev/tty; echo "$heard" > heard) &
        {FETCH}; echo refused=$?; wait"""])
    terminal.type("go\r")
    terminal.expect(QUESTION)
    w.write("asked")
    wait_until(lambda: w.exists("said"))
    terminal.type("no\r")
    terminal.expect("once.*\n(?s:.*)refused=22")
    terminal.type("later\r")
    assert run.wait(20) == 0 and w.read("heard") == "later\n" and server.connections == 0


def test_a_timeout_refuses(w, net, terminal):
    server = net.http()
    w.settings(user={"cordon": {"askTimeoutSeconds": 1}})
    before = terminal.modes()
    run = terminal.start([CORDON, "-c", FETCH])
    terminal.expect(r"\(no answer\)")
    assert run.wait(20) == 22 and server.connections == 0 and terminal.modes() == before


@pytest.mark.needs("plain-tcp")
def test_a_program_is_asked_once_for_each_host_and_port(w, net):
    net.http()
    ask_program(w, '[ "$1" = a.example.test ] && echo once || echo no')
    result = w.run("curl -sZ --parallel-immediate --noproxy '*' http://{a,a,b,a,b}.example.test/")
    assert result.stdout == "hello from a.example.test\n" * 3
    assert sorted(w.read("~/asked").splitlines()) == ["a.example.test 80", "b.example.test 80"]
    assert targets(result) == ["b.example.test:80"] and "answer was no" in result.denials[0]["rule"]


@pytest.mark.needs("plain-tcp")
def test_an_allowed_name_is_not_asked_about_with_a_search_domain(w, net):
    net.http()
    w.write("/etc/resolv.conf", "nameserver 192.0.2.53\nsearch corp.test\noptions ndots:5\n")
    ask_program(w, "echo no", sandbox={"network": {"allowedDomains": ["a.example.test"]}})
    w.ok(f"{FETCH} --noproxy '*'")
    assert w.read("~/asked") == ""


def test_an_answer_for_the_session_holds_for_its_other_commands_alone(w, net):
    net.http()
    ask_program(w, '[ "$CORDON_SESSION" = one ] && echo session')
    try:
        w.ok(FETCH, "--session", "one")
        w.ok(FETCH, "--session", "one")
        w.refused(FETCH, "--session", "two")
    finally:
        for name in "one", "two":
            w.cordon("session", "stop", name)
    assert w.read("~/asked") == "a.example.test 80 one\na.example.test 80 two\n"


def test_an_answer_for_the_session_covers_the_port_that_was_named(w, net):
    net.http()
    other = net.http(8080)
    ask_program(w, '[ $2 = 80 ] && echo session')
    w.ok(FETCH, "--session", "s")
    w.refused("curl -fsS http://a.example.test:8080/", "--session", "s")
    assert other.connections == 0
    w.settings(user={})
    w.ok(f"{FETCH} --noproxy '*'", "--session", "s")


@pytest.mark.parametrize("body", ["echo once; exit 1", "echo yes please", "sleep 30"])
def test_anything_but_a_clear_answer_refuses(w, net, body):
    server = net.http()
    ask_program(w, body, seconds=2 if "sleep" in body else 60)
    assert targets(w.refused(FETCH)) == ["a.example.test:80"] and server.connections == 0
    assert w.read("~/asked")


@pytest.mark.parametrize("scope, settings", [
    ("user", {"sandbox": {"network": {"strictAllowlist": True}}}),
    ("managed", {"sandbox": {"network": {"allowManagedDomainsOnly": True}}}),
    ("user", {"sandbox": {"network": {"deniedDomains": ["a.example.test"]}}}),
    ("user", {"permissions": {"defaultMode": "dontAsk"}}),
    ("user", {"permissions": {"defaultMode": "bypassPermissions"}}),
    ("project", {})])
def test_nobody_is_asked(w, net, scope, settings):
    server = net.http()
    w.trust()
    ask_program(w, "echo once", scope, **settings)
    w.refused(FETCH, "--yes")
    assert w.read("~/asked") == "" and server.connections == 0
