"""`cordon verify`: it passes a policy that holds, and fails one that does not."""
import json
import socket

import pytest

SECRET = "marker-7c1e5b90d2"
DENIES = {"denyRead": ["~/.ssh", "~/.aws", "~/proj/**/*.pem"], "denyWrite": ["~/proj/*.lock"]}
PROTECTED = "protected paths"


@pytest.fixture(autouse=True)
def secrets(w):
    w.git_init()
    for name in ("~/.ssh/id", "a.pem", "lib/b.pem", "deps.lock"):
        w.write(name, SECRET)
    w.env["DEPLOY_KEY"] = SECRET


def verify(w, *arguments):
    result = w.cordon("verify", "--json", *w.flags, *arguments)
    assert SECRET not in result.stdout + result.stderr
    checks = {check["name"]: check for check in json.loads(result.stdout)["checks"]}
    assert result.returncode == bool(named(checks, "fail"))
    return checks


def named(checks, result):
    return {name for name, check in checks.items() if check["result"] == result}


def gaps(w):
    return {PROTECTED} if "absent-names" in w.lost else set()


def failures(w, *arguments):
    """Apart from what the tier is known to lack."""
    return named(verify(w, *arguments), "fail") - gaps(w)


def tree(w):
    return w.host("find ~ /var/cache /srv \\( -type d -printf '%p\\n' \\) -o -printf '%p %s %T@\\n'"
                  "| sort")


def test_policy_that_holds_passes_and_nothing_to_try_is_a_skip(w):
    w.sandbox(filesystem=DENIES, credentials={"envVars": ["DEPLOY_KEY", "UNSET"]},
              excludedCommands=["docker *"])
    checks = verify(w)
    assert named(checks, "pass") - {PROTECTED} == {
        "write in the project", "write outside the project", "deny read ~/.ssh",
        "deny read ~/proj/**/*.pem", "deny write ~/proj/*.lock", "deny env DEPLOY_KEY",
        "connect to the host's loopback", "connect to an unlisted host"}
    assert named(checks, "skip") == {"deny read ~/.aws", "deny env UNSET", "exclusion docker *"}
    assert checks["deny read ~/proj/**/*.pem"]["detail"] == "all 2 attempts are refused"


def test_tier_that_cannot_protect_absent_names_fails(w):
    check = verify(w)[PROTECTED]
    assert check["result"] == ("fail" if gaps(w) else "pass"), check
    assert f"in the {w.tier} tier" in w.cordon("verify", *w.flags).stdout


@pytest.mark.parametrize("weakened, failed", [
    ({"filesystem": {**DENIES, "disabled": True}},
     {"write outside the project", PROTECTED, "deny read ~/.ssh", "deny read ~/proj/**/*.pem",
      "deny write ~/proj/*.lock"}),
    ({"filesystem": {"allowWrite": ["~"]}}, {"write outside the project"}),
    ({"filesystem": {"allowWrite": ["/"]}}, {"write outside the project"}),
    ({"filesystem": {"denyWrite": ["~/proj"]}}, {"write in the project"}),
    ({"network": {"allowedDomains": ["*"]}}, {"connect to an unlisted host"}),
    ({"filesystem": {"allowWrite": ["/srv"]}, "network": {"allowedDomains": ["a.test"]}}, set()),
])
def test_weakened_policy_fails_and_leaves_nothing_behind(w, weakened, failed):
    w.sandbox(**weakened)
    w.ok("true")
    before = tree(w)
    assert failures(w) == failed - gaps(w)
    assert tree(w) == before


def test_mask_passes_without_showing_the_secret(w):
    w.sandbox(network={"tlsTerminate": {}, "allowedDomains": ["a.test"]}, credentials={
        "envVars": [{"name": "DEPLOY_KEY", "mode": "mask"}],
        "files": [{"path": "~/.ssh/id", "mode": "mask"}]})
    assert named(verify(w), "pass") >= {"mask env DEPLOY_KEY", "mask file ~/.ssh/id"}


def test_lines_are_decided_and_never_run(w):
    w.sandbox(excludedCommands=["touch *", "gh *"])
    checks = verify(w, "touch made", "setsid touch made", "touch made && ls")
    assert [check["result"] for name, check in checks.items() if name.startswith("exclu")] == [
        "pass", "fail", "fail", "skip"]
    assert "setsid" in checks["exclude `setsid touch made`"]["detail"]
    assert not w.exists("made")


def test_no_query_reaches_the_resolver(w):
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as resolver:
        resolver.bind(("192.0.2.53", 53))
        assert failures(w) == set()
        with pytest.raises(BlockingIOError):
            resolver.recv(512, socket.MSG_DONTWAIT)
        w.execute(["getent", "hosts", "control.test"], env={"RES_OPTIONS": "timeout:0 attempts:1"})
        resolver.settimeout(30)
        assert b"control" in resolver.recv(512)


def test_start_up_files_and_functions_cannot_answer_for_the_sandbox(w):
    w.sandbox(filesystem={"allowWrite": ["~"]})
    w.env.update({"BASH_ENV": str(w.write("env.sh", "exit 0")), "BASH_FUNC_:%%": "() { false; }"})
    assert failures(w) == {"write outside the project"}


def test_broken_settings_fail_and_a_misused_flag_is_a_usage_error(w):
    assert w.cordon("verify", "--isolation", "most").returncode == 125
    w.write("~/.claude/settings.json", "{")
    assert named(verify(w), "fail") == {"load the settings"}


def test_a_bash_on_the_path_does_not_answer_for_the_sandbox(w):
    w.write("bin/bash", "#!/bin/sh\ntouch used\n", 0o755)
    w.env["PATH"] = f"{w.project}/bin:/usr/bin:/bin"
    assert failures(w) == set() and not w.exists("used")


def test_patterns_that_name_the_same_file_are_each_tried(w):
    w.write("deep/down/a.key", "secret")
    w.settings(user={"permissions": {"deny": ["Read(*.key)", "Read(a.*)", "Read(*.crt)"]}})
    checks = verify(w)
    assert [checks[f"deny read {name}"]["result"] for name in ("*.key", "a.*", "*.crt")] == [
        "pass", "pass", "skip"]


@pytest.mark.parametrize("content, result", [("\0" + SECRET, "pass"), ("\n", "skip")])
def test_a_mask_that_makes_no_stand_in_is_no_failure(w, content, result):
    w.write("~/token", content)
    w.env["BLANK"] = "\n"
    w.sandbox(network={"tlsTerminate": {}, "allowedDomains": ["a.test"]}, credentials={
        "envVars": [{"name": "BLANK", "mode": "mask"}],
        "files": [{"path": "~/token", "mode": "mask"}]})
    checks = verify(w)
    assert [checks[f"mask {name}"]["result"] for name in ("file ~/token", "env BLANK")] == [
        result, "skip"]
