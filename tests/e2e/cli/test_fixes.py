"""The fix that a real denial prints lifts that denial, and not its neighbour."""
import re
import shutil
import socket

import pytest
from world import CORDON

pytestmark = pytest.mark.needs("file-reports")


def check_fix(w, line, neighbour, *flags):
    """Pastes the fix from standard error, as a person would: into a new terminal."""
    fixes = re.findall("to allow: (.*)", w.refused(line, *flags, by="to allow: ").stderr)
    assert len(set(fixes)) == 1, fixes
    w.host(fixes[0], env={"PATH": f"{CORDON.parent}:/usr/bin:/bin"}, cwd=w.home)
    result = w.run(line, *flags)
    assert (result.returncode, result.denials) == (0, []), result.stderr
    w.refused(neighbour, *flags, by="cordon: blocked")


@pytest.mark.parametrize("line, neighbour", [
    ("echo x > ~/new", "echo x > ~/new2"),
    ("echo x >> /srv/d/old", "echo x > /srv/d/new"),
    ("mkdir -p ~/a/b/c && touch ~/a/b/c/d", "mkdir ~/b"),
    ("mkdir -p ~/.cache/tool/v1 && touch ~/.cache/tool/v1/a", "mkdir ~/.cache/other"),
    ("install -m 600 /dev/null /srv/d/key", "touch /srv/new"),
    ("chmod 600 /srv/d/old", "chmod 700 /srv/d"),
    ("rm /srv/d/old", "touch /srv/d/new"),
    ("touch a && mv a /srv/d/new", "touch /srv/new"),
    ("echo x > /srv/d/link", "echo x > /srv/d/new"),
    ("rm /srv/d/link", "echo x > /srv/target"),
    ("ln -s old /srv/d/new", "touch /srv/new"),
    ("mktemp -d -p /srv/d", "touch /srv/new"),
    ("mktemp /srv/d/" + "X" * 40, "touch /srv/new"),
    ("cd /srv/d && touch old.lock && mv old.lock old", "touch /srv/new"),
    ("touch /srv/d/{a,b,c} && touch /srv/d/e", "touch /srv/new"),
    ("python3 -c 'import sqlite3; sqlite3.connect(\"/srv/a.db\").executescript("
     "\"pragma journal_mode=wal; create table t(a)\")'", "touch /srv/d/new"),
    ("touch /srv/d/.old.swp && echo x > /srv/d/old && rm /srv/d/.old.swp", "touch /srv/new"),
    ("touch '/srv/*'", "touch /srv/a"),
    (r"touch $'/srv/it\'s $(a) \\b\n\e[0m'", "touch /srv/a"),
    ("touch '/srv/é[1] '", "touch '/srv/é1 '"),
    (r"touch $'/srv/d/caf\xe9'", "touch /srv/a"),
], ids=range(21))
def test_fix_for_a_write(w, line, neighbour):
    w.write("/srv/d/old")
    w.path("/srv/d/link").symlink_to(w.write("/srv/target"))
    check_fix(w, line, neighbour, "--yes")


@pytest.mark.parametrize("line", [
    "gzip ~/x/d/e/f", "ssh-keygen -qN '' -f ~/x/k", "zip -q ~/x/a.zip a", "ar rc ~/x/a.a a",
    "rm -r ~/x/*", "find ~/x -mindepth 1 -delete", "npm config set fund 0"])
def test_one_fix_serves_work_on_several_files(w, line):
    if not shutil.which(line.split()[0], path=w.env["PATH"]):
        pytest.skip("needs the tool")
    w.write("a")
    w.write("~/x/d/e/f")
    check_fix(w, line, "touch ~/new", "--yes")


@pytest.mark.parametrize("line", [
    "rm -r ~/x", "cd ~ && rm -rf x/ && mkdir x", "mv ~/x ~/y", "mv ~/x .", "rm -r ~/.x ~/x"])
def test_one_fix_lets_a_directory_go_and_opens_nothing_beside_it(w, line):
    w.write("~/x/d/e/f")
    w.write("~/.x/d/f")
    check_fix(w, line, "touch ~/x2", "--yes")
    assert not w.exists("~/x/d")


@pytest.mark.parametrize("line", ["find ~/x -delete", "perl -e 'rename shift, 1 or die' ~/x"])
def test_so_does_one_for_a_directory_that_is_granted_already(w, line):
    w.write("~/x/f")
    w.sandbox(filesystem={"allowWrite": ["~/x"]})
    check_fix(w, line, "touch ~/x2", "--yes")
    assert not w.exists("~/x")


@pytest.mark.parametrize("line", ["rm -r ~/.cache", "rmdir ~/proj"])
def test_no_grant_is_proposed_to_remove_the_project_or_a_shared_directory(w, line):
    w.write("~/.cache/tool/f")
    denials = w.refused(line, "--yes", by="^write ").denials
    assert {each["fix"] for each in denials} == {"move or remove it outside the sandbox"}


@pytest.mark.parametrize("line", [
    "echo > ~/a && echo > ~/b", "touch ~/.tool/a && cp ~/kept ~/.tool", "mv ~/old ~/new",
    "cp ~/kept ~/kept.20270101", "touch -r ~/kept ~/a", "gzip ~/old", "touch ~/a && cat ~/kept",
    "cd ~ && sh -c 'echo > old.tmp && mv old.tmp old'",
    "t=~/old.1$RANDOM; echo > $t && mv $t ~/old",
    "t=~/new.$RANDOM.tmp; echo > $t && mv $t ~/new", f"mv $(mktemp ~/old.{'X' * 40}) ~/old"])
def test_one_fix_names_each_file_where_their_directory_is_not_to_be_granted(w, line):
    for name in "old", "kept", ".tool/rc":
        w.write(f"~/{name}")
    check_fix(w, line, "echo >> ~/kept || echo >> ~/.tool/rc", "--yes")


@pytest.mark.parametrize("later", [".bashrc", ".claude/settings.json", ".aws/credentials"])
def test_a_fix_takes_in_no_later_file_that_needs_more_thought(w, later):
    w.write("~/.aws/credentials")
    result = w.refused(f"echo > ~/a && echo >> ~/{later}")
    assert result.denials[0]["fix"] == "cordon allow write ~/a"


@pytest.mark.parametrize("place", [
    "~/", "~/.tool", "~/.tool/d", "~/bin", "~/go", "~/dotfiles", "~/r.git", "~/r.git/info",
    "~/code", "/srv", "/tmp/d", "/home/other"])
def test_a_fix_does_not_grow_to_a_directory_that_is_not_ordinary(w, place):
    w.host(f"mkdir -p ~/code/p ~/go/bin {place}; git init -q --bare ~/r.git")
    w.path("~/.bashrc").symlink_to(w.write("~/dotfiles/bashrc"))
    result = w.refused(f"cd {place} && touch new", by="^write ", cwd=w.path("~/code/p"),
                       env={"PATH": f"/usr/bin:/bin:{w.home}/go/bin"})
    assert result.denials[0]["fix"].endswith("/new")


def test_a_worktree_of_another_repository_is_to_be_added_outside(w):
    w.host("git init -q ~/lib && git -C ~/lib commit -q --allow-empty -m first")
    line = "git -C ../lib worktree add -q ../tree"
    [denial] = w.refused(line, by="^write ").denials
    assert denial["fix"] == f"run it outside the sandbox: {line}"
    w.host(line)


@pytest.mark.parametrize("line", [
    "cat ~/private/a", "cat ~/private/link", "echo x >> ~/private/a"])
def test_fix_inside_a_hidden_tree(w, line):
    w.sandbox(filesystem={"denyRead": ["~/private"], "allowWrite": ["~/private"]})
    for name in ("a", "b", "d/c"):
        w.write(f"~/private/{name}")
    w.path("~/private/link").symlink_to(w.write("/srv/target"))
    check_fix(w, line, "cat ~/private/b", "--trace")


@pytest.mark.parametrize("url, neighbour", [
    ("http://a.example.test", "http://b.example.test"),
    ("--noproxy '*' http://a.example.test", "http://sub.a.example.test"),
    ("http://a.example.test:8080", "http://a.example.test"),
    ("http://198.51.100.7:8080", "http://198.51.100.8:8080"),
    ("http://localhost:8080", "http://localhost:8081"),
], ids=range(5))
def test_fix_for_a_host(w, net, url, neighbour):
    net.http()
    net.http(8080)
    for address in ("198.51.100.7", "127.0.0.1"):
        net.http(8080, address=address)
    net.http(8081, address="127.0.0.1")
    check_fix(w, f"curl -sf {url}", f"curl -sf {neighbour}")


def test_fix_for_a_socket(w):
    connect = "perl -MIO::Socket::UNIX -e 'IO::Socket::UNIX->new(shift) or die'"
    with socket.socket(socket.AF_UNIX) as a, socket.socket(socket.AF_UNIX) as b:
        for listener, path in ((a, "/srv/a.sock"), (b, "/srv/b.sock")):
            listener.bind(path)
            listener.listen()
        check_fix(w, f"{connect} /srv/a.sock", f"{connect} /srv/b.sock")


@pytest.mark.parametrize("line", [
    "touch .mcp.json", "touch gen/a", "cat key", "mkdir -p ~/.config/tool", "mktemp -p ~",
    "ln -s a ~/b"])
def test_denial_that_no_narrow_grant_lifts_offers_no_command(w, line):
    w.write("gen/old")
    w.write("key")
    w.sandbox(filesystem={"denyWrite": ["~/proj/gen"], "denyRead": ["~/proj/key"]})
    [denial] = w.refused(line, "--trace", by="^write " if "mktemp" in line else None).denials
    assert denial["fix"] and "cordon allow" not in denial["fix"]


@pytest.mark.parametrize("line", [
    "cd ../lib && echo x > n && git add n && git commit -m x", "git -C ../lib tag v1"])
def test_fix_for_another_repository_is_that_repository(w, line):
    w.host("git init -q ~/lib && git -C ~/lib commit -q --allow-empty -m first")
    check_fix(w, line, "touch ~/lib/.git/hooks/pre-commit")


def test_fix_for_a_push_to_a_bare_repository_leaves_out_its_hooks(w):
    w.git_init()
    w.host("git init -q --bare ~/r.git")
    check_fix(w, "git push -q ~/r.git main main:b && git push -qd ~/r.git b",
              "touch ~/r.git/hooks/update")


@pytest.mark.parametrize("path", ["~/.bashrc", "~/.local/bin/git"])
def test_fix_for_what_the_host_runs_says_so(w, path):
    w.write(path)
    [denial] = w.refused(f"echo x >> {path}").denials
    assert denial["fix"].startswith("the host runs") and denial["fix"].endswith(f"write {path}")


def test_housekeeping_is_reported_only_when_the_command_fails(w):
    w.write("~/lib/module.py")
    w.write("~/.config/go/telemetry/mode")
    line = "touch ~/.config/go/telemetry/count; cd ~/lib; python3 -Sc 'import module'"
    result = w.run(line)
    assert (result.returncode, result.denials) == (0, []) and "cordon" not in result.stderr
    assert [each["target"] for each in w.refused(f"{line}; false").denials] == [
        str(w.path("~/.config/go/telemetry/count"))]
    assert len(w.run("touch ~/lib/other; true").denials) == 1


def test_no_fix_for_what_the_user_could_not_write_either(w):
    w.path("/srv/shut").mkdir(mode=0o555)
    if w.execute(["test", "-w", "/srv/shut"]).returncode == 0:
        pytest.skip("root can write anywhere")
    assert w.run("touch /srv/shut/pid; true").denials == []
    assert "cordon" not in w.refused("touch /srv/shut/pid").denials[0]["fix"]


@pytest.mark.parametrize("line, cause", [
    ("sudo true", "privileges"), ("/bin/ping -c1 localhost", "ICMP"),
    ("perf stat true", "perf_event_open"), ("kill -SYS $$", "32-bit"), ("cat key", "denyRead")])
def test_a_refusal_by_the_kernel_is_named_after_a_failure(w, line, cause):
    w.write("key")
    w.sandbox(filesystem={"denyRead": ["~/proj/key"]})
    assert cause in w.run(line).stderr
    assert cause not in w.run(f"echo '{line}'").stderr


def test_fix_for_gnupg_opens_its_locks_and_not_its_configuration(w):
    w.write("~/.gnupg/pubring.kbx")
    line = "cd ~/.gnupg && l=.#lk0x5e50.$$ && touch $l && ln $l pubring.kbx.lock && rm $l"
    check_fix(w, line, "touch ~/.gnupg/gpg.conf")


def test_one_fix_lets_gnupg_update_its_database_too(w):
    w.write("~/.gnupg/trustdb.gpg")
    line = "cd ~/.gnupg; touch .#lk0x5e50.$$; a=$?; echo >> trustdb.gpg && exit $a"
    check_fix(w, line, "touch ~/.gnupg/gpg.conf")


def test_fix_for_a_lock_in_the_home_directory_covers_its_file(w):
    check_fix(w, "touch ~/.toolrc.lock && mv ~/.toolrc.lock ~/.toolrc", "touch ~/.other")


@pytest.mark.parametrize("config", ["~/.gitconfig", "~/.config/git/config"])
def test_no_grant_is_proposed_for_the_lock_of_gits_settings(w, config):
    w.write(config)
    [denial] = w.refused(f"git config -f {config} a.b c", by="write .*config.lock").denials
    assert denial["fix"] == "the host runs what is there, so make the change outside the sandbox"


def test_fix_for_a_tools_directory_in_tmp_is_all_of_it(w):
    w.path("/tmp/.tool/shm").mkdir(parents=True)
    check_fix(w, "mkdir /tmp/.tool/shm/session$$", "mkdir /tmp/other")
