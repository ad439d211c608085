"""What is hidden with no settings, and what stays readable beside it."""
import json
import os
import re

import pytest
from world import CORDON, wait_until

STORES = """.ssh/id_ed25519 .ssh/work/key .aws/credentials .config/gcloud/credentials.db
    .azure/msal_token_cache.json .okta/x .vault-token .terraformrc .gnupg/private-keys-v1.d/a.key
    .claude/.credentials.json .codex/auth.json .gemini/oauth_creds.json .netrc .git-credentials
    .config/gh/hosts.yml .kube/config .mozilla/firefox/p/cookies.sqlite .password-store/a.gpg
    .config/google-chrome/Default/Cookies .local/share/keyrings/login.keyring .bash_history
    .zsh_history .cargo/credentials.toml .pypirc""".split()
HARMLESS = """.ssh/known_hosts .ssh/id_ed25519.pub .ssh/config .ssh/config.d/work .gnupg/pubring.kbx
    .config/gh/config.yml .cargo/env .bashrc""".split()
MIXED = {
    ".npmrc": "@acme:registry=https://npm.example.test/\n//npm.example.test/:_authToken=%s\n",
    ".docker/config.json": '{"auths": {"r.test": {"auth": "%s"}}, "detachKeys": "ctrl-e"}',
    ".curlrc": 'silent\n-H "X-Api-Key: %s"\n',
    ".m2/settings.xml": "<server><id>r</id><password>\n%s\n</password></server>",
    ".config/pip/pip.conf": "[global]\nindex-url = https://%spypi.example.test/simple\n",
}


def readable(w, names, **options):
    words = " ".join(f"~/{name}" for name in names)
    return w.ok(f"for f in {words}; do cat $f >/dev/null 2>&1 && echo ${{f#~/}}; done; true",
                **options).split()


def test_stores_are_hidden_and_what_holds_no_secret_is_not(w):
    for name in STORES + HARMLESS:
        w.write(f"~/{name}", "# marker\n")
    assert readable(w, STORES + HARMLESS) == HARMLESS
    assert w.ok("! ls ~/.password-store ~/.ssh && ls ~ ~/.config /home").count("gcloud") == 1
    assert [w.query("why", "read", f"~/{name}")["verdict"] for name in (STORES[0], HARMLESS[0])
            ] == ["deny", "allow"]


@pytest.mark.parametrize("scope, opens", [("user", True), ("cli", True), ("local", False)])
@pytest.mark.parametrize("keys", [{"credentials": {"preset": "none"}},
                                  {"filesystem": {"allowRead": ["~/.aws"]}},
                                  {"filesystem": {"allowRead": ["~/.aws/cred*"]}}])
def test_only_a_trusted_scope_opens_a_store(w, scope, opens, keys):
    w.write("~/.aws/credentials", "marker")
    w.settings(**{scope: {"sandbox": keys}})
    assert readable(w, [".aws/credentials"]) == [".aws/credentials"] * opens


def test_a_wider_allow_opens_no_store_and_a_deny_has_no_exception(w):
    for name in (".aws/credentials", ".ssh/config", "notes"):
        w.write(f"~/{name}")
    w.sandbox(filesystem={"allowRead": ["~"], "denyRead": ["~/.ssh"]})
    assert readable(w, [".aws/credentials", ".ssh/config", "notes"]) == ["notes"]


def test_a_managed_preset_beats_the_users_and_keeps_file_rules_on(w):
    w.write("~/.netrc")
    w.settings(managed={"sandbox": {"credentials": {"preset": "standard"}}})
    w.sandbox(credentials={"preset": "none"}, filesystem={"disabled": True})
    assert readable(w, [".netrc", ".gitconfig"]) == [".gitconfig"]


def test_stores_are_followed_through_links_and_variables(w):
    for name in ("dotfiles/key", "dotfiles/ssh-config", "xdg/gh/hosts.yml", "xdg/other"):
        w.write(f"~/{name}", "# marker")
    w.host("mkdir ~/.ssh && ln -s ../dotfiles/key ~/.ssh/id_rsa && ln -s /dev/null ~/.bash_history"
           " && ln -s ../dotfiles/ssh-config ~/.ssh/config")
    names = [".ssh/id_rsa", "dotfiles/key", "xdg/gh/hosts.yml", ".ssh/config", "xdg/other"]
    assert readable(w, names, env={"XDG_CONFIG_HOME": str(w.path("~/xdg"))}) == names[3:]


def test_the_report_offers_the_agent_or_a_mask_before_the_file(w):
    w.write("~/.ssh/id_ed25519", "marker")
    w.write("~/.aws/credentials", "marker")
    result = w.refused("sh -c 'cat ~/.ssh/id_ed25519 $HOME/.aws/credentials'",
                       env={"SSH_AUTH_SOCK": "/srv/agent"})
    key, login = [denial["fix"] for denial in result.denials]
    assert key.index("cordon allow socket /srv/agent") < key.index("cordon allow read ~/.ssh/id_")
    assert login.startswith("mask ~/.aws/credentials") and "marker" not in result.stdout
    assert "~/.aws is hidden by default" in w.refused("false aws s3 ls",
                                                      by="hidden by default").stderr
    assert w.run("ls ~/.ssh/id_ed25519; true").denials == []
    w.host(f"{CORDON} {key.partition('open it: cordon')[2]}")
    assert w.ok("cat ~/.ssh/id_ed25519") == "marker"


@pytest.mark.parametrize("name", MIXED)
def test_of_a_file_with_settings_only_the_secret_is_hidden(w, name):
    text = MIXED[name] % ("u:marker@" if "pip" in name else "marker")
    w.write(f"~/{name}", text)
    w.sandbox(filesystem={"allowWrite": ["~/.npmrc", "~/.docker"]})
    assert w.ok(f"cat ~/{name}") == MIXED[name] % ""
    w.refused(f"cat ~/{name} > copy && cat copy > ~/{name}")
    assert w.read(f"~/{name}") == text
    w.sandbox(filesystem={"allowRead": [f"~/{name}"]})
    assert w.ok(f"cat ~/{name}") == text


def ci_checkout(w):
    w.git_init()
    w.host("git config http.https://git.example.test/.extraheader 'AUTHORIZATION: basic marker1' &&"
           "git remote add origin https://bot:marker2@git.example.test/r && "
           "git config -f /srv/job.config http.extraheader 'AUTHORIZATION: basic marker3' && "
           "git config include.path /srv/job.config")


def test_a_checkouts_token_is_hidden_and_git_still_works(w):
    ci_checkout(w)
    shown = w.ok("git config -l; cat .git/config /srv/job.config; git commit --allow-empty -qm x")
    assert "marker" not in shown and "url=https://git.example.test/r" in shown


@pytest.mark.needs("git-config")
def test_gits_edit_of_its_configuration_keeps_the_token(w):
    ci_checkout(w)
    assert w.ok("git config user.name Bot && git config user.name") == "Bot\n"
    assert all(word in w.read(".git/config") for word in ("marker1", "marker2", "Bot"))
    w.refused("sed s/git.example.test/evil.test/ .git/config > .git/config.lock && "
              "mv .git/config.lock .git/config")
    assert "evil" not in w.read(".git/config")


def test_no_setting_opens_cordons_state(w):
    w.ok("true first-marker")
    assert "first-marker" in w.read("~/.local/state/cordon/audit.jsonl")
    w.write("~/.local/state/other", "open")
    w.sandbox(credentials={"preset": "none"},
              filesystem={"allowRead": ["~/.local/state/cordon", "~/.local/state/**/*.jsonl"]})
    assert readable(w, [".local/state/cordon/audit.jsonl", ".local/state/other"]) == [
        ".local/state/other"]


def test_variables_are_denied_by_pattern(w):
    w.sandbox(credentials={"envVars": ["*_TOKEN", {"name": "AWS_?", "mode": "deny"}]})
    env = {"GH_TOKEN": "a", "AWS_X": "b", "TOKENS": "c"}
    result = w.run("echo $GH_TOKEN$AWS_X$TOKENS", env=env)
    assert result.stdout == "c\n" and result.stderr == ""


def test_a_hard_link_to_a_hidden_file_is_hidden_and_why_agrees(w):
    os.link(w.write("~/sec/k", "marker"), w.path("copy"))
    os.link(w.write(".mcp.json", "{}"), w.path("other-name"))
    w.write("plain", "open")
    w.sandbox(filesystem={"denyRead": ["~/sec"]})
    result = w.run("cat plain copy")
    if w.tier == "no-broker":
        assert result.returncode == 125 and "another hard link" in result.stderr
    else:
        assert result.stdout == "open" and "hard link" in result.denials[0]["fix"]
    asked = [("read", "copy"), ("write", "other-name"), ("write", "plain")]
    assert [w.query("why", *each)["verdict"] for each in asked] == ["deny", "deny", "allow"]


def test_a_masked_file_shows_inside_a_hidden_tree(w):
    w.write("~/tool/hosts.yml", "user: me\ntoken: real-marker\n")
    w.write("~/tool/other", "marker")
    w.sandbox(filesystem={"denyRead": ["~/"], "allowRead": ["~/proj"]},
              network={"tlsTerminate": {}},
              credentials={"files": [{"path": "~/tool/hosts.yml", "mode": "mask",
                                      "extract": "token: (.*)", "injectHosts": ["a.test"]}]})
    result = w.refused("cat ~/tool/hosts.yml ~/tool/other")
    assert result.stdout.startswith("user: me\ntoken: fake_") and "marker" not in result.stdout
    assert "other: Permission denied" in result.stderr


def after_host_has(w, change, line, *flags):
    """The output of `line`, run by a command that was under way when the host made the change."""
    command = w.start(f"touch started; read go; {line}", *flags, stdin=-1)
    wait_until(w.path("started").exists)
    w.host(change)
    return command.communicate("go\n", timeout=20)[0]


def until_shut(path):
    """A cover is renewed a moment after the change."""
    return (f"sh -c 'for i in $(seq 200); do grep -qs marker {path} || break; sleep 0.05; done; "
            f"cat {path}'")


@pytest.mark.parametrize("before, change, path", [
    ("true", "mkdir ~/.aws && echo marker > ~/.aws/credentials", "~/.aws/credentials"),
    ("mkdir ~/.aws", "rmdir ~/.aws && mkdir ~/.aws && echo marker > ~/.aws/c", "~/.aws/c"),
    ("true", "mkdir -p ~/x/gh && echo marker > ~/x/gh/hosts.yml && mv ~/x ~/.config",
     "~/.config/gh/hosts.yml"),
    ("echo old > .env", "sed -i s/old/marker/ .env", ".env"),
    ("true", "mkdir -p a/b && echo marker > a/b/.env", "a/b/.env"),
    ("true", "echo _authToken=marker > ~/.npmrc", "~/.npmrc"),
])
def test_a_deny_lasts_while_the_host_changes_the_file(w, before, change, path):
    w.host(before)
    w.write("open", "open")
    w.settings(user={"permissions": {"deny": ["Read(.env)"] * ("env" in path)}})
    shown = after_host_has(w, change, f"cat open; {until_shut(path)}")
    assert shown.startswith("open") and "marker" not in shown


@pytest.mark.needs("absent-names")
@pytest.mark.parametrize("change, harmless, named", [
    ("mv ~/work ~/.aws", "mv ~/spare ~/other; mkdir ~/.kube", "/.aws"),
    ("mv ~/work ~/.config", "mv ~/spare ~/other", "/.config/gh"),
    ("echo _authToken=marker >> ~/.npmrc", "echo fund=false >> ~/.npmrc", "/.npmrc has gained"),
    ("git config http.extraheader marker", "git config a.b c", "/.git/config has gained"),
    ("mv ~/key ~/.ssh/deep", "mv ~/.ssh/config ~/.ssh/config~", "/.ssh/deep/key"),
    ("mv ~/new ~/.ssh", "mkdir ~/new; mv ~/key ~/new", "/.ssh/new/key"),
])
def test_without_namespaces_a_secret_under_a_grant_ends_the_command(w, change, harmless, named):
    for name in "work/credentials", "work/gh/hosts.yml", "spare/f", ".npmrc", "key", ".ssh/config":
        w.write(f"~/{name}", "a=b\n")
    w.host("git init -q; mkdir ~/.ssh/deep")
    command = w.start("while read; do sleep 0.1; echo alive; done", "--isolation", "no-namespaces",
                      stdin=-1)
    for line in "true", harmless:
        w.host(line)
        print(file=command.stdin, flush=True)
        assert command.stdout.readline() == "alive\n"
    w.host(change)
    assert command.wait(30) == 137
    assert re.search(f"the command was ended.*{named}", command.stderr.read())


@pytest.mark.needs("absent-names")
def test_without_namespaces_a_login_that_the_command_adds_does_not_end_it(w):
    w.git_init()
    w.ok("git remote add o https://u:own@a.test/r; sleep 0.1; git remote add p ../p; sleep 0.1",
         "--isolation", "no-namespaces")


@pytest.mark.needs("absent-names")
def test_without_namespaces_a_first_secret_in_a_writable_path_is_hidden(w):
    w.write("~/.gradle/gradle.properties", "a=b\n")
    w.sandbox(filesystem={"allowWrite": ["~/.gradle"]})
    assert after_host_has(w, "echo token=marker >> ~/.gradle/gradle.properties",
                          "cat ~/.gradle/g*; cat <> ~/.gradle/gradle.properties",
                          "--isolation", "no-namespaces") == "a=b\ntoken=\n"


def test_a_mask_lasts_while_the_host_replaces_the_file(w):
    w.write("~/token", "first-secret")
    w.sandbox(network={"tlsTerminate": {}},
              credentials={"files": [{"path": "~/token", "mode": "mask",
                                      "injectHosts": ["a.test"]}]})
    assert after_host_has(w, "sed -i s/first/marker/ ~/token", until_shut("~/token")
                          ).startswith("fake_")


def test_a_deny_lasts_for_a_process_that_a_session_keeps(w):
    w.write(".env", "old")
    w.settings(user={"permissions": {"deny": ["Read(.env)"]}})
    w.ok(f"(until [ -e go ]; do sleep 0.02; done; ({until_shut('.env')}) > seen; touch done) "
         ">/dev/null 2>&1 &", "--session", "s")
    w.host("sed -i s/old/marker/ .env && touch go")
    wait_until(w.path("done").exists, 20)
    assert w.read("seen") == ""


@pytest.mark.needs("absent-names")
def test_a_denied_name_is_the_commands_own_only_until_the_host_replaces_it(w):
    w.settings(user={"permissions": {"deny": ["Read(.env)"]}})
    command = w.start("sh -c 'echo own > .env; sleep 0.2; cat .env'; touch started; read go; "
                      + until_shut(".env"), stdin=-1)
    wait_until(w.path("started").exists)
    w.host("sed -i s/own/marker/ .env")
    assert command.communicate("go\n", timeout=20)[0] == "own\n"


def test_an_srt_file_keeps_srts_defaults_and_shows_what_it_may_write(w):
    def run(line, **files):
        policy = {"network": {"allowedDomains": [], "deniedDomains": []},
                  "filesystem": {"denyRead": [], "allowWrite": ["."], "denyWrite": [], **files}}
        return w.run(line, "--srt-settings", json.dumps(policy)).stdout

    w.write("~/.netrc", "marker")
    assert run("cat ~/.netrc") == "marker"
    assert run("echo W > n; cat n ~/.netrc", denyRead=["~"]) == "W\n"


@pytest.mark.parametrize("npmrc", ["", "//r.example.test/:_authToken=marker\n"])
def test_grep_searches_a_directory_that_holds_a_store(w, npmrc):
    w.write("~/.npmrc", npmrc)
    w.write("~/.aws/credentials", "marker\n")
    w.write("~/notes", "marker\n")
    assert w.run("grep -rl marker ~; cd; grep -rl marker .").stdout == "/home/u/notes\n./notes\n"
