#include "lint/exposure.h"

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "policy/files.h"
#include "policy/mixed.h"
#include "record/secrets.h"

#include <ctype.h>
#include <fcntl.h>
#include <unistd.h>

struct strings exposed_variables(const struct settings *settings)
{
    struct strings found = { 0 };
    for (char **variable = environ; *variable; variable++) {
        size_t len = 0;
        while (isalnum((unsigned char)(*variable)[len]) || (*variable)[len] == '_')
            len++;
        const char *name = arena_strndup(settings->arena, *variable, len), *rest = *variable + len;
        /* With no value, or only a switch, there is nothing to steal. */
        if (*rest == '=' && rest[1] && !text_among(rest + 1, "0 1 true false") &&
            secret_name_is_likely(name, len) && !policy_decide_env(&settings->policy, name).rule)
            vec_push(settings->arena, &found, name);
    }
    return found;
}

/* Not a template. */
static bool is_env_file(const char *name)
{
    return (text_is(name, ".env") || text_after(name, ".env.")) &&
           !text_ends_with_any(name, strlen(name), ".example .sample .template .dist");
}

struct strings exposed_env_files(const struct settings *settings)
{
    struct strings found = { 0 };
    const char *project = settings->policy.places.project;
    AUTO_DIR DIR *listing = dir_open(AT_FDCWD, project);
    for (struct dirent *entry; listing && (entry = dir_next(listing));) {
        AUTO_BUF struct buf text = { 0 }, blank = { 0 };
        if (!is_env_file(entry->d_name))
            continue;
        const char *path = path_resolve(settings->arena, project, entry->d_name, NULL);
        if (policy_decide_read(&settings->policy, path).verdict == VERDICT_ALLOW &&
            file_read(AT_FDCWD, path, MIXED_BYTES_MAX, &text) == 0 &&
            mixed_blank(buf_str(&text), &blank))
            vec_push(settings->arena, &found, arena_strdup(settings->arena, entry->d_name));
    }
    paths_sort(&found);
    return found;
}
