#!/usr/bin/python3
"""Takes each main guard out of a copy of the last commit, and checks that a test then fails.

    tests/slow/mutations.py [WORD...]     only the guards whose names have one of these words
"""
import subprocess
import sys
import tempfile
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
NO_NAMESPACES = "--tier no-namespaces "
NO_BROKER = "--tier no-broker "

# The guard, its file under src, its text, what replaces that, and the tests' arguments.
GUARDS = [
    ("read-only mounts", "enter/mounts.c", '"/", MOUNT_ATTR_RDONLY', '"/", MOUNT_ATTR_NODEV',
     NO_BROKER + "test_run.py"),
    ("covers", "enter/mounts.c", " || covers_apply(plan, err) < 0", "", "test_files.py"),
    ("fresh /proc", "enter/init.c", "mounts_fresh_proc(err)", "0",
     "test_process.py"),
    ("network namespace", "enter/netns.c", "setns(made, CLONE_NEWNET) < 0", "0",
     "test_process.py"),
    ("IPC namespace", "enter/init.c", "unshare(CLONE_NEWIPC) < 0", "0", "test_process.py"),
    ("the command's Landlock", "enter/command.c", "landlock_confine_command(command->plan, err)",
     "0", NO_NAMESPACES + "test_broker.py test_devices.py test_process.py"),
    ("the broker's Landlock", "enter/init.c", "landlock_confine_broker(init->plan, err)", "0",
     "test_broker.py"),
    ("seccomp refusals", "enter/filter.c", "i < COUNT(refusals)", "i < 0", "test_process.py"),
    ("no capabilities", "enter/privileges.c", "PR_CAPBSET_DROP", "PR_CAPBSET_READ",
     "test_process.py"),
    ("inherited descriptors", "enter/init.c", "fd_close_others(kept, COUNT(kept)) < 0", "0",
     "test_process.py"),
    ("streams that lead out", "plan/streams.c", "if (fault)", "if (0)", "test_process.py"),
    ("write verdict", "broker/judge.c", "query.path, &decision, -EROFS)",
     "query.path, &decision, 0)",
     "test_files.py"),
    ("read verdict", "broker/judge.c", 'judge_denied(call, ACCESS_READ, path, &decision, -EACCES)',
     "ALLOWED", NO_NAMESPACES + "test_files.py"),
    ("metadata verdict", "broker/decide.c", "judge_existing(call, place, git.stance == GIT_PASSES)",
     "ALLOWED", "test_files.py"),
    ("contents of a moved directory", "broker/decide.c", "!may_hold_guarded(move)", "1",
     "test_files.py"),
    ("undo's conflicts", "undo/changes.c", 'is_same ? NULL : "it has been changed"', "NULL",
     "test_undo.py"),
    ("paths that a journal may name", "undo/events.c", "if (run->kind != RUN_COMMAND)", "if (1)",
     "test_undo.py"),
    ("hard links", "survey/hard_links.c", "return file->rule;", "return NULL;",
     "test_files.py test_secrets.py"),
    ("claims between runs", "broker/claims.c", "if (!needs_claim(change))\n        return 0;",
     "if ((broker->has_claims = true))\n        return 0;", "test_broker.py"),
    ("set-id modes", "broker/decide.c", "if (S_ISDIR(had) ||", "if (1 ||", "test_files.py"),
    ("git's control files", "policy/files.c", "git_paths_forbid(policy, query, path)", "NULL",
     "test_git_guards.py"),
    ("Unix sockets", "policy/files.c", "if (policy->net.all_unix_sockets)", "if (1)",
     "test_unix_sockets.py"),
    ("denied variables", "plan/environment.c", "!is_denied(plan, *variable)", "1",
     "test_process.py test_settings_runs.py test_masks.py"),
    ("host allowlist", "proxy/admit.c", "decision->verdict == VERDICT_ALLOW", "true",
     "test_network.py"),
    ("request rules", "proxy/http/judge.c", "apply_rules(request) < 0", "apply_rules(request) > 0",
     "test_requests.py"),
    ("resolved addresses", "proxy/dial.c", "if (decision.verdict == VERDICT_ALLOW)", "if (1)",
     "test_network.py"),
    ("TLS names", "proxy/tunnel.c", "if (hello->name[0] &&", "if (0 &&", "test_network.py"),
    ("server certificates", "proxy/tls.c", "SSL_VERIFY_PEER", "SSL_VERIFY_NONE",
     "test_termination.py"),
    ("a secret's own hosts", "proxy/http/inject.c", "target->port) != NULL", "target->port) || 1",
     "test_masks.py"),
    ("the proxy's filter", "proxy/confine.c", "int result = load_filter();", "int result = 0;",
     "test_proxy.py"),
    ("exclusions cover every part", "line/exclusion.c", "else if (uncovered)",
     "else if (0)", "test_line.py"),
    ("shapes that stay in", "line/exclusion.c", "(shape = shape_find(line))",
     "(shape = NULL)", "test_explain.py"),
    ("workspace trust", "settings/trust.c", "if (record.state != TRUST_UNLISTED)\n            hold",
     "if (0)\n            hold", "test_trust.py"),
    ("the preset", "settings/load.c", "    preset_apply(s);\n", "", "test_secrets.py"),
    ("renewed covers", "supervisor/mender.c", "if (hides)", "if (!hides)", "test_secrets.py"),
    ("renamed files", "broker/resolve.c", "    moved_follow(call, out);", "",
     "test_host_renames.py"),
    ("Landlock's read grants", "enter/landlock.c", "        grant_readable(&layer, plan);",
     "        grant(&layer, \"/\", READ | LIST);", NO_NAMESPACES + "test_secrets.py"),
    ("names in other checkouts", "policy/files.c", "if (policy->files.guards_checkouts)", "if (0)",
     "test_rules_hold.py"),
    ("managed locks", "settings/locks.c", "if (locks[i].trigger &&", "if (0 &&",
     "test_settings_scopes.py"),
]


def build(tree):
    subprocess.run(["cmake", "--build", tree / "build", "-j"], check=True,
                   stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def first_failure(tree, arguments):
    run = subprocess.run([tree / "tests/e2e/run.py", "-x", "--tb=no", *arguments.split()],
                         stdout=subprocess.PIPE, text=True)
    assert run.returncode in (0, 1), run.stdout
    return next((row.split()[1] for row in run.stdout.splitlines()
                 if row.startswith(("FAILED", "ERROR"))), None)


def stale():
    """The mutations whose text is not in its file exactly once."""
    return [f"{name}: src/{file} has changed" for name, file, text, _, _ in GUARDS
            if (SOURCE / "src" / file).read_text().count(text) != 1]


def main():
    if sys.argv[1:] == ["--check"]:
        return "\n".join(stale()) or 0
    guards = [guard for guard in GUARDS
              if len(sys.argv) == 1 or any(word in guard[0] for word in sys.argv[1:])]
    if not guards:
        sys.exit("no guard has such a name")
    survivors = 0
    with tempfile.TemporaryDirectory(dir="/var/tmp") as scratch:
        tree = Path(scratch, "cordon")
        subprocess.run(["git", "clone", "-q", SOURCE, tree], check=True)
        subprocess.run(["cmake", "-S", tree, "-B", tree / "build", "-DBUILD_TESTING=ON"],
                       check=True, stdout=subprocess.DEVNULL)
        build(tree)
        for arguments in {guard[-1] for guard in guards}:
            failure = first_failure(tree, arguments)
            assert not failure, f"{failure} fails with every guard on"
        for name, file, text, instead, arguments in guards:
            path = tree / "src" / file
            whole = path.read_text()
            assert whole.count(text) == 1, f"{file} has changed: {text}"
            path.write_text(whole.replace(text, instead))
            build(tree)
            failure = first_failure(tree, arguments)
            path.write_text(whole)
            survivors += not failure
            print(f"{name:30} {failure or 'NO TEST FAILS'}", flush=True)
    return survivors > 0


if __name__ == "__main__":
    sys.exit(main())
