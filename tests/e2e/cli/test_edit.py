"""`cordon allow`, `deny` and `mode`: one change, in force at once, and nothing else touched."""
import contextlib
import json
import os
import random

import pytest
from world import CORDON

pytestmark = pytest.mark.any_tier

LOCAL = ".claude/settings.local.json"
USER = "~/.claude/settings.json"


def verdict(w, *question):
    return w.query("why", *question)["verdict"]


def paste(w, fix):
    """Runs a printed fix as a person would."""
    assert fix.startswith("cordon allow ")
    return w.host(fix, env={"PATH": f"{CORDON.parent}:/usr/bin:/bin"})


@pytest.mark.parametrize("operation, target, neighbour", [
    ("write", "/home/u/notes.txt", "/home/u/other.txt"),
    ("write", "/home/u/.cache/tool/v1/x", "/home/u/.cache/other/x"),
    ("write", "/srv/it's $(a) b", "/srv/it's"),
    ("write", "/srv/*", "/srv/a"),
    ("write", "/srv/a\\b/[id]/c\\d", "/srv/a\\b/i/c\\d"),
    ("read", "/home/u/private/a", "/home/u/private/b"),
    ("connect", "files.example.test:443", "other.example.test:443"),
    ("connect", "db.example.test:5432", "db.example.test:22"),
    ("connect", "[2001:db8::7]:443", "[2001:db8::8]:443"),
    ("connect", "localhost:3000", "localhost:3001"),
    ("connect", "/srv/a.sock", "/srv/b.sock"),
])
def test_printed_fix_lifts_just_that_in_an_untrusted_project(w, operation, target, neighbour):
    w.git_init()
    w.sandbox(filesystem={"denyRead": ["~/private"]})
    before = w.query("why", operation, target)
    assert before["verdict"] != "allow"
    paste(w, before["fix"])
    assert verdict(w, operation, target) == "allow"
    assert verdict(w, operation, neighbour) != "allow"


def test_printed_rule_approves_just_that_line(w):
    w.sandbox(autoAllowBashIfSandboxed=False)
    shown = w.cordon("explain", "make test").stdout
    paste(w, shown[shown.index("cordon allow rule"):])
    assert w.query("explain", "make test")["permission"] == "allow"
    assert w.query("explain", "cmake test")["permission"] == "ask"


def test_change_survives_git_add(w):
    w.git_init()
    w.query("allow", "write", "/srv/out")
    w.host("git add -A")
    assert verdict(w, "write", "/srv/out/a") == "allow"


def test_tracked_local_file_sends_the_change_to_the_user_file(w):
    w.git_init()
    w.write(LOCAL, "{}")
    w.host("git add -A")
    assert w.query("allow", "write", "/srv/out")["scope"] == "user"
    assert w.read(LOCAL) == "{}"
    assert verdict(w, "write", "/srv/out/a") == "allow"


def test_admin_lock_sends_the_change_to_the_user_file(w):
    w.settings(managed={"sandbox": {"allowUnsandboxedCommands": False}})
    assert w.query("allow", "domain", "a.test")["scope"] == "user"
    assert not w.exists(".claude")


@pytest.mark.parametrize("managed, change, cause", [
    ({"network": {"allowManagedDomainsOnly": True}}, "allow domain a.test",
     "allowManagedDomainsOnly"),
    ({"network": {"deniedDomains": ["*.a.test"]}}, "allow domain x.a.test", "deniedDomains"),
    ({"filesystem": {"denyRead": ["/srv"], "allowManagedReadPathsOnly": True}},
     "allow read /srv/a", "allowManagedReadPathsOnly"),
    ({"filesystem": {"denyWrite": ["/srv"]}}, "allow write /srv/a", "denyWrite"),
    ({"allowUnsandboxedCommands": False}, "mode strict off", "allowUnsandboxedCommands"),
    ({"autoAllowBashIfSandboxed": False}, "mode auto-allow", "autoAllowBashIfSandboxed"),
    ({}, "allow write .mcp.json", "protected path"),
    ({}, "allow domain https://a.test/x", "https://a.test/x"),
    ({}, "allow --scope project write /srv/a", "not trusted"),
    ({}, "allow rule Make", "no use of it"),
    ({}, "deny command git push", "in quotes"),
    ({}, "allow everything now", "usage"),
])
def test_change_that_would_not_work_is_refused_with_its_cause(w, managed, change, cause):
    w.settings(managed={"sandbox": managed})
    result = w.cordon(*change.split())
    assert result.returncode == 125 and cause in result.stderr
    assert not w.exists(".claude") and not w.exists("~/.claude")


def test_comments_and_layout_are_kept(w):
    before = ('// mine\n{\n\t"model": 1.50,\n\t"sandbox": {\n\t\t"network": {\n'
              '\t\t\t"allowedDomains": [\n\t\t\t\t"a.test" // why, a\n\t\t\t],\n\t\t},\n\t},\n}\n')
    w.write(LOCAL, before, mode=0o600)
    w.query("allow", "domain", "b.test")
    assert w.read(LOCAL) == before.replace('" // why, a', '", // why, a\n\t\t\t\t"b.test"')
    assert w.path(LOCAL).stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_encoding_and_line_ends_are_kept(w, encoding):
    w.write(LOCAL, '{\r\n  "note": "é😀"\r\n}\r\n'.encode(encoding))
    w.query("mode", "regular")
    after = ('{\r\n  "note": "é😀",\r\n  "sandbox": {\r\n    "autoAllowBashIfSandboxed": false\r\n'
             '  }\r\n}\r\n')
    assert w.path(LOCAL).read_bytes() == after.encode(encoding)


def test_any_layout_gains_exactly_the_one_item(w):
    rng = random.Random(1)
    for _ in range(60):
        network = rng.choice([None, {}, {"allowedDomains": None}, {"allowedDomains": []},
                              {"allowedDomains": ["a.test"], "deniedDomains": []}])
        content = {"x": rng.choice(["}", '"]', [{}], 1]), "sandbox": {"network": network}, "y": 0}
        w.write(LOCAL, json.dumps(content, indent=rng.choice([None, 0, 2, 4, "\t"])))
        w.query("allow", "domain", "b.test")
        network = content["sandbox"]["network"] = dict(network or {})
        network["allowedDomains"] = [*(network.get("allowedDomains") or []), "b.test"]
        assert json.loads(w.read(LOCAL)) == content


def test_repeating_a_change_writes_nothing(w):
    assert w.query("allow", "command", "docker *")["changed"]
    before = w.read(LOCAL)
    assert not w.query("allow", "command", "docker *")["changed"]
    assert w.read(LOCAL) == before


def test_changes_made_at_once_all_survive(w):
    names = [f"h{i}.test" for i in range(20)]
    for process in [w.spawn([CORDON, "allow", "domain", name]) for name in names]:
        assert process.wait() == 0
    saved = json.loads(w.read(LOCAL))["sandbox"]["network"]["allowedDomains"]
    assert sorted(saved) == sorted(names)
    assert os.listdir(w.path(".claude")) == ["settings.local.json"]


def test_broken_file_is_left_alone(w):
    w.write(LOCAL, '{"sandbox": ')
    assert w.cordon("allow", "domain", "a.test").returncode == 125
    assert w.read(LOCAL) == '{"sandbox": '


def test_users_link_is_followed_and_a_projects_is_not(w):
    dotfile, other = w.write("~/dotfiles/claude.json", "{}"), w.write("~/other.json", "{}")
    for link, target in [(USER, dotfile), (LOCAL, other)]:
        w.path(link).parent.mkdir()
        w.path(link).symlink_to(target)
    w.query("allow", "domain", "a.test")
    assert w.path(USER).is_symlink() and "a.test" in dotfile.read_text()
    assert other.read_text() == "{}"


def test_mode_switches_both_ways(w):
    w.sandbox(allowUnsandboxedCommands=False)
    w.query("mode", "regular")
    assert w.query("mode") == {"mode": "regular", "strict": True}
    w.query("mode", "auto-allow")
    assert w.query("mode", "strict", "off")["scope"] == "user"
    assert w.query("mode") == {"mode": "auto-allow", "strict": False}


@pytest.mark.parametrize("existing", [False, True])
def test_no_change_can_be_made_from_inside(w, existing):
    w.settings(cli={"sandbox": {"filesystem": {"allowWrite": ["~"]}}})
    w.env["GH_TOKEN"] = "something for init to propose"
    if existing:
        w.settings(local={}, project={}, user={})
    elif "absent-names" in w.lost:
        pytest.skip("this tier finds a new settings file only afterwards")
    changes = ["allow write /srv", "allow domain a.test --scope user", "mode regular", "trust",
               "allow command 'sh *'", "deny read /srv", "init --yes"]
    before = w.query("status")
    for change in changes:
        assert "from inside the sandbox" in w.ok(f"! {CORDON} {change} 2>&1"), change
    assert w.query("status") == before
    assert not w.exists("~/.local/state/cordon/trust")
    w.ok(f"{CORDON} status")


@pytest.mark.parametrize("kind, values, operation, targets, neighbour", [
    ("write", ["a", "b/*"], "write", ["a", "b/*/c"], "b/c"),
    ("read", ["~/a", "/srv/b"], "read", ["~/a/x", "/srv/b"], "~/b"),
    ("domain", ["a.test", "*.b.test"], "connect", ["a.test:443", "x.b.test:80"], "c.test:443"),
    ("env", ["ONE", "TWO_*"], "env", ["ONE", "TWO_B"], "THREE")])
def test_deny_closes_each_value_and_remove_gives_the_file_back(w, kind, values, operation, targets,
                                                               neighbour):
    w.sandbox(network={"allowedDomains": ["*.test"]})
    before = '// mine\n{\n  "model": "x"\n}\n'
    w.write(LOCAL, before)
    assert len(w.query("deny", kind, *values)["changes"]) == 2
    assert [verdict(w, operation, name) for name in [*targets, neighbour]] \
        == ["deny", "deny", "allow"]
    w.query("deny", "--remove", kind, *values)
    assert w.read(LOCAL) == before


def test_deny_of_a_command_or_a_url(w):
    w.sandbox(network={"allowedDomains": ["a.test"]})
    w.query("deny", "command", "wget *")
    w.query("deny", "url", "https://a.test/admin")
    assert [w.query("explain", line)["permission"] for line in ("wget x", "ls")] \
        == ["deny", "allow"]
    assert [verdict(w, "GET", f"https://a.test/{path}") for path in ("admin/x", "x")] \
        == ["deny", "allow"]
    w.query("deny", "--remove", "url", "https://a.test/admin")
    assert verdict(w, "GET", "https://a.test/admin/x") == "allow"


def test_remove_finds_an_entry_in_any_spelling_and_file(w):
    w.settings(user={"sandbox": {"filesystem": {"allowWrite": ["/home/u/out/", "/srv/kept"],
                                                "allow": [{"path": ["~/out", "~/kept"]}]},
                                 "network": {"allowedDomains": ["A.test", "b.test"]}}},
               local={"permissions": {"allow": ["Edit(~/out)", "WebFetch(domain:a.test)"]}})
    w.query("allow", "--read-only", "domain", "c.test")
    w.query("allow", "--remove", "write", "../out")
    w.query("allow", "--remove", "domain", "a.test", "c.test")
    assert [verdict(w, "write", name) for name in ("~/out/x", "~/kept/x", "/srv/kept/x")] \
        == ["deny", "allow", "allow"]
    assert [verdict(w, "connect", f"{name}.test:443") for name in "abc"] == ["ask", "allow", "ask"]


@pytest.mark.parametrize("change, cause", [
    ("allow --remove write /srv/mine /srv/absent", "/srv/absent"),
    ("allow --remove write /srv/mine /srv/admin", "managed-settings.json"),
    ("allow --remove --scope local write /srv/mine", "/srv/mine"),
    ("allow write /srv/new .mcp.json", "protected"),
    ("allow rule Bash(ls) Make", "no use of it")])
def test_one_bad_value_of_several_changes_nothing(w, change, cause):
    w.settings(managed={"sandbox": {"filesystem": {"allowWrite": ["/srv/admin"]}}})
    w.sandbox(filesystem={"allowWrite": ["/srv/mine"]})
    before = w.read(USER)
    result = w.cordon(*change.split())
    assert result.returncode == 125 and cause in result.stderr
    assert w.read(USER) == before and not w.exists(".claude")


@pytest.mark.parametrize("linked", [False, True])
def test_owner_attributes_and_other_names_are_kept(w, linked):
    path = w.write(USER, '{"model": "a long name, so that the file can shrink"}', mode=0o640)
    with contextlib.suppress(OSError):  # the tmpfs of older kernels takes none
        os.setxattr(path, "user.note", b"mine")
    if linked:
        os.link(path, w.path("~/second"))
    with contextlib.suppress(OSError):
        os.chown(path, 1234, 1235)

    def facts():
        st = path.stat()
        return st.st_uid, st.st_gid, st.st_mode, st.st_nlink, os.listxattr(path)
    before = facts()
    for flags in [], ["--remove"]:
        w.query("allow", *flags, "--scope", "user", "domain", "a.test")
        assert facts() == before and ("sandbox" in json.loads(w.read(USER))) != bool(flags)


def test_path_that_would_stop_every_run_is_refused(w):
    paths = [w.path(f"/srv/d{i}") for i in range(803)]
    for path in paths:
        path.mkdir()
    w.sandbox(filesystem={"allowWrite": [str(path) for path in paths[:795]]})
    results = [w.cordon("allow", "write", path) for path in paths[795:]]
    assert results[0].returncode == 0 and "limit of 800" in results[-1].stderr
    w.ok(":")
    assert w.cordon("lint").returncode == 0
    w.sandbox(filesystem={"allowWrite": [str(path) for path in paths]})
    assert "limit of 800" in w.cordon("lint").stdout


@pytest.mark.parametrize("verb", ["allow", "deny"])
def test_a_command_given_as_a_rule_is_shown_as_one(w, verb):
    result = w.cordon(verb, "rule", "make *")
    assert result.returncode != 0 and f"cordon {verb} rule 'Bash(make *)'" in result.stderr
    w.query(verb, "rule", "Bash(make *)")
