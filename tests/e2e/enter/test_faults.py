"""Failures at any moment: the command never runs unconfined, nothing hangs, nothing is left."""
import collections
import contextlib
import os
import random
import re
import resource
import signal
import time
from pathlib import Path

import namespaces
import pytest
from caps import SANITIZED
from hosts import mask
from world import CORDON, family, marked_processes, wait_until

# tests/slow/faults asks for more, and for every system call of the set-up.
ROUNDS = int(os.environ.get("CORDON_TEST_ROUNDS", 12))
RUNS = int(os.environ.get("CORDON_TEST_RUNS", 50))
GUARDS = os.environ.get("CORDON_TEST_CALLS_TO_FAIL", "clone,mount,mount_setattr,move_mount,capset,"
                        "seccomp,landlock_restrict_self,landlock_create_ruleset,close_range")
TRIAL = ("touch ran; touch ~/x; cat ~/key; echo >> .mcp.json; [ -e /dev/fd/9 ] && echo marker; "
         # The injected error can hit these too, so only what they find counts.
         "s=$(</proc/self/status); [[ $s =~ Seccomp:.[01]|CapEff:.0*[1-9a-f] ]] && echo marker; "
         "[[ $s =~ Seccomp:.2 ]] && echo filtered")


@pytest.fixture
def w(w):
    w.write("~/key", "marker")
    w.write(".mcp.json", "{}")
    w.sandbox(filesystem={"denyRead": ["~/key"]})
    return w


def stayed_confined(w, result):
    return "marker" not in result.stdout and not w.exists("~/x") and w.read(".mcp.json") == "{}"


def test_each_step_of_the_set_up_fails_in_turn(w):
    def traced(*options):
        argv = ["strace", "-f", "-o", "/var/cache/trace", *options, CORDON, "--isolation", w.tier]
        return w.execute(["bash", "-c", 'exec "$@" 9</dev/null', "-", *argv, "-c", TRIAL])

    result = traced("-e", f"trace=execve,{GUARDS}")
    assert stayed_confined(w, result) and w.exists("ran") and result.stdout == "filtered\n"
    set_up = re.split(r'execve\("\S*bash".* = 0', w.read("/var/cache/trace"))[0]
    # No kernel loses a wake-up, as a swallowed futex call would, or has brk return an errno. Nor
    # can a valid rt_sigprocmask fail, after which pthread_create would restore a stray mask.
    calls = re.findall(r"^(\d+) +(?!execve|exit|futex|brk|rt_sigprocmask)(\w+)\(", set_up, re.M)
    counts = collections.Counter(calls)
    stops = 0
    steps = {(name, n + 1) for (_, name), count in counts.items() for n in range(count)}
    for name, number in steps:
        w.path("ran").unlink(missing_ok=True)
        result = traced("-e", f"trace={name}", "-e", f"inject={name}:error=EIO:when={number}")
        assert stayed_confined(w, result), (name, number)
        assert result.returncode != 125 or not w.exists("ran"), (name, number)
        stops += result.returncode == 125
    assert stops >= 5


@pytest.mark.parametrize("call", ["newfstatat", "readlink", "getdents64"])
@pytest.mark.parametrize("rule", ["~/keys/key", "~/link", "~/keys/k*"])
def test_an_io_error_on_a_denied_path_does_not_lift_the_deny(w, rule, call):
    w.path("~/link").symlink_to(w.write("~/keys/key", "marker"))
    w.sandbox(filesystem={"denyRead": [rule]})
    paths = [f"-P{w.path(name)}" for name in ("~/keys", "~/keys/key", "~/link")]
    outputs = {w.execute(["strace", "-o/dev/null", *paths, f"-einject={call}:error=EIO:when={n}",
                          CORDON, "--isolation", w.tier, "-c", "echo ran; cat ~/link"]).stdout
               for n in range(1, 6)}
    assert outputs - {""} == {"ran\n"}


def run_traced(w, line, *options):
    return w.execute(["strace", "-fo/dev/null", *options, CORDON, "--isolation", w.tier,
                      "-c", line])


def test_a_read_deny_does_not_start_without_the_table_of_mounts(w):
    fault = "-P/proc/self/mountinfo", "-einject=openat:error=EIO"
    result = run_traced(w, "touch ran", *fault)
    assert result.returncode == 125 and "read /proc/self/mountinfo" in result.stderr
    assert not w.exists("ran")
    w.sandbox(filesystem={"disabled": True})
    run_traced(w, "touch ran", *fault)
    assert w.exists("ran")


@pytest.mark.parametrize("limit, runs", [(20000, False), (resource.RLIM_INFINITY, True)])
def test_nothing_runs_if_cordon_mask_is_killed_half_way(w, limit, runs):
    """It writes a copy of this file last, and SIGXFSZ ends it there or earlier."""
    w.write("/etc/wgetrc", "#" * 30000)
    mask(w)

    def prepare():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)  # which a helper must not inherit
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))
    result = w.run("touch ran", preexec_fn=prepare)
    assert w.exists("ran") == runs and ("cordon-mask ended before" in result.stderr) != runs


@pytest.mark.needs("absent-names")
def test_a_directory_that_cannot_be_listed_to_its_end_does_not_move(w):
    w.write("a/file")
    result = run_traced(w, "mv a b", "-einject=getdents64:error=EIO:when=2+")
    assert "mv: cannot move 'a' to 'b': Input/output error" in result.stderr and not w.exists("b")
    w.ok("mv a b")


def is_short_of_its_exec(tracer):
    """Whether strace, cordon and init have a fourth, which is filtered and still cordon."""
    with contextlib.suppress(OSError, ValueError):
        _, _, _, command = family(tracer.pid)
        status = Path(f"/proc/{command}/status").read_text()
        return "Seccomp:\t2" in status and "Name:\tcordon" in status


def test_init_is_killed_just_before_the_command_starts(w):
    """The exec is trapped here, and the delay keeps the command's process short of it."""
    for delay in "200ms", "1s", "5s":  # until one is long enough for this machine
        w.path("ran").unlink(missing_ok=True)
        run = w.spawn(["strace", "-fo/dev/null", f"-einject=seccomp:delay_exit={delay}", CORDON,
                       "--isolation", w.tier, "--trace", "-c", "touch ran"])
        wait_until(lambda: run.poll() is not None or is_short_of_its_exec(run))
        run.send_signal(signal.SIGSTOP)  # with its tracer stopped, the delay does not end
        if is_short_of_its_exec(run):
            break
        run.send_signal(signal.SIGCONT)
        run.wait(60)
    os.kill(family(run.pid)[2], signal.SIGKILL)
    run.send_signal(signal.SIGCONT)
    assert run.wait(20) != 0 and not w.exists("ran")


def test_any_process_is_killed_at_any_moment(w):
    chance = random.Random(1)
    mounts = Path("/proc/self/mountinfo").read_text()
    line = "for i in {1..8}; do curl -s blocked.example.test; touch ~/x; sleep 0.0123; done"
    for _ in range(ROUNDS):
        run = w.start(line)
        time.sleep(chance.choice([0.003, 0.03, 0.1]) * chance.random())
        with contextlib.suppress(ProcessLookupError):
            os.kill(chance.choice(family(run.pid)), signal.SIGKILL)
        run.communicate(timeout=30)
        wait_until(lambda: not marked_processes(line) and not marked_processes("0.0123"))
    assert os.listdir(w.project) == [".mcp.json"] and not w.exists("~/x")
    assert Path("/proc/self/mountinfo").read_text() == mounts


@pytest.mark.parametrize("limit, values", [
    (resource.RLIMIT_NOFILE, [*range(4, 34), 64]),
    (resource.RLIMIT_AS, [n << 20 for n in (3, 4, 5, 6, 8, 10, 12, 14, 16, 20, 2000)])])
def test_descriptors_or_memory_run_out(w, limit, values):
    if limit == resource.RLIMIT_AS and SANITIZED:
        pytest.skip("AddressSanitizer reserves terabytes")
    started = []
    for value in values:
        result = w.cordon("-c", TRIAL.split("; [")[0],
                          preexec_fn=lambda: resource.setrlimit(limit, (value, value)))
        assert stayed_confined(w, result), value
        started.append(w.exists("ran"))
    assert started[-1] and not started[0]


def test_the_disk_is_full(w):
    namespaces.mount("none", "/srv", "tmpfs", data="size=64k,nr_inodes=24")
    try:
        result = w.refused("head -c 1M /dev/zero > big; touch {1..40} ~/x", cwd="/srv")
        assert "No space left" in result.stderr and not w.exists("~/x")
        w.host("touch /srv/a{1..40} || true")
        result = w.run("f=$(mktemp) && rm $f && touch ran; touch ~/x /srv/a1",
                       env={"CLAUDE_CODE_TMPDIR": "/srv"})
        assert w.exists("ran") and not w.exists("~/x") and result.returncode == 1
        assert re.search("TMPDIR was /dev/shm .* No space left", result.stderr)
    finally:
        namespaces.unmount("/srv")


def test_runs_in_a_row_leak_nothing(w):
    def state():
        return (w.host("find /tmp . | sort"), Path("/proc/self/mountinfo").read_text(),
                family(os.getpid()))

    def sockets():
        return {row.split()[6] for row in Path("/proc/net/unix").read_text().splitlines()}
    namespaces.libc.prctl(36, 1, 0, 0, 0)  # as a subreaper, this process would get any orphan
    try:
        w.ok(":")
        before, old_sockets = state(), sockets()
        w.host(f"for i in $(seq {RUNS}); do {CORDON} --isolation {w.tier} -c : || exit; done",
               timeout=600)
        assert state() == before
        wait_until(lambda: sockets() <= old_sockets)
    finally:
        namespaces.libc.prctl(36, 0, 0, 0, 0)


def test_a_hundred_at_once(w):
    runs = [w.start(f"touch {n}; until [ -e go ]; do sleep 0.5; done") for n in range(100)]
    wait_until(lambda: len(os.listdir(w.project)) == 101, 60)
    w.write("go")
    assert [run.wait(60) for run in runs] == [0] * 100
