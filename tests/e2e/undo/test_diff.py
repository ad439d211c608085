"""`cordon diff`, and what a run's report says of its changes."""
import json

import pytest
from terminal import Terminal
from undoing import changes, tree, undo
from world import CORDON

pytestmark = pytest.mark.needs("undo")


def diff(w, *arguments):
    result = w.cordon("diff", *arguments)
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_the_report_and_the_log_count_the_net_changes(w):
    w.host("touch edited removed moved mode same")
    report = w.run("echo x > edited; rm removed; mv moved there; chmod +x mode; : >> same; "
                   "touch new passing; rm passing", "--session", "s").report
    record = json.loads(w.cordon("log", "--json").stdout)
    for each in report, record:
        assert each["changed"] == {"created": 1, "modified": 3, "removed": 1}
        assert (each["id"], each["session"], each["kept"]) == (report["id"], "s", True)
    answer = w.query("diff", report["id"][:6])
    assert answer["runs"] == [report["id"]]
    assert answer["changes"][-1] == {"path": str(w.path("there")), "change": "renamed",
                                     "from": str(w.path("moved")), "kept": True, "conflict": False}
    assert changes(w) == {"edited": "modified", "removed": "removed", "there": "renamed",
                          "mode": "mode", "new": "created"}
    assert changes(w, "--", "new", "moved") == {"new": "created", "there": "renamed"}


@pytest.mark.parametrize("line", [
    "sed -i '5d;25s/$/!/' long; rm gone; echo y > 'no end'; mv old new; echo 10 >> new; "
    r"ln -sf long kind; chmod +x mode; mkdir d; echo q > $'d/\xff\n\"'; touch empty",
    "mv dir new; cd new; mv sub/deep up; echo x >> 1; sed -i s/2/x/ 2; rm 3; ln -sf 1 4; "
    "touch 5 made; chmod +x 6; mv 7 ..",
    "cp gone t; mv t gone; touch -d 2001-01-01 dir kind; echo x >> long",
], ids=["files", "a directory moves", "only times"])
def test_git_applies_the_diff_and_gets_the_same_tree(w, line):
    w.host("seq 30 > long; echo x > gone; printf y > 'no end'; seq 9 > old; echo z > kind; "
           "touch mode; mkdir -p dir/sub/deep; ln -s 1 dir/link; "
           "for n in {1..8} sub/9 sub/deep/10; do echo $n > dir/$n; done; cp -a . ../copy")
    w.ok(line)
    w.host("git apply", input=diff(w), cwd=w.home / "copy")
    assert tree(w, without=["mtime", "names"]) == {
        path.replace("../copy", ".", 1): entry
        for path, entry in tree(w, "../copy", without=["mtime", "names"]).items()}


def test_what_a_patch_cannot_say_is_a_remark(w):
    w.host("mkdir dir; mkfifo pipe; touch f; cp -a . ../copy")
    w.ok("chmod 700 dir; mv pipe tube; mkdir empty; echo x > f")
    assert [line for line in diff(w).splitlines()[1:] if line.startswith("#")] == [
        "# new mode, owner or attributes for dir", "# created empty", "# renamed pipe to tube"]
    w.host("git apply", input=diff(w), cwd=w.home / "copy")
    assert w.read("~/copy/f") == "x\n"


def test_git_refuses_a_diff_that_lacks_content(w):
    w.path("~/copy").mkdir()
    w.ok(r"printf '\0' > binary; echo x > text")
    result = w.execute(["git", "apply"], input=diff(w), cwd=w.home / "copy")
    assert "cannot apply binary patch to 'binary'" in result.stderr and not w.exists("~/copy/text")


def test_an_earlier_run_is_shown_as_it_left_the_file(w):
    w.write("f", "zero\n")
    first = w.run("echo one > f").report["id"]
    w.ok("echo two > f")
    assert diff(w, first).endswith("-zero\n+one\n")
    assert diff(w, "--since", "1h").endswith("-zero\n+two\n")
    w.write("f", "mine\n")
    assert "changed since" in diff(w) and diff(w).endswith("-one\n+mine\n")


def test_stat_counts_lines_and_folds_git_and_node_modules(w):
    w.git_init()
    w.host(r"seq 30 > f; printf '\0' > binary")
    w.ok("sed -i '2d;20s/$/!/' f; echo >> binary; git add f; mkdir -p node_modules/a/node_modules; "
         "touch node_modules/a/{1..5}")
    lines = [" ".join(line.split()) for line in diff(w, "--stat").splitlines()[1:]]
    assert lines == ["in .git/ 2 created, 1 modified", "modified binary binary",
                     "modified f +1 -2", "in node_modules/ 8 created", "10 created, 3 modified"]
    assert "node_modules/a/5" in diff(w, "--stat", "--", "node_modules")


def test_on_a_terminal_it_is_coloured_paged_and_inert(w):
    w.ok(r"printf '\033]0;title\a\tx\n' > $'\033[2Jname'")
    w.env["PAGER"] = "sed s/^/paged:/"
    terminal = Terminal(w)
    process = terminal.start([CORDON, "diff"])
    terminal.expect("paged:\x1b\\[32m\\+.*title.*\t.*x")
    assert process.wait() == 0
    assert "\x1b]" not in terminal.shown and "\x1b[2J" not in terminal.shown
    terminal.close()


def test_an_excluded_line_is_named_as_unrecorded(w):
    w.sandbox(excludedCommands=["touch *"])
    w.ok("echo x > inside", "--session", "s")
    report = w.run("touch outside", "--session", "s", "--yes").report
    assert report["placement"] == "host" and report["changed"] is None
    for which in [], ["--session", "s"]:
        result = w.cordon("diff", *which)
        assert "inside" in result.stdout and "(touch outside) was not recorded" in result.stderr
    undo(w)
    assert w.exists("outside") and not w.exists("inside")


@pytest.mark.parametrize("line, lost", [
    ("git clean -qfdx", 12),
    ("git reset -q --hard", 11),
    ("rm -rf .git; true", None),
    ("rm -r clean", 0),
    ("git rm -qr clean; git commit -qm less; git gc -q", 0),
    ("rm untracked/1 dirty/1", 0),
])
def test_a_run_that_destroys_much_that_git_has_not_says_how_to_undo_it(w, line, lost):
    w.host("mkdir clean dirty untracked; for i in {1..11}; do echo $i | tee {clean,dirty}/$i; done;"
           "git init -q; git add -A; git commit -qm first; "
           "echo more | tee -a dirty/* untracked/{1..12}")
    result = w.run(line)
    if lost == 0:
        assert result.stderr == ""
    else:
        assert f"cordon undo {result.report['id']}" in result.stderr
        assert lost is None or f"overwrote {lost} files" in result.stderr
