#include "git/url.h"

#include "base/mem.h"
#include "base/text.h"

#include <ctype.h>

/* Git takes anything with a colon before the first slash for a host or a scheme. */
static bool is_path(const char *url)
{
    return url[strcspn(url, ":/")] != ':';
}

/* ssh can put the user and the host on a shell's command line. */
static bool is_plain_host(const char *host, size_t len, const char *marks)
{
    for (size_t i = 0; i < len; i++) {
        bool starts_name = i == 0 || host[i - 1] == '@' || host[i - 1] == '[';
        if (host[i] == '-' ? starts_name
                           : !isalnum((unsigned char)host[i]) && !strchr(marks, host[i]))
            return false;
    }
    return len > 0;
}

/* Any other scheme, and NAME::ADDRESS, would start the program git-remote-NAME. */
bool git_url_is_plain(const char *url)
{
    static const char ssh_marks[] = "._:@[]", web_marks[] = "._:@[]%~+=";
    static const struct {
        const char *prefix, *marks;
    } schemes[] = {
        { "https://", web_marks }, { "http://", web_marks },    { "ssh://", ssh_marks },
        { "git://", ssh_marks },   { "git+ssh://", ssh_marks }, { "ssh+git://", ssh_marks },
    };
    if (is_path(url))
        return true;
    if (text_after(url, "file:///"))
        return !strchr(url, '%');
    for (size_t i = 0; i < COUNT(schemes); i++) {
        const char *host = text_after(url, schemes[i].prefix);
        if (host)
            return is_plain_host(host, strcspn(host, "/"), schemes[i].marks);
    }
    const char *colon = strchr(url, ':');
    return colon[1] != ':' && colon[1] != '-' && !text_after(colon, "://") &&
           is_plain_host(url, (size_t)(colon - url), ssh_marks);
}

/* `url_keys` is sorted: a command can fill the file with remotes and branches. */
static bool names_a_remote(const struct strings *url_keys, const char *name)
{
    AUTO_BUF struct buf key = { 0 };
    buf_printf(&key, "remote.%s.url", name);
    const char *wanted = key.data;
    return url_keys->items &&
           bsearch(&wanted, url_keys->items, url_keys->len, sizeof wanted, strings_order);
}

/* Where a remote's name is expected, git takes a name that it does not know for a URL. */
static bool holds_push_url(const struct git_entry *entry, const struct strings *url_keys)
{
    const char *key = entry->key;
    if (!entry->value || !*entry->value || text_is(entry->value, "."))
        return false;
    if (git_key_matches(key, "branch.*.remote") || git_key_matches(key, "branch.*.pushremote") ||
        text_is(key, "remote.pushdefault"))
        return !names_a_remote(url_keys, entry->value);
    return git_key_matches(key, "remote.*.url") || git_key_matches(key, "remote.*.pushurl");
}

struct strings git_url_push_dirs(struct arena *arena, const struct git_config *config)
{
    static const char *const endings[] = { "/.git", "", ".git/.git", ".git" };
    struct strings url_keys = { 0 }, dirs = { 0 };
    vec_each (entry, config)
        if (entry->value && *entry->value && git_key_matches(entry->key, "remote.*.url"))
            vec_push(arena, &url_keys, entry->key);
    vec_sort(&url_keys, strings_order);
    vec_each (entry, config) {
        if (!holds_push_url(entry, &url_keys))
            continue;
        const char *path = text_after(entry->value, "file://");
        if (!path && !is_path(path = entry->value))
            continue;
        int len = (int)strlen(path);
        while (len > 1 && path[len - 1] == '/')
            len--;
        for (size_t i = 0; i < COUNT(endings); i++)
            vec_push(arena, &dirs, arena_printf(arena, "%.*s%s", len, path, endings[i]));
    }
    return dirs;
}
