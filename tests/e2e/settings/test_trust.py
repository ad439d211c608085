"""Trust covers the entries that the user has seen, however it was given."""
import json

import pytest

pytestmark = pytest.mark.any_tier


def grant(*paths):
    return {"sandbox": {"filesystem": {"allowWrite": paths}}}


def writable(w, **options):
    return [path for path in ("/srv/a", "/srv/b")
            if w.query("why", "write", path, **options)["verdict"] == "allow"]


def record(w):
    [path] = w.path("~/.local/state/cordon/trust").iterdir()
    return path


def by_command(w):
    w.query("trust")


def by_dialog(w):
    w.trust()


def by_first_release(w):
    w.query("trust")
    record(w).write_text('{"version": 1, "path": "/home/u/proj"}\n')


WAYS = pytest.mark.parametrize("give", [by_command, by_dialog, by_first_release])


@WAYS
def test_entry_that_a_pull_brings_waits_and_the_older_ones_hold(w, give):
    w.host("mkdir /srv/a /srv/b")
    w.settings(project=grant("/srv/a"))
    give(w)
    assert w.run("touch /srv/a/f").stderr == "" and w.exists("/srv/a/f")
    assert json.loads(record(w).read_text())["version"] == 2

    w.settings(project=grant("/srv/b", "/srv/a"))
    said = w.refused("touch /srv/a/g /srv/b/g").stderr
    assert w.exists("/srv/a/g") and not w.exists("/srv/b/g")
    assert "changed since" in said and "allowWrite /srv/b" in said and "cordon trust" in said

    w.settings(project=grant("/srv/b"))
    assert [line.split() for line in w.cordon("trust").stdout.splitlines()[1:]] == [
        ["+", "sandbox.filesystem.allowWrite", "/srv/b"],
        ["-", "sandbox.filesystem.allowWrite", "/srv/a"]]
    w.settings(project=grant("/srv/a", "/srv/b"))
    assert writable(w) == ["/srv/b"]


@WAYS
def test_first_settings_of_a_trusted_project_wait_too(w, give):
    give(w)
    w.ok(":", env={"CLAUDECODE": "1"})
    w.settings(project=grant("/srv/a"))
    assert writable(w) == []


@WAYS
def test_first_run_in_a_subdirectory_keeps_the_trust_of_the_top(w, give):
    w.host("git init -q && mkdir api")
    w.settings(project=grant("/srv/a"))
    give(w)
    w.ok(":", cwd=w.path("api"), env={"CLAUDECODE": "1"})
    w.settings(project=grant("/srv/a", "/srv/b"))
    assert writable(w) == ["/srv/a"]


@WAYS
def test_revoking_ends_any_trust(w, give):
    w.settings(project=grant("/srv/a"))
    give(w)
    assert not w.query("trust", "--revoke")["trusted"]
    assert writable(w) == []
    by_command(w)
    assert writable(w) == ["/srv/a"]


def test_trust_from_the_dialog_ends_with_claude_codes_record(w):
    w.settings(project=grant("/srv/a"))
    by_dialog(w)
    assert writable(w) == ["/srv/a"]
    w.write("~/.claude.json", "{}")
    assert writable(w) == []


@WAYS
def test_allow_accepts_its_own_entry_and_no_other(w, give):
    w.settings(project={})
    give(w)
    assert writable(w) == []
    w.settings(project=grant("/srv/a"))
    assert w.cordon("allow", "--scope", "project", "write", "/srv/b").returncode == 0
    assert writable(w) == ["/srv/b"]


def test_worktrees_share_what_is_accepted_but_subdirectories_do_not(w):
    w.settings(project=grant("/srv/a"))
    w.write("api/.claude/settings.json", json.dumps(grant("/srv/a")))
    w.host("git init -q && git add -A && git commit -qm a && git worktree add -q ~/side")
    by_command(w)
    assert writable(w, cwd=w.path("~/side")) == ["/srv/a"]
    assert writable(w, cwd=w.path("api")) == []
    w.write("~/side/.claude/settings.json", json.dumps(grant("/srv/b")))
    for place in ("~/side", "api"):
        w.query("trust", cwd=w.path(place))
    assert [writable(w, cwd=w.path(place)) for place in (".", "api", "~/side")] == [
        ["/srv/a"], ["/srv/a"], ["/srv/b"]]


@pytest.mark.parametrize("change", [("2", "3"), ("/home/u/proj", "/home/u/other"), ("{", "")])
def test_record_that_cannot_be_understood_trusts_nothing(w, change):
    w.settings(project=grant("/srv/a"))
    by_dialog(w)
    by_command(w)
    record(w).write_text(record(w).read_text().replace(*change, 1))
    assert writable(w) == []


LOOSE = json.dumps(grant("/srv/a"))
LOCAL = ".claude/settings.local.json"


def test_a_command_gains_no_trust_by_untracking_the_local_file(w):
    w.write(LOCAL, LOOSE)
    w.host("git init -q && git add -A && git commit -qm a")
    w.ok(f"git rm -q --cached {LOCAL}")
    assert writable(w) == []
    w.query("trust")
    w.write(LOCAL, LOOSE.replace("/a", "/b"))
    assert writable(w) == ["/srv/b"]


@pytest.mark.parametrize("make", ["mkdir api", "git init -q api"])
def test_a_local_file_that_a_command_could_have_left_waits_for_trust(w, make):
    w.git_init()
    w.ok(f"{make}; mkdir api/.claude; echo '{LOOSE}' > api/{LOCAL}")
    there = {"cwd": w.path("api")}
    assert w.query("allow", "write", "/srv/b", **there)["scope"] == "local"
    assert writable(w, **there) == ["/srv/b"]
    w.query("trust", **there)
    assert writable(w, **there) == ["/srv/a", "/srv/b"]


def test_a_repository_of_dotfiles_makes_no_project_a_nested_one(w):
    w.host("git init -q ~ && git init -q")
    w.write(LOCAL, LOOSE)
    assert writable(w) == ["/srv/a"]


def test_the_settings_of_a_package_in_a_monorepo_are_protected(w):
    w.write("packages/api/.claude/settings.json", "{}")
    w.refused("cd packages/api/.claude; echo x > notes; echo x > settings.json")
    assert [w.read(f"packages/api/.claude/{name}") for name in ("notes", "settings.json")] == [
        "x\n", "{}"]
