#include "settings/settings.h"

#include "base/path.h"
#include "settings/stages.h"

const struct entry *settings_find(const struct settings *settings, enum key key, unsigned scopes)
{
    return vec_find(entry, &settings->entries,
                    entry->feeds == key && !entry->drop && entry_in(entry, scopes));
}

const struct entry *settings_find_true(const struct settings *settings, enum key key,
                                       unsigned scopes)
{
    const struct entry *entry = settings_find(settings, key, scopes);
    return entry && entry->number ? entry : NULL;
}

bool entry_loosens(const struct entry *entry)
{
    const struct key_info *info = key_info(entry->feeds);
    if (key_info(entry->key)->flags & KEY_NEEDS_TRUST)
        return true;
    return info->flags & KEY_LOOSENS && (info->type != TYPE_BOOL || entry->number);
}

bool entry_repeats(const struct entry *entry)
{
    return entry->second && entry[-1].drop == entry->drop;
}

const char *settings_resolve(const struct settings *s, const char *dir, const char *path,
                             struct strings *links)
{
    return path_resolve_with(s->arena, s->memo, dir, path, links);
}

void entry_drop(struct entry *entry, enum drop drop, const char *reason, const struct origin *by)
{
    if (entry->drop)
        return;
    entry->drop = drop;
    entry->drop_reason = reason;
    entry->dropped_by = by;
}

void note_add(struct settings *s, struct note note)
{
    vec_push(s->arena, &s->notes, note);
}

void note_faulty_part(struct settings *s, const struct entry *entry, const char *message)
{
    note_add(s, (struct note){ "invalid-value", true, true, entry->origin, message,
                               "correct the value, or remove it" });
}

const char *settings_show_path(const struct settings *settings, const char *path)
{
    return path_show(settings->arena, path, settings->policy.places.project,
                     settings->policy.places.home);
}

const char *settings_show_origin(const struct settings *settings, const struct origin *origin)
{
    if (!origin->file)
        return "built-in";
    const char *file = settings_show_path(settings, origin->file);
    return origin->key ? arena_printf(settings->arena, "%s (%s)", file, origin->key) : file;
}

const char *settings_show_drop(const struct settings *settings, const struct entry *entry)
{
    if (!entry->dropped_by)
        return entry->drop_reason;
    return arena_printf(settings->arena, "%s by %s", entry->drop_reason,
                        settings_show_origin(settings, entry->dropped_by));
}
