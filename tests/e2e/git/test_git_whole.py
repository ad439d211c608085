"""A git command completes, or leaves index, HEAD and work tree as they were."""
import shutil

import pytest
from world import CORDON, wait_until

taken_back = pytest.mark.needs("whole-git")

STATE = r"""find . -path ./.git/objects -prune -o ! -name FETCH_HEAD -printf '%M %p %l\n' | sort
            find . -path ./.git/objects -prune -o -type f ! -name FETCH_HEAD -print0 |
            sort -z | xargs -0 md5sum"""


@pytest.fixture
def repo(w):
    """`up` changes a protected file among others of every kind. `main` has a commit of its own."""
    w.host("""set -e; git init -q; mkdir -p .vscode api/old web; ln -s a link; echo 1 > turns
        echo 1 | tee a gone api/f api/old/f web/f .vscode/settings.json; chmod +x a
        git add .; git commit -qm base; git switch -qc up
        git rm -qr gone api/old turns; mkdir -p turns new/deep; ln -sf web link
        echo 2 | tee a api/f web/f turns/f new/deep/f; git add .; git commit -qm plain
        git tag plain; echo 2 > .vscode/settings.json; git commit -qam protected; git switch -q main
        echo mine > mine; git add .; git commit -qm mine; git config pull.rebase false""")
    return w


def check_refused_at_once(w, line, **options):
    """Without a broker. Git may bring the times in its index up to date, and a pull fetches."""
    state = f"({STATE}) | grep -vE ' ./.git/(index|ORIG_HEAD) ?$'; git ls-files -s"
    before = w.host(state)
    result = w.refused(line, by="was refused, and nothing has changed", **options)
    assert w.host(state) == before
    return result


def check_taken_back(w, line, **options):
    if "whole-git" in w.lost:
        return check_refused_at_once(w, line, **options)
    before = w.host(STATE)
    result = w.refused(line, by="^write /", **options)
    assert w.host(STATE) == before
    assert "was taken back" in result.stderr and len({d["fix"] for d in result.denials}) == 1
    return result


@pytest.mark.parametrize("line", [
    "git checkout up", "git switch -c new --track up", "git merge up -m m", "git rebase up",
    "git cherry-pick plain up", "git reset --hard up", "git pull . up --no-edit",
    "git checkout up -- .", "git rm -r a .vscode", "git -c 'checkout.workers=2' "
    "-c 'checkout.thresholdForParallelism=1' checkout up", "git mv web api .vscode turns.d",
    "git -C api -c 'alias.co=checkout' co -fq up", "git restore -s up .",
    "git pull --rebase . up", "git diff main up | git apply", "git mv a .envrc",
    "git format-patch --stdout main..up | git am", "git cherry-pick -n main..up"])
def test_an_operation_that_meets_a_protected_file_is_taken_back(repo, line):
    repo.host("mkdir turns.d; git reset -q")
    result = check_taken_back(repo, line)
    if "whole-git" not in repo.lost and "|" not in line:
        assert result.denials[0]["fix"] == f"run it outside the sandbox: {line}"


@pytest.mark.parametrize("line", [
    "git diff main {} | git apply -", "git diff main {} | git apply /dev/stdin",
    "git apply <(git diff main {})", "git diff main {} > $TMPDIR/p; patch=3 git apply $TMPDIR/p"])
def test_a_patch_is_applied_whole_or_not_at_all_however_it_comes(repo, line):
    check_taken_back(repo, line.format("up"))
    repo.ok(line.format("plain"))
    assert repo.read("a") == "2\n"


@pytest.mark.parametrize("line", [
    "git reset --har {}", "git restore -s{} .", "git restore --sou {} .", "git checkout {0}...{0}",
    "git cherry-pick {}^!", "git rev-list --reverse main..{} | git cherry-pick --stdin",
    "echo . | git checkout {} --pathspec-from-file=-", "git restore -s {} web .vscode a",
    "git -C api restore -s {} --pathspec-from-file list"])
def test_an_operation_is_whole_however_it_is_spelt(repo, line):
    repo.host("git branch web; echo .. > api/list")
    check_taken_back(repo, line.format("up"))
    repo.ok(line.format("plain"))
    assert repo.read("a") == "2\n"


RENAMED = """git switch -qc x; echo 3 | tee a web/f; git commit -qam x; git switch -q main
             echo 3 | tee a web/f; git stash -q; git mv web/f .vscode; git commit -qm moved"""


@pytest.mark.parametrize("before, line", [
    ("git tag up main", "git switch up"), ("git fetch -q . plain up", "git merge -m m FETCH_HEAD"),
    (RENAMED, "git merge -m m x"), (RENAMED, "git cherry-pick x"), (RENAMED, "git stash pop")],
    ids=["tag", "octopus", "renamed-merge", "renamed-pick", "renamed-stash"])
def test_a_protected_file_that_git_comes_to_by_the_way_leaves_it_whole(repo, before, line):
    repo.host(before)
    check_taken_back(repo, line)


def test_a_reset_is_whole_where_only_the_index_has_changed_a_protected_file(repo):
    repo.host("echo 3 | tee a .vscode/*; git add .; echo 1 > .vscode/settings.json")
    (check_refused_at_once if "whole-git" in repo.lost else type(repo).ok)(repo, "git reset --hard")


@pytest.mark.parametrize("git", ["/usr/bin/git", "env -i HOME=$HOME /bin/git", "PATH=/usr/bin git"])
def test_git_is_whole_however_it_is_found(repo, git):
    repo.host("git switch -qc x; touch .envrc; git add .; git commit -qm x; git switch -q main")
    for branch in ("up", "x"):
        check_taken_back(repo, f"{git} checkout {branch}")
    repo.ok(f"{git} checkout plain && /usr/bin/git-upload-pack --advertise-refs .")
    assert repo.read("a") == "2\n"


@pytest.mark.parametrize("line", ["checkout up", "-C api restore -s up ..", "rebase up"])
def test_another_git_that_is_named_by_its_path_is_whole(repo, line):
    repo.host("mkdir ~/other; cp /usr/bin/git ~/other")
    check_taken_back(repo, f"~/other/git {line}")
    repo.ok(f"~/other/git {line.replace('up', 'plain')}")
    assert repo.read("a") == "2\n"


@pytest.mark.parametrize("line", [
    "git diff main {} | ~/own/bin/git apply", "env -i HOME=$HOME ~/own/bin/git checkout {}",
    "git -c alias.co='!~/own/bin/git checkout' co {}", "git checkout {}",
    "~/own/bin/git -c core.fsmonitor=true checkout {}"])
def test_the_git_that_the_user_installed_is_whole_by_its_path_too(repo, line):
    repo.host("install -D /usr/bin/git ~/own/bin/git; "
              "install -D /usr/bin/git ~/own/libexec/git-core/git")
    repo.env["PATH"] = f"{repo.home}/own/bin:{repo.env['PATH']}"
    check_taken_back(repo, line.format("up"))
    repo.ok(line.format("plain"))
    assert repo.read("a") == "2\n"


def test_what_a_git_with_no_environment_starts_is_whole(repo):
    repo.host("git switch -qc x; touch .envrc; git add .; git commit -qm x; git switch -q main")
    check_taken_back(repo, "env -i HOME=$HOME /usr/bin/git -c alias.co='!git checkout' co x")


@pytest.mark.parametrize("hook, line", [
    ("pre-commit", "git commit --allow-empty -m m"), ("post-checkout", "git switch -c new"),
    ("own", "git rebase -x .git/hooks/own @^"), ("git-own", "PATH=$PATH:$PWD/.git/hooks git own")])
def test_a_git_that_git_starts_is_whole(repo, hook, line):
    repo.write(f".git/hooks/{hook}", "#!/bin/sh\ngit checkout up -- .", 0o755)
    repo.refused(line, by="was refused|was taken back")
    assert repo.host("git status -s") == ""


@pytest.mark.parametrize("line", ["git checkout -p {}", "git restore -p -s {}"])
def test_a_refused_choice_of_hunks_fails(repo, line):
    check_taken_back(repo, "yes | " + line.format("up -- .vscode a web"))
    repo.ok("yes | " + line.format("up -- web"))
    assert repo.read("web/f") == "2\n"


@pytest.mark.parametrize("line", [
    "git branch -M new", "git branch --copy new", "git submodule -q deinit -f sub"])
def test_a_call_that_writes_the_configuration_last_is_whole(repo, line):
    repo.host("git -c protocol.file.allow=always submodule -q add ~/proj sub; git commit -qm sub")
    (check_refused_at_once if "whole-git" in repo.lost else type(repo).ok)(repo, line)
    repo.ok("git branch && git init n && cd n && git commit --allow-empty -ma && git branch -m b")


def test_a_subtree_is_added_whole_or_not_at_all(repo):
    if "git-subtree" not in repo.host("ls $(git --exec-path)"):
        pytest.skip("needs git subtree")
    repo.host("git tag clean $(git commit-tree -m m up:web)")
    repo.ok("git subtree add -P 'a lib' clean")
    if "whole-git" in repo.lost:
        check_refused_at_once(repo, "git subtree add -P other up")


def test_gits_own_scripts_find_their_library(repo):
    repo.ok('git submodule status && git -c alias.s=\'!. "$GIT_EXEC_PATH/git-sh-setup"\' s')


def test_what_git_starts_gets_the_callers_variables(repo):
    assert repo.ok("line=1 here=2 verb=3 git -c alias.e='!echo $line $here $verb' e") == "1 2 3\n"


@taken_back
def test_a_sparse_checkout_keeps_the_protected_files(repo):
    repo.ok("git sparse-checkout set api")
    assert not repo.exists("web") and repo.host("git status -s; cat .vscode/*") == "1\n"


def test_a_protected_file_that_is_new_is_not_left_out(repo):
    repo.host("git switch -qc x; touch .envrc; git add .; git commit -qm x; git switch -q main")
    check_taken_back(repo, "git switch x")


@pytest.mark.parametrize("line", [
    "git switch -c new plain && git switch - && git merge plain -m m", "git rebase plain",
    "git pull . plain --no-edit", "git cherry-pick plain && git revert -n @ && git reset -q @^",
    "echo 3 > a && git stash -- a && git stash pop", "git diff main plain | git apply",
    "git checkout up -- a && git mv web w && git rm gone && git reset up",
    "git worktree add t up && git worktree remove t"])
def test_an_operation_that_spares_the_protected_files_completes(repo, line):
    result = repo.run(line)
    assert (result.returncode, result.denials) == (0, []), result.stderr


@pytest.mark.parametrize("edit, line", [
    (".vscode/settings.json", "git stash"), (".vscode/new.json", "git stash -u"),
    ("mine", "git rebase --autostash up")])
def test_edits_survive_an_operation_that_is_taken_back(repo, edit, line):
    repo.settings(user={"cordon": {"undo": {"enabled": False}}})
    repo.write(edit, "edited\n")
    repo.write("mine", "edited\n")
    check_taken_back(repo, line)


@pytest.mark.parametrize("line", ["git -C t checkout -f up", "git -C t stash"])
def test_a_worktree_in_the_project_keeps_its_protected_files(repo, line):
    repo.host("git worktree add -q t; touch -d 2001-01-01 t/.vscode/*")
    repo.ok("git -C t reset --hard")
    repo.write("t/.vscode/settings.json", "edited\n")
    check_taken_back(repo, line)


def test_a_checkout_that_enters_a_submodule_is_whole(repo):
    repo.host("""set -e; git -c protocol.file.allow=always submodule -q add ~/proj sub
        git commit -qm sub; git switch -qc x; git -C sub switch -q up; echo 3 > a
        git commit -qam x; git switch -q --recurse-submodules main; git status; git -C sub status
    """)
    check_taken_back(repo, "git switch --recurse-submodules x")
    repo.ok("git switch x")


@taken_back
def test_the_rest_of_the_line_finds_the_old_state_and_can_be_undone(repo):
    before = repo.host("git rev-parse HEAD; git status -s")
    assert repo.ok("git checkout up; cat a; echo 3 > a; git commit -qam next") == "1\n"
    assert repo.host("git show --name-only --format=%D") == "HEAD -> main\n\na\n"
    assert repo.cordon("undo", "--yes").returncode == 0
    assert repo.host("git rev-parse HEAD; git status -s") == before


def test_writing_the_same_bytes_again_is_no_change(repo):
    repo.host("touch -d 2001-01-01 .vscode/settings.json")
    result = repo.run("echo 3 > a; git reset -q --hard && git rebase -q plain && git status -s")
    assert (result.returncode, result.stdout, result.denials) == (0, "", []), result.stderr
    assert repo.read("a") == "2\n" and repo.read("mine") == "mine\n"


def test_a_new_mode_is_a_change(repo):
    repo.host("git switch -qc x; chmod +x .vscode/*; git commit -qam x; git switch -q main")
    check_taken_back(repo, "git switch x")


def test_a_checkout_of_more_files_than_the_usual_descriptors_is_taken_back(repo):
    repo.host("mkdir many; cd many; seq 700 | xargs touch; git add .; git commit -qm many")
    before = repo.host(STATE)
    repo.host(f"ulimit -Sn 512; ! {CORDON} -c 'git checkout up'")
    assert repo.host(STATE) == before


@taken_back
def test_from_a_subdirectory_one_fix_completes_it(repo):
    inside = {"cwd": repo.path("api")}
    fix = check_taken_back(repo, "git checkout plain", **inside).denials[0]["fix"]
    repo.host(fix, env={"PATH": f"{CORDON.parent}:/usr/bin:/bin"}, **inside)
    repo.ok("git checkout plain", **inside)
    assert repo.read("web/f") == "2\n" and repo.host("git status -s -uno") == ""


def test_from_a_subdirectory_the_rest_of_the_checkout_is_not_left_behind(repo):
    check_taken_back(repo, "git checkout plain", cwd=repo.path("api"))


@taken_back
def test_no_grant_is_proposed_for_a_checkout_that_a_protected_file_stops_too(repo):
    result = check_taken_back(repo, "git checkout up", cwd=repo.path("api"))
    assert len(result.denials) > 1 and "cordon allow" not in result.stderr


@pytest.mark.parametrize("tree", ["~/trees/a", "tree"])
def test_a_worktree_is_removed_whole_or_not_at_all(repo, tree):
    repo.host(f"git worktree add -q {tree} up")
    repo.sandbox(filesystem={"denyWrite": ["~/proj/tree/web/f"]})
    check_taken_back(repo, f"git worktree remove {tree}")
    repo.sandbox(filesystem={"allowWrite": ["~/trees/a"]})
    if "whole-git" in repo.lost:
        check_taken_back(repo, f"git worktree remove {tree}")
        return
    repo.ok(f"git worktree remove {tree}")
    assert not repo.exists(tree) and len(repo.host("git worktree list").splitlines()) == 1


@taken_back
def test_a_worktree_that_is_refused_can_be_added_after_one_fix(repo):
    line = "git worktree add -b new ../beside up"
    fix = check_taken_back(repo, line).denials[0]["fix"]
    repo.host(fix, env={"PATH": f"{CORDON.parent}:/usr/bin:/bin"})
    repo.ok(line)
    repo.sandbox(filesystem={"denyWrite": ["~/proj/t/web/f"]})
    repo.refused("git worktree add -b other t up", by="git worktree add -b other t up was taken")
    assert not repo.exists("t") and not repo.exists(".git/worktrees/t")


@taken_back
def test_only_what_a_removed_worktree_had_of_its_own_is_called_lost(repo):
    repo.host("touch f{1..12}; git add .; git commit -qm many; git worktree add -q t\n"
              "git worktree add -q u; touch u/own{1..12}")
    assert "cannot restore" not in repo.run("git worktree remove t").stderr and not repo.exists("t")
    assert "12 files that git cannot restore" in repo.run("git worktree remove -f u").stderr


def test_a_granted_worktree_can_be_removed_but_the_project_is_not_emptied(repo):
    repo.host("git worktree add -q /srv/a up")
    repo.sandbox(filesystem={"allowWrite": ["/srv/a"]})
    repo.write("script", "git worktree remove /srv/a")
    check_taken_back(repo, "git -C ~/proj worktree remove /srv/a", cwd="/srv/a")
    assert repo.host("git -C /srv/a status -s") == ""
    if "whole-git" not in repo.lost:
        repo.ok("sh script")
        assert not repo.exists("/srv/a")


INSTALLER = """const fs = require("fs"), text = process.argv[2]
require("child_process").execFileSync("git", ["config", "core.hooksPath", ".husky/_"])
fs.rmSync(".husky/_/last", {force: true})
fs.mkdirSync(".husky/_", {recursive: true})
fs.copyFileSync("install.js", ".husky/_/h")
fs.writeFileSync(".husky/_/pre-commit", text, {mode: 0o755})
fs.writeFileSync(".husky/_/last", "last")
"""


@taken_back
def test_a_hook_installer_may_repeat_itself_but_change_nothing(w):
    w.git_init()
    w.write("install.js", INSTALLER)
    w.write(".husky/pre-commit", "npm test")
    w.ok("echo true > .husky/pre-commit")
    w.host("node install.js same")
    before = w.host(STATE)
    result = w.run("node install.js same")
    assert (result.returncode, result.denials) == (0, []), result.stderr
    w.refused("node install.js other", by="^write .*/_/pre-commit")
    for line in ("echo x > .husky/pre-commit", "echo x > .husky/pre-push", "rm .husky/_/h",
                 "git config user.name U; git config --remove-section user; echo > .husky/_/h"):
        w.refused(line)
    assert w.host(STATE) == before


@pytest.mark.skipif(not shutil.which("git-lfs"), reason="needs git-lfs")
def test_large_files_reach_the_remote(w):
    w.git_init()
    w.host("git init -q --bare remote.git && git remote add o ~/proj/remote.git")
    w.run("git lfs track '*.bin'")
    assert not w.exists(".git/hooks/pre-push")
    w.host("git lfs install --skip-repo")
    result = w.run("set -e; git lfs track '*.bin'; echo large > a.bin; "
                   "git add .gitattributes a.bin; git commit -qm a; git push -q o main")
    assert (result.returncode, result.denials) == (0, []), result.stderr
    assert w.host("git clone -q remote.git ~/copy && cat ~/copy/a.bin") == "large\n"
    w.run("cp /usr/bin/perl git-lfs; ./git-lfs -e 'open F, \">\", $_ and print F \"planted\""
          " for @ARGV' .git/hooks/{pre-push,post-commit,pre-commit}")
    assert w.host("grep -rl planted .git/hooks; :") == ""


@taken_back
def test_another_client_may_write_a_repository_its_own_way(w):
    w.ok("git init -q dep && touch dep/.git/hooks/docs.url")
    write = "python3 -c 'import sys; open(\"dep/.git/config\", \"w\").write(sys.argv[1])'"
    w.ok(f"{write} $'[user]\\nname = New\\n'")
    w.run(f"{write} $'[core]\\npager = planted\\n'")
    assert w.host("git -C dep config --local --list") == "user.name=New\n"
    w.host("git -C dep config core.pager mine")
    w.refused(f"{write} ''")


@taken_back
def test_a_configuration_written_in_place_is_there_once_it_is_closed(w):
    assert w.python("""
        for n in range(40):
            os.makedirs(f"r{n}/.git")
            with open(f"r{n}/.git/config", "w") as file:
                file.write("[user]\\nname = New\\n")
            print(os.stat(f"r{n}/.git/config").st_size)
        with open("r0/.git/config", "w") as file:
            copy = os.dup(file.fileno())
        os.write(copy, b"[user]\\nname = Late\\n")
    """) == ["18"] * 40
    assert "Late" in w.read("r0/.git/config")


@taken_back
def test_the_limit_on_open_configurations_is_named(w):
    w.write("open.py", "import os\nfor n in range(65): os.makedirs(f'r{n}/.git')\n"
            "kept = [open(f'r{n}/.git/config', 'w') for n in range(65)]")
    w.refused("python3 open.py", by="at most 64 of git's control files")


@taken_back
def test_a_refused_move_of_repositories_replaces_none_of_their_files(w):
    line = """cd $TMPDIR; for r in {a..h}; do git init -q --template= t/$r; done
        git -C t/e config core.pager x
        ls -i t/*/.git/config; ! mv t ~/proj && ls -i t/*/.git/config
    """
    listed = w.ok(line).splitlines()
    assert listed[:8] == listed[8:] and not w.exists("t")


@taken_back
def test_a_run_that_is_killed_in_git_config_leaves_no_draft(w):
    w.git_init()
    w.settings(user={"cordon": {"undo": {"enabled": False}}})
    w.write(".git/config", w.read(".git/config") + "# slow to copy\n" * 60000)
    run = w.start("for n in {1..100}; do git config user.name N$n; done")
    while run.poll() is None and not list(w.path(".git").glob(".cordon-*")):
        pass
    run.kill()
    wait_until(lambda: not list(w.path(".git").glob(".cordon-*")))
