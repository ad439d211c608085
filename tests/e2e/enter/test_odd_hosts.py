"""Starting on a host whose files and mounts are not the plain kind."""
import contextlib
import os

import namespaces
import pytest
from world import CORDON, wait_until

MS_SHARED = 1 << 20
NPMRC = "registry=https://npm.example.test/\n//npm.example.test/:_authToken=%s\n"


@contextlib.contextmanager
def stalled_mount(w, name):
    """A FUSE mount whose server never answers. Leaving fails every call that waits for it."""
    if not os.access("/dev/fuse", os.R_OK | os.W_OK):
        pytest.skip("the test itself needs /dev/fuse")
    point = w.path(name)
    point.mkdir(parents=True)
    with open("/dev/fuse", "r+b", buffering=0) as device:
        namespaces.mount("stalled", point, "fuse", data=f"fd={device.fileno()},rootmode=40000,"
                         f"user_id={os.getuid()},group_id={os.getgid()}")
        try:
            yield point
        finally:
            device.close()
            namespaces.unmount(point)


@pytest.mark.any_tier
@pytest.mark.needs("absent-names")
def test_a_mount_that_keeps_a_start_waiting_is_named(w):
    with stalled_mount(w, "remote") as point:
        assert w.run("echo alive").stdout == "alive\n"
        runs = [w.start("echo alive", "--settings", settings) for settings in (
            '{"permissions": {"additionalDirectories": ["%s/work"]}}' % point,
            '{"permissions": {"deny": ["Read(**/.env)"]}}')]
        for run in runs:
            assert f"waiting for {point}, a fuse mount" in run.stderr.readline()
    assert [run.communicate(timeout=20)[0] for run in runs] == ["alive\n"] * 2


def test_ssh_accepts_the_configuration_that_root_owns(w):
    if os.getuid() != 0:
        pytest.skip("the test itself needs two users")
    accounts = w.read("/etc/passwd")
    w.write("/srv/etc/ssh_config", "Include /etc/ssh/ssh_config.d/*.conf\n")
    w.write("/srv/lib/first", 'Port 2200\n  include="/srv/lib/second"\n')
    w.write("/srv/lib/second", "User marker\n")
    w.write("/srv/other/.ssh/config", "HostName a.example.test\n")
    w.host("mkdir /srv/etc/ssh_config.d /srv/other/work; chown 4242 /srv/other{,/work}; "
           "ln -s /srv/lib/first /srv/etc/ssh_config.d/20.conf")

    def run(*flags):
        return w.cordon(*flags, "-c", "ssh -G a", user=4242, group=4242, cwd="/srv/other/work",
                        env={"HOME": "/srv/other"})
    namespaces.bind("/srv/etc", "/etc/ssh")
    try:
        w.write("/etc/passwd", f"other:x:4242:4242::/srv/other:/bin/sh\n{accounts}")
        result = run()
        wanted = {"port 2200", "user marker", "hostname a.example.test"}
        assert wanted <= set(result.stdout.splitlines()), result.stderr
        denied = run("--settings", '{"sandbox": {"filesystem": {"denyRead": ["/srv/lib/second"]}}}')
        assert denied.returncode == 255 and "Permission denied" in denied.stderr
    finally:
        w.write("/etc/passwd", accounts)
        namespaces.unmount("/etc/ssh")


def test_a_stand_in_is_read_and_copied_like_any_file(w):
    w.write("~/dotfiles/npm", NPMRC % "marker")
    w.path("~/.npmrc").symlink_to("dotfiles/npm")
    assert w.ok("cat ~/.npmrc; cd ~; cat .npmrc dotfiles/npm; grep '' .npmrc") == NPMRC % "" * 4
    assert w.python("""
        place = os.open("/home/u/dotfiles", os.O_PATH)
        print(os.read(os.open("npm", os.O_RDONLY, dir_fd=place), 200).decode())
        """) == (NPMRC % "").split()
    w.ok("cp ~/.npmrc copy && install ~/.npmrc installed")
    assert w.read("copy") == w.read("installed") == NPMRC % ""
    assert "marker" not in w.run("grep -r . ~/dotfiles; tar c ~/dotfiles | cat -v").stdout


@pytest.mark.parametrize("npmrc", ["", NPMRC % "marker"])
def test_tar_walks_through_a_directory_that_holds_a_store(w, npmrc):
    w.write("~/.npmrc", npmrc)
    w.write("~/.config/tool/settings", "plain\n")
    w.write("~/.config/private/key", "marker\n")
    w.sandbox(filesystem={"denyRead": ["~/.config/private"]})
    packed = w.run("tar -C ~ -c .config .npmrc | tar -xO").stdout
    assert packed == "plain\n" + npmrc.replace("marker", "")


@pytest.mark.any_tier
def test_a_stand_in_leaves_other_reads_to_the_kernel(w):
    def has_slow_reads():
        return "slow" in w.cordon("doctor", "--isolation", "no-namespaces").stdout.split()
    w.write("~/.npmrc", NPMRC % "marker")
    assert not has_slow_reads()
    w.settings(user={"permissions": {"deny": ["Read(**/.env)"]}})
    assert has_slow_reads()


def test_a_stand_in_follows_the_file_that_the_host_puts_in_its_place(w):
    w.write("~/.npmrc", NPMRC % "old")
    run = w.spawn([CORDON, "--isolation", "no-namespaces", "-c",
                   "touch started; read go; cat ~/.npmrc"], stdin=-1)
    wait_until(w.path("started").exists)
    w.host("sed -i 's/old/marker/; s/https/http/' ~/.npmrc")
    assert run.communicate("go\n", timeout=20)[0] == NPMRC.replace("https", "http") % ""


def test_a_secret_that_the_host_adds_beside_a_stand_in_is_hidden_too(w):
    w.write("~/.npmrc", NPMRC % "old")
    w.write("~/.yarnrc.yml", "enableColors: false\n")
    run = w.spawn([CORDON, "--isolation", "no-namespaces", "-c", "touch started; read go; "
                   "cat ~/.yarnrc.yml; git config user.name; grep -rs 'marke[r]' ~"], stdin=-1)
    wait_until(w.path("started").exists)
    w.host("echo 'npmAuthToken: marker' >> ~/.yarnrc.yml")
    output = run.communicate("go\n", timeout=20)[0]
    assert "enableColors" in output and output.endswith("U\n") and "marker" not in output


def test_an_absent_grant_whose_name_ends_in_rc_is_a_directory(w):
    w.sandbox(filesystem={"allowWrite": ["~/src"]})
    w.ok("mkdir -p ~/src/a && touch ~/src/a/b")
    assert w.exists("~/src/a/b")


def test_thousands_of_denied_directories_are_all_hidden(w):
    names = [f"~/many/{number}" for number in range(2000)]
    for name in names:
        w.write(f"{name}/secret", "marker")
    w.write("~/many/open/file", "open")
    w.sandbox(filesystem={"denyRead": names})
    assert w.run("cat ~/many/{0,999,1999}/secret ~/many/open/file").stdout == "open"


@pytest.mark.needs("private-devices")
def test_a_mount_made_during_a_command_shows_under_the_same_rules(w):
    """The alias comes first, so it has been judged by the time that the other shows."""
    w.write("~/.aws/credentials", "marker")
    for name in "/srv/alias/x", "/srv/late/x", "/srv/hidden/x":
        w.write(name)
    w.sandbox(filesystem={"denyRead": ["/srv/hidden/secret"]})
    w.write("~/made/secret", "open")
    namespaces.mount(None, "/srv", flags=MS_SHARED)
    run = w.start("touch started; until [ -e /srv/late/secret ]; do sleep 0.02; done; "
                  "cat /srv/alias/credentials /srv/hidden/secret /srv/late/secret; "
                  "touch /srv/late/new")
    with contextlib.ExitStack() as undo:
        undo.callback(namespaces.mount, None, "/srv", flags=namespaces.MS_PRIVATE)
        wait_until(w.path("started").exists)
        w.write("~/other/secret", "marker")
        for source, point in ("~/.aws", "alias"), ("~/other", "hidden"), ("~/made", "late"):
            namespaces.bind(w.path(source), f"/srv/{point}")
            undo.callback(namespaces.unmount, f"/srv/{point}")
        output, errors = run.communicate(timeout=20)
    assert output == "open" and "Read-only file system" in errors and not w.exists("~/made/new")


@pytest.mark.parametrize("top", ["out/", "/srv/alias"])
def test_what_a_pattern_hides_through_a_link_is_hidden_in_a_second_mount(w, top):
    w.write("~/shared/d/.env", "marker")
    w.write("~/shared/d/open", "marker")
    w.path("out").symlink_to(w.path("~/shared"))
    w.settings(user={"permissions": {"deny": ["Read(.env)"]}})
    os.mkdir("/srv/alias")
    namespaces.bind(w.path("~/shared"), "/srv/alias")
    try:
        assert w.run(f"grep -rl marker {top}").stdout == os.path.join(top, "d/open\n")
    finally:
        namespaces.unmount("/srv/alias")
