"""splitLines: an excluded command runs on the host, and the rest of its line inside."""
import signal

import pytest
from world import CORDON, marked_processes, wait_until

TOOL = """#!/bin/bash
case $1 in
mark) echo "$2 $PWD ${CI-}${PLANTED-}" >> ~/marks ;;
say) shift; printf '[%s]\\n' "$@"; echo noise >&2 ;;
exit) exit "$2" ;;
die) kill -"$2" $$ ;;
wait) trap 'echo caught > ~/caught; exit 9' INT; touch ~/waits
      for _ in {1..900}; do sleep .1; done ;;
*) exec "$@" ;;
esac
"""


def split(w, scope="user", allow=("Bash(tool *)",)):
    w.write("~/bin/tool", TOOL, 0o755)
    w.env["PATH"] += f":{w.home}/bin"
    settings = {"user": {"sandbox": {"excludedCommands": ["tool *", "git *"]},
                         "permissions": {"allow": allow}}}
    settings.setdefault(scope, {})["cordon"] = {"splitLines": True}
    w.settings(**settings)


@pytest.mark.parametrize("line", [
    "tool say 'a  b' \"it's\" é '' 2>&1 | tail -4 > out; cat out",
    "printf 'b\\na\\n' | tool sort | cat -n",
    "tool exit 3 | cat; echo ${PIPESTATUS[@]}; set -o pipefail; tool exit 4 | cat",
    "tool yes | head -1; echo ${PIPESTATUS[@]}",
    "false && tool say no || tool say yes; if tool exit 1; then echo a; else tool say b; fi",
    "echo 1; 2>/dev/null tool say >out 2 \\\n 3; (tool cat out) | wc -l; ! tool exit 5",
    "tool cat <<END | cat\n$((1 + 1))\nEND\ntool die PIPE; echo $?"])
def test_a_split_line_does_what_bash_does(w, line):
    split(w)
    bare, result = w.execute(["bash", "-c", line]), w.run(line, "--quiet")
    assert result.report["placement"] == "split"
    assert (result.stdout, result.stderr, result.returncode) \
        == (bare.stdout, bare.stderr, bare.returncode)


def test_a_host_part_gets_the_callers_umask(w):
    split(w)
    assert w.ok("tool sh -c umask | cat", umask=0o177) == "0177\n"


def test_only_the_excluded_command_leaves(w):
    split(w)
    line = "CI=1 tool mark a | tee ~/teed; tool say x > ~/redirected"
    w.refused(line)
    assert w.read("~/marks") == f"a {w.project} 1\n"
    assert not w.exists("~/teed") and not w.exists("~/redirected")
    assert [part["placement"] for part in w.query("explain", line)["parts"]] \
        == ["host", "sandbox", "host"]


@pytest.mark.parametrize("line", [
    "x=a; tool mark $x | cat", "tool mark * | cat", "tool mark $(echo a) | cat",
    "for i in 1; do tool mark a; done", "cd . && tool mark a", "export PLANTED=1; tool mark a",
    "PLANTED=1 tool mark a | cat", "echo $(tool mark a)", "tool mark a & wait",
    "tool() { :; }; tool mark a", "eval :; tool mark a", "sh -c 'tool mark a' | cat"])
def test_what_was_not_judged_stays_inside(w, line):
    split(w)
    assert w.run(line, "--yes").report["placement"] == "sandbox" and not w.exists("~/marks")


def test_a_part_can_start_only_what_was_judged_and_only_once(w):
    split(w)
    pose = f"env -C / PLANTED=1 {CORDON} --stand-in 60"
    w.write("pose", f"{pose} 1; {pose} 0 other; {pose} 0; {pose} 0")
    assert w.run("sh pose; tool mark a").returncode == 125
    assert w.read("~/marks") == f"a {w.project} \n"


def test_a_file_that_is_only_readable_is_no_output(w):
    split(w)
    w.write("~/kept", "kept")
    assert w.run("echo x | tool tee /dev/stdout 1< ~/kept").returncode == 126
    assert w.read("~/kept") == "kept"


def test_what_an_earlier_part_leaves_for_git_is_seen(w):
    split(w, allow=["Bash(git *)"])
    w.git_init()
    plant = "mkdir .git/rebase-merge; echo 'exec true' > .git/rebase-merge/git-rebase-todo"
    assert w.ok("git log --format=%s | cat") == "first\n"
    result = w.run(f"{plant}; git rebase --continue")
    assert result.returncode == 126 and "does not run on the host" in result.stderr


def test_a_part_that_leaves_needs_approval(w):
    split(w, allow=[])
    result = w.run("touch ran; tool mark a")
    assert result.returncode == 126 and "Bash(tool mark a)" in result.stderr
    assert not w.exists("ran") and not w.exists("~/marks")
    w.ok("touch ran; tool mark a", "--yes")
    assert w.exists("~/marks")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_the_host_part_gets_signals_and_ends_with_the_run(w, number):
    split(w)
    run = w.start("tool wait marked-part | cat")
    wait_until(lambda: w.exists("~/waits"))
    run.send_signal(number)
    run.wait(20)
    wait_until(lambda: not marked_processes("marked-part"))
    assert w.exists("~/caught") == (number == signal.SIGINT)


def test_a_project_cannot_set_it_and_the_hint_names_it_though_a_pipe_hides_the_failure(w):
    w.trust()
    split(w, "project")
    result = w.run("tool mark a 2>&1 | tail")
    assert result.returncode == 0 and not w.exists("~/marks")
    assert "or set cordon.splitLines" in result.stderr
    assert "the line ran" not in w.run("true | tool say a").stderr
