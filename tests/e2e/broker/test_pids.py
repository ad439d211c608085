"""A pid file of a live process does not look stale, and that of a dead one does."""
import contextlib
import os
import signal
import subprocess
import threading
from pathlib import Path

import pytest
from world import wait_until

at_once = pytest.mark.needs("pid-files")
POSTGRES = max(Path("/usr/lib/postgresql").glob("*/bin/pg_ctl"), default=None)


def probe(w, pid):
    return w.python(f"print(attempt(os.kill, {pid}, 0))")[0]


def test_a_host_process_is_alive_but_out_of_reach(w):
    server = w.spawn(["sleep", "60"])
    w.ok(f"kill -0 {server.pid}")
    w.refused(f"kill -KILL {server.pid}", by="No such process|not permitted")
    assert server.poll() is None
    server.kill()
    server.wait()
    assert probe(w, server.pid) == "ESRCH"


def test_a_host_process_that_starts_during_the_command_is_alive(w):
    shell = w.start("echo up; read pid; kill -0 $pid", stdin=subprocess.PIPE)
    assert shell.stdout.readline() == "up\n"
    began, server = shell.pid, w.spawn(["sleep", "60"])
    shell.communicate(f"{server.pid}\n")
    assert shell.returncode == 0 or ("pid-files" in w.lost and not 0 < server.pid - began < 4000)


def test_a_probe_from_a_session_sees_the_end_of_its_own_server(w):
    pid = int(w.ok("sleep 600 >/dev/null 2>&1 & echo $!", "--session", "a"))
    wait_until(lambda: is_ours(pid), 120)
    w.ok(f"kill {pid} && while kill -0 {pid}; do sleep 0.01; done", "--session", "a")


@at_once
def test_a_process_of_another_sandbox_is_alive_and_has_another_number(w):
    other = w.start("echo $$ > new; mv new pid; exec sleep 60")
    wait_until(lambda: w.exists("pid"))
    w.ok("test $$ != $(cat pid) && kill -0 $(cat pid)")
    other.terminate()
    other.wait()
    assert probe(w, w.read("pid").strip()) == "ESRCH"


def test_the_commands_own_child_is_dead_once_it_has_ended(w):
    w.ok("sleep 60 & kill -0 $! && kill $! && { wait; ! kill -0 $!; }")


def is_ours(pid):
    """Whether that number is, on the host, a process of this test's, which may be signalled."""
    mounts = [line.split() for line in Path("/proc/self/mountinfo").read_text().splitlines()]
    home = [fields[3] for fields in mounts if fields[4] == "/home"][-1]
    with contextlib.suppress(OSError):
        name = Path(f"/proc/{pid}/comm").read_text().strip()
        return (name in ("cordon-double", "perl", "sleep", "postgres")
                and home in Path(f"/proc/{pid}/mountinfo").read_text())
    return False


SERVER = ("$SIG{USR1} = sub { print qq(signal\\n) }; $| = 1; open F, q(>), shift; print F $$; "
          "close F; print qq(up\\n); sleep 1 for 1..600")


@at_once
@pytest.mark.parametrize("last", [signal.SIGTERM, signal.SIGKILL])
def test_a_pid_file_that_is_written_inside_is_true_outside(w, last):
    if last == signal.SIGKILL:
        w.write("server.pid", "a stale one")
    server = w.start(f"exec perl -e '{SERVER}' server.pid")
    assert server.stdout.readline() == "up\n"
    pid = int(w.read("server.pid"))
    wait_until(lambda: is_ours(pid), 120)
    os.kill(pid, signal.SIGUSR1)
    assert server.stdout.readline() == "signal\n"
    os.kill(pid, last)
    assert server.wait(10) == 128 + last
    wait_until(lambda: not is_ours(pid))


LISTENER = ("use Socket; socket S, PF_INET, SOCK_STREAM, 0; "
            "bind S, pack_sockaddr_in(0, INADDR_LOOPBACK) and listen S, 1 or die; ")


def test_a_server_is_known_outside_whatever_its_pid_file_is_called(w):
    server = w.start(f"exec perl -e '{LISTENER}{SERVER}' LOCK")
    assert server.stdout.readline() == "up\n"
    pid = int(w.read("LOCK"))
    wait_until(lambda: is_ours(pid), 120)
    w.ok(f"kill -0 {pid}")
    os.kill(pid, signal.SIGTERM)
    assert server.wait(10) == 128 + signal.SIGTERM


@pytest.mark.skipif(not POSTGRES or os.getuid() == 0, reason="needs Postgres and an ordinary user")
def test_postgres_does_not_start_twice(w):
    control = f"{POSTGRES} -s -D db -l log -o '-k \"\" -h 127.0.0.1 -p 8124' "
    w.host(f"{POSTGRES.parent}/initdb -N -A trust db && {control} start")
    try:
        w.refused(control + "start", by="could not start server")
    finally:
        w.host(control + "stop -m immediate")
    assert w.read("log").count('"postmaster.pid" already exists') == 1
    w.ok(control + "start >/dev/null 2>&1", "--session", "a")
    wait_until(lambda: is_ours(int(w.read("db/postmaster.pid").split()[0])), 120)
    w.host(f"! {control} start && {control} stop -m immediate")
    assert w.read("log").count('"postmaster.pid" already exists') == 2


def test_so_are_those_that_a_shell_writes_for_one_server_after_another(w):
    w.ok("for n in 1 2; do sleep 600 >/dev/null 2>&1 & echo $! > $n.pid; done", "--session", "a")
    pids = [int(w.read(f"{n}.pid")) for n in (1, 2)]
    wait_until(lambda: all(map(is_ours, pids)), 120)
    w.ok("kill $(cat 1.pid); while kill -0 $(cat 1.pid); do sleep 0.01; done", "--session", "a")
    wait_until(lambda: not is_ours(pids[0]))
    assert is_ours(pids[1])


@pytest.mark.any_tier
@pytest.mark.needs("private-processes")
def test_a_long_commands_numbers_stay_ahead_of_the_hosts(w):
    shell = w.start("while read; do sh -c 'echo $$'; done", stdin=subprocess.PIPE)
    limit = int(Path("/proc/sys/kernel/pid_max").read_text())

    def is_ahead():
        print(file=shell.stdin, flush=True)
        inside = int(shell.stdout.readline())
        outside = threading.Thread()
        outside.start()
        return (inside - outside.native_id) % limit < 13000

    wait_until(is_ahead)
    for _ in range(9000):
        threading.Thread().start()
    wait_until(is_ahead)


@pytest.mark.needs("file-reports")
@pytest.mark.parametrize("finder", ["lsof -ti :8123", "fuser 8123/tcp"])
def test_a_sessions_server_is_found_by_its_port(w, finder):
    if w.execute(["bash", "-c", f"type {finder.split()[0]}"]).returncode:
        pytest.skip(f"needs {finder}")
    pid = w.ok("python3 -m http.server 8123 --bind 127.0.0.1 >/dev/null 2>&1 & echo $!; "
               "until curl -s localhost:8123 >/dev/null; do sleep 0.02; done", "--session", "a")
    assert w.run(finder, "--session", "b").stdout == ""
    w.write("stop", f"p=$({finder}) && echo $p && kill $p")
    assert w.ok(f"sh stop # {finder}", "--session", "a") == pid
