#include "agents/install.h"

#include "agents/claude.h"
#include "agents/config.h"
#include "agents/editor.h"
#include "agents/extras.h"
#include "agents/gemini.h"
#include "agents/receipt.h"
#include "agents/wrap.h"
#include "base/fd.h"
#include "base/mem.h"
#include "base/path.h"
#include "base/text.h"
#include "edit/edit.h"

#include <errno.h>
#include <unistd.h>

#define ENABLED "sandbox.enabled"
#define EXCLUDED "sandbox.excludedCommands"

/* A project's file is committed, so it finds cordon on each machine. The usual places come first,
 * since PATH often starts with a directory in the project, which commands can write. */
#define FOUND_CORDON "PATH=\"/usr/local/bin:/usr/bin:$HOME/.local/bin:$PATH\" cordon"
#define OR_HINT                                                                                    \
    " || { [ $? != 127 ] || echo 'This project runs commands through cordon, which is not on "     \
    "PATH. Ask the user to install cordon.' >&2; exit 2; }"

struct job {
    struct install *install;
    struct arena *arena;
    struct receipt *receipt;
    struct editor file;
};

static struct registration find_own(const struct job *e, const char *event)
{
    return registration_find(e->arena, e->install->agent, e->install->cordon, e->file.document.root,
                             event);
}

/* A shell line, not `args`, which older agents ignore. */
static json_t *make_entry(const struct job *e, const struct registration *old, bool is_after)
{
    const struct agent *agent = e->install->agent;
    AUTO_BUF struct buf line = { 0 }, matcher = { 0 };
    bool is_shared = e->install->scope == SCOPE_PROJECT;
    if (is_shared)
        buf_puts(&line, FOUND_CORDON);
    else
        wrap_word(&line, e->install->cordon);
    buf_printf(&line, " hook %s", agent->name);
    /* Flags that the user gave the old entry stay. */
    for (size_t i = 3; i < old->words.len; i++) {
        const struct handler_word *flag = &old->words.items[i];
        if (text_is(flag->value, CLAUDE_SANDBOX_MARK))
            continue;
        buf_putc(&line, ' ');
        if (flag->raw)
            buf_puts(&line, flag->raw);
        else
            wrap_word(&line, flag->value);
    }
    /* The agents run the original line if a hook fails with any other status. */
    if (!is_after)
        buf_puts(&line, is_shared ? OR_HINT : " || exit 2");
    for (const struct agent_tool *tool = agent->hook.tools; tool->name; tool++)
        if (!is_after || tool_writes(tool))
            buf_printf(&matcher, "%s%s", matcher.len ? "|" : "", tool->name);

    json_t *handler = json_pack("{ss}", agent->hook.command_key, line.data);
    json_object_update_new(handler, json_loads(agent->hook.registration, 0, NULL));
    if (is_after) {
        json_object_del(handler, "onFailure");
        json_object_del(handler, "failClosed");
    }
    if (!agent->hook.is_flat)
        return json_pack("{ss s[o]}", "matcher", matcher.data, "hooks", handler);
    json_object_set_new(handler, "matcher", json_string(matcher.data));
    return handler;
}

/* Compares as text read back, since a document holds every number as a real. */
static bool is_same(const json_t *found, const json_t *wanted)
{
    AUTO_MEM char *text = json_dumps(wanted, 0);
    AUTO_JSON json_t *read = text ? json_loads(text, JSON_DECODE_INT_AS_REAL, NULL) : NULL;
    return json_equal(found, read);
}

static int remove_handlers(struct job *e, const char *event, struct err *err)
{
    const char *list = arena_printf(e->arena, "hooks.%s", event);
    for (struct registration own; (own = find_own(e, event)).entry;) {
        const char *path = arena_printf(e->arena, "%s.%zu", list, own.position);
        bool has_company = json_array_size(json_object_get(own.entry, "hooks")) > 1;
        if (has_company)
            path = arena_printf(e->arena, "%s.hooks.%zu", path, own.position_in_group);
        if (editor_cut(&e->file, path, list, has_company ? own.handler : own.entry, err) < 0)
            return err_result(err);
    }
    return 0;
}

/* Takes the entry. */
static int set_handler(struct job *e, const char *event, json_t *entry, struct err *err)
{
    AUTO_JSON json_t *held = entry;
    if (is_same(find_own(e, event).entry, held))
        return 0;
    if (remove_handlers(e, event, err) < 0)
        return err_result(err);
    return editor_put(&e->file, arena_printf(e->arena, "hooks.%s", event), json_incref(held), true,
                      err);
}

/* The event before a call, then those after it. */
static struct strings events_of(const struct job *e)
{
    const struct agent_hook *hook = &e->install->agent->hook;
    return agent_list(e->arena, arena_printf(e->arena, "%s %s", hook->event, hook->after_events));
}

static bool is_own_exclusion(const char *entry)
{
    return text_ends(entry, " --caller claude *") ||
           text_ends(entry, " --caller claude --voucher *");
}

static bool is_own_deny(const char *entry)
{
    return text_after(entry, "Edit(") && text_ends(entry, "/cordon/vouchers/**)");
}

/* The exclusion goes in whether or not Claude Code's sandbox is on, as a project or a flag can turn
 * it on. The deny keeps that sandbox and the agent's file tools from writing a voucher. A project
 * names the system's places: a bare name would let out any program that is called cordon. */
static int set_claude_door(struct job *e, bool is_open, struct err *err)
{
    const struct install *install = e->install;
    const struct settings *settings = install->settings;
    const char *in_home = install->scope == SCOPE_USER
                              ? path_below(settings->state_dir, settings->policy.places.home)
                              : ".local/state/cordon";
    const char *deny = in_home
                           ? arena_printf(e->arena, "Edit(~/%s/vouchers/**)", in_home)
                           : arena_printf(e->arena, "Edit(/%s/vouchers/**)", settings->state_dir);
    struct strings exclusions = { 0 }, denies = { 0 };
    if (is_open && install->scope == SCOPE_PROJECT) {
        struct strings places = agent_list(e->arena, INSTALL_SYSTEM_PLACES);
        vec_each (place, &places)
            vec_push(e->arena, &exclusions, claude_exclusion(e->arena, *place));
    } else if (is_open) {
        vec_push(e->arena, &exclusions, claude_exclusion(e->arena, install->cordon));
    }
    if (is_open)
        vec_push(e->arena, &denies, deny);
    if (editor_set_entries(&e->file, EXCLUDED, is_own_exclusion, &exclusions, err) < 0)
        return err_result(err);
    return editor_set_entries(&e->file, "permissions.deny", is_own_deny, &denies, err);
}

static int restore_sandbox(struct job *e, struct err *err)
{
    struct registration own = find_own(e, e->install->agent->hook.event);
    return registration_has_flag(&own, CLAUDE_SANDBOX_MARK) &&
                   json_is_false(editor_get(&e->file, ENABLED))
               ? editor_put(&e->file, ENABLED, json_true(), false, err)
               : 0;
}

static int set_shell(struct job *e, struct err *err)
{
    const struct install *install = e->install;
    const char *shell = path_join(e->arena, install->cordon, "../cordon-shell");
    bool has_pointer = install->agent->id == AGENT_OPENCODE && install->scope != SCOPE_MANAGED;
    const char *pointer =
        path_join(e->arena, install->settings->policy.places.home, INSTALL_POINTER);
    if (has_pointer && file_store(pointer, shell, strlen(shell), err) < 0)
        return err_result(err);
    if (has_pointer && install->scope == SCOPE_PROJECT)
        shell = INSTALL_SHARED_SHELL;
    return editor_set(&e->file, install->agent->shell.key, json_string(shell), err);
}

static bool is_own_shell(const char *shell)
{
    return text_ends(shell, "/cordon-shell") || text_is(shell, INSTALL_SHARED_SHELL);
}

static int add(struct job *e, struct err *err)
{
    const struct install *install = e->install;
    const struct agent *agent = install->agent;
    if (agent->shell.key)
        return set_shell(e, err);

    if (restore_sandbox(e, err) < 0 || (agent->hook.is_flat && !editor_get(&e->file, "version") &&
                                        editor_set(&e->file, "version", json_integer(1), err) < 0))
        return err_result(err);
    struct registration own = find_own(e, agent->hook.event);
    struct strings events = events_of(e);
    vec_each (event, &events)
        if (set_handler(e, *event, make_entry(e, &own, event > events.items), err) < 0)
            return err_result(err);
    if (agent->id == AGENT_GEMINI)
        return editor_set(&e->file, GEMINI_IGNORE_ENV, json_true(), err);
    return agent->id == AGENT_CLAUDE ? set_claude_door(e, true, err) : 0;
}

/* Gives a key that install has set the value that the receipt shows. */
static int restore_key(struct job *e, const char *key, struct err *err)
{
    AUTO_DOCUMENT struct document before = { 0 };
    document_parse(e->install->file, &e->receipt->before, NULL, &before, &(struct err){ 0 });
    json_t *value = config_get(before.root, key);
    return value ? editor_set(&e->file, key, json_incref(value), err)
                 : editor_cut(&e->file, key, key, editor_get(&e->file, key), err);
}

/* For a file that has been edited since, or that has no receipt. */
static int take_out(struct job *e, struct err *err)
{
    const struct agent *agent = e->install->agent;
    if (agent->shell.key)
        return is_own_shell(config_text(e->file.document.root, agent->shell.key))
                   ? restore_key(e, agent->shell.key, err)
                   : 0;
    if (restore_sandbox(e, err) < 0)
        return err_result(err);
    struct strings events = events_of(e);
    vec_each (event, &events)
        if (remove_handlers(e, *event, err) < 0)
            return err_result(err);
    if (agent->id == AGENT_GEMINI && e->receipt->is_kept &&
        json_is_true(editor_get(&e->file, GEMINI_IGNORE_ENV)))
        return restore_key(e, GEMINI_IGNORE_ENV, err);
    return agent->id == AGENT_CLAUDE ? set_claude_door(e, false, err) : 0;
}

static int edit_with(int (*change)(struct job *, struct err *), struct job e, struct buf *bytes,
                     struct err *err)
{
    e.file.bytes = bytes;
    int result = editor_load(&e.file, err) < 0 ? err_result(err) : change(&e, err);
    document_free(&e.file.document);
    return result;
}

static bool is_untouched(const struct receipt *receipt, const struct buf *bytes)
{
    return receipt->is_kept && receipt->installed == text_hash(buf_str(bytes), bytes->len);
}

static void copy_bytes(struct buf *to, const struct buf *from)
{
    buf_truncate(to, 0);
    buf_add(to, buf_str(from), from->len);
}

/* The receipt is written first, so that no edit is left without one. */
static int install_in(void *job, struct buf *bytes, struct err *err)
{
    struct job *e = job, silent = *e;
    struct receipt *receipt = e->receipt;
    if (!is_untouched(receipt, bytes)) {
        AUTO_BUF struct buf before = { 0 };
        silent.file.changes = NULL;
        copy_bytes(&before, bytes);
        if (edit_with(take_out, silent, &before, err) < 0)
            return err_result(err);
        copy_bytes(&receipt->before, &before);
    }
    if (edit_with(add, *e, bytes, err) < 0)
        return err_result(err);
    receipt->installed = text_hash(buf_str(bytes), bytes->len);
    return receipt_write(e->arena, e->install->settings->policy.places.state, e->install->file,
                         receipt, err);
}

static int uninstall_from(void *job, struct buf *bytes, struct err *err)
{
    struct job *e = job;
    bool restores = is_untouched(e->receipt, bytes);
    if (edit_with(take_out, *e, bytes, err) < 0)
        return err_result(err);
    e->receipt->made_file &= restores && e->receipt->before.len == 0;
    if (restores && !e->receipt->made_file)
        copy_bytes(bytes, &e->receipt->before);
    return 0;
}

static void note_absence(struct arena *arena, const char *path, struct receipt *receipt)
{
    struct stat st;
    if (lstat(path, &st) == 0)
        return;
    receipt->made_file = true;
    receipt->made_dirs = 0;
    while (!text_is(path, "/") && lstat(path = path_parent(arena, path), &st) < 0)
        receipt->made_dirs++;
}

static int uninstall(struct job *e, const struct source *source, struct err *err)
{
    const struct settings *settings = e->install->settings;
    const char *path = source->file;
    bool exists = access(path, F_OK) == 0 || errno != ENOENT;
    if ((exists && settings_rewrite(settings, source, uninstall_from, e, err) < 0) ||
        extras_set(e->install, err) < 0)
        return err_result(err);
    if (e->receipt->made_file && unlink(path) == 0)
        for (unsigned i = 0; i < e->receipt->made_dirs; i++)
            rmdir(path = path_parent(e->arena, path));
    receipt_remove(e->arena, settings->policy.places.state, source->file);
    return 0;
}

int install_run(struct install *install, struct err *err)
{
    const struct settings *settings = install->settings;
    const struct agent *agent = install->agent;
    install->file = agent_file(agent, settings, install->scope);
    if (agent->shell.variable) {
        AUTO_BUF struct buf fix = { 0 };
        buf_printf(&fix, install->remove ? "unset %s" : "export %s=", agent->shell.variable);
        if (!install->remove)
            text_shell_quote(&fix, path_join(settings->arena, install->cordon, "../cordon-shell"));
        return err_set(err, EINVAL, "%s takes its shell from the environment, so %s", agent->title,
                       fix.data);
    }
    if (!install->file)
        return err_set(err, EINVAL, "cordon has no %s scope for %s", scope_name(install->scope),
                       agent->title);

    AUTO_RECEIPT struct receipt receipt;
    receipt_read(settings->arena, settings->policy.places.state, install->file, &receipt);
    struct job e = { .install = install,
                     .arena = settings->arena,
                     .receipt = &receipt,
                     .file = { settings->arena, install->file, .changes = &install->changes } };
    struct source source = { .scope = install->scope, .file = install->file };
    if (install->remove)
        return uninstall(&e, &source, err);
    note_absence(e.arena, install->file, &receipt);
    /* Every user has to be able to read what the administrator installs. */
    if (install->scope == SCOPE_MANAGED)
        umask(022);
    return settings_rewrite(settings, &source, install_in, &e, err) < 0 ? err_result(err)
                                                                        : extras_set(install, err);
}
