"""`cordon undo`: what it restores, and the work that it must not lose."""
import json
import os
import select
import shlex
import signal
import subprocess

import pytest
from terminal import Terminal
from test_agent import tool_call
from undoing import STORE, changes, marked, own_disk, tree, undo
from world import CORDON, family, until_gone, wait_until

pytestmark = pytest.mark.needs("undo")


@pytest.fixture
def repo(w):
    w.write(".gitignore", "*.log\nbuild/\n")
    w.write("src/main.c", "int main;\n")
    w.host("git init -q && git add -A && git commit -qm first")
    w.write("src/main.c", "int main = 1;\n")
    w.write("notes", "untracked\n")
    w.write("build/out.log", "ignored\n", mode=0o600)
    return w


def test_what_git_destroys_comes_back_and_so_does_git(repo):
    before = tree(repo)
    repo.ok("git reset -q --hard && git clean -qfdx; rm -rf .git; true")
    assert not repo.exists("notes") and not repo.exists(".git/HEAD")
    undo(repo)
    assert tree(repo) == before


def test_a_linked_worktrees_repository_and_a_granted_path_are_covered(repo):
    repo.host("git worktree add -q ../linked")
    repo.write("~/data/file", "old")
    repo.sandbox(filesystem={"allowWrite": ["~/data", "~/new/deep"]})
    places = ["../linked", "../data", ".git"]
    before = tree(repo, *places)
    repo.ok("echo x > x && git add x && git commit -qm x && git config user.name Other && "
            "echo new > ~/data/file && mkdir -p ~/new/deep && echo kept > $TMPDIR/scratch",
            cwd=repo.home / "linked")
    assert undo(repo)["runs"] == []
    undo(repo, cwd=repo.home / "linked")
    assert tree(repo, *places) == before and not repo.exists("~/new")
    assert repo.ok("cat $TMPDIR/scratch", cwd=repo.home / "linked") == "kept\n"


def test_repeating_undo_walks_back_past_runs_that_changed_nothing(repo):
    ids = [repo.run(f"echo {n} > notes").report["id"] for n in (1, 2)]
    repo.host("touch .gitignore")
    repo.ok("touch x; rm x; : >> notes; git status")
    assert undo(repo)["runs"] == ids[1:] and repo.read("notes") == "1\n"
    assert undo(repo, cwd=repo.path("src"))["runs"] == ids[:1]
    assert repo.read("notes") == "untracked\n" and undo(repo)["runs"] == []
    assert "undone already" in undo(repo, ids[0])["stderr"]


@pytest.mark.parametrize("line, since, path", [
    ("echo run > notes", "echo mine >> notes", "notes"),
    ("echo run > notes", "cp -p notes ../t; echo own > notes; touch -r ../t notes", "notes"),
    ("echo run > notes", "rm notes", "notes"),
    ("echo run > new", "echo mine > new", "new"),
    ("rm notes", "echo mine > notes", "notes"),
    ("mv notes moved", "echo mine > notes", "moved"),
    ("mkdir new; touch new/run", "echo mine > new/mine", "new"),
    ("rm build/out.log", "rmdir build", "build/out.log"),
    ("chmod 755 notes", "chmod 600 notes", "notes"),
    ("git add notes", "git add src", ".git/index"),
])
def test_a_later_change_is_a_conflict_and_force_can_be_undone(repo, line, since, path):
    repo.write("other", "old")
    repo.ok(f"{line}; echo new > other")
    repo.host(since)
    theirs = tree(repo, without=["mtime"])
    refused = undo(repo, status=1)
    assert marked(repo, refused, "conflict") == [path] and f"conflict: {path}" in refused["stderr"]
    assert tree(repo, without=["mtime"]) == theirs
    forced = undo(repo, "--force")
    assert repo.read("other") == "old" and repo.read("notes") == "untracked\n"
    undo(repo, forced["id"])
    assert tree(repo, without=["mtime"]) == theirs


def test_what_others_did_to_other_paths_stays(repo):
    repo.ok("echo run > notes; rm -r build; mkdir build; git add src")
    repo.host("echo mine > build/mine; echo mine >> src/main.c; touch .gitignore; git status")
    undo(repo)
    assert repo.read("notes") == "untracked\n" and repo.read("build/out.log") == "ignored\n"
    assert repo.read("build/mine") == "mine\n" and repo.read("src/main.c").endswith("mine\n")


def test_a_session_is_undone_without_another_ones_changes(repo):
    repo.ok("echo 1 > a; echo 1 >> notes", "--session", "one")
    repo.ok("echo 2 > b", "--session", "two")
    repo.ok("mv a c; echo 3 >> notes", "--session", "one")
    assert changes(repo, "--session", "one") == {"c": "created", "notes": "modified"}
    undo(repo, "--session", "one")
    assert repo.read("notes") == "untracked\n" and repo.exists("b") and not repo.exists("c")


def test_an_edit_between_the_runs_of_a_session_is_a_conflict(repo):
    repo.ok("echo 1 >> notes", "--session", "one")
    repo.ok("echo theirs >> notes", "--session", "two")
    repo.ok("echo 2 >> notes", "--session", "one")
    assert marked(repo, undo(repo, "--session", "one", status=1), "conflict") == ["notes"]


def test_a_change_by_a_run_at_the_same_time_is_a_conflict(repo):
    slow = repo.start("echo slow >> notes; echo; read", stdin=subprocess.PIPE)
    slow.stdout.readline()
    assert "still at work" in undo(repo, status=1)["stderr"]
    repo.ok("echo quick >> notes")
    slow.communicate("\n")
    assert marked(repo, undo(repo, status=1), "conflict") == ["notes"]


def test_each_tool_call_of_a_whole_agent_is_a_run_and_its_state_is_none(w):
    w.write("notes", "old\n")
    shell = [f"$CLAUDE_CODE_SHELL_PREFIX {shlex.quote(tool_call(line, '/dev/shm'))}"
             for line in ("echo first >> notes", "echo second >> notes; touch new")]
    agent = f"{shell[0]}; echo edit >> notes; echo said > ~/.claude/history.jsonl; {shell[1]}"
    result = w.cordon("run", "--agent", "claude", "--json", "--", "bash", "-c", agent)
    report = json.loads(result.stderr.splitlines()[-1])
    assert changes(w, report["id"]) == {"notes": "modified", "new": "created"}
    for left in "old\nfirst\nedit\n", "old\nfirst\n", "old\n":
        undo(w)
        assert w.read("notes") == left
    assert undo(w)["runs"] == [] and w.exists("~/.claude/history.jsonl")


def test_a_conversations_edits_and_commands_are_undone_together(repo):
    def edit(name, text, declined=False):
        for event in "PreToolUse", "PostToolUse":
            call = {"hook_event_name": event, "session_id": "talk", "cwd": str(repo.project),
                    "tool_name": "Write", "tool_input": {"file_path": str(repo.path(name))}}
            assert repo.cordon("hook", "claude", input=json.dumps(call)).returncode == 0
            if declined:
                return
            if event == "PreToolUse":
                repo.write(f"{name}.tmp", text).rename(repo.path(name))
    before = tree(repo)
    edit("notes", "edited\n")
    repo.ok("echo shell >> notes; mv src lib", "--session", "talk")
    edit("lib/main.c", "edited\n")
    edit("docs/new/page", "new\n")
    edit("build/out.log", "", declined=True)
    assert changes(repo, "--session", "talk") == {
        "notes": "modified", "lib": "renamed", "lib/main.c": "modified", "docs": "created",
        "docs/new": "created", "docs/new/page": "created"}
    assert len(undo(repo, "--session", "talk")["runs"]) == 4
    assert tree(repo) == before


def test_a_sessions_background_is_recorded_as_a_run_of_its_own(repo):
    first = repo.run("echo now > notes; (until [ -e go ]; do sleep 0.01; done; rm -r build) "
                     "> /dev/null 2>&1 &", "--session", "s").report
    assert first["changed"] == {"created": 0, "modified": 1, "removed": 0}
    repo.write("go")
    wait_until(lambda: len(repo.query("diff", "--session", "s")["runs"]) == 2)
    wait_until(lambda: not any(each["busy"] for each in repo.query("session", "list")["sessions"]))
    assert len(undo(repo, first["id"])["runs"]) == 2
    assert repo.read("notes") == "untracked\n" and repo.exists("build/out.log")


def test_only_the_named_paths_are_undone_and_the_rest_later(repo):
    before = tree(repo)
    repo.ok("rm -r build src; echo new > notes; touch new")
    undo(repo, "--", "build/out.log", "new")
    assert repo.read("build/out.log") == "ignored\n" and not repo.exists("new")
    assert changes(repo) == {"notes": "modified", "src": "removed", "src/main.c": "removed"}
    undo(repo)
    assert tree(repo) == before


def test_paths_alone_choose_the_newest_run_that_changed_them(w):
    w.write("notes", "old")
    run = w.run("echo new > notes").report["id"]
    w.ok("touch later")
    assert undo(w, "--", "notes")["runs"] == [run]
    assert w.read("notes") == "old" and w.exists("later")
    assert "at those paths in the project ~/proj" in undo(w, "--", "notes")["stderr"]


def test_a_removed_file_that_was_still_written_to_comes_back_by_force(w):
    with w.write("server.log", "old\n").open("a") as log:
        w.ok("rm server.log")
        log.write("later\n")
    refused = undo(w, status=1)
    assert marked(w, refused, "conflict") == ["server.log"] and not w.exists("server.log")
    undo(w, "--force")
    assert w.read("server.log") == "old\nlater\n"


def test_no_link_that_a_command_planted_is_followed(repo):
    repo.write("~/outside/out.log", "precious")
    repo.write("~/outside/file", "precious")
    outside = tree(repo, "../outside")
    first = repo.run("echo 1 > build/out.log; echo 1 > notes").report["id"]
    repo.ok("rm -r build notes; ln -s ~/outside build; ln -s ~/outside/file notes")
    assert marked(repo, undo(repo, first, status=1), "conflict") == ["build/out.log", "notes"]
    assert "not put back" in undo(repo, first, "--force", status=1)["stderr"]
    assert tree(repo, "../outside") == outside and repo.read("notes") == "untracked\n"


def test_a_directory_that_goes_back_brings_no_protected_file(w):
    w.write(".claude/notes", "x")
    moved = w.run("mv .claude plain").report["id"]
    w.ok("echo '{}' > plain/settings.json")
    assert marked(w, undo(w, moved, status=1), "conflict") == ["plain"]
    assert not w.exists(".claude")


def test_a_journal_that_names_a_path_outside_is_refused(w):
    w.write("name", "old")
    w.write("~/prey/name", "precious")
    run = w.run("echo new > name").report["id"]
    for file in ("journal", "stamps"):
        path = w.path(f"{STORE}/runs/{run}/{file}")
        path.write_bytes(path.read_bytes().replace(b"/proj", b"/prey"))
    result = w.cordon("undo", "--force")
    assert result.returncode == 125 and "could not change" in result.stderr
    assert w.read("~/prey/name") == "precious"


def init_of(process):
    with open(f"/proc/{process.pid}/task/{process.pid}/children") as file:
        return int(file.read().split()[0])


def stop_with_init_alone(process):
    """A helper that has just been forked would stand for the supervisor a moment longer."""
    process.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, process.pid, os.WSTOPPED)
    for helper in set(family(process.pid)[1:]) - set(family(init_of(process))):
        handle = os.pidfd_open(helper)
        signal.pidfd_send_signal(handle, signal.SIGKILL)
        select.select([handle], [], [])
        os.close(handle)


@pytest.mark.parametrize("victims", ["supervisor", "init", "both"])
def test_a_killed_run_is_undone(repo, victims):
    before = tree(repo)
    run = repo.start("rm -r build; mv src moved; echo new > notes; echo; read",
                     stdin=subprocess.PIPE)
    run.stdout.readline()
    init = init_of(run)
    if victims != "init":
        stop_with_init_alone(run)
    if victims != "supervisor":
        os.kill(init, signal.SIGKILL)
    if victims != "init":
        run.kill()
    run.wait()
    undo(repo)
    assert tree(repo) == before


def test_an_edit_just_after_a_kill_is_a_conflict(repo):
    run = repo.start("echo new > notes; echo; read", stdin=subprocess.PIPE)
    run.stdout.readline()
    with until_gone(run):
        run.kill()
    repo.host("sleep 0.02; echo mine >> notes")
    assert marked(repo, undo(repo, status=1), "conflict") == ["notes"]


@pytest.mark.parametrize("then", ["finish", "take back"])
@pytest.mark.parametrize("call", ["linkat", "renameat2", "mkdirat"])
def test_a_killed_undo_can_be_finished_or_taken_back(w, call, then):
    """It is killed between the record of a step and the step."""
    w.host("mkdir -p a m/{1,2,3} z; echo a > a/f; echo z > z/f; cd m; seq 9 | split -l1")
    first = tree(w)
    w.ok("rm -r m; mv a t; mv z a; mv t z")
    second = tree(w)
    w.execute(["strace", "-o/dev/null", f"-einject={call}:signal=KILL:when=3", CORDON, "undo"])
    assert tree(w) not in (first, second)
    if then == "finish":
        undo(w)
    else:
        undo(w, w.query("diff")["runs"][-1])
    assert tree(w) == (first if then == "finish" else second)


@pytest.mark.parametrize("when", [1, 2, 3])
def test_an_undo_that_is_killed_among_the_last_times_is_finished(w, when):
    w.host("mkdir -p a/b; touch a/b/f a/f f")
    w.ok("touch older")
    times = "stat -c %y . a a/b; ls -R"
    first = w.host(f"touch -d 2001-01-01 . a a/b; {times}")
    w.ok("mv a/b/f a/b/g; mv a/f a/g; mv f g")
    w.execute(["strace", "-o/dev/null", f"-einject=utimensat:signal=KILL:when={when}", CORDON,
               "undo"])
    assert w.exists("f") and w.host(times) != first
    undo(w)
    assert w.host(times) == first
    undo(w)
    assert not w.exists("older")


def test_hard_links_stay_one_file_through_undo_and_redo(w):
    w.host("echo old > a; ln a b; ln a c")
    first = tree(w)
    w.ok("rm a")
    w.ok("echo new >> b; rm b")
    both = undo(w, "--since", "1h")["id"]
    redone = undo(w, both)["id"]
    assert sorted(os.listdir(w.project)) == ["c"] and w.read("c") == "old\nnew\n"
    again = undo(w, redone)["id"]
    assert tree(w) == first
    undo(w, again)
    undo(w)
    undo(w)
    assert tree(w) == first


@pytest.mark.parametrize("name", ["notes", "other"])
def test_a_write_through_a_link_in_another_directory_is_redone_for_both_names(w, name):
    w.write("notes", "old")
    first = tree(w)
    w.ok(f"mkdir dir; ln notes dir/{name}; echo new > dir/{name}")
    second = tree(w)
    undone = undo(w)
    assert tree(w) == first
    undo(w, undone["id"])
    assert tree(w) == second


def test_a_store_on_another_filesystem_keeps_copies(repo):
    repo.host("ln notes twin; ln -s notes link; mkfifo pipe")
    before = tree(repo)
    with own_disk(repo.path("~/.local"), "8m"):
        repo.ok("rm -r build notes twin link pipe")
        undo(repo)
    assert tree(repo) == before


def test_paths_longer_than_the_kernels_limit(w):
    descend = "n=$(printf %0200d); for i in {1..25}; do mkdir -p $n; cd $n; done; "
    w.host(descend + "echo old > f; echo old > g")
    before = tree(w)
    w.ok(descend + "echo new > f; rm g")
    undo(w)
    assert tree(w) == before


def test_a_program_that_is_running_is_restored(w):
    w.host("cp /bin/cat tool")
    w.ok("cp /bin/sleep tool")
    w.spawn([w.path("tool"), "600"])
    undo(w)
    w.host("cmp /bin/cat tool")


def test_on_a_terminal_it_shows_the_changes_and_asks(repo):
    repo.ok("rm notes")
    assert undo(repo, "--dry-run")["id"] is None
    for answer, status in ("no", 1), ("yes", 0):
        assert not repo.exists("notes")
        terminal = Terminal(repo)
        process = terminal.start([CORDON, "undo"])
        terminal.expect(r"(?s)removed .*notes.*Take these changes back")
        terminal.type(answer + "\n")
        assert process.wait() == status
        terminal.close()
    assert repo.exists("notes")


def test_undo_is_logged_and_needs_no_working_settings(repo):
    repo.ok("rm notes")
    repo.write("~/.claude/settings.json", "{")
    undone = undo(repo)
    record = json.loads(repo.cordon("log", "--json").stdout.splitlines()[-1])
    assert record["id"] == undone["id"] and record["changed"]["created"] == 1


@pytest.mark.parametrize("arguments, message", [
    (["notes"], "paths come after --"),
    (["abcdef"], "no longer kept"),
    (["abcdef", "--since", "1h"], "name one run's ID"),
    (["--since", "soon"], "is not an age"),
])
def test_an_unclear_choice_is_refused(w, arguments, message):
    w.ok("touch notes")
    result = w.cordon("undo", *arguments)
    assert result.returncode == 125 and message in result.stderr and w.exists("notes")
