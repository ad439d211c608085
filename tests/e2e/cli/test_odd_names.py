"""Names that JSON or a rule cannot hold as they are."""
import os

import pytest
from terminal import Terminal
from world import CORDON


@pytest.mark.needs("file-reports")
def test_a_project_that_is_not_utf8_is_told_from_one_named_like_its_escape(w):
    raw, lookalike = w.path(os.fsdecode(b"~/caf\xe9")), w.path("~/caf\\xe9")
    for project in raw, lookalike:
        w.write(project / "file")
    w.write("~/out/file")
    w.refused("touch ~/out/new", cwd=raw)
    for project, count in (raw, 1), (lookalike, 0):
        assert w.query("stats", "--project", project)["commands"] == count
        assert len(w.query("review", "--project", project)["denials"]) == count

    terminal = Terminal(w)
    review = terminal.start([CORDON, "review"])
    terminal.expect(r"\[q\]uit")
    terminal.type("a")
    terminal.expect("Nothing more to review")
    terminal.type("q")
    assert review.wait(20) == 0
    terminal.close()
    assert w.query("review")["denials"] == []
    w.refused("touch ~/out/new", cwd=lookalike)
    w.ok("touch ~/out/new", cwd=raw)
    assert w.exists("~/out/new")


@pytest.mark.any_tier
def test_init_hides_env_files_whatever_their_names(w):
    names = [".env.local (1)", ".env.[a]*", ".env.b\\c", ".env.d ",
             os.fsdecode(b".env.\xe9\xc3\xa9")]
    for name in names:
        w.write(name, "API_KEY=marker\n")
    w.write(".env.test", "PORT=80\n")
    assert len(w.query("init", "--yes")["proposals"]) == len(names)
    assert w.ok("cat .env.* 2>/dev/null; true") == "PORT=80\n"
    assert w.query("init")["proposals"] == []


@pytest.mark.any_tier
def test_stores_are_hidden_when_home_is_the_root(w):
    env = {"HOME": "/", "XDG_STATE_HOME": str(w.path("~/state"))}
    for path, verdict in ("/.aws/credentials", "deny"), ("/.profile", "allow"):
        assert w.query("why", "read", path, env=env)["verdict"] == verdict


@pytest.mark.needs("file-reports")
def test_a_path_that_is_not_utf8_is_not_granted_by_a_wider_pattern(w):
    odd = w.write(os.fsdecode(b"~/caf\xe9/file")).parent
    terminal = Terminal(w)
    run = terminal.start([CORDON, "-c", "echo new >> ~/caf*/file"])
    terminal.expect(r"\[once/no\] ")
    terminal.type("once\r")
    assert run.wait(20) == 0
    terminal.close()
    for words in ["allow", "write", odd], ["--allow", f"write={odd}", "-c", "true"]:
        result = w.cordon(*words)
        assert result.returncode == 125 and "is not UTF-8" in result.stderr
    assert w.query("why", "write", "~/cafe/new")["verdict"] == "deny"
    assert w.cordon("allow", "--glob", "write", odd).returncode == 0
    assert w.query("why", "write", odd / "new")["verdict"] == "allow"
