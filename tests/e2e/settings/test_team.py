"""What an administrator and a CI job need: checks before a rollout, and grants for one run."""
import json
import textwrap

import pytest
from world import CORDON, SOURCE

SHELL = f"{CORDON}-shell"
WITH_CORDON = f"{CORDON.parent}:/usr/bin:/bin"


def test_allow_grants_for_one_run_and_takes_a_path_as_it_is(w):
    for name in "~/out[1]/keep", "~/out1/keep":
        w.write(name)
    grant = "--allow", f"write={w.path('~/out[1]')}"
    w.ok("touch ~/out\\[1]/a", *grant)
    w.refused("touch ~/out1/a", *grant)
    w.refused("touch ~/out\\[1]/b")
    assert w.exists("~/out[1]/a") and not w.exists("~/out1/a") and not w.exists(".claude")


def test_allow_opens_a_host_or_a_part_of_one(w, net):
    net.https()
    fetch = "curl -fs https://api.example.test"
    w.refused(fetch)
    assert "hello" in w.ok(fetch, "--allow", "domain=api.example.test")
    part = "--allow", "url=https://api.example.test/a"
    assert "hello" in w.ok(f"{fetch}/a", *part)
    w.refused(f"{fetch}/b", *part)


def test_allow_lifts_no_deny_and_names_a_bad_value(w):
    w.settings(user={"permissions": {"deny": ["Edit(~/out/**)"]}})
    w.write("~/out/keep")
    w.refused("touch ~/out/a", "--allow", "write=~/out")
    for value in "write", "write=", "exec=a":
        result = w.run("touch ran", "--allow", value)
        assert result.returncode == 125 and "KIND=VALUE" in result.stderr and not w.exists("ran")


@pytest.mark.needs("file-reports")
@pytest.mark.parametrize("line, status", [("true", 0), ("touch ~/a; true", 1),
                                          ("touch ~/a; exit 3", 3)])
def test_fail_on_denial_turns_only_a_success_into_a_failure(w, line, status):
    result = w.run(line, "--fail-on-denial")
    assert (result.returncode, result.report["status"]) == (status, status)


@pytest.mark.parametrize("user, project, passed", [
    (None, None, "A_1 A_2 B"), (["A_*"], None, "A_1 A_2"), (["A_*"], ["A_1", "B"], "A_1"),
    ([], None, ""), (None, "B", "B"), (7, None, "")])
def test_a_variable_has_to_pass_every_scopes_list(w, user, project, passed):
    w.settings(user={"cordon": {"passEnv": user}}, project={"cordon": {"passEnv": project}})
    env = {name: f"marker-{name}" for name in ("A_1", "A_2", "B")}
    output = w.ok("cat /proc/$$/environ /proc/$PPID/environ 2>/dev/null | tr '\\0' '\\n'", env=env)
    assert " ".join(name for name in env if env[name] in output) == passed
    assert f"HOME={w.env['HOME']}\n" in output and "TMPDIR=" in output


def test_hooks_that_git_finds_through_a_withheld_variable_stay_protected(w):
    w.git_init()
    config = w.write("~/elsewhere/git/config", "[core]\n\thooksPath = my-hooks\n")
    w.write("my-hooks/keep")
    w.settings(user={"cordon": {"passEnv": []}})
    env = {"XDG_CONFIG_HOME": str(config.parents[1])}
    w.refused("touch my-hooks/pre-commit", env=env)
    w.ok("touch other", env=env)
    assert not w.exists("my-hooks/pre-commit")


@pytest.mark.any_tier
@pytest.mark.parametrize("wanted, fault", [
    ("0.0.10", None), ("0.1", None), ("0.10.0", "asks for cordon 0.10.0"), ("v1", "not a version"),
    (99, "asks for cordon 99")])
def test_any_scope_can_ask_for_a_later_cordon(w, wanted, fault):
    w.settings(managed={"cordon": {"minVersion": "0.0.1"}},
               project={"cordon": {"minVersion": wanted}})
    result = w.run("touch ran")
    assert w.exists("ran") == (fault is None)
    assert not fault or (result.returncode == 125 and fault in result.stderr)


@pytest.mark.needs("file-reports")
def test_the_contact_comes_with_a_managed_rule_alone(w):
    w.settings(managed={"cordon": {"contact": "it@example.test"},
                        "permissions": {"deny": ["Edit(*.pem)"]}})
    assert "it@example.test" in w.refused("sh -c 'touch a.pem'").stderr
    assert "it@example.test" not in w.refused("touch ~/a").stderr


@pytest.mark.any_tier
def test_why_can_assert_its_verdict(w):
    assert [w.cordon("why", "--expect", verdict, "write", "~/a").returncode
            for verdict in ("deny", "allow", "no")] == [0, 1, 125]


@pytest.mark.any_tier
def test_lint_checks_a_file_in_the_scope_that_it_will_have(w):
    file = w.write("~/draft.json", '{"sandbox": {"network": {"allowManagedDomainsOnly": true}}}')
    w.settings(project={"sandbox": {"excludedCommands": ["bash *"]}})

    def findings(scope):
        found = json.loads(w.cordon("lint", "--json", "--as", scope, file).stdout)["findings"]
        assert all("draft.json" in each["source"] for each in found)
        return [each["code"] for each in found]

    assert findings("managed") == [] and findings("user") == ["wrong-scope"]
    file.write_text('{"sandbox": {"newRule": true}}')
    assert findings("managed") == ["cannot-load"]
    assert w.cordon("lint", "--as", "global", file).returncode == 125


@pytest.mark.parametrize("way", ["settings", "flag"])
def test_a_steps_file_is_granted_by_its_variable(w, way):
    if way == "settings":
        w.sandbox(filesystem={"allowWrite": ["$GITHUB_OUTPUT"]})
    flags = ["--allow", "write=${GITHUB_OUTPUT}"] * (way == "flag")
    for step in "12":
        env = {"GITHUB_OUTPUT": str(w.write(f"~/steps/out*{step}")),
               "GITHUB_ENV": str(w.write(f"~/steps/out-env{step}"))}
        w.ok('echo a=b >> "$GITHUB_OUTPUT"', *flags, env=env)
        w.refused('echo a=b >> "$GITHUB_ENV"', *flags, env=env, by="/out-env")
        assert (w.read(env["GITHUB_OUTPUT"]), w.read(env["GITHUB_ENV"])) == ("a=b\n", "")
    assert w.run("true", *flags).stderr == ""


@pytest.mark.parametrize("arguments, status, output", [
    (["step file", "a b", "-c"], 0, "a b\nend\n"),
    (["-e", "step file"], 1, "\n"),
    (["./tool"], 0, "2\n"),
    (["-lc", 'echo "$0 $1"; touch ~/out', "name", "it's"], 1, "name it's\n"),
    (["-ec", "touch ~/out; echo end"], 1, ""),
    (["-c", "-l", "-e", "echo $0; false; echo end", "name"], 1, "name\n"),
    (["-c", "--", "echo a"], 0, "a\n"),
    (["-ec"], 125, ""),
    (["-o", "pipefail", "-c", "echo a"], 125, ""),
    (["missing", "a"], 125, ""),
])
@pytest.mark.any_tier
def test_cordon_shell_is_called_as_a_shell_is(w, arguments, status, output):
    w.write("step file", 'echo "$1"\ntouch ~/out\necho end\n')
    w.write("tool", "#!/usr/bin/python3\nprint(1 + 1)\n", 0o755)
    result = w.execute([SHELL, *arguments])
    assert (result.returncode, result.stdout) == (status, output), result.stderr
    assert not w.exists("~/out")


@pytest.mark.any_tier
@pytest.mark.parametrize("agent", ["claude", "codex", "gemini", "cursor"])
def test_a_projects_hook_names_no_path_of_its_author(w, agent):
    assert w.query("hook", "install", agent, "--scope", "project", env={"PATH": WITH_CORDON})
    files = [path for path in w.project.rglob("*") if path.is_file()]
    assert files and not any(place in path.read_text() for path in files
                             for place in (str(CORDON.parent), str(w.home)))
    w.query("hook", "uninstall", agent, "--scope", "project")
    assert not any(path.is_file() for path in w.project.rglob("*"))


@pytest.mark.any_tier
def test_a_projects_hook_blocks_with_a_hint_where_cordon_is_missing(w):
    w.query("hook", "install", "claude", "--scope", "project")
    command = json.loads(w.read(".claude/settings.json"))["hooks"]["PreToolUse"][0]["hooks"][0]
    event = json.dumps({"hook_event_name": "PreToolUse", "tool_name": "Bash",
                        "tool_input": {"command": "ls"}, "cwd": str(w.project)})

    def call(**env):
        return w.execute(["sh", "-c", command["command"]], input=event, env=env)
    assert f"{CORDON} --caller claude" in call(PATH=WITH_CORDON).stdout
    assert call().returncode == 2 and "install cordon" in call().stderr
    assert "looks for cordon on PATH" in w.cordon("hook", "status", "claude").stdout
    # Where it is installed in a usual place, one that a command leaves on PATH is passed over.
    w.write("~/.local/bin/keep").with_name("cordon").symlink_to(CORDON)
    planted = w.write(".venv/bin/cordon", "#!/bin/sh\n", 0o755)
    assert f"{CORDON} --caller claude" in call(PATH=f"{planted.parent}:/bin").stdout


def test_the_recipe_for_a_strangers_pull_request_leaks_no_token(w, net):
    server = net.https()
    recipe = (SOURCE / "packaging/ci/pull-request.yml").read_text()
    step = "echo $$ > step\n" + textwrap.dedent(recipe.partition("run: |\n")[2])
    w.git_init()
    w.host("git config http.https://github.com/.extraheader 'AUTHORIZATION: basic SECRETheader00'; "
           "git remote add origin https://x-access-token:SECRETremote00@github.com/o/r")
    w.write(".git/modules/lib/HEAD", "ref: refs/heads/main\n")
    w.write(".git/modules/lib/config",
            "[http]\nextraheader = AUTHORIZATION: basic SECRETmodule00\n")
    w.write("~/runner/.credentials", "SECRETrunner")
    temp = w.write("/srv/runner/git-credentials.config", "SECRETincluded").parent
    env = {"GITHUB_TOKEN": "SECRETenv", "ODD_NAME": "SECRETodd", "CI": "true", "PATH": WITH_CORDON,
           "RUNNER_TEMP": str(temp), "GITHUB_WORKSPACE": str(w.project)}
    opened = {"sandbox": {"network": {"allowedDomains": ["*.example.test"]},
                          "filesystem": {"allowRead": ["~", str(temp)]}}}
    w.settings(project=opened, local=opened)
    w.write("look", f"""env; git config -l; git remote -v; cat /proc/$(cat step)/environ
        grep -rah 'SECRE[T]' . ~/runner {temp}; curl -s https://out.example.test
        git status -s >/dev/null && echo "tests ran in $CI" > result""")
    w.write("Makefile", "test:\n\t@sh look\n")
    bare = w.host("echo $$ > step; make test", env=env)
    assert all(f"SECRET{name}" in bare for name in
               ("header", "remote", "module", "runner", "included", "env", "odd"))
    w.path("result").unlink()
    before = server.connections
    tier = "" if w.tier == "full" else f" --isolation {w.tier}"
    result = w.execute(["bash", "-ec", step.replace("cordon run", f"cordon run{tier}")], env=env)
    assert result.returncode == 0 and w.read("result") == "tests ran in true\n", result.stderr
    assert "SECRET" not in result.stdout + result.stderr and server.connections == before
