"""cordon-srt beside the real srt, and a real MCP server under `cordon run`."""
import json
import os
import subprocess
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from world import CORDON, World

NPM = Path(os.environ["CORDON_TEST_NPM"])
ENV = {"PATH": os.environ["CORDON_TEST_TOOLS"] + ":/usr/bin:/bin"}
SETTINGS = {
    "network": {"allowedDomains": ["*.example.test"], "deniedDomains": ["bad.example.test"]},
    "filesystem": {"denyRead": ["~/private"], "allowWrite": ["."], "denyWrite": ["locked"]}}
S = ["-s", "/home/u/srt.json"]
FETCH = "curl -sf -o /dev/null http://{}:8124/ && echo reached || echo refused"


class Site(SimpleHTTPRequestHandler):
    def log_message(self, *arguments):
        pass


@pytest.fixture(scope="module", autouse=True)
def site():
    with ThreadingHTTPServer(("192.0.2.10", 8124), Site) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield
        server.shutdown()


def outcome(program, arguments):
    """The status, the output, and the files that are there afterwards."""
    w = World()
    Path("/tmp/claude").mkdir(0o700)
    Path("/etc/hosts").write_text("127.0.0.1 localhost\n"
                                  "192.0.2.10 ok.example.test bad.example.test other.test\n")
    w.write("~/srt.json", json.dumps(SETTINGS))
    w.write("~/partial.json", '{"network": {}}')
    w.write("~/empty.json")
    w.write("~/private/key", "secret")
    w.write("locked", "old")
    result = w.execute([program, *arguments], env=ENV, input="typed\n")
    files = {str(p): p.read_bytes() for p in w.home.rglob("*")
             if p.is_file() and ".local" not in p.parts}
    return result.returncode, result.stdout, files


@pytest.mark.parametrize("arguments", [
    ["echo", "two words", "", "$HOME", "a;b", "it's", "a!b"],
    ["--", "ls", "-d", "."],
    ["ls", "-a1", "locked"],
    ["-c", "echo a | tr a b; exit 7"],
    ["cat"],
    ["no-such-program"],
    ["exit", "3"],
    ["-c", "touch made"],
    ["-c", "echo $TMPDIR $SANDBOX_RUNTIME; echo x > $TMPDIR/f && cat /tmp/claude/f"],
    ["-c", "touch /tmp/f"],
    ["-c", "unshare -Ur true"],
    [*S, "-c", "echo x > made; mkdir d; echo y > d/f"],
    [*S, "-c", "echo x > locked"],
    [*S, "-c", "echo x > ~/outside"],
    [*S, "-c", "echo x > .bashrc || echo x > .mcp.json || echo refused"],
    [*S, "cat", "/home/u/private/key"],
    ["--settings=/home/u/srt.json", "touch", "made"],
    [*S, "-c", FETCH.format("ok.example.test")],
    [*S, "-c", FETCH.format("bad.example.test")],
    [*S, "-c", FETCH.format("other.test")],
    ["-c", FETCH.format("ok.example.test")],
    [],
    ["-c"],
    ["-s", "/home/u/missing.json", "touch", "made"],
    ["-s", "/home/u/empty.json", "true"],
    ["-s", "/home/u/partial.json", "true"],
    [*S, "-c", "kill -KILL $$"],
    ["--control-fd", "1", "true"],
    ["--control-fd", "99", "true"],
], ids=" ".join)
def test_same_result_as_srt(arguments):
    assert outcome(f"{CORDON}-srt", arguments) == outcome(NPM / "srt", arguments)


@pytest.mark.parametrize("line, theirs, ours", [
    ("ls ~/private && echo listed", (0, "listed\n"), (2, "")),
    ("ls -A | grep -q mcp.json && echo placeholder", (0, "placeholder\n"), (1, "")),
    ("getent hosts ok.example.test >/dev/null && exec 3<>/dev/tcp/ok.example.test/8124",
     (1, ""), (0, "")),
])
def test_listed_differences_are_real(line, theirs, ours):
    arguments = [*S, "-c", line]
    assert [outcome(p, arguments)[:2] for p in (NPM / "srt", f"{CORDON}-srt")] == [theirs, ours]


@pytest.mark.parametrize("program", [NPM / "srt", f"{CORDON}-srt"])
def test_control_channel_opens_and_closes_a_host(w, program):
    w.write("/etc/hosts", "127.0.0.1 localhost\n192.0.2.10 ok.example.test\n")
    theirs, ours = os.pipe()
    line = (f"readlink /proc/self/fd/{theirs}; "
            f"while read -r; do {FETCH.format('ok.example.test')}; done")
    process = w.spawn([program, "--control-fd", str(theirs), "-c", line], pass_fds=[theirs],
                      env=ENV, stdin=subprocess.PIPE, bufsize=1)
    answers = [process.stdout.readline()]
    closed = {**SETTINGS, "network": {"allowedDomains": [], "deniedDomains": []}}
    for update in ("", json.dumps(SETTINGS), "{", json.dumps(closed)):
        os.write(ours, f"{update}\n".encode())
        print(file=process.stdin)
        answers.append(process.stdout.readline())
    os.close(theirs)
    os.close(ours)
    assert "".join(answers).split() == ["/dev/null", "refused", "reached", "reached", "refused"]


def test_mcp_server_answers_and_is_confined(w):
    server = w.spawn([CORDON, "run", "--", NPM / "mcp-server-filesystem", w.home], env=ENV,
                     stdin=subprocess.PIPE, bufsize=1)

    def call(method, **params):
        print(json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}),
              file=server.stdin)
        return json.loads(server.stdout.readline())["result"]

    def write(name):
        return call("tools/call", name="write_file",
                    arguments={"path": str(w.path(name)), "content": "x"})

    def footprint():
        """KiB and descriptors of the supervisor and of init, which holds the broker."""
        children = Path(f"/proc/{server.pid}/task/{server.pid}/children").read_text().split()
        assert children
        statuses = [Path(f"/proc/{pid}/status").read_text() for pid in (server.pid, *children)]
        return [sum(int(status.split(field)[1].split()[0]) for status in statuses)
                for field in ("VmRSS:", "FDSize:")]

    assert call("initialize", protocolVersion="2025-06-18", capabilities={},
                clientInfo={"name": "test", "version": "1"})["serverInfo"]
    assert not write("made").get("isError") and w.read("made") == "x"
    sizes = []
    for _ in range(2):
        for _ in range(3000):
            assert write("~/outside")["isError"] and not write("made").get("isError")
        sizes.append(footprint())
    print(sizes)
    assert not w.exists("~/outside")
    assert sizes[1][0] - sizes[0][0] < 128 and sizes[1][1] == sizes[0][1]
    assert server.communicate()[0] == "" and server.returncode == 0
