"""Limits on memory, processes, time and disks. Every hog stops by itself, at a small size."""
import json
import shutil
import subprocess
from pathlib import Path

import namespaces
import pytest
from caps import SANITIZED
from hogs import HOG, LONG, MIB, ended, hog
from world import marked_processes, wait_until


def limits(**values):
    return {"cordon": {"limits": values}}


def free(path):
    return shutil.disk_usage(path).free


@pytest.fixture
def disk(w):
    """The project, on a filesystem of 32 MiB."""
    namespaces.mount("small", w.project, "tmpfs", data="size=32m")
    yield w.project
    namespaces.unmount(w.project)


@pytest.mark.parametrize("kind", ["memory", "spread", "shared_map", "headless"])
def test_memory_past_the_limit_ends_the_command(w, kind):
    detail = ended(w, "memory", hog(kind, 96), "--limit", "memory=64M")
    assert detail["value"] == 64 * MIB <= detail["peak"] < 128 * MIB


@pytest.mark.parametrize("kind, amount", [("copies", 40), ("twin", 40), ("address_space", 8192)])
def test_memory_that_is_shared_or_only_reserved_is_not_held_against_it(w, kind, amount):
    result = w.run(hog(kind, amount, 0.15), "--limit", "memory=64M")
    assert (result.returncode, result.stdout, result.report["limit"]) == (0, "survived\n", None)
    assert result.report["peak_memory"] < 64 * MIB


@pytest.mark.needs("private-devices")
def test_files_in_the_commands_own_shared_memory_count(w):
    ended(w, "memory", f"head -c 48M /dev/zero > /dev/shm/f; sleep {LONG}", "--limit", "memory=32M")


def test_the_cache_of_files_does_not_count(w):
    w.ok("head -c 48M /dev/zero > f; cat f > /dev/null; sleep 0.05", "--limit", "memory=32M")


@pytest.mark.parametrize("kind", ["processes", "daemons", "threads"])
def test_processes_past_the_limit_end_the_command(w, kind):
    detail = ended(w, "processes", hog(kind, 100), "--limit", "processes=20")
    assert detail["value"] == 20 <= detail["peak"] <= 102


def test_a_command_may_have_as_many_processes_as_the_limit(w):
    w.ok("for i in {1..9}; do sleep 0.15 & done; wait", "--limit", "processes=10")
    ended(w, "processes", f"for i in {{1..10}}; do sleep {LONG} & done; wait",
          "--limit", "processes=10")


def test_only_the_commands_own_processes_count(w):
    for _ in range(10):
        w.spawn(["sleep", "600"])
    w.ok("for i in {1..10}; do sleep 600 & done >/dev/null 2>&1", "--session", "s")
    w.ok("sleep 0.1 & wait", "--limit", "processes=3", "--session", "s")
    assert all(process.poll() is None for process in w.started)


def test_seconds_end_a_command_that_may_clear_up_first(w):
    detail = ended(w, "seconds", f"trap 'touch tidy; exit' TERM; sleep {LONG} & wait",
                   "--limit", "seconds=1")
    assert detail["value"] == detail["peak"] == 1 and w.exists("tidy")


def test_a_command_that_ignores_the_signal_and_stops_init_is_ended_too(w):
    ended(w, "seconds", f"trap '' TERM; kill -STOP $PPID; setsid {hog('memory', 1)} & wait",
          "--limit", "seconds=1", "--session", "s")


def test_what_a_session_keeps_stays_under_the_limits(w):
    w.ok(f"(until [ -e go ]; do sleep 0.01; done; touch began; {hog('memory', 96, 60)}) &>log &",
         "--limit", "memory=64M", "--session", "s")
    w.write("go")
    wait_until(lambda: not json.loads(w.cordon("session", "list", "--json").stdout)
               ["sessions"][0]["busy"])
    assert w.exists("began") and not marked_processes(HOG)


@pytest.mark.parametrize("kind", ["file", "allocation"])
def test_a_command_is_ended_before_it_takes_the_reserve(w, disk, kind):
    detail = ended(w, "diskReserve", hog(kind, 30), "--limit", "diskReserve=24M",
                   env={"CRAWL_BELOW": str(16 * MIB)})
    assert detail["disk"] == str(disk) and 12 * MIB < free(disk) <= detail["peak"] < 24 * MIB
    assert w.ok(hog(kind, 2, 0), "--limit", "diskReserve=24M") == "survived\n"


def test_a_small_reserve_is_kept_with_no_settings(w, disk):
    w.write("old", bytes(24 * MIB))
    detail = ended(w, "diskReserve", hog("file", 8), env={"CRAWL_BELOW": str(32 * MIB // 20)})
    assert (detail["value"], detail["source"]) == (32 * MIB // 20, "built-in") and free(disk) > 0


def test_the_disk_of_standard_output_and_one_mounted_in_the_project_have_reserves(w, disk):
    line = f"for i in {{1..200}}; do head -c 128K /dev/zero; sleep 0.001; done; sleep {LONG}"
    outer = w.write("~/outer/inner/.keep").parents[1]
    with w.write("log").open("w") as log:
        ended(w, "diskReserve", line, "--limit", "diskReserve=24M", stdout=log, cwd=outer)
    w.path("log").unlink()
    namespaces.bind(disk, outer / "inner")
    try:
        ended(w, "diskReserve", f"({line}) > inner/log", "--limit", "diskReserve=24M", cwd=outer)
    finally:
        namespaces.unmount(outer / "inner")


@pytest.mark.parametrize("flags", [[], ["--limit", "diskReserve=16M"]], ids=["default", "set"])
@pytest.mark.parametrize("left", [0, 4], ids=["full", "low"])
def test_a_command_can_free_space_on_a_full_disk(w, disk, flags, left):
    w.env["XDG_STATE_HOME"] = str(disk / "state")  # where undo could keep the file by a link
    w.ok(":")
    w.write("big", bytes(free(disk) - left * MIB))
    w.ok("sleep 0.03; rm big; echo freed > note; sleep 0.03", *flags)
    assert free(disk) > 31 * MIB


def test_undo_keeps_no_removed_file_on_a_disk_below_its_reserve(w, disk):
    w.env["XDG_STATE_HOME"] = str(disk / "state")
    w.write("file", bytes(2 * MIB))
    w.write("other", bytes(20 * MIB))
    w.ok("rm file", "--limit", "diskReserve=16M")
    assert free(disk) > 11 * MIB


def test_a_command_is_not_blamed_for_another_programs_writing(w, disk):
    run = w.start("echo up; read; echo done > note; sleep 0.05", "--limit", "diskReserve=24M",
                  stdin=subprocess.PIPE)
    assert run.stdout.readline() == "up\n"
    w.host(hog("file", 12, 0.03))
    run.communicate("\n")
    assert run.returncode == 0 and w.read("note") == "done\n"


def test_the_command_is_the_first_choice_when_memory_runs_out(w):
    ours = Path("/proc/self/oom_score_adj").read_text()
    for flags in [], ["--session", "s"]:
        run = w.start("cat /proc/self/oom_score_adj; read", *flags, stdin=subprocess.PIPE)
        assert run.stdout.readline() == "1000\n"
        assert Path(f"/proc/{run.pid}/oom_score_adj").read_text() == ours


def test_an_agent_in_the_sandbox_goes_after_its_commands(w):
    script = 'line="cat /proc/self/oom_score_adj"; $line; $CLAUDE_CODE_SHELL_PREFIX "$line"'
    result = w.cordon("run", "--agent", "claude", "--", "bash", "-c", script)
    agent, command = map(int, result.stdout.split())
    assert 0 < agent < command == 1000


def test_the_defaults_leave_a_wide_parallel_build_alone(w):
    w.write("Makefile", "all: $(shell seq 150)\n%:\n\t@sleep 0.3\n")
    result = w.run("make -j")
    assert (result.returncode, result.stderr, result.report["limit"]) == (0, "", None)


def test_the_kernels_ceiling_on_processes_cannot_be_raised(w):
    result = w.refused("ulimit -Hu; ulimit -u $(($(ulimit -Hu) + 1))", "--limit", "processes=10")
    assert 10 < int(result.stdout) < (100 if w.tier != "no-namespaces" else 50000)


def in_force(w):
    return {name: each.get("value") for name, each in w.query("doctor")["limits"].items()}


def test_the_strictest_value_of_any_scope_holds(w):
    w.settings(managed=limits(memory="4G", processes=50, diskReserve="1G"),
               user=limits(memory="1.5 GiB", processes=90, seconds=7),
               project=limits(memory="2g", seconds="5", diskReserve="2G"),
               local=limits(diskReserve=0, _why="a comment"))
    assert in_force(w) == {"memory": "1.5G", "processes": "50", "seconds": "5",
                           "diskReserve": "2G", "cgroup": None}


def test_a_project_cannot_loosen_the_defaults_and_the_user_can(w):
    defaults = in_force(w)
    w.settings(project=limits(processes=900000))
    assert in_force(w) == defaults and "may not raise" in w.cordon("status").stdout
    w.settings(user=limits(processes=800000, diskReserve=0))
    assert in_force(w) == {**defaults, "processes": "800000", "diskReserve": "none"}


def test_a_project_cannot_switch_the_reserve_off(w, disk):
    w.settings(project=limits(diskReserve=0))
    w.write("old", bytes(28 * MIB))
    ended(w, "diskReserve", hog("file", 3))
    w.ok(f"rm hog; {hog('file', 3, 0.03)}", "--limit", "diskReserve=0")


def test_the_fix_names_the_file_whose_limit_held_and_works(w):
    w.settings(user=limits(memory="32M"))
    detail = ended(w, "memory", hog("memory", 40), "--limit", "memory=1G")
    assert detail["fix"].endswith("in ~/.claude/settings.json")
    w.settings(user=limits(memory=detail["fix"].split('"')[1]))
    w.ok(hog("memory", 40, 0.05))


@pytest.mark.parametrize("flag, good", [
    ("memory=lots", "512M"), ("memory=512", "512M"), ("memory=-1G", "512M"), ("memory=", "512M"),
    ("memory=1e99", "512M"), ("processes=0", "500"), ("processes=1.5", "500"),
    ("seconds=10m", "600"), ("seconds=" + "9" * 30, "600"), ("diskReserve=5%", "512M"),
    ("memory", "memory=4G"), ("cpu=1", "diskReserve")])
def test_a_bad_value_is_a_usage_error_that_shows_a_good_one(w, flag, good):
    result = w.run("touch ran", "--limit", flag)
    assert result.returncode == 125 and "--limit" in result.stderr and good in result.stderr
    assert not w.exists("ran")


@pytest.mark.parametrize("value", [{"memory": 512}, {"memory": ["4G"]}, {"memroy": "4G"}, "4G"])
def test_a_bad_value_in_a_file_is_named_and_nothing_runs(w, value):
    w.settings(user={"cordon": {"limits": value}})
    result = w.run("touch ran")
    assert result.returncode == 125 and not w.exists("ran")
    assert "settings.json: cordon.limits" in result.stderr and "memory" in result.stderr


def test_a_line_on_the_host_says_that_no_limit_holds(w):
    flags = ["--unsandboxed", "--yes"]
    assert "no limit holds (seconds=9)" in w.run("true", *flags, "--limit", "seconds=9").stderr
    assert "limit" not in w.run("true", *flags).stderr


def test_records_have_time_and_memory_and_stats_rank_them(w):
    busy = "python3 -Sc 'import time\nwhile time.process_time() < 0.2: pass'"
    large, stopped = hog("memory", 48, 0), hog("spread", 32)
    for line in "true", busy, large, large:
        w.ok(line)
    detail = ended(w, "memory", stopped, "--limit", "memory=16M")
    records = [json.loads(row) for row in w.read("~/.local/state/cordon/audit.jsonl").splitlines()]
    assert records[0]["cpu_ms"] < 200 <= records[1]["cpu_ms"] and records[0]["limit"] is None
    assert records[0]["peak_memory"] < 48 * MIB < records[2]["peak_memory"] < 80 * MIB
    assert (records[4]["limit"], records[4]["limit_detail"]) == ("memory", detail)

    stats = json.loads(w.cordon("stats", "--json").stdout)
    ranked = [each["line"] for each in stats["heaviest"]["memory"]]
    # A process's peak counts what it was before its exec, and a sanitized init outweighs Python.
    smallest = sorted(ranked[2:]) if SANITIZED else ranked[2:]
    assert ranked[:2] == [large, stopped] and smallest == [busy, "true"]
    assert stats["heaviest"]["cpu"][0]["line"] == busy and stats["ended_by_limit"]["memory"] == 1
    assert "Heaviest lines, by memory" in w.cordon("stats").stdout


def test_doctor_names_the_mechanism_and_the_overshoot(w):
    found = w.query("doctor")["limits"]
    assert found["memory"]["mechanism"] == ("cgroup" if found["cgroup"]["works"] else "watcher")
    assert found["seconds"]["overshoot"] in w.cordon("doctor").stdout
    assert found["cgroup"]["works"] or found["cgroup"]["cause"]
