"""Settings files as people save them, and as they get them wrong."""
import json
import os
import time

import pytest

pytestmark = pytest.mark.any_tier

USER = "~/.claude/settings.json"
PLAIN = '{\n  "sandbox": {\n    "filesystem": {"denyRead": ["~/privé😀", "/srv/a//b"]}\n  }\n}\n'
SRT = {"network": {"allowedDomains": [], "deniedDomains": []},
       "filesystem": {"denyRead": ["~/private"], "allowWrite": [], "denyWrite": []}}


def verdict(w, *question):
    return w.query("why", *question)["verdict"]


def failure(w, *flags):
    result = w.cordon("why", *flags, "read", "/etc/hosts")
    assert (result.returncode, result.stdout) == (125, "")
    return result.stderr


def warnings(w):
    result = w.cordon("why", "read", "/etc/hosts")
    assert result.returncode == 0, result.stderr
    return result.stderr


@pytest.mark.parametrize("content", [
    *(PLAIN.encode(name) for name in ("utf-8", "utf-8-sig", "utf-16")),
    ("\ufeff" + PLAIN).encode("utf-16-be"),
    PLAIN.replace("\n", "\r\n"),
    PLAIN.replace("\n", " // it's a \"note\" /*\r"),
    PLAIN.replace(": ", ": /* a, ] // */ "),
    PLAIN.replace('"]}', '", /* last */ ],},'),
    PLAIN.replace("{\n", '{"//": 1, "//": 2, "hooks": {"a": 1e3, "a": 99999999999999999999},', 1),
    json.dumps(json.loads(PLAIN)),
], ids=range(10))
def test_every_spelling_reads_as_meant(w, content):
    w.write(USER, content)
    assert verdict(w, "read", "~/privé😀/k") == "deny"
    assert verdict(w, "read", "/srv/a/b") == "deny"
    assert verdict(w, "read", "/srv/a/c") == "allow"


@pytest.mark.parametrize("content, place, cause", [
    ('{\n  "sandbox": {}\n', "3:1", "'}' expected"),
    ('{\n  "a": 1\n  "b": 2\n}', "3:3", "'}' expected"),
    ('{\r\n  "é😀": tru\r\n}', "2:9", "invalid token"),
    ('{\n  "é😀": tru\n}'.encode("utf-16"), "2:9", "invalid token"),
    ("{\n  'a': 1}", "2:3", "double quotes"),
    ("{\n  “a”: 1}", "2:3", "double quotes"),
    ('{\n  # note\n}', "2:3", "//"),
    ('{"a": [1,,]}', "1:10", "unexpected token"),
    ('{"a": [,]}', "1:8", "unexpected token"),
    ('{"a": "C:\\Users"}', "1:7", "invalid escape"),
    ('{"a": "x\n"}', "1:7", "newline"),
    ('{} {}', "1:4", "end of file expected"),
    ('\n /* open', "2:2", "never closed"),
    ('```json\n{}\n```', "1:1", "Markdown fence"),
    ('[]', "1:1", "expected a JSON object"),
    (b'{"a": "caf\xe9"}', "1:11", "UTF-8"),
    ('{"a": 1}'.encode("utf-16-le"), "1:2", "UTF-8"),
    ('{\n"\ud800": 1}'.encode("utf-16", "surrogatepass"), "2:2", "not valid UTF-16"),
    (b'{"a": 1\0}', "1:8", "NUL"),
    ('{"sandbox": {},\n "sandbox": {}}', "2:2", "duplicate"),
    ('{"permissions": {"deny": [],\n "deny": []}}', "2:2", "duplicate"),
])
def test_broken_file_is_named_with_line_and_column(w, content, place, cause):
    w.write(USER, content)
    message = failure(w)
    assert f"/home/u/.claude/settings.json:{place}: " in message and cause in message


@pytest.mark.parametrize("scope", ["managed", "local", "project", "user"])
def test_broken_file_of_any_scope_stops_everything(w, scope):
    w.write(w.settings_files[scope], "{")
    assert f"{w.settings_files[scope]}:1:2" in failure(w)


@pytest.mark.parametrize("content", ["", "\ufeff// nothing yet\n"])
def test_empty_file_is_fine_unless_it_is_named_or_managed(w, content):
    path = w.write(USER, content)
    managed = w.write("/srv/managed", content)
    assert warnings(w) == ""
    assert "the file is empty" in failure(w, "--settings", path)
    w.host(f"mkdir /etc/claude-code; ln -s {managed} {w.settings_files['managed']}")
    assert "managed-settings.json: the file is empty" in failure(w)


DENY = json.dumps({"permissions": {"deny": ["Read(//srv/k)"]}})


@pytest.mark.parametrize("first, pause", [(0, 0.7), (20, 0.1)])
def test_run_waits_for_a_file_that_is_being_written(w, first, pause):
    w.write("/srv/k", "secret")
    with w.write(USER).open("w") as file:
        file.write(DENY[:first])
        file.flush()
        run = w.start("sh -c 'cat /srv/k'")
        time.sleep(pause)
        file.write(DENY[first:])
    assert (run.communicate()[0], run.returncode) == ("", 1)


def test_no_answer_is_without_the_rules_of_a_file_that_is_rewritten(w):
    w.write("~/rules", DENY)
    w.write(USER, DENY)
    w.spawn(["bash", "-c", f"for i in {{1..500}}; do (sleep 0.01; cat ~/rules) > {USER}; "
             f"sleep 0.01; : > {USER}; sleep 0.01; cat ~/rules >> {USER}; sleep 0.01; done"])
    assert {verdict(w, "read", "/srv/k") for _ in range(40)} == {"deny"}


@pytest.mark.parametrize("rule", [
    " Bash(touch *) ", "Bash(touch\xa0*)", "bash(touch *)", "Bash (touch *)", "Bsah(touch *)",
    "\u200bBash(tou\u200bch *)\ufeff", 'Bash("touch *")', "Bash(rm:*, touch:*)",
    "Bash({rm,touch} *)"])
def test_denied_command_is_read_as_meant_and_an_allowed_one_is_not(w, rule):
    w.settings(user={"permissions": {"deny": [rule]}})
    assert w.run("touch a").returncode == 126 and not w.exists("a")
    w.ok("mkdir a")
    w.settings(user={"permissions": {"allow": [rule]}})
    assert w.query("explain", "--unsandboxed", "touch a")["permission"] == "ask"


@pytest.mark.parametrize("settings", [
    *({"permissions": {"deny": [rule]}} for rule in (
        "Read(**/*.{pem,key})", "Read({a,b}.{p{e,x}m, key})", "Read(a.pem, b.key)", 'Read("?.*")',
        "Read('a.pem'|“b.key”)", "Read(?.:*)", "read(?.*)", "Read(\u200b?.*)", "Read(path: ?.*)",
        "Read(" + "{,x}" * 20 + "?.*)", "Read(*.+(pem|key))", "Read(@(a.pem|b.?(x)key))",
        "Read(a.pem *.key)", "Read(file:///home/u/proj/a%2Epem, file://b.key)")),
    {"sandbox": {"filesystem": {"denyRead": ["~/proj/a.pem ~/proj/b.key"]}}},
    {"sandbox": {"filesystem": {"denyRead": ["*.{pem,key}"]}}},
    {"sandbox": {"filesystem": {"deny": ["a.pem, b.key"]}}}], ids=range(17))
def test_denied_path_is_read_as_meant(w, settings):
    for name in ("a.pem", "b.key", "open"):
        w.write(name, name)
    w.settings(project=settings)
    assert w.refused("sh -c 'cat a.pem b.key open'").stdout == "open"


def test_denied_path_also_keeps_its_plain_meaning_and_a_grant_has_no_other(w):
    w.settings(user={"permissions": {"deny": ["Read(a, {b,c})"], "allow": ["Edit(//srv/{a,b})"]}})
    assert verdict(w, "read", "a, {b,c}") == verdict(w, "write", "/srv/a") == "deny"


def test_denied_name_with_blanks_or_brackets_has_one_meaning(w):
    names = ["Screen Shot 1.png", "App Support/a.db", "app/(auth)/[id]", "a (1).pdf", "keys/.a"]
    w.settings(user={"permissions": {"deny": [
        f"Read({rule})" for rule in ("Screen Shot *.png", *names[1:4], "keys/.*")]}})
    assert {verdict(w, "read", name) for name in names} == {"deny"}
    assert verdict(w, "read", "1.png") == "allow"
    assert warnings(w) == "" and "odd-" not in w.cordon("lint", "--json").stdout


@pytest.mark.parametrize("rule, cause", [
    ("~/.ssh/**", "as in Read(.env)"), ("Read(a), Read(b)", "several rules"),
    (r"Read(.*\.env)", "regular expressions"), ("Edit(^secrets/.*)", "regular expressions"),
    ("Read(keys/!(*.pub))", "extended globs")])
def test_deny_that_is_no_rule_is_named(w, rule, cause):
    w.settings(user={"permissions": {"deny": [rule]}})
    assert cause in warnings(w)


def test_key_with_dots_is_shown_nested(w):
    w.settings(user={"sandbox.filesystem.denyRead": []})
    assert 'nest it, as {"sandbox": {"filesystem": {"denyRead": ...}}}' in warnings(w)


@pytest.mark.parametrize("listed", ["sandbox.network.newRule", "network.newRule"])
def test_unknown_managed_key_stops_the_run_unless_the_administrator_lists_it(w, listed):
    ignoring = {"cordon": {"ignoreKeys": [listed]}}
    w.settings(managed={"sandbox": {"_note": "", "network": {"newRule": []}}, "other": 1},
               user=ignoring)
    result = w.run("touch made")
    assert (result.returncode, w.exists("made")) == (125, False)
    assert "sandbox.network.newRule" in result.stderr and "cordon.ignoreKeys" in result.stderr
    w.write("/etc/claude-code/managed-settings.d/later.json", json.dumps(ignoring))
    assert w.run("touch made").stderr == "" and w.exists("made")


def test_named_file_must_exist(w):
    assert "/home/u/proj/typo.json: No such file" in failure(w, "--settings", "typo.json")


@pytest.mark.parametrize("make, cause", [(os.mkdir, "directory"), (os.mkfifo, "regular file")])
def test_other_things_in_a_files_place_are_refused_at_once(w, make, cause):
    w.path(".claude").mkdir()
    make(w.settings_files["project"])
    assert cause in failure(w)


def test_dangling_link_is_reported(w):
    w.path("~/.claude").mkdir()
    w.path(USER).symlink_to("gone")
    assert "leads nowhere" in warnings(w)


@pytest.mark.parametrize("content, meant", [
    ({"sandbox": {"filesystem": {"denyReads": []}}}, "sandbox.filesystem.denyRead"),
    ({"sandbox": {"network": {"allowed_domains": []}}}, "sandbox.network.allowedDomains"),
    ({"sandbox": {"denyRead": []}}, "sandbox.filesystem.denyRead"),
    ({"sandbox": {"fileSystem": {}}}, "sandbox.filesystem"),
    ({"permissions": {"denied": []}}, "permissions.deny"),
    ({"permissions": {"blocklist": []}}, "permissions.deny"),
    ({"permissions\u200b": {}}, "permissions"),
    ({"disallowedTools": []}, "permissions.deny"),
    ({"sandbx": {}}, "sandbox"),
    ({"permission": {}}, "permissions"),
    ({"filesystem": {}}, "sandbox.filesystem"),
])
def test_unknown_key_is_answered_with_the_nearest(w, content, meant):
    w.settings(user=content)
    assert f"did you mean {meant}?" in warnings(w)


def test_other_programs_keys_and_notes_are_left_alone(w):
    w.settings(user={"model": "x", "env": {"deny": "1"}, "hooks": {}, "$schema": "",
                     "sandbox": {"_note": "", "network": {"httpProxyPort": None}}})
    assert warnings(w) == ""


@pytest.mark.parametrize("sandbox, question, expected", [
    ({"filesystem": {"denyRead": "/srv"}}, "read /srv/a", "deny"),
    ({"filesystem": {"allowWrite": "/srv"}}, "write /srv/a", "deny"),
    ({"filesystem": {"allowWrite": [7, "/srv"]}}, "write /srv/a", "allow"),
    ({"filesystem": {"denyRead": [7], "allowWrite": ["/srv"]}}, "write /srv/a", "deny"),
    ({"filesystem": {"disabled": "yes"}}, "write /srv/a", "deny"),
    ({"network": {"strictAllowlist": 0}}, "connect a.test", "deny"),
    ({"network": {"deniedDomains": [""], "allowedDomains": ["a.test"]}}, "connect a.test", "ask"),
    ({"network": {"allowedDomains": ["https://a.test"]}}, "connect a.test", "ask"),
    ({"credentials": {"envVars": [{"name": "TOK", "mode": "hide"}]}}, "env TOK", "deny"),
    ({"credentials": {"files": [{"path": "/srv/k"}]}}, "read /srv/k", "deny"),
])
def test_mistyped_value_is_reported_and_read_strictly(w, sandbox, question, expected):
    w.sandbox(**sandbox)
    assert verdict(w, *question.split()) == expected
    assert "~/.claude/settings.json (sandbox." in warnings(w)


@pytest.mark.parametrize("path, advice", [
    ("$HOME/.ssh", "not expanded"), ("~/${USER}", "not expanded"), ("~u/.ssh", "only ~/"),
    (" ~/.ssh", "blank"), ("~\\.ssh", "write /"), ("~/prive\u0301", "accents"),
])
def test_path_that_another_system_would_understand_is_not_lost_in_silence(w, path, advice):
    w.sandbox(filesystem={"denyRead": [path]})
    assert advice in warnings(w)
    w.write(path if path.startswith("~/") else f"~/.claude/{path}")
    assert warnings(w) == ""


def test_section_that_is_no_object_stops_everything(w):
    w.settings(user={"sandbox": {"filesystem": ["/srv"]}})
    assert "sandbox.filesystem: expected an object" in failure(w)


def test_text_from_a_file_is_inert_on_the_terminal(w):
    w.sandbox(**{"x\x1b[2J\n": 1})
    assert "x\\x1b[2J\\n" in warnings(w)


def test_srt_file_is_the_whole_policy(w):
    w.sandbox(filesystem={"allowWrite": ["/srv"]})
    w.settings(managed={"sandbox": {"filesystem": {"denyRead": ["/opt"], "allowWrite": ["/srv"]}}})
    w.flags += ["--srt-settings", w.write("~/srt.json", json.dumps(SRT))]
    assert verdict(w, "read", "~/public") == "allow"
    for question in ("read ~/private/k", "read /opt/a", "write a", "write /srv/a", "connect a.b"):
        assert verdict(w, *question.split()) == "deny", question


@pytest.mark.parametrize("change, cause", [
    ({"filesystem": {"denyRead": []}}, "filesystem.allowWrite is missing"),
    ({"network": {"allowedDomains": ["*"], "deniedDomains": []}}, "only in deniedDomains"),
    ({"network": {"allowedDomains": [7], "deniedDomains": []}}, "network.allowedDomains: 7"),
    ({"network": {**SRT["network"], "mitmProxy": {"domains": ["a.test"]}}}, "cannot enforce"),
])
def test_fault_in_an_srt_file_stops_everything(w, change, cause):
    assert cause in failure(w, "--srt-settings", json.dumps({**SRT, **change}))
