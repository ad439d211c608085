"""What undo keeps: its limits, its privacy, and runs of which it has nothing."""
import re
import resource
import subprocess

import pytest
from undoing import STORE, marked, own_disk, tree, undo
from world import until_gone, wait_until

records = pytest.mark.needs("undo")


def limit(w, **members):
    w.settings(user={"cordon": {"undo": members}})


@records
def test_the_store_is_private_and_out_of_a_commands_reach(w):
    w.write("secret", "old")
    run = w.run("umask 0; echo new > secret", umask=0).report["id"]
    before = tree(w, w.path(f"{STORE}/runs"))
    assert all(int(entry["mode"], 8) & 0o077 == 0 for entry in before.values())
    for attempt in (f"cat {STORE}/runs/{run}/c1", f"echo x > {STORE}/runs/{run}/c1",
                    f"rm {STORE}/runs/{run}.run", f"touch {STORE}/desks/0/x"):
        w.refused(attempt, "--project", w.home)
    assert w.read(f"{STORE}/runs/{run}/c1") == "old"
    assert tree(w, w.path(f"{STORE}/runs")) == before


@records
@pytest.mark.parametrize("line", ["rm big", "echo x > big", "mv big $TMPDIR"])
def test_a_file_that_is_too_large_is_named_and_needs_force(w, line):
    limit(w, maxFileSize="64K")
    w.write("big", "x" * 70000)
    w.write("small", "old")
    result = w.run(f"{line}; echo new > small")
    assert result.returncode == 0 and result.report["kept"] is False
    assert "could not keep big" in result.stderr
    assert marked(w, undo(w, status=1), "kept", False) == ["big"] and w.read("small") == "new\n"
    undo(w, "--force")
    assert w.read("small") == "old"


@records
def test_force_keeps_what_it_replaces_however_large(w):
    limit(w, maxFileSize="1K")
    w.write("f", "old")
    w.ok("echo new > f")
    w.write("f", "mine" * 9000)
    undo(w, undo(w, "--force")["id"])
    assert w.read("f") == "mine" * 9000


@records
def test_undo_stops_rather_than_lose_what_it_cannot_keep(w):
    with own_disk(w.path("~/.local"), "256k"):
        w.ok("head -c 1M /dev/zero > large")
        assert "cannot be kept" in undo(w, status=1)["stderr"] and w.exists("large")


@records
def test_the_oldest_runs_make_room(w):
    limit(w, maxSize="1M")
    ids = []
    for number in range(5):
        w.write(f"f{number}", "x" * 300000)
        ids.append(w.run(f"rm f{number}").report["id"])
        assert w.query("clean")["undo"]["bytes"] <= 1 << 20
    assert "no longer kept" in w.cordon("undo", ids[0]).stderr
    undo(w, ids[3])
    assert w.exists("f3")


@records
def test_a_file_that_was_opened_and_left_alone_takes_no_room(w):
    limit(w, maxSize="1M")
    w.write("database", "x" * 300000)
    ids = [w.run(f": <> database; touch f{number}").report["id"] for number in range(5)]
    undo(w, ids[0])
    assert not w.exists("f0")


@records
def test_a_large_run_is_removed_in_the_background(w):
    limit(w, maxSize="3M")
    w.host("seq 600 | split -l1 -a3; head -c 1M /dev/zero > large")
    first = w.run("rm x*").report["id"]
    w.ok("rm large")
    assert "no longer kept" in w.cordon("undo", first).stderr
    wait_until(lambda: not any(w.path(f"{STORE}/trash").iterdir()))
    assert len(list(w.path(f"{STORE}/runs").iterdir())) == 2


@records
def test_runs_expire(w):
    limit(w, days=2)
    ids = [w.run(f"touch {name}").report["id"] for name in ("old", "recent")]
    for run, days in zip(ids, (3, 1)):
        path = w.path(f"{STORE}/runs/{run}.run")
        path.write_bytes(re.sub(rb"(?<=\0end=)\d+",
                                lambda end: b"%d" % (int(end[0]) - days * 86400 * 10**9),
                                path.read_bytes()))
    w.path(f"{STORE}/usage").unlink()
    newest = w.run("touch new").report["id"]
    assert w.query("diff", "--since", "9d")["runs"] == [ids[1], newest]


@records
def test_a_full_store_fails_no_command_and_is_named(w):
    w.write("f", "old")
    with own_disk(w.path("~/.local"), "128k") as disk:
        w.ok("true")
        w.host(f"cat /dev/zero > {disk}/filler; true")
        result = w.run("echo new > f")
    assert result.returncode == 0 and w.read("f") == "new\n" and result.report["kept"] is False
    assert "not all recorded" in result.stderr and "No space left" in result.stderr


@records
def test_a_store_that_fills_during_a_long_run_fails_no_command(w):
    with own_disk(w.path("~/.local"), "256k"):
        result = w.run("touch {1..3000}")
    assert result.returncode == 0 and w.exists("3000") and "No space left" in result.stderr


@records
def test_a_long_run_that_is_killed_is_undone(w):
    w.write("full/f")
    before = tree(w)
    run = w.start("touch {1..1500}; rmdir full; touch {1501..3000}; echo; read",
                  stdin=subprocess.PIPE)
    run.stdout.readline()
    with until_gone(run):
        run.kill()
    assert len(undo(w)["changes"]) == 3000 and tree(w) == before


@records
def test_removing_a_file_frees_a_disk_that_is_nearly_full(w):
    with own_disk(w.path("~/disk"), "4m") as disk:
        w.env["XDG_STATE_HOME"] = str(disk / "state")
        w.write(disk / "work/big", "x" * 3000000)
        result = w.run("rm big && head -c 3000000 /dev/zero > other", cwd=disk / "work")
    assert result.returncode == 0 and result.report["kept"] is False


@records
def test_a_file_size_limit_fails_no_command(w):
    w.write("f", "x" * 9000)
    result = w.run("echo new > f",
                   preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096)))
    assert result.returncode == 0 and result.report["kept"] is False


@records
def test_a_run_of_a_later_format_is_named_and_left_alone(w):
    run = w.run("touch f").report["id"]
    path = w.path(f"{STORE}/runs/{run}.run")
    path.write_bytes(path.read_bytes().replace(b"version=1", b"version=2"))
    assert "later cordon" in undo(w)["stderr"] and w.exists("f")


@records
def test_clean_shows_the_sizes_and_empties_each(w):
    w.write("f", "x" * 100000)
    w.write("~/outside/precious", "x")
    w.ok("rm f")
    cache = w.write("~/.cache/cordon/cordon-0123/go/module", "x" * 50000).parent
    (cache / "link").symlink_to(w.path("~/outside"))
    cache.chmod(0o555)
    sizes = w.query("clean")
    assert sizes["undo"]["bytes"] > 100000 and sizes["caches"]["bytes"] > 50000
    assert w.query("clean", "undo")["undo"]["bytes"] == 0 and undo(w)["runs"] == []
    assert cache.exists() and w.query("clean", "caches")["caches"]["bytes"] < 50000
    assert not cache.exists() and w.exists("~/outside/precious")
    assert w.cordon("clean", "everything").returncode == 125


@records
def test_only_trusted_settings_switch_it_off_and_undo_then_says_so(w):
    w.settings(project={"cordon": {"undo": {"enabled": False}}})
    w.trust()
    assert w.run("touch recorded").report["changed"]["created"] == 1
    limit(w, enabled=False)
    assert w.run("touch unrecorded").report["changed"] is None
    assert "cordon.undo.enabled" in undo(w, status=1)["stderr"] and w.exists("recorded")


@pytest.mark.parametrize("member", [{"maxSize": "lots"}, {"days": 0}, {"enabled": "no"},
                                    {"maxsize": "1G"}])
def test_a_faulty_member_is_named(w, member):
    limit(w, **member)
    assert next(iter(member)) in w.cordon("lint").stdout


def test_a_tier_that_cannot_record_says_so(w):
    flags = ["--isolation", "no-broker"]
    if w.run("touch f", *flags).returncode == 125:
        pytest.skip("this host has no namespaces")
    assert "no-broker" in undo(w, status=1)["stderr"] and w.exists("f")
    held = {each["name"]: each["held"] for each in w.query("doctor", *flags)["guarantees"]}
    assert held["undo"] is False


@records
def test_a_file_that_the_run_made_gains_no_link_after_its_directory_has_moved(w):
    assert w.ok("mkdir d; echo x > d/f; mv d e; ln e/f g; rm e/f; stat -c %h g") == "1\n"
