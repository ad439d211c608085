"""What is hidden stays so when the host renames it, or puts a symlink in its place."""
import pytest
from world import wait_until


@pytest.fixture(name="secrets", autouse=True)
def fixture_secrets(w):
    for name in ".env conf/key vault/sub/k ~/.aws/credentials ~/token".split():
        w.write(name, "marker-of-a-secret\n")
    w.write("~/.npmrc", "a=b\n_authToken=marker\n")
    w.write("~/docs/open", "open\n")


def deny_in_project(w):
    w.settings(user={
        "permissions": {"deny": ["Read(.env)", "Read(conf/key)", "Read(**/vault)"]},
        "sandbox": {"network": {"tlsTerminate": {}}, "credentials": {"files": [
            {"path": "~/token", "mode": "mask", "injectHosts": ["a.test"]}]}}})


class Reader:
    """A command that runs each line that it is given."""

    def __init__(self, w, *flags):
        self.process = w.start('while read -r line; do sh -c "$line"; echo end; done', *flags,
                               stdin=-1)
        assert self.run("cat ~/docs/open") == "open\n"

    def run(self, line):
        """The output, which is empty once cordon has ended the command."""
        try:
            print(line, file=self.process.stdin, flush=True)
        except BrokenPipeError:
            self.process.stdin = None
        lines = iter(self.process.stdout.readline, "")
        return "".join(iter(lambda: next(lines, "end\n"), "end\n"))


@pytest.mark.parametrize("flags", [[], ["--trace"]])
def test_a_renamed_file_stays_hidden(w, flags):
    deny_in_project(w)
    reader = Reader(w, *flags)
    w.host("mv .env env.txt; mv conf old; mv vault v2; mv ~/.aws ~/aws-old; echo open > old/new; "
           "mv ~/token ~/token~; mv ~/.npmrc ~/.npmrc~")
    assert reader.run("cat env.txt old/key v2/sub/k ~/aws-old/credentials old/new") == "open\n"
    assert reader.run("mv v2/sub/k a; ln env.txt b; mv old c; cat a b c/key; ls v2") == ""
    assert w.exists("v2/sub/k") and not w.exists("b")
    assert reader.run("cat ~/token~").startswith("fake_")
    assert reader.run("cat ~/.npmrc~") == "a=b\n_authToken=\n"


def test_a_new_file_is_not_taken_for_a_hidden_one_that_was_removed(w):
    deny_in_project(w)
    reader = Reader(w, "--trace")
    w.host("rm -r .env conf vault; for i in 1 2 3 4; do mkdir d$i; echo open > d$i/f; done")
    assert reader.run("cat d?/f") == "open\n" * 4


def test_a_renamed_file_stays_hidden_from_a_process_that_a_session_keeps(w):
    deny_in_project(w)
    w.ok("(until [ -e go ]; do sleep 0.02; done; cat env.txt ~/docs/open > seen; touch done) "
         ">/dev/null 2>&1 &", "--session", "s")
    w.host("mv .env env.txt; touch go")
    wait_until(w.path("done").exists)
    assert w.read("seen") == "open\n"


@pytest.mark.parametrize("change, path", [
    ("echo marker > n; ln -sf n .env", ".env"),
    ("mkdir c; echo marker > c/key; rm -r conf; ln -s c conf", "conf/key"),
    ("echo marker > n; ln -sf proj/n ~/token", "~/token"),
    ("echo _authToken=marker > n; ln -sf proj/n ~/.npmrc", "~/.npmrc n"),
])
def test_a_symlink_in_a_hidden_files_place_hides_where_it_leads(w, change, path):
    deny_in_project(w)
    reader = Reader(w)
    w.host(change)
    wait_until(lambda: "marker" not in reader.run(f"cat {path} n c/key"))
    assert reader.run("cat ~/docs/open") == "open\n"


def test_the_backup_of_a_file_that_the_host_has_replaced_stays_hidden(w):
    deny_in_project(w)
    reader = Reader(w, "--trace")

    def is_hidden_once_saved():
        w.host("rm -f .env .env~; echo marker > .env; sleep 0.05; mv .env .env~")
        return reader.run("cat .env~ ~/docs/open") == "open\n"
    wait_until(is_hidden_once_saved)


def assert_hidden_or_ended(reader, path):
    wait_until(lambda: reader.run(f"cat {path}") == "")
    if not reader.process.stdin or reader.run("echo alive") == "":
        assert reader.process.wait(30) == 137
        assert "has moved to a readable place" in reader.process.stderr.read()


@pytest.mark.parametrize("name, inside", [(".aws", "/credentials"), (".netrc", "")])
def test_a_store_that_is_moved_into_the_project_at_once_stays_hidden(w, name, inside):
    w.write("~/.netrc", "marker\n")
    reader = Reader(w)
    w.path(f"~/{name}").rename(w.path("moved"))
    assert_hidden_or_ended(reader, "moved" + inside)


def test_a_store_that_is_made_later_and_moved_into_the_project_stays_hidden(w):
    reader = Reader(w)
    w.host("sleep 0.05; cp -r ~/.aws ~/new; rm -r ~/.aws; mv ~/new ~/.aws")

    def is_hidden_once_moved():
        w.host("[ ! -e aws ] || mv aws ~/.aws; sleep 0.05; mv ~/.aws aws; sleep 0.05")
        return reader.run("cat aws/credentials") == ""
    wait_until(is_hidden_once_moved)
    assert_hidden_or_ended(reader, "aws/credentials")
