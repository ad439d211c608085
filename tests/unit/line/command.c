#include "line/command.h"
#include "base/buf.h"
#include "base/mem.h"
#include "line/search.h"
#include "unit.h"

#include <string.h>

static struct arena arena;

static void add(struct text_rules *rules, const char *pattern)
{
    vec_push(&arena, rules, { pattern, { .text = pattern } });
}

static struct policy make_policy(bool auto_allow)
{
    struct policy policy = { .places = { .project = "/home/u/proj", .home = "/home/u" },
                             .commands.auto_allow = auto_allow };
    vec_push(&arena, &policy.commands.working_dirs, policy.places.project);
    return policy;
}

static struct line_decision decide(const struct policy *policy, const char *line, bool retry)
{
    return policy_decide_line(&arena, policy,
                              &(struct line_request){ .line = line, .retry = retry });
}

/* `lines` ends in NULL. */
static void expect(const struct policy *policy, bool on_host, enum verdict verdict,
                   const char *const *lines)
{
    for (; *lines; lines++) {
        struct line_decision got = decide(policy, *lines, false);
        if (got.on_host != on_host || got.permission != verdict)
            fail_msg("%s: %s (%s; %s)", *lines, verdict_name(got.permission), got.permission_reason,
                     got.placement_reason);
    }
}

static const char *repeated(const char *text, size_t count)
{
    AUTO_BUF struct buf all = { 0 };
    while (count-- > 0)
        buf_puts(&all, text);
    return arena_strdup(&arena, buf_str(&all));
}

#define LINES(...) ((const char *[]){ __VA_ARGS__, NULL })
#define INSIDE(policy, verdict, ...) expect(policy, false, verdict, LINES(__VA_ARGS__))
#define ON_HOST(policy, verdict, ...) expect(policy, true, verdict, LINES(__VA_ARGS__))

TEST(patterns_match_the_whole_text)
{
    static const struct {
        const char *pattern, *match, *miss;
    } cases[] = {
        { "make test", "make test", "make test -j4" },
        { "make *", "make", "makepkg" },
        { "make:*", "make all", "makepkg" },
        { "make*", "makepkg", "cmake" },
        { "helm * prod", "helm get all prod", "helm prod" },
        { "* -n *", "make -n all", "make -n" },
        { "a:* b", "a:x b", "a x b" },
        { "a?[b]", "a?[b]", "axb" },
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        assert_true(command_pattern_matches(cases[i].pattern, cases[i].match));
        assert_false(command_pattern_matches(cases[i].pattern, cases[i].miss));
    }
}

TEST(shapes_stay_inside_even_under_a_star)
{
    struct policy policy = make_policy(true);
    policy.mode = MODE_BYPASS;
    add(&policy.commands.excluded, "*");
    ON_HOST(&policy, VERDICT_ALLOW, "a b | c && d", "a 2>&1", "a *.c ~ # $(b)", "sh script",
            "git add /opt/z", "git clone https://example.test/r dir");
    INSIDE(&policy, VERDICT_ALLOW, "sudo a", "timeout 5 /usr/bin/sudo a", "eval a", "xargs a",
           ". a", "exec a", "bash -lc a", "cd a; b", "command pushd a", "a $(b)", "a '$(b)'",
           "a \\`", "a <(b)", "(a)", "{ a; }", "f() { a; }", "[[ a ]]", "((1))", "if a; then b; fi",
           "a {b,c}", "a $'b'", "a 2>/dev/null", "a 2>&-", "a <b", "a <<<b", "$a", "a $B", "CC=1 a",
           "A=1", "env A=1 b", "export A=1", "a &", "! a", "git -C a status", "git clone r ../d",
           "git worktree add /d", "git diff --output=f", "git init --template=t", "a &&",
           "cordon --yes --unsandboxed -c a", "nice /usr/bin/cordon allow write /");
}

TEST(git_options_cannot_be_disguised)
{
    struct policy policy = make_policy(true);
    policy.mode = MODE_BYPASS;
    add(&policy.commands.excluded, "git *");
    ON_HOST(&policy, VERDICT_ALLOW, "git add *.c", "git commit -a -m 'Cut -c'", "git commit -m -c",
            "git diff a -- --output", "git submodule update", "git bisect good", "git add \xc3\xa9",
            "git fetch origin refs/*");
    INSIDE(&policy, VERDICT_ALLOW, "git fetch -o -- --upload-pack=a", "git fetch *",
           "git c?one r /d", "git clone -b -- --template=t r", "git commit -F -m --template=t",
           "git diff --outpu?=f", "git worktree a?d /d", "git submodule foreach a",
           "git bisect run a", "git grep -Oa b", "git fetch-pack --exec=a .",
           "git add \xe4\xb8\xad\\; a");
}

TEST(unsafe_option_cannot_hide_behind_the_value_of_another)
{
    struct policy policy = make_policy(false);
    INSIDE(&policy, VERDICT_ALLOW, "rg -e --pre f", "rg -- --pre f", "sort -r -- f");
    INSIDE(&policy, VERDICT_ASK, "rg --context-separator -- --pre a b", "git grep -f -- -Oa",
           "rg --context-separator -e --pre=a b", "sort --random-source -- -o a b",
           "echo {PATH}>/dev/null; ls");
}

TEST(retry_is_approved_only_for_what_the_rules_see)
{
    struct policy policy = make_policy(true);
    add(&policy.commands.allow.bash, "make *");
    add(&policy.commands.allow.bash, "echo $CC");
    for (const char *const *line =
             LINES("make", "CI=1 make <<'E'\n$a\nE", "echo $CC", "for i in 1 2; do make; done");
         *line; line++)
        assert_int_equal(decide(&policy, *line, true).permission, VERDICT_ALLOW);
    for (const char *const *line =
             LINES("a=${b?$KEY}", "[[ $KEY == a* ]]", "[[ -f /a ]]", "case ${b?$KEY} in esac",
                   "case a in $KEY) make; esac", "make <<<$KEY", "make <<E\n$KEY\nE",
                   "CC=./a; make", "for CC in ./a; do make; done", "for a in $KEY; do make; done",
                   "make {CC}>&1", "for ((CC = 1; 0;)); do make; done");
         *line; line++)
        if (decide(&policy, *line, true).permission != VERDICT_ASK)
            fail_msg("%s", *line);
}

TEST(deny_sees_through_spelling_and_nesting)
{
    struct policy policy = make_policy(true);
    add(&policy.commands.deny.bash, "wget *");
    add(&policy.commands.allow.bash, "wget x");
    INSIDE(&policy, VERDICT_DENY, "wget x", "/bin/wget x", "'wget' x", "w\\get",
           "A=1 env -i nice -n 3 wget x", "sudo -u root wget x", "xargs -n1 wget",
           "a $(b `wget x`)", "cat <<E\n$(wget x)\nE", "while a; do wget x; done",
           "f() { wget x; }", "env -S'wget x'", "env -i --split-string=wget x", "make; wget x &&");
    INSIDE(&policy, VERDICT_ALLOW, "echo wget x", "cat <<'E'\n$(wget x)\nE", "command -v wget",
           "wgetx");
    add(&policy.commands.deny.bash, "command:*");
    INSIDE(&policy, VERDICT_DENY, "command ls",
           arena_printf(&arena, "%scommand nice ls", repeated("a=1 ", 40)),
           arena_printf(&arena, "env %scommand ls", repeated("a=1 ", 40)),
           arena_printf(&arena, "%swget x", repeated("nice ", 40)));
}

TEST(auto_allow_is_lost_only_where_a_rule_could_be_dodged)
{
    struct policy policy = make_policy(true);
    const char *long_prefix = "a= b= c= d= e= f= g= h= i= j= k= l= m= n= o= sudo make";
    INSIDE(&policy, VERDICT_ALLOW, "eval a", "$a x", "a &&", long_prefix);
    add(&policy.commands.ask.bash, "git push *");
    INSIDE(&policy, VERDICT_ASK, "eval a", "$a x", "a &&", "git \"push\"", long_prefix);
    INSIDE(&policy, VERDICT_ALLOW, "CC=gcc make", "source .venv/bin/activate && pytest", "{ a; }",
           "for t in a b; do command -v \"$t\"; done");
    INSIDE(&policy, VERDICT_ASK, "command -p $a", "command -$v", "command -v a; $b",
           "A=1 builtin 'eval' a");
    INSIDE(&policy, VERDICT_ASK, "git -c color.ui=false push", "git -c alias.a=push a",
           "find . -exec nice git push \\;", "find . -exec a {} + -exec sh -c b \\;");
    INSIDE(&policy, VERDICT_ASK, "git --no-pager -c alias.a=push a", "git -C . -c alias.a=push a",
           "git -c color.ui=false -P push", "git --config-env=alias.a=V a");
    INSIDE(&policy, VERDICT_ALLOW, "git -C . -c user.name=u commit", "git log -c", "git -c");
    INSIDE(&policy, VERDICT_ALLOW, "git -c user.name=u commit", "find . -exec wc {} +");
    INSIDE(&policy, VERDICT_ALLOW, "OUT=runs/eval make", "scripts/eval a");
}

TEST(bare_ask_spares_only_auto_allowed_lines)
{
    struct policy policy = make_policy(true);
    add(&policy.commands.ask.bash, "*");
    add(&policy.commands.excluded, "docker ps");
    INSIDE(&policy, VERDICT_ALLOW, "make");
    ON_HOST(&policy, VERDICT_ASK, "docker ps");
}

TEST(every_command_and_target_needs_its_own_approval)
{
    struct policy policy = make_policy(false);
    add(&policy.commands.allow.bash, "make *");
    INSIDE(&policy, VERDICT_ALLOW, "make a | tail -n 3", "CI=1 timeout 5 make", "make 2>/dev/null",
           "cd src && ls", "git log --oneline", "if make; then echo ok; fi");
    INSIDE(&policy, VERDICT_ASK, "make; npm i", "CC=gcc make", "./make", "make $X", "(make)",
           "make >out", "make </etc/hostname", "head /etc/hostname", "find . -delete",
           "sort -o f g", "sed -i s/a/b/ f", "cd /etc", "git -c a=b log", "PATH=.; ls");
}

TEST(modes_move_the_default)
{
    struct policy policy = make_policy(false);
    policy.mode = MODE_ACCEPT_EDITS;
    INSIDE(&policy, VERDICT_ALLOW, "mkdir a && mv b a", "echo a >b", "touch ~/proj/a");
    INSIDE(&policy, VERDICT_ASK, "touch ~/a", "touch ~b/proj/a", "echo a >~/proj/a");
    INSIDE(&policy, VERDICT_ASK, "touch ../a", "touch .git/a", "echo a >.envrc");
    policy.mode = MODE_DONT_ASK;
    INSIDE(&policy, VERDICT_DENY, "make");
    policy.mode = MODE_PLAN;
    policy.commands.auto_allow = true;
    INSIDE(&policy, VERDICT_ASK, "make");
    INSIDE(&policy, VERDICT_ALLOW, "ls");
}

TEST(nothing_approves_a_critical_removal)
{
    struct policy policy = make_policy(true);
    policy.mode = MODE_BYPASS;
    add(&policy.commands.allow.bash, "*");
    INSIDE(&policy, VERDICT_ASK, "rm -rf /", "rm -r /usr", "rm -rf ~", "rm -rf \"$HOME\"",
           "rmdir ..", "rm *", "rm -rf \"$OUT\"/*", "rm -rf $(a)", "sh -c 'rm -rf ~'",
           "a $(rm -rf .)", "trap 'rm -rf ~' EXIT", "bash <<'E'\nrm -rf ~\nE", "sh <<<'rm -r ~'",
           "cat <<E | bash -s a\nrm -rf $HOME\nE", "echo 'rm -rf /' | sh", "env -C .. rm -r proj");
    INSIDE(&policy, VERDICT_ALLOW, "d=$(mktemp -d); trap 'rm -rf \"$d\"' EXIT",
           "cat >a <<'E'\nrm -rf ~\nE", "bash a <<E\nrm -rf ~\nE");
    INSIDE(&policy, VERDICT_ALLOW, "rm -rf build", "rm -rf \"${OUT:?}\"/*", "rm *.o",
           "echo rm -rf /");
}

TEST(retry_asks_unless_strict_mode_ignores_it)
{
    struct policy policy = make_policy(true);
    struct line_decision retry = decide(&policy, "ls", true);
    assert_true(retry.on_host && retry.is_retry && retry.permission == VERDICT_ASK);
    assert_string_equal(retry.fixes.items[0], "Bash(ls)");
    policy.commands.strict = true;
    retry = decide(&policy, "ls", true);
    assert_true(!retry.on_host && !retry.is_retry && retry.permission == VERDICT_ALLOW);
}

TEST(letters_of_a_value_are_not_options)
{
    struct policy policy = make_policy(false);
    policy.mode = MODE_ACCEPT_EDITS;
    INSIDE(&policy, VERDICT_ALLOW, "sed -ie s/a/b/ f", "sed -ni -e p f", "date -Iseconds",
           "git grep -ne a");
    INSIDE(&policy, VERDICT_ASK, "sed -ie '1e id' f", "sed -il -f a p", "git grep -fe -Oa b",
           "date -Id --set=a");
    add(&policy.commands.excluded, "git *");
    ON_HOST(&policy, VERDICT_ASK, "git commit -am 'Cut -c'");
    INSIDE(&policy, VERDICT_ASK, "git commit -Fm --template=t");
    add(&policy.commands.deny.bash, "wget *");
    INSIDE(&policy, VERDICT_DENY, "xargs -is wget s");
}

TEST(jq_is_read_only_without_the_environment_and_modules)
{
    struct policy policy = make_policy(false);
    INSIDE(&policy, VERDICT_ALLOW, "jq .env f", "jq '.[\"env\"], .dotenv, .NODE_ENV' f");
    INSIDE(&policy, VERDICT_ASK, "jq -n env", "jq '.env, env' f", "jq -n '{}+env'", "jq -n '$ENV'",
           "jq -n '$ ENV'", "jq -n 'import\"a\" as $a; $a'", "jq -n 'include\n\"a\"; .'");
}

TEST(cd_in_a_loop_moves_the_commands_above_it)
{
    struct policy policy = make_policy(false);
    policy.mode = MODE_ACCEPT_EDITS;
    add(&policy.commands.allow.bash, "cd *");
    INSIDE(&policy, VERDICT_ALLOW, "for i in 1 2; do cat passwd; done; cd /etc",
           "cat passwd; for i in 1 2; do cd /etc; done");
    INSIDE(&policy, VERDICT_ASK, "for i in 1 2; do cat passwd; cd /etc; done",
           "while true; do echo a >config; cd .git; done");
    policy.mode = MODE_BYPASS;
    INSIDE(&policy, VERDICT_ASK, "for i in 1 2; do rm -r proj; cd ..; done");
}

TEST(no_limit_hides_a_critical_removal)
{
    struct policy policy = make_policy(true);
    const char *evals = repeated("eval $(", 60), *ends = repeated(")", 60);
    INSIDE(&policy, VERDICT_ASK, "rm -r {~,a{1..3}}",
           arena_printf(&arena, "rm -r {~,%s}", repeated("a", 5000)),
           arena_printf(&arena, "sh -c '%s rm -r ~'", repeated("a;", 200000)),
           arena_printf(&arena, "%sa%s; sh -c 'rm -r ~'", evals, ends));
    INSIDE(&policy, VERDICT_ALLOW, "rm -r {b,a{1..3}} {}",
           arena_printf(&arena, "rm -r %s", repeated("a", 5000)),
           arena_printf(&arena, "%sa%s", evals, ends));
}

TEST(function_is_judged_wherever_it_may_be_called)
{
    struct policy policy = make_policy(true);
    INSIDE(&policy, VERDICT_ASK, "f() { rm -r proj; }; cd ..; f",
           "f() { cd /home/u; }; cd /srv/a && f && rm -r proj",
           "f() { rm -r \"$D\"; }; D=$(pwd); f", "rm -r \"$D/usr\"; D=$(pwd)");
    INSIDE(&policy, VERDICT_ALLOW, "f() { a; }; rm -r proj; cd ..",
           "f() { rm -r \"$D\"; }; D=$(mktemp -d); f");
}

TEST(option_is_read_as_its_own_program_reads_it)
{
    struct policy policy = make_policy(false);
    INSIDE(&policy, VERDICT_ASK, "tree -Lo 1 out", "tree -H . --hintro=/etc/a", "git grep -GOa b",
           "git grep -G -Oa b", "git blame -e --output=a b", "git blame -S /etc/a b",
           "git ls-files -X /etc/a", "git diff --textc", "grep --exclude-f=/etc/a b");
    INSIDE(&policy, VERDICT_ALLOW, "tree -L 2 -I out", "git log -SOpen", "git grep -e -O",
           "jq --slurp . f", "git diff --text", "grep -r --exclude=*.{a,o} b .");
    add(&policy.commands.excluded, "git *");
    INSIDE(&policy, VERDICT_ASK, "git stash list -m --output=/a", "git stash show -m --output=/a");
    ON_HOST(&policy, VERDICT_ASK, "git stash -m -c");
}

TEST(pattern_or_value_cannot_expand_into_unchecked_files)
{
    struct policy policy = make_policy(false);
    INSIDE(&policy, VERDICT_ASK, "grep {a,/etc/b}", "grep /etc/host*", "head -n {1,/etc/b}",
           "X='a /etc/b'; grep $X");
    INSIDE(&policy, VERDICT_ALLOW, "grep a.*b f", "grep '/etc/.*' f", "grep \"$X\" f",
           "grep -r --include=*.{c,h} a .", "echo {a,/etc/b}");
    add(&policy.commands.allow.bash, "grep $X");
    INSIDE(&policy, VERDICT_ALLOW, "grep $X");
}

TEST(exclusion_sees_past_harmless_wrappers_and_expansions)
{
    struct policy policy = make_policy(true);
    policy.mode = MODE_BYPASS;
    add(&policy.commands.excluded, "docker *");
    ON_HOST(&policy, VERDICT_ALLOW, "CI=1 timeout -k 1 5 nice docker ps", "env TZ=UTC docker ps",
            "time stdbuf -oL nohup docker ps", "docker run -v $PWD:/a -v \"${HOME}\"/b:/b c $?",
            "docker a '{b}' {{.c}}");
    INSIDE(&policy, VERDICT_ALLOW, "command docker ps", "env -i docker ps", "env CC=a docker ps",
           "./timeout 5 docker ps", "\\time -o a docker ps", "CI=$HOME docker ps",
           "setsid docker ps", "docker ${PWD:-a}", "docker ${HOME/a/b}", "docker $PWDX",
           "docker a/{b}/c");
    struct line_request request = { .line = "docker run -v $PWD:/a b", .cwd = "/home/u/a --b" };
    assert_false(policy_decide_line(&arena, &policy, &request).on_host);
    request.line = "docker run -v \"$PWD\":/a b";
    assert_true(policy_decide_line(&arena, &policy, &request).on_host);
}

TEST(excluded_git_cannot_be_made_to_run_a_program_later)
{
    struct policy policy = make_policy(true);
    policy.mode = MODE_BYPASS;
    add(&policy.commands.excluded, "git *");
    ON_HOST(&policy, VERDICT_ALLOW, "git config user.name u", "git config core.hooksPath",
            "git config --get-regexp alias", "git config set --global pull.rebase true",
            "git config --unset User.Email", "git config -l", "git -P branch -c a b",
            "git rebase -s ort main", "git cherry-pick -s a/b");
    INSIDE(&policy, VERDICT_ALLOW, "git config core.hooksPath .husky",
           "git config set CORE.FSMONITOR ./a", "git config --global alias.a '!b'",
           "git config core.pager --get", "git config core.pager a --list", "git config -e",
           "git config edit", "git config --unset protocol.allow", "git config -f /a user.name u",
           "git config --rename-section user core", "git config core.worktree /",
           "git config include.path ../a", "git config remote.o.url ext::a", "git config core.h* a",
           "git --no-pager config core.editor a", "git -P -c a=b log", "git clone -c a=b r",
           "git a/b", "git rebase -s /../a main", "git revert --strategy=/../a b",
           "git for-each-repo --config=a config b.c d", "git merge-index ./a -a",
           "git submodule--helper foreach a", "git apply --directory=a b", "git clone r $PWD/../a");
}

TEST(bypass_lets_only_an_approved_retry_out)
{
    struct policy policy = make_policy(true);
    policy.mode = MODE_BYPASS;
    add(&policy.commands.allow.bash, "make *");
    for (const char *const *line = LINES("make install", "make >log 2>&1"); *line; line++)
        assert_int_equal(decide(&policy, *line, true).permission, VERDICT_ALLOW);
    for (const char *const *line =
             LINES("ls", "make; npm i", "make $(a)", "make >~/.bashrc", "make >../a", "make &&");
         *line; line++)
        if (decide(&policy, *line, true).permission != VERDICT_DENY)
            fail_msg("%s", *line);
    assert_non_null(strstr(decide(&policy, "npm i", true).permission_reason, "Bash(npm i)"));
    policy.commands.strict = true;
    assert_int_equal(decide(&policy, "npm i", true).permission, VERDICT_ALLOW);
}

TEST(quoted_here_document_is_text_and_other_substitutions_are_named)
{
    struct policy policy = make_policy(false);
    add(&policy.commands.allow.bash, "git *");
    const char *message = "git commit -m \"$(cat <<'E'\n$(a) `b`\nE\n)\"";
    INSIDE(&policy, VERDICT_ALLOW, message);
    assert_int_equal(decide(&policy, message, true).permission, VERDICT_ALLOW);
    INSIDE(&policy, VERDICT_ASK, "git commit -m \"$(cat <<E\n$a\nE\n)\"",
           "git commit -m $(cat <<'E'\na\nE\n)", "git commit -m \"$(cat f <<'E'\na\nE\n)\"",
           "git commit -m \"$(cat <<'E' | sh\na\nE\n)\"", "git \"$(cat <<'E'\npush\nE\n)\"",
           "git commit -m \"$(cat <<'E'\na\nE\nls)\"", "git push -v \"$(cat <<'E'\n--force\nE\n)\"",
           "git commit -m \"$( (cat) <<'E'\na\nE\n)\"", "cat -n \"$(cat <<'E'\n/a\nE\n)\"");
    const char *reason =
        decide(&policy, "git add -A && git commit -m \"$(echo x)\"", false).permission_reason;
    assert_non_null(strstr(reason, "substitution"));
    assert_non_null(strstr(reason, "echo x"));
}

TEST(listing_forms_are_read_only_and_their_neighbours_are_not)
{
    struct policy policy = make_policy(false);
    INSIDE(&policy, VERDICT_ALLOW, "git branch -avv", "git branch --contains a", "git tag -n3 -l a",
           "git branch --show-current", "git rev-list --count HEAD", "sort f | uniq -c",
           "node --version", "git stash show");
    INSIDE(&policy, VERDICT_ASK, "git branch a", "git branch -D a", "git branch -v a", "git tag a",
           "git tag -d -l a", "git branch --unset-upstream", "uniq a b", "uniq f", "uniq *",
           "./node --version", "python3 --version a", "git cat-file --filters a:b", "nl /etc/a");
}

/* The paths with spaces between, less git's files. */
static const char *searched(const char *line)
{
    struct policy policy = make_policy(true);
    struct line_request request = { .line = line, .cwd = "/p" };
    struct strings paths = search_find(&arena, &policy, &request).paths;
    AUTO_BUF struct buf all = { 0 };
    vec_each (path, &paths)
        if (!strstr(*path, "config"))
            buf_printf(&all, "%s%s", all.len ? " " : "", *path);
    return arena_strdup(&arena, buf_str(&all));
}

TEST(a_search_neither_writes_nor_waits_nor_runs_an_unknown_program)
{
    const char **line =
        LINES("grep x f", "rg x > f", "rg x | tee f", "make; rg x", "rg --pre p x", "rg x &",
              "sleep 1; rg x", "until rg x; do true; done", "rg $(make)", "rg 'x", "",
              "sh -c 'make; rg x'", "bash -lc 'rg x'", "sh -c \"rg $x\"", "find -exec rm {} +",
              "find -exec grep x {} + -delete", "find -delete -exec grep x {} +");
    for (; *line; line++)
        if (*searched(*line))
            fail_msg("%s", *line);
}

TEST(only_a_search_that_skips_nothing_reads_the_whole_project)
{
    struct policy policy = make_policy(true);
    policy.places.git_dir = "/home/u/proj/.git";
    const char **line = LINES("grep -r x", "find .. | xargs grep x", NULL, "rg x", "grep -r x a",
                              "grep -r --exclude-dir=a x", "ls; grep -r x a", "git grep x");
    for (int expected = 1; expected >= 0; expected--, line++)
        for (; *line; line++) {
            struct line_request request = { .line = *line, .cwd = policy.places.project };
            assert_int_equal(search_find(&arena, &policy, &request).is_whole_project, expected);
        }
}

TEST(a_search_is_known_to_stay_in_its_paths_or_may_go_anywhere)
{
    static const char *const cases[][2] = {
        { "rg x", "/p" },
        { "! grep -rn x a ~/b 2>/dev/null | head -5 < /c", "/c /p/a /home/u/b" },
        { "cd a && rg x b | wc", "/p/a/b" },
        { "timeout 5 rg x ../q; echo $?", "/q" },
        { "sh -c 'rg x a'", "/p/a" },
        { "find a -type f | xargs grep x", "/p/a" },
        { "find a -type f -exec grep x {} b +", "/p/b /p/a" },
        { "grep -rl x a | xargs grep y", "/p/a" },
        { "rg --threads 2 x", "/p" },
        { "find a -exec grep x {} +", "/p/a /" },
        { "grep -r x a | xargs grep y", "/p/a /" },
        { "HOME=/h rg x", "/p /" },
        { "git grep x", "/" },
        { "cat a | xargs grep x", "/p/a /" },
        { "grep -R x a", "/p/a /" },
        { "rg x \"$dir\"", "/" },
        { "rg $x a", "/p/a /" },
    };
    for (size_t i = 0; i < COUNT(cases); i++)
        assert_string_equal(searched(cases[i][0]), cases[i][1]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(patterns_match_the_whole_text),
        cmocka_unit_test(shapes_stay_inside_even_under_a_star),
        cmocka_unit_test(git_options_cannot_be_disguised),
        cmocka_unit_test(unsafe_option_cannot_hide_behind_the_value_of_another),
        cmocka_unit_test(retry_is_approved_only_for_what_the_rules_see),
        cmocka_unit_test(deny_sees_through_spelling_and_nesting),
        cmocka_unit_test(auto_allow_is_lost_only_where_a_rule_could_be_dodged),
        cmocka_unit_test(bare_ask_spares_only_auto_allowed_lines),
        cmocka_unit_test(every_command_and_target_needs_its_own_approval),
        cmocka_unit_test(modes_move_the_default),
        cmocka_unit_test(nothing_approves_a_critical_removal),
        cmocka_unit_test(retry_asks_unless_strict_mode_ignores_it),
        cmocka_unit_test(letters_of_a_value_are_not_options),
        cmocka_unit_test(jq_is_read_only_without_the_environment_and_modules),
        cmocka_unit_test(cd_in_a_loop_moves_the_commands_above_it),
        cmocka_unit_test(no_limit_hides_a_critical_removal),
        cmocka_unit_test(function_is_judged_wherever_it_may_be_called),
        cmocka_unit_test(option_is_read_as_its_own_program_reads_it),
        cmocka_unit_test(exclusion_sees_past_harmless_wrappers_and_expansions),
        cmocka_unit_test(excluded_git_cannot_be_made_to_run_a_program_later),
        cmocka_unit_test(bypass_lets_only_an_approved_retry_out),
        cmocka_unit_test(quoted_here_document_is_text_and_other_substitutions_are_named),
        cmocka_unit_test(listing_forms_are_read_only_and_their_neighbours_are_not),
        cmocka_unit_test(pattern_or_value_cannot_expand_into_unchecked_files),
        cmocka_unit_test(a_search_neither_writes_nor_waits_nor_runs_an_unknown_program),
        cmocka_unit_test(only_a_search_that_skips_nothing_reads_the_whole_project),
        cmocka_unit_test(a_search_is_known_to_stay_in_its_paths_or_may_go_anywhere),
    };
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    arena_free(&arena);
    return failed;
}
