"""What is hidden though no rule spells its path: behind a link, or in another run's state."""
import shutil

import pytest
from test_secrets import after_host_has, until_shut

LINKS = "~/.local/state/cordon/elsewhere-1"


@pytest.mark.parametrize("pattern, before, change, path", [
    ("**/*.key", "mkdir ~/far", "echo marker > ~/far/a.key", "link/a.key"),
    ("*/sub/*.key", "mkdir ~/far", "mkdir ~/far/sub; echo marker > ~/far/sub/a.key",
     "~/far/sub/a.key"),
    ("**/*.key", "true", "mkdir -p ~/far/sub; echo marker > ~/far/sub/a.key", "link/sub/a.key"),
    ("**/*.key", "mkdir ~/far ~/next; ln -s ~/next ~/far/on", "echo marker > ~/next/a.key",
     "link/on/a.key"),
])
def test_a_pattern_lasts_through_a_linked_directory(w, pattern, before, change, path):
    w.host(f"ln -s ~/far link; {before}")
    w.sandbox(filesystem={"denyRead": [f"~/proj/{pattern}"]})
    assert after_host_has(w, f"{change}; echo open > link/open",
                          f"{until_shut(path)}; cat link/open") == "open\n"


@pytest.mark.needs("absent-names")
def test_what_the_command_makes_behind_a_link_is_its_own(w):
    w.host("mkdir ~/far; ln -s ~/far link")
    w.sandbox(filesystem={"denyRead": ["~/proj/**/*.key"], "allowWrite": ["~/far"]})
    assert w.ok("sh -c 'echo 1 > link/a.key; echo 2 > ~/far/b.key; sleep 0.2; cat link/*'"
                ) == "1\n2\n"


def state(path):
    return {"XDG_STATE_HOME": str(path)}


@pytest.mark.parametrize("writer, reader", [("a", None), ("a", "b"), (".local/state", "b")])
def test_the_log_of_a_run_with_another_state_directory_is_hidden(w, writer, reader):
    w.ok(": marker", env=state(w.home / writer))
    w.write(f"~/{writer}/open", "open")
    assert "marker" in w.read(f"~/{writer}/cordon/audit.jsonl")
    assert w.refused(f"cat ~/{writer}/open ~/{writer}/cordon/audit.jsonl",
                     env=state(w.home / reader) if reader else {}).stdout == "open"


def test_a_file_that_another_state_directory_keeps_for_undo_stays_writable(w):
    w.host("echo a > one; ln one two")
    w.ok("rm one", env=state(w.home / "a"))
    w.ok("echo b > two")


@pytest.mark.any_tier
def test_state_directories_that_are_gone_are_forgotten(w):
    for number in range(12):
        w.query("why", "read", "f", env=state(w.home / "old" / str(number)))
    w.ok("true", env=state(w.home / "kept"))
    shutil.rmtree(w.home / "old")
    w.write("~/old/0/cordon/README", "reused")
    assert w.refused("cat ~/old/0/cordon/README ~/kept/cordon/audit.jsonl").stdout == "reused"
    assert len(list(w.path(LINKS).iterdir())) == 9
