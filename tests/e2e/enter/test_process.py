"""What the command's process has and sees: privileges, descriptors, /proc, /dev, system calls."""
import os
import signal
import socket
from pathlib import Path

import namespaces
import pytest


def test_there_are_no_capabilities_and_no_way_to_gain_them(w):
    status = dict(line.split(":\t", 1) for line in w.ok("cat /proc/self/status").splitlines())
    assert (status["NoNewPrivs"], status["Seccomp"]) == ("1", "2")
    assert {status["Cap" + each] for each in ("Inh", "Prm", "Eff", "Amb")} == {"0" * 16}
    # Outside a namespace, only root may empty this one.
    assert status["CapBnd"] == "0" * 16 or (w.tier == "no-namespaces" and os.getuid() != 0)
    assert w.ok("id -u") == f"{os.getuid()}\n"


@pytest.mark.needs("private-processes")
def test_every_namespace_is_new_and_no_outside_process_shows(w):
    line = "cd /proc/self/ns; readlink user mnt pid net ipc uts"
    assert not set(w.ok(line).split()) & set(w.host(line).split())
    assert w.ok("echo /proc/[0-9]*").count("/proc/") == 2


def test_the_command_may_use_the_processors_that_its_caller_may(w):
    line = "grep Cpus_allowed_list /proc/self/status"
    assert w.ok(line) == w.host(line)


@pytest.mark.parametrize("trace", [(), ("--trace",)])
def test_init_cannot_be_read_traced_or_killed(w, trace):
    answers = w.python("""
        init = os.getppid()
        for name in ("mem", "environ", "fd/3", "exe", "root/etc/hosts", "cwd/0", "maps"):
            print(attempt(lambda: open(f"/proc/{init}/{name}", "rb").read(1)))
        print(attempt(open, f"/proc/{init}/mem", "r+b"), call("ptrace", 0x4206, init, 0, 0),
              call("pidfd_getfd", os.pidfd_open(init), 3, 0))
        call("kill", init, 9)
        open("alive", "w")
        print(attempt(open, "/proc/self/environ"))
    """, *trace)
    assert set(answers[:-1]) <= {"EACCES", "EPERM", "EROFS"} and answers[-1] == "ok"


def test_signal_settings_do_not_leak_in_and_nothing_dumps_core(w):
    def spoil():
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM})
    result = w.run("grep SigBlk /proc/self/status; ulimit -Hc; exit 7", preexec_fn=spoil)
    assert (result.returncode, result.stdout) == (7, "SigBlk:\t0000000000000000\n0\n")


def test_only_the_standard_streams_come_in(w):
    with open(w.write("~/outside"), "w") as file:
        listing = w.ok("ls /proc/self/fd", pass_fds=[file.fileno()],
                       preexec_fn=lambda: os.close(0))
    assert listing.split() == ["0", "1", "2", "3"]


def test_a_stream_that_leads_out_is_refused(w):
    directory = os.open(w.home, os.O_RDONLY)
    ours, theirs = socket.socketpair()
    with socket.socket() as unconnected, ours, theirs:
        for stream, word in ((directory, "a directory"), (unconnected, "not connected")):
            result = w.run("touch ran", stdin=stream)
            assert result.returncode == 125 and word in result.stderr and not w.exists("ran")
        w.ok("touch ran", stdin=theirs)
    os.close(directory)


@pytest.mark.parametrize("name", ["~/outside", ".bashrc", "~/hidden/file"])
def test_a_file_that_is_standard_input_can_only_be_read(w, name):
    w.sandbox(filesystem={"denyRead": ["~/hidden"]})
    path = w.write(name, "1\n2\n3\n", mode=0o644)
    with open(path, "rb", buffering=0) as file:
        file.read(2)
        assert w.ok("read line; echo $line", stdin=file) == "2\n"
        assert file.read() == b"3\n"
        w.run("echo x >> /dev/stdin; chmod 600 /dev/stdin", stdin=file)
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("1\n2\n3\n", 0o644)


def test_a_device_that_is_a_stream_cannot_be_changed(w):
    with open(os.devnull, "r+") as null:  # it has this mode already
        w.refused("chmod 666 /dev/stdin || chmod 666 /dev/stdout", stdin=null, stdout=null)
        w.ok("cat; echo x; echo x > /dev/stdout", stdin=null, stdout=null)


def test_a_mount_outside_the_project_is_read_only_too(w):
    w.path("~/mounted").mkdir()
    w.path("mounted").mkdir()
    for name in ("~/mounted", "mounted"):
        namespaces.mount("none", w.path(name), "tmpfs")
    try:
        w.refused("touch ~/mounted/x")
        w.ok("touch mounted/x")
        assert not w.exists("~/mounted/x") and w.exists("mounted/x")
    finally:
        for name in ("~/mounted", "mounted"):
            namespaces.unmount(w.path(name))


def test_kernel_settings_cannot_be_opened_for_writing(w):
    w.sandbox(filesystem={"allowWrite": ["/"]})
    answers = w.python("""
        for name in ("sys/kernel/core_pattern", "sys/kernel/hostname", "self/comm"):
            print(attempt(os.open, "/proc/" + name, os.O_WRONLY))
        print(attempt(os.open, "/sys/kernel/mm/transparent_hugepage/enabled", os.O_WRONLY))
    """)
    assert [answer == "ok" for answer in answers] == [False, False, True, False]


@pytest.mark.needs("private-devices")
def test_dev_is_minimal_and_shared_memory_is_private(w):
    assert w.ok("ls /dev").split() == ("fd full mqueue null ptmx pts random shm stderr stdin "
                                       "stdout tty urandom zero").split()
    assert w.ok("ls /dev/shm; touch /dev/shm/cordon-test") == ""
    assert not Path("/dev/shm/cordon-test").exists()


def test_shared_memory_and_semaphores_work(w):
    assert w.python("import multiprocessing as m; print(m.Pool(2).map(abs, [-1])[0])") == ["1"]


def test_denied_variables_are_gone_from_everything_readable(w):
    w.sandbox(credentials={"envVars": ["BARE", {"name": "FULL", "mode": "deny"}]})
    env = {"BARE": "marker-1", "FULL": "marker-2", "KEPT": "marker-3"}
    seen = w.run("env; cat /proc/*/environ /proc/*/cmdline", env=env).stdout
    assert "marker-3" in seen and "marker-1" not in seen and "marker-2" not in seen


REFUSED = {
    "ENOSYS": [
        "'io_uring_setup', 1, 0", "'io_uring_enter', 0", "'io_uring_register', 0",
        "'clone3', 0, 0", "470", "1000", "0x40000027", "'setxattrat', -1", "'file_setattr', -1"],
    "EPERM": [
        "'unshare', 0x10000000", "'clone', 0x10000011, 0", "'setns', -1, 0", "'chroot', 0",
        "'mount', 0, 0, 0, 0", "'umount2', 0, 0", "'pivot_root', 0, 0", "'open_tree', -1, 0, 0",
        "'fsopen', 0, 0", "'move_mount', -1", "'add_key', 0", "'request_key', 0", "'keyctl', 0, -3",
        "'bpf', 0", "'perf_event_open', 0", "'userfaultfd', 1", "'name_to_handle_at', -1",
        "'open_by_handle_at', -1", "'init_module', 0", "'kexec_load', 0", "'syslog', 10",
        "'socket', 2, 3, 1"],
    "EAFNOSUPPORT": ["'socket', 17, 2, 0", "'socket', 38, 5, 0", "'socket', 40, 1, 0"],
    "EPROTONOSUPPORT": ["'socket', 2, 1, 132", "'socket', 2, 1, 262", "'socket', 16, 3, 15"],
}


@pytest.mark.parametrize("error", REFUSED)
def test_refused_calls(w, error):
    # A container's own filter kills a process that makes an x32 call.
    calls = [each for each in REFUSED[error]
             if each != "0x40000027" or not namespaces.in_container()]
    answers = w.python("\n".join(f"print(call({each}))" for each in calls))
    assert dict(zip(calls, answers)) == dict.fromkeys(calls, error)


def test_their_ordinary_neighbours_work(w):
    assert w.python("""
        import threading
        thread = threading.Thread(target=print, args=["thread"])
        thread.start()
        thread.join()
        print(call("unshare", 0x400))
        for kind in ((2, 1), (2, 2), (10, 1), (16, 3, 0)):
            print(attempt(socket.socket, *kind))
    """) == ["thread", "EPERM" if namespaces.in_container() else "0"] + ["ok"] * 4


@pytest.mark.needs("absent-names")
def test_the_command_can_neither_take_the_brokers_place_nor_believe_it_binds_it(w):
    assert w.python("print(call('seccomp', 1, 8, 0), call('seccomp', 1, 0, 0), "
                    "call('landlock_restrict_self', -1, 0))") == ["EBUSY", "EFAULT", "ENOSYS"]
