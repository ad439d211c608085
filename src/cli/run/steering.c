#include "cli/run/steering.h"

#include "base/text.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>

/* A pipe, as from --settings <(...), has nothing left to read, and its denies would be lost. */
static bool stamp_files(const struct settings *settings, uint64_t *out)
{
    AUTO_BUF struct buf stamps = { 0 };
    vec_each (each, &settings->sources) {
        const struct source *source = *each;
        struct stat st = { 0 };
        if (source->file[0] != '/')
            continue;
        bool exists = stat(source->file, &st) == 0;
        if (source->exists && (exists ? !S_ISREG(st.st_mode) : source->scope == SCOPE_CLI))
            return false;
        buf_add(&stamps, &st.st_ino, sizeof st.st_ino);
        buf_add(&stamps, &st.st_size, sizeof st.st_size);
        buf_add(&stamps, &st.st_ctim, sizeof st.st_ctim);
    }
    *out = text_hash(buf_str(&stamps), stamps.len);
    return true;
}

static uint64_t digest(const struct settings *settings)
{
    AUTO_BUF struct buf text = { 0 };
    vec_each (entry, &settings->entries)
        buf_printf(&text, "%d %d %d %u %s %s\n", entry->origin.scope, entry->feeds, entry->drop,
                   entry->number, entry->origin.text, entry->json ? entry->json : "");
    return text_hash(buf_str(&text), text.len);
}

/* An editor that writes in place empties the file first, and for that moment it has no denies. */
static bool is_being_written(const struct settings *settings)
{
    struct stat st;
    return vec_find(source, &settings->sources,
                    (*source)->file[0] == '/' && stat((*source)->file, &st) == 0 &&
                        st.st_size == 0 && labs(time(NULL) - st.st_ctime) <= 1);
}

static bool has_read(const struct settings *settings, const char *file)
{
    vec_each (source, &settings->sources)
        if ((*source)->exists && text_is((*source)->file, file))
            return true;
    vec_each (entry, &settings->entries) /* a file that only lends its denies is no source */
        if (text_is(entry->origin.file, file))
            return true;
    return false;
}

/* An editor or a checkout takes a file away for a while, and its rules are not meant to lapse. */
static bool has_lost_a_file(const struct settings *before, const struct settings *now)
{
    return vec_find(entry, &before->entries,
                    !entry_loosens(entry) && !has_read(now, entry->origin.file));
}

void steering_look(struct steering *steering, bool sure)
{
    uint64_t stamp;
    if (!stamp_files(steering->first, &stamp)) {
        steering->has_failed = true;
        return;
    }
    if (!sure && (stamp == steering->stamp || is_being_written(steering->first)))
        return;
    steering->stamp = stamp;

    struct arena *arena = arena_new(steering->first->arena, struct arena);
    struct settings_request request = *steering->request;
    const struct settings *loaded;
    request.project = steering->first->policy.places.project;
    const struct settings *current = steering->latest ? steering->latest : steering->first;
    steering->has_failed = settings_load(arena, &request, &loaded, &(struct err){ 0 }) < 0 ||
                           has_lost_a_file(current, loaded);
    if (steering->has_failed || digest(loaded) == digest(current))
        arena_free(arena);
    else
        steering->latest = loaded;
}
