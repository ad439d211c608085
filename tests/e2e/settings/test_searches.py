"""Without namespaces, a line that only searches gets Landlock's grants around any deny."""
import os
import shutil

import pytest
from world import wait_until

pytestmark = pytest.mark.any_tier
TIER = "--isolation", "no-namespaces"
HIDDEN = ".env", "a/b/.env", "a/k.pem", "private/x", "a/old-keys/x", "elsewhere/.env"


@pytest.fixture
def w(w):
    if w.tier == "no-broker":
        pytest.skip("this host has no such tier")
    for name in *HIDDEN, "top", "a/b/open", "c/open":
        w.write(name, "marker\n")
    w.settings(user={"permissions": {"deny": [
        "Read(.env)", "Read(**/*.pem)", "Read(./private)", "Read(**/*-keys)"]}})
    return w


def disguised(w, script):
    """Options under which the line `grep -r x` runs the script."""
    w.write("~/bin/grep", f"#!/bin/sh\n{script}", 0o755)
    return {"env": {"PATH": f"{w.home}/bin:/usr/bin:/bin"}}


@pytest.mark.parametrize("line", ["grep -rl marker . | sort", "cd a && grep -rl marker .. | sort",
                                  "find . -type f | xargs grep -l marker | sort"])
def test_a_search_finds_all_that_is_not_denied(w, line):
    assert [name.lstrip("./") for name in w.ok(line, *TIER).split()] == [
        "a/b/open", "c/open", "top"]


def test_a_line_that_only_looks_like_a_search_gets_no_hidden_file_under_a_grant(w):
    tries = ("mv .env c/1; ln .env c/2; mv a c/3; mv private c/4; mv a/old-keys c/5; "
             "ln -s ../.env c/6; ls private a/old-keys; cat c/* c/*/x c/3/k.pem; touch c/made")
    assert w.run("grep -r x", *TIER, **disguised(w, tries)).stdout == "marker\n"
    assert all(map(w.exists, HIDDEN)) and w.exists("c/made")


def test_what_a_search_writes_beside_a_denied_file_can_be_read(w):
    assert w.ok("grep -rl marker c > found; cat found", *TIER) == "c/open\n"


@pytest.mark.parametrize("change", ["echo marker > c/.env", "mv c/open c/new.pem",
                                    "mv top a/old-keys"])
def test_a_search_is_ended_when_a_granted_file_comes_to_be_denied(w, change):
    os.mkfifo(w.path("~/pause"))
    command = w.start("grep -r x", *TIER, **disguised(w, "touch c/started; cat ~/pause"))
    wait_until(w.path("c/started").exists)
    w.host(change)
    assert command.wait(30) == 137 and "the command was ended" in command.stderr.read()


def test_a_search_reads_gits_configuration_without_its_token(w):
    w.git_init()
    w.host("git remote add origin https://u:secret@example.test/r")
    assert w.ok("grep -rh example.test/r .git", *TIER) == "\turl = https://example.test/r\n"


def test_a_search_reads_the_index_that_git_has_refreshed(w):
    w.git_init()
    w.host("git add top && touch -d 2001-01-01 top")
    w.settings(user={"permissions": {"deny": ["Read(./.git/description)"]}})
    assert w.ok("git status -s top && git ls-files | xargs grep -l marker", *TIER) == (
        "A  top\ntop\n")


@pytest.mark.skipif(not shutil.which("rg"), reason="needs ripgrep")
@pytest.mark.parametrize("line, config", [("rg -lL marker c", None), ("rg -l marker c", "-L")])
def test_ripgrep_follows_a_link_to_a_directory_with_a_denied_file(w, line, config):
    w.path("c/link").symlink_to("../a/b")
    env = {"RIPGREP_CONFIG_PATH": str(w.write("~/rgrc", config))} if config else {}
    assert sorted(w.ok(line, *TIER, env=env).split()) == ["c/link/open", "c/open"]


@pytest.fixture(name="only_files")
def fixture_only_files(w):
    """No directory of the project is hidden, so Landlock alone can let a search list it."""
    w.host("rm -r private a/old-keys")
    w.write("~/.npmrc", "a=b\n_authToken=marker\n")


@pytest.mark.usefixtures("only_files")
@pytest.mark.parametrize("line", [
    "grep -rl marker .", "grep -rl marker *", "sh -c 'grep -rl marker'",
    "find . -type f -exec grep -l marker {} +", "find . -type f | xargs grep -l marker"])
def test_a_search_with_no_trap_finds_all_that_is_not_denied(w, line):
    found = w.run(line, *TIER).stdout.split()
    assert sorted(name.lstrip("./") for name in found) == ["a/b/open", "c/open", "top"]


@pytest.mark.usefixtures("only_files")
def test_a_line_that_only_looks_like_a_search_lists_no_hidden_directory(w):
    w.write("~/.ssh/id_marker", "marker\n")
    tries = "ls ~/.ssh; cat ~/.npmrc ~/.ssh/id_marker .env a/k.pem; ls a"
    assert w.run("grep -r x", *TIER, **disguised(w, tries)).stdout == "b\nk.pem\n"


@pytest.mark.usefixtures("only_files")
@pytest.mark.parametrize("change", ["mkdir private", "mkdir a/new-keys", "mv ~/.aws a/aws"])
def test_a_search_is_ended_when_it_could_list_a_hidden_directory(w, change):
    os.mkfifo(w.path("~/pause"))
    w.write("~/.aws/credentials", "marker\n")
    command = w.start("grep -r x", *TIER, **disguised(w, "touch c/started; cat ~/pause"))
    wait_until(w.path("c/started").exists)
    w.host(change)
    assert command.wait(30) == 137 and "the command was ended" in command.stderr.read()


@pytest.mark.usefixtures("only_files")
@pytest.mark.parametrize("path", ["~/.npmrc", "c/link", "c/l*", "~/.npm*"])
def test_a_search_that_names_a_file_of_settings_reads_it_without_its_token(w, path):
    w.path("c/link").symlink_to(w.path("~/.npmrc"))
    assert w.ok(f"grep -rh = {path}", *TIER) == "a=b\n_authToken=\n"


@pytest.mark.usefixtures("only_files")
@pytest.mark.parametrize("line", ["grep -rl findme ~", "grep -Rl findme c", "grep -rl findme ~/*"])
def test_a_search_can_list_the_home_directory(w, line):
    w.write("~/notes/file", "findme\n")
    w.path("c/link").symlink_to(w.home)
    assert "notes/file\n" in w.run(line, *TIER).stdout


@pytest.mark.skipif(not shutil.which("rg"), reason="needs ripgrep")
@pytest.mark.usefixtures("only_files")
@pytest.mark.parametrize("token", ["", "[http]\nextraheader = secret\n"])
def test_ripgrep_ignores_what_gits_configuration_says(w, token):
    w.git_init()
    w.write("~/ignored", "top\n")
    w.write("~/.gitconfig", f"[core]\nexcludesFile = {w.home}/ignored\n{token}")
    assert sorted(w.run("rg -l marker .", *TIER).stdout.split()) == ["./a/b/open", "./c/open"]


@pytest.mark.usefixtures("only_files")
@pytest.mark.parametrize("line", [
    "grep -rh a=b ~", "find c -name link -exec grep -h = {} +", "find c -name link | xargs grep =",
    "find top -type f -exec grep -h = {} ~/.npmrc ';'", "grep -rh npmrc c | xargs grep =",
    "grep -rh = c/away/../.npm*"])
def test_a_search_that_is_led_to_a_file_of_settings_reads_it_without_its_token(w, line):
    w.path("c/link").symlink_to(w.path("~/.npmrc"))
    w.path("c/away").symlink_to(w.write("~/notes/file").parent)
    w.write("c/list", f"{w.home}/.npmrc\n")
    found = w.run(line, *TIER).stdout
    assert "a=b\n" in found and "marker" not in found


def test_a_walk_in_any_line_reads_a_file_of_settings_without_its_token(w):
    w.settings(user={})
    w.write("~/.npmrc", "_authToken=marker\n")
    assert w.ok("grep -rhs ^_authToken ~ | awk 1", *TIER) == "_authToken=\n"


@pytest.mark.usefixtures("only_files")
@pytest.mark.parametrize("line", ["grep -rl --binary-files without-match marker",
                                  "rg -l --max-filesize 1M marker", "rg -l --threads 1 marker"])
def test_the_value_of_an_option_does_not_keep_a_search_from_its_directory(w, line):
    if not shutil.which(line.split()[0]):
        pytest.skip("needs ripgrep")
    assert sorted(w.run(line, *TIER).stdout.split()) == ["a/b/open", "c/open", "top"]


@pytest.mark.skipif(not shutil.which("rg"), reason="needs ripgrep")
def test_ripgrep_follows_a_link_beside_a_store(w):
    w.settings(user={})
    w.write("~/.config/gh/hosts.yml", "marker\n")
    w.path("~/.config/tool").symlink_to(w.path("c"))
    assert w.run("rg -lL marker ~/.config", *TIER).stdout == f"{w.home}/.config/tool/open\n"
