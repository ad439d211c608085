"""The audit log, as real runs write it."""
import contextlib
import json
import os
import resource
import socket
from pathlib import Path

import namespaces
import pytest

STATE = "~/.local/state/cordon"
LOG = f"{STATE}/audit.jsonl"
MARKER = "q7Zk2marker9Xw4v"


def records(w):
    return [json.loads(line) for line in w.cordon("log", "--json").stdout.splitlines()]


def lines(w):
    return [record["line"] for record in records(w)]


@contextlib.contextmanager
def tmpfs(path, options=None):
    path.mkdir(parents=True, exist_ok=True)
    namespaces.mount("tmpfs", path, "tmpfs", data=options)
    try:
        yield path
    finally:
        namespaces.unmount(path)


def test_each_run_is_one_private_versioned_line(w):
    w.settings(user={"permissions": {"deny": ["Bash(sudo *)"]}})
    w.env["XDG_STATE_HOME"] = "/srv/state"
    w.run("echo a\nexit 3", umask=0)
    w.cordon("run", *w.flags, "--", "echo", "a b")
    w.run("sudo true")
    log = Path("/srv/state/cordon/audit.jsonl")
    assert [(r["version"], r["project"], r["line"], r["status"], r["isolation"], r["approval"])
            for r in map(json.loads, log.read_text().splitlines())] == [
        (1, str(w.project), "echo a\nexit 3", 3, w.tier, "unneeded"),
        (1, str(w.project), "echo 'a b'", 0, w.tier, "unneeded"),
        (1, str(w.project), "sudo true", 126, None, "forbidden")]
    assert (log.stat().st_mode & 0o777, log.parent.stat().st_mode & 0o777) == (0o600, 0o700)
    assert not w.exists(LOG)


def test_100_runs_at_once_lose_nothing_even_while_the_log_rotates(w):
    w.write(LOG, b"\n" * ((8 << 20) - 50000))
    sent = [f"read; true {i} {'x' * 1500}" for i in range(100)]
    gate, opener = os.pipe()
    runs = [w.start(line, stdin=gate) for line in sent]
    os.close(gate)
    os.close(opener)
    assert [(run.wait(60), "log" in run.stderr.read()) for run in runs] == [(0, False)] * 100
    assert sorted(lines(w)) == sorted(sent)
    assert list(w.path(STATE).glob("audit-*")) and w.cordon("log").stderr == ""


def test_only_the_newest_64_mib_are_kept(w):
    for name in [f"audit-00{i}.jsonl" for i in range(9)] + ["audit.jsonl"]:
        os.truncate(w.write(f"{STATE}/{name}"), 8 << 20)
    w.ok("true")
    kept = sorted(path.name for path in w.path(STATE).glob("audit*"))
    assert len(kept) == 9 and kept[0] == "audit-002.jsonl"
    assert json.loads(w.read(LOG))["line"] == "true"


def test_torn_line_costs_no_other_record(w):
    w.ok("true 1")
    w.ok("true 2")
    os.truncate(w.path(LOG), w.path(LOG).stat().st_size - 30)
    w.ok("true 3")
    assert lines(w) == ["true 1", "true 3"]
    assert json.loads(w.read(LOG).splitlines()[-1])["line"] == "true 3"


def test_full_disk_is_named_and_costs_neither_the_run_nor_another_record(w):
    long = "true " + "x" * 2000
    with tmpfs(w.path("~/.local"), "size=64k") as disk:
        w.ok(long)
        w.host(f"cat /dev/zero > {disk}/filler; true")
        for line in (long, "true"):
            result = w.run(f"{line}; exit 7")
            assert result.returncode == 7 and "not in the log" in result.stderr
            assert "No space left" in result.stderr
        (disk / "filler").write_text("")
        w.ok("true again")
        assert lines(w) == [long, "true again"]


def test_file_size_limit_does_not_change_the_status(w):
    w.write(LOG, "\n" * 5000)
    result = w.run("exit 7",
                   preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096)))
    assert result.returncode == 7 and "not in the log" in result.stderr


@pytest.mark.parametrize("make", [os.mkfifo, lambda path: path.symlink_to("/srv/other")])
def test_something_else_in_the_logs_place_is_not_written_to(w, make):
    w.write("/srv/other")
    w.path(STATE).mkdir(parents=True, exist_ok=True)
    make(w.path(LOG))
    result = w.run("true")
    assert result.returncode == 0 and "not a regular file" in result.stderr
    assert w.read("/srv/other") == ""


def test_log_cannot_be_changed_from_inside(w):
    w.sandbox(filesystem={"allowWrite": ["~"]})
    w.ok("true")
    first = w.read(LOG)
    attempts = [f"echo x >> {LOG}", f"truncate -s0 {LOG}", f"rm {LOG}", f"chmod 0 {LOG}",
                f"ln {LOG} ~/h && echo x >> ~/h", f"touch {STATE}/audit-1.jsonl",
                f"mv {STATE} ~/m", "mv ~/.local/state ~/m", "mv ~/.local ~/m"]
    assert w.ok("".join(f"{attempt} && echo {i}\n" for i, attempt in enumerate(attempts))
                + "touch ~/.local/state/other && echo fine") == "fine\n"
    assert w.read(LOG).startswith(first) and len(w.read(LOG).splitlines()) == 2


@pytest.mark.needs("file-reports")
def test_flood_is_counted_and_bounded(w):
    w.run(f"for i in {{1..1500}}; do : > ~/$i; done 2>/dev/null # {'x' * 100000}")
    [record] = records(w)
    assert len(record["denials"]) + record["unlisted_denials"] == 1500
    assert w.path(LOG).stat().st_size < 8192


@pytest.mark.parametrize("credentials, env, line", [
    ({"envVars": ["KEY"]}, {"KEY": MARKER}, f"touch ~/{MARKER}.x"),
    ({"envVars": [{"name": "KEY", "mode": "mask"}]}, {"KEY": MARKER}, f"echo {MARKER}"),
    ({"files": ["~/.netrc"]}, {}, f"echo {MARKER}"),
    ({"files": ["~/.tokens"]}, {}, f"echo {MARKER}"),
    ({"files": ["~/.tokens/*.txt"]}, {}, f"echo {MARKER}"),
    ({}, {"CI_TOKEN": MARKER}, "touch ~/.cache/$CI_TOKEN/x ~/$CI_TOKEN"),
    ({}, {}, f"echo https://me:{MARKER}@a.test -u me:{MARKER} --password {MARKER} "
             f"'Authorization: Bearer {MARKER}' API_KEY='a {MARKER}' ghp_{MARKER}0000"),
    ({}, {}, f"""echo '{{"Authorization": "Bearer {MARKER}"}}' PASSWORD='${MARKER}'"""),
    ({}, {}, f"echo mysql -u me -p{MARKER} db; echo sshpass -p {MARKER} ssh a; "
             f"echo https://{MARKER}@a.test 'Cookie: a=b; s={MARKER}'"),
    ({}, {}, f"echo '-----BEGIN PRIVATE KEY-----\n{MARKER}\n-----END PRIVATE KEY-----'"),
], ids=range(10))
def test_no_known_secret_is_stored(w, credentials, env, line):
    w.write("~/.netrc", f"machine a.test password {MARKER}\n")
    w.write("~/.tokens/a.txt", MARKER)
    w.sandbox(credentials=credentials, network={"tlsTerminate": {}})
    w.run(f"{line}; echo ordinary-long-word", env=env)
    assert MARKER not in w.read(LOG) and lines(w)[0].endswith("; echo ordinary-long-word")


@pytest.mark.needs("whole-git")
@pytest.mark.parametrize("option", ["user.name=me", f"http.extraHeader=Authorization:{MARKER}"])
def test_a_fix_that_quotes_a_secret_is_not_stored(w, option):
    w.host("""git init -q; git commit -q --allow-empty -m 1; git switch -qc up
              touch .envrc; git add .; git commit -qm 2; git switch -q -""")
    shown = w.refused(f"git -c {option} switch up", by="^write /").denials[0]["fix"]
    assert option in shown and MARKER not in w.read(LOG)
    assert records(w)[0]["denials"][0]["fix"] == (None if MARKER in option else shown)


def test_an_option_is_redacted_only_after_the_program_that_takes_a_password_there(w):
    line = "echo mysql -p db; mkdir -p a/b; echo ssh://git@a.test"
    w.ok(line)
    assert lines(w) == [line]


@pytest.fixture
def syslog(w):
    """A /dev of the test's own, so that the machine's syslog gets nothing."""
    with tmpfs(Path("/srv/dev")) as dev, socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as log:
        for name in ("null", "zero", "full", "random", "urandom", "tty"):
            namespaces.bind(f"/dev/{name}", w.write(dev / name))
        log.bind(str(dev / "log"))
        log.setblocking(False)
        namespaces.bind(dev, "/dev")
        yield log
        namespaces.unmount("/dev")


def test_only_managed_settings_send_records_to_syslog(w, syslog):
    w.settings(user={"cordon": {"auditSyslog": True}})
    w.ok("true 1")
    w.settings(managed={"cordon": {"auditSyslog": True}})
    w.ok(f"true 2 %s --token={MARKER}")
    head, _, body = syslog.recv(65536).decode().partition(": ")
    assert head.startswith("<86>") and " cordon[" in head
    assert json.loads(body) == records(w)[1] and MARKER not in body


@pytest.mark.needs("file-reports")
def test_stats_counts_real_denials_and_retries(w):
    w.run("true")
    w.run("touch ~/a")
    w.run("touch ~/a", "--unsandboxed")
    w.ok("touch ~/a", "--unsandboxed", "--yes")
    stats = w.query("stats")
    assert [stats[name] for name in ("hit_boundary", "retries_asked", "retries_approved")] == [
        1, 2, 1]
    assert stats["top_denials"][0]["fix"] == "cordon allow write ~/a"
