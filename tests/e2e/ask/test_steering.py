"""What is saved while a command runs, and what `--learn` lets through for `init` to propose."""
import contextlib
import os
import subprocess

import pytest
from terminal import Terminal
from test_asking_files import Agent, ends
from test_audit import records
from world import CORDON, wait_until

FETCH = "curl -fs https://{}.example.test"


class Shell:
    """One long run, which is given its lines one by one."""

    def __init__(self, w, *flags, **options):
        self.run = w.spawn([CORDON, "run", *flags, "--", "bash"], stdin=subprocess.PIPE, bufsize=1,
                           **options)
        assert self.can("true")

    def can(self, line):
        print(f"{{ {line}; }} >/dev/null 2>&1; echo $?", file=self.run.stdin)
        return self.run.stdout.readline() == "0\n"


@pytest.fixture
def broker(w):
    if w.tier == "no-broker":
        pytest.skip("the command could have made a settings file")


def proposals(w, *flags):
    return [(each["key"].split(".")[-1], each["value"])
            for each in w.query("init", *flags)["proposals"]]


@pytest.mark.parametrize("flags", [(), ("--agent", "claude")], ids=["command", "agent"])
def test_a_host_that_is_saved_counts_from_the_next_connection(w, net, flags):
    net.https()
    shell, steers = Shell(w, *flags), w.tier != "no-broker"
    assert not shell.can(FETCH.format("a"))
    said = w.cordon("allow", "domain", "a.example.test").stderr
    assert ("applies at once to the 1 running command" if steers else "will not apply") in said
    assert shell.can(FETCH.format("a")) == steers and not shell.can(FETCH.format("b"))
    w.cordon("deny", "domain", "a.example.test")
    assert not shell.can(FETCH.format("a"))


def test_an_edit_by_hand_is_taken_in_and_a_broken_one_changes_nothing(w, net, broker):
    net.https()
    w.sandbox(network={"allowedDomains": ["a.example.test"]})
    shell = Shell(w)
    w.write(w.settings_files["user"], "{")
    assert not shell.can("touch ~/out") and shell.can(FETCH.format("a"))
    w.sandbox(network={"allowedDomains": ["b.example.test"]})
    wait_until(lambda: shell.can(FETCH.format("b")))
    assert not shell.can(FETCH.format("a"))


def test_a_write_grant_opens_its_tree_unless_a_new_deny_lies_in_it(w, broker):
    for name in "open", "mixed":
        w.write(f"~/{name}/keep")
    shell = Shell(w, "--agent", "claude")
    assert not shell.can("touch ~/open/a")
    assert "will not apply to `bash`" in w.cordon("deny", "write", w.path("~/mixed/keep")).stderr
    w.query("allow", "write", w.path("~/open"), w.path("~/mixed"))
    assert shell.can("touch ~/open/a") and not shell.can("touch ~/other")
    assert not shell.can("touch ~/mixed/a") and not shell.can("rm ~/mixed/keep")
    assert w.exists("~/open/a") and w.exists("~/mixed/keep")


def test_a_run_in_another_project_is_neither_steered_nor_named(w, net, broker):
    net.https()
    shell = Shell(w, cwd=w.write("~/other/keep").parent)
    assert w.cordon("allow", "domain", "a.example.test").stderr == ""
    assert not shell.can(FETCH.format("a"))


def test_allow_says_when_a_lock_would_void_its_grant(w, net):
    w.settings(managed={"sandbox": {"network": {"allowManagedDomainsOnly": True}},
                        "cordon": {"contact": "it@example.test"}})
    result = w.cordon("allow", "domain", "a.example.test")
    assert result.returncode != 0 and "allowManagedDomainsOnly" in result.stderr
    assert all("it@example.test" in each.stderr for each in (result, w.run(FETCH.format("a"))))
    assert not w.exists(".claude") and not w.exists("~/.claude")


def test_after_one_question_has_gone_unanswered_no_host_waits(w, net):
    w.settings(user={"cordon": {"askTimeoutSeconds": 1}})
    Agent(w)
    result = w.run("; ".join(FETCH.format(name) for name in "abc"))
    assert len(result.denials) == 3 and result.report["questions"]["asked"] == 1


@pytest.mark.parametrize("lasts, questions", [("request", 2), ("session", 1)])
def test_a_yes_to_a_file_entry_lasts_as_it_says(w, broker, lasts, questions):
    w.write("~/notes/a", "x")
    w.sandbox(filesystem={"ask": [{"path": "~/notes", "yesLasts": lasts}]})
    agent = Agent(w)
    run = w.start("cat ~/notes/a ~/notes/a", "--session", "s")
    for _ in range(questions):
        question = agent.receive()
        offered = question["params"]["requestedSchema"]["properties"]["answer"]["enum"]
        assert ("session" in offered) == (lasts == "session")
        agent.reply(question, "once")
    assert ends(run) == "xx" and records(w)[-1]["questions"]["asked"] == questions


@pytest.mark.parametrize("flags", [(), ("--permission-mode", "bypassPermissions")])
def test_init_proposes_what_a_learning_run_needed(w, net, broker, flags):
    net.https()
    for name in "site/a", "site/b", "site/c", "data/one", "data/two":
        w.write(f"~/{name}/keep")
    line = (f"touch ~/site/{{a,b,c}}/x ~/data/one/x && mkdir -p ~/.cache/tool/v1 && "
            f"{FETCH.format('b')} && {FETCH.format('a')}")
    w.path("~/.cache").mkdir(exist_ok=True)
    assert "this run was learning" in w.run(line, "--learn", *flags).stderr
    assert records(w)[0]["status"] == 0
    w.refused(line)
    assert proposals(w, "--yes") == [
        ("allowWrite", "~/.cache/tool"), ("allowWrite", "~/data/one"), ("allowWrite", "~/site"),
        ("allowedDomains", "a.example.test"), ("allowedDomains", "b.example.test")]
    assert w.run(line).stderr == "" and proposals(w) == []
    w.refused("touch ~/data/two/x")


def test_a_learning_run_reads_and_runs_what_it_makes(w, broker):
    w.path("~/.cache").mkdir(exist_ok=True)
    assert w.ok("mkdir ~/out ~/.cache/tool && echo a > ~/out/f && echo b > ~/f && "
                "cat ~/out/f ~/f && cp /bin/true ~/.cache/tool && ~/.cache/tool/true",
                "--learn") == "a\nb\n"


def test_a_program_written_in_an_opened_tree_is_not_busy_when_it_is_run(w, broker):
    w.ok("set -e; mkdir ~/out; for i in {1..100}; do cp /bin/true ~/out/$i; ~/out/$i; done",
         "--learn")


def test_a_late_grant_that_landlock_cannot_make_readable_is_named(w, broker):
    w.write("~/old/keep")
    shell = Shell(w, "--isolation", "no-namespaces")
    w.query("allow", "write", w.path("~/old"), w.path("~/new"))
    assert shell.can("touch ~/old/f && cat ~/old/f && mkdir ~/new")
    said = shell.run.communicate()[1]
    assert "new can be written now, but" in said and "old can be written" not in said


def test_learning_lifts_no_deny_protected_path_or_lock(w, net, broker):
    net.https()
    w.write("~/private/keep")
    w.write("~/.ssh/id_rsa", "key")
    w.settings(user={"sandbox": {"filesystem": {"denyWrite": ["~/private"]},
                                 "network": {"deniedDomains": ["a.example.test"]}}})
    for line in "touch ~/private/x", "touch .mcp.json", "cat ~/.ssh/id_rsa", FETCH.format("a"):
        w.refused(line, "--learn")
    assert w.run("touch ~/out", "--learn", "--unsandboxed").returncode == 126
    w.settings(managed={"sandbox": {"network": {"allowManagedDomainsOnly": True}}})
    w.refused(FETCH.format("b"), "--learn")
    assert proposals(w) == []


def asking(name):
    return {"permissions": {"ask": [f"Bash(touch {name})"]},
            "sandbox": {"filesystem": {"ask": [f"~/notes/{name}"]},
                        "network": {"ask": [f"{name}.example.test"]}}}


def test_learning_answers_no_managed_question_about_a_line(w):
    w.settings(user=asking("a"), managed=asking("b"))
    for line in "touch b", "touch a; touch b", "x=touch; touch a; $x b", "touch a; rm -r ~":
        assert w.run(line, "--learn").returncode == 126 and not w.exists("a") and not w.exists("b")
    w.ok("touch a", "--learn")


@pytest.mark.parametrize("line", ["cat ~/notes/{}", FETCH])
def test_learning_leaves_a_managed_question_to_a_person(w, net, broker, line):
    net.https()
    w.write("~/notes/a"), w.write("~/notes/b")
    w.settings(user=asking("a"), managed=asking("b"))
    w.ok(line.format("a"), "--learn")
    w.refused(line.format("b"), "--learn")
    agent = Agent(w)
    run = w.start(line.format("b"), "--learn")
    agent.answer("once")
    ends(run)


def test_a_users_question_does_not_stand_in_for_a_managed_one(w, net, broker):
    net.http()
    w.write("~/notes/b")

    def rules(path, prefix):
        return {"sandbox": {"filesystem": {"ask": [path]}, "network": {
            "allowedDomains": ["a.example.test"], "tlsTerminate": {},
            "ask": [{"domain": "a.example.test", "path": prefix}]}}}

    w.settings(user=rules("~/notes/b", "/"), managed=rules("~/notes", "/pay"))
    w.ok("curl -fs a.example.test/look", "--learn")
    w.refused("curl -fs a.example.test/pay", "--learn", by="pay")
    w.refused("cat ~/notes/b", "--learn")


def test_a_directory_that_the_host_runs_from_is_named_and_not_proposed(w, broker):
    w.write("~/bin/keep")
    w.ok("touch ~/bin/tool", "--learn")
    plan = w.query("init")
    assert plan["proposals"] == [] and "the host runs what is there" in plan["notes"][0]


def test_a_line_that_needs_approval_is_learned_as_a_rule(w):
    w.sandbox(autoAllowBashIfSandboxed=False)
    assert w.run("touch a").returncode == 126
    assert "learning" in w.run("touch a", "--learn", "--quiet").stderr and w.exists("a")
    assert [key for key, _ in proposals(w, "--yes")] == ["allow"]
    w.ok("touch a")


def test_managed_settings_can_forbid_learning(w):
    w.settings(managed={"cordon": {"disableLearning": True, "contact": "it@example.test"}})
    result = w.run("touch a", "--learn")
    assert result.returncode == 125 and "it@example.test" in result.stderr and not w.exists("a")
    w.ok("touch a")


def test_a_sessions_background_and_the_hosts_loopback_are_steered_too(w, net, broker):
    net.http(8124, address="127.0.0.1")
    w.ok("until curl -fso got localhost:8124; do sleep 0.05; done >/dev/null 2>&1 &",
         "--session", "s")
    wait_until(lambda: any(each["denials"] for each in records(w)))
    w.query("allow", "domain", "localhost:8124")
    wait_until(lambda: w.exists("got"))


def test_a_pipe_of_settings_is_never_read_again(w, net, broker):
    net.https()
    theirs, ours = os.pipe()
    os.write(ours, b'{"sandbox": {"network": {"deniedDomains": ["a.example.test"]}}}')
    os.close(ours)
    shell = Shell(w, "--settings", f"/dev/fd/{theirs}", pass_fds=[theirs])
    os.close(theirs)
    assert "will not apply" in w.cordon("allow", "domain", "*.example.test").stderr
    assert not shell.can(FETCH.format("a"))


def test_a_question_about_a_line_ends_by_itself(w):
    w.settings(user={"sandbox": {"autoAllowBashIfSandboxed": False},
                     "cordon": {"askTimeoutSeconds": 1}})
    with contextlib.closing(Terminal(w)) as terminal:
        run = terminal.start([CORDON, "-c", "touch a"])
        terminal.expect("run this line")
        assert run.wait(20) == 126 and not w.exists("a")


@pytest.mark.parametrize("scope", ["user", "managed"])
def test_a_file_that_is_renamed_away_keeps_its_denies(w, net, broker, scope):
    net.https()
    w.settings(**{scope: {"sandbox": {"network": {"deniedDomains": ["a.example.test"]}}}})
    shell = Shell(w, "--allow", "domain=*.example.test")
    file = w.settings_files[scope]
    file.rename(f"{file}~")
    w.cordon("allow", "--scope", "local", "domain", "c.example.test")
    assert shell.can(FETCH.format("b")) and not shell.can(FETCH.format("a"))
    w.write(file, "{}")
    wait_until(lambda: shell.can(FETCH.format("a")))
