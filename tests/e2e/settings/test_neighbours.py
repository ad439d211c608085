"""A rule holds beside the place and the spelling that it was written for."""
import pytest


def found(w, names, **options):
    """Those that show the marker, in a line whose text does not name them."""
    line = 'grep -ls marker $NAMES; true'
    env = {"NAMES": " ".join(str(w.path(name)) for name in names)}
    shown = w.ok(line, env=env, **options).split()
    return [name for name in names if str(w.path(name)) in shown]


@pytest.mark.parametrize("place", [".claude/worktrees/a", "~/a"])
def test_a_worktrees_denies_hide_the_main_checkouts_files(w, place):
    w.settings(project={"permissions": {"deny": ["Read(.env)", "Read(.claude/worktrees/**)"]}})
    w.host("git init -q && git add . && git commit -qm first && "
           f"git worktree add -q {w.path(place)}")
    w.settings(local={"permissions": {"deny": ["Read(/keys/**)"]}})
    names = [".env", "api/.env", "keys/a", f"{place}/.env", "notes", f"{place}/notes"]
    for name in names:
        w.write(name, "marker")
    assert found(w, names, cwd=w.path(place)) == names[-2:]
    w.ok("git add notes && git commit -qm second", cwd=w.path(place))


@pytest.mark.any_tier
def test_a_subdirectory_keeps_the_repositorys_switches_that_restrict(w):
    w.git_init()
    api = w.write("api/main.c").parent

    def retried():
        return w.query("explain", "--unsandboxed", "make", cwd=api)["placement"]

    assert retried() == "host"
    w.settings(project={"sandbox": {"allowUnsandboxedCommands": False}})
    assert retried() == "sandbox"
    w.sandbox(autoAllowBashIfSandboxed=False)
    w.settings(project={"sandbox": {"autoAllowBashIfSandboxed": True}})
    assert w.query("explain", "make", cwd=api)["permission"] == "ask"


def test_a_login_in_a_worktrees_own_configuration_is_hidden(w):
    w.git_init()
    w.host("git config extensions.worktreeConfig true && git worktree add -q ../a && "
           "git config --worktree http.extraHeader 'Authorization: marker' && "
           "git config --worktree user.name Main && "
           "git -C ../a config --worktree http.extraHeader 'Authorization: marker'")
    assert found(w, [".git/config.worktree", ".git/worktrees/a/config.worktree"]) == []
    assert w.ok("git config user.name") == "Main\n"


def test_a_deny_may_start_with_the_projects_variable_or_have_backslashes(w):
    w.settings(project={"permissions": {"deny": [
        "Read($CLAUDE_PROJECT_DIR/a/**)", "Read(${PWD}/b/key)", r"Read(c\.env)", r"Read(d\**)"]}})
    names = ["a/key", "b/key", "c/.env", "d/key", "c/notes"]
    for name in names:
        w.write(name, "marker")
    assert found(w, names) == names[-1:]


def test_each_alternative_of_an_extract_pattern_is_masked(w):
    w.write("~/login", "user=me token=marker-1 password=marker-2")
    w.sandbox(network={"tlsTerminate": {}}, credentials={"files": [
        {"path": "~/login", "mode": "mask", "extract": r"token=(\S+)|password=(\S+)"}]})
    shown = w.ok("cat ~/login")
    assert shown.startswith("user=me") and shown.count("=fake_") == 2


@pytest.mark.any_tier
@pytest.mark.parametrize("section, key", [("network", "tlsTerminate"), ("credentials", "sigv4")])
def test_an_unknown_key_inside_a_managed_object_stops_the_run(w, section, key):
    sandbox, name = {section: {key: {"newRule": True}}}, f"{section}.{key}.newRule"
    w.settings(managed={"sandbox": sandbox})
    result = w.run("true")
    assert result.returncode == 125 and name in result.stderr
    w.settings(managed={"sandbox": sandbox, "cordon": {"ignoreKeys": [name]}})
    result = w.run("true")
    assert result.returncode == 0 and "newRule" not in result.stderr


def test_a_submodule_keeps_its_superprojects_denies(w):
    w.git_init()
    w.host("git clone -q . ../lib && "
           "git -c protocol.file.allow=always submodule -q add ~/lib a/lib")
    w.settings(project={"permissions": {"deny": ["Read(/key)"]}},
               local={"permissions": {"deny": ["Read(.env)"]}})
    names = ["key", ".env", "a/lib/.env", "a/lib/key"]
    for name in names:
        w.write(name, "marker")
    assert found(w, names, cwd=w.path("a/lib")) == names[-1:]


@pytest.mark.any_tier
def test_a_managed_link_that_leads_nowhere_stops_the_run(w):
    w.write("/srv/policy.json", "{}")
    w.settings_files["managed"].parent.mkdir()
    w.settings_files["managed"].symlink_to("/srv/policy.json")
    w.ok("true")
    w.path("/srv/policy.json").unlink()
    result = w.run("true")
    assert result.returncode == 125 and "leads nowhere" in result.stderr


def test_the_stores_of_kindred_tools_are_hidden(w):
    names = ["~/.cargo/config", "~/.config/age/keys.txt", "~/.zen/p/logins.json", "~/.ash_history",
             "~/.local/share/opencode/mcp-auth.json", "~/.docker/key.pem", "~/.docker/ca.pem"]
    for name in names:
        w.write(name, "token = 'marker'")
    assert found(w, names) == names[-1:]


@pytest.mark.any_tier
def test_no_mask_is_proposed_for_a_directory(w):
    w.write("~/.kube/config")
    assert "mask ~/.kube/config in" in w.run("cat ~/.kube/config").stderr
    assert "mask the file of secrets under ~/.kube in" in w.run("ls ~/.kube").stderr
