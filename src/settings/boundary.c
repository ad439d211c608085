/* boundary: the image and the virtual machine that the settings and flags ask for. */
#include "base/path.h"
#include "base/size.h"
#include "base/text.h"
#include "policy/files.h"
#include "record/json.h"
#include "settings/stages.h"

#include <errno.h>
#include <limits.h>
#include <unistd.h>

#define LAYOUT_PREFIX "oci:"

enum {
    CPUS_MAX = 64,
    MEBIBYTES_DEFAULT = 2048,
    MEBIBYTES_MIN = 192,
};

/* Whatever is not "process" is read as the stronger one. */
const char *boundary_read(struct settings *s, struct entry entry, const json_t *value)
{
    entry.number = !text_is(entry.value, "process");
    vec_push(s->arena, &s->entries, entry);
    return json_is_string(value) && text_among(entry.value, "process vm")
               ? NULL
               : "expected \"process\" or \"vm\"";
}

static void add_flag(struct settings *s, const char *flag, struct entry entry)
{
    struct source *source = arena_new(s->arena, struct source);
    *source = (struct source){ .scope = SCOPE_CLI, .dialect = &claude_dialect, .file = flag };
    vec_push(s->arena, &s->sources, source);
    entry.feeds = entry.key;
    entry.source = source;
    entry.origin = (struct origin){ SCOPE_CLI, flag, "command line", entry.value };
    vec_push(s->arena, &s->entries, entry);
}

int boundary_add_flags(struct settings *s, const struct settings_request *request, struct err *err)
{
    if (request->image && !*request->image)
        return err_set(err, EINVAL, "--image is empty; it takes DIR or oci:DIR[:TAG]");
    if (request->image)
        add_flag(s, "--image", (struct entry){ .key = KEY_IMAGE, .value = request->image });
    if (!request->boundary)
        return 0;
    bool is_vm = text_is(request->boundary, "vm");
    if (!is_vm && !text_is(request->boundary, "process"))
        return err_set(err, EINVAL, "--boundary: \"%s\" is not process or vm", request->boundary);
    add_flag(s, "--boundary",
             (struct entry){ .key = KEY_BOUNDARY, .value = request->boundary, .number = is_vm });
    return 0;
}

/* A relative path starts where those of the file's lists do. */
static const char *start_of(struct settings *s, const struct entry *entry)
{
    if (entry_in(entry, SCOPES_REPO))
        return s->policy.places.project;
    if (entry->source->dir)
        return entry->source->dir;
    char *cwd = getcwd(arena_alloc(s->arena, PATH_MAX), PATH_MAX);
    return cwd ? cwd : s->policy.places.project;
}

/* What is in such a directory runs, so no command may change it, or the way to it. */
static int find_dir(struct settings *s, const struct entry *entry, const char *path,
                    const char **out, struct err *err)
{
    struct strings links = { 0 };
    const char *in_home = text_after(path, "~/");
    const char *dir = in_home ? settings_resolve(s, s->policy.places.home, in_home, &links)
                              : settings_resolve(s, start_of(s, entry), path, &links);
    const char *planted = paths_planted_link(s, &links);
    if (planted)
        return err_set(err, ELOOP, "%s: %s is a symlink that a sandboxed command could have made",
                       settings_show_origin(s, &entry->origin), planted);
    *out = dir;
    if (!path_below(s->policy.places.project, dir))
        vec_push(s->arena, &s->policy.files.deny_write,
                 { dir, NULL, RULE_PROTECTED,
                   origin_built_in("protected path", settings_show_path(s, dir)) });
    return 0;
}

/* The image's files get other paths, at which the rules that hide them would not find them. */
static const struct origin *find_hider(const struct policy *policy, const char *dir)
{
    struct decision decision = policy_decide_read(policy, dir);
    if (decision.verdict != VERDICT_ALLOW)
        return decision.rule;
    vec_each (rule, &policy->files.deny_read)
        if (path_below(rule->base, dir) && !policy->files.disabled)
            return &rule->origin;
    return NULL;
}

static int apply_image(struct settings *s, const struct entry *entry, struct err *err)
{
    struct image_policy *image = &s->policy.boundary.image;
    const char *where = settings_show_origin(s, &entry->origin);
    const char *layout = text_after(entry->value, LAYOUT_PREFIX);
    char *rest = arena_strdup(s->arena, layout ? layout : entry->value);
    const char *path = layout ? strsep(&rest, ":") : rest;
    if (!*path || (layout && rest && !*rest))
        return err_set(err, EINVAL, "%s: \"%s\" is not DIR or oci:DIR[:TAG]", where, entry->value);
    if (find_dir(s, entry, path, &image->dir, err) < 0)
        return err_result(err);
    if (path_below(s->policy.places.project, image->dir))
        return err_set(err, EINVAL, "%s: the image %s holds the project", where, image->dir);
    const struct origin *hider = find_hider(&s->policy, image->dir);
    if (hider)
        return err_set(err, EACCES, "%s: the image %s is hidden, or a part of it, by \"%s\" in %s",
                       where, image->dir, hider->text, settings_show_origin(s, hider));
    image->is_layout = layout != NULL;
    image->tag = layout ? rest : NULL;
    image->name = arena_printf(s->arena, "%s%s%s%s", layout ? LAYOUT_PREFIX : "", image->dir,
                               image->tag ? ":" : "", image->tag ? image->tag : "");
    return 0;
}

/* Returns NULL, or what is wrong with it. */
static const char *read_vm_field(struct vm_policy *vm, const char *name, const json_t *value)
{
    double number = json_number_value(value);
    uint64_t size;
    if (text_is(name, "kernel"))
        return json_string_length(value) > 0 ? NULL : "expected a directory";
    if (text_is(name, "emulate")) {
        vm->emulate = json_is_true(value);
        return json_is_boolean(value) ? NULL : "expected true or false, without quotes";
    }
    if (text_is(name, "cpus")) {
        if (number < 1 || number > CPUS_MAX || number != (unsigned)number)
            return "expected a number from 1 to 64";
        vm->cpus = (unsigned)number;
        return NULL;
    }
    if (!text_is(name, "memory"))
        return "expected kernel, emulate, cpus or memory";
    if (!json_is_string(value) || !size_parse(json_string_value(value), &size) ||
        size < SIZE_MIB(MEBIBYTES_MIN))
        return "expected a size such as \"512M\" or \"4G\", of at least 192M";
    vm->memory = size;
    return NULL;
}

/* Each field comes from the highest scope that has it, so the lowest is read first. */
static int apply_vm(struct settings *s, struct err *err)
{
    struct vm_policy *vm = &s->policy.boundary.vm;
    const struct entry *kernel_entry = NULL;
    const char *kernel = NULL;
    *vm = (struct vm_policy){ .wanted = settings_find_true(s, KEY_BOUNDARY, SCOPES_ALL) != NULL,
                              .kernel = "/",
                              .memory = SIZE_MIB(MEBIBYTES_DEFAULT) };
    for (size_t i = s->entries.len; i-- > 0;) {
        const struct entry *entry = &s->entries.items[i];
        if (entry->key != KEY_VM || (entry->drop && entry->drop != DROP_OVERRIDDEN))
            continue;
        AUTO_JSON json_t *fields = json_loads(entry->json, JSON_DECODE_INT_AS_REAL, NULL);
        const char *name;
        json_t *value;
        json_object_foreach (fields, name, value) {
            const char *fault = json_is_null(value) ? NULL : read_vm_field(vm, name, value);
            if (fault) {
                note_faulty_part(s, entry,
                                 arena_printf(s->arena, "\"%.100s\" is ignored: %s", name, fault));
            } else if (text_is(name, "kernel") && json_is_string(value)) {
                kernel = arena_strdup(s->arena, json_string_value(value));
                kernel_entry = entry;
            }
        }
    }
    return kernel ? find_dir(s, kernel_entry, kernel, &vm->kernel, err) : 0;
}

static void note_if_outranked(struct settings *s, enum key key, const char *flag, const char *given)
{
    const struct entry *entry = given ? settings_find(s, key, SCOPES_ALL) : NULL;
    if (entry && !text_is(entry->value, given))
        note_add(s, (struct note){ "flag-overridden", false, true, entry->origin,
                                   arena_printf(s->arena, "it is \"%s\", so %s does not count",
                                                entry->value, flag),
                                   "leave out the flag" });
}

int boundary_apply(struct settings *s, const struct settings_request *request, struct err *err)
{
    const struct entry *image = settings_find(s, KEY_IMAGE, SCOPES_ALL);
    note_if_outranked(s, KEY_IMAGE, "--image", request->image);
    note_if_outranked(s, KEY_BOUNDARY, "--boundary", request->boundary);
    return image && apply_image(s, image, err) < 0 ? err_result(err) : apply_vm(s, err);
}
