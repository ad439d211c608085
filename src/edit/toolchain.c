#include "edit/toolchain.h"

#include "base/fd.h"
#include "base/mem.h"
#include "base/path.h"
#include "base/text.h"
#include "edit/grants.h"
#include "policy/hosts.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

enum {
    FILE_BYTES_MAX = 512 << 20,
    HOSTS_MAX = 50,
};

static const struct tool {
    const char *name;
    const char *set;       /* of its public hosts, for grant_set_hosts */
    const char *manifests; /* any of these shows that the project uses it */
    const char *places;    /* files, "~/" files and "$" variables that can name its hosts */
    const char *keys;      /* what stands before such a URL on its line, unlike a home page's */
} tools[] = {
    { "node", "npm", "package.json package-lock.json yarn.lock pnpm-lock.yaml",
      "package-lock.json npm-shrinkwrap.json yarn.lock pnpm-lock.yaml .npmrc .yarnrc.yml ~/.npmrc "
      "~/.yarnrc.yml $npm_config_registry $NPM_CONFIG_REGISTRY",
      "resolved tarball registry RegistryServer" },
    { "python", "pypi",
      "pyproject.toml requirements.txt setup.py Pipfile uv.lock poetry.lock Pipfile.lock",
      "uv.lock poetry.lock pdm.lock pylock.toml Pipfile requirements.txt ~/.config/pip/pip.conf "
      "~/.config/uv/uv.toml /etc/pip.conf $PIP_INDEX_URL $UV_DEFAULT_INDEX $UV_INDEX_URL",
      "url registry" },
    { "rust", "crates", "Cargo.toml Cargo.lock",
      "Cargo.lock .cargo/config.toml ~/.cargo/config.toml", "sparse+" },
    { "go", "go", "go.mod go.sum", "~/.config/go/env $GOPROXY", "GOPROXY" },
    { "ruby", "rubygems", "Gemfile Gemfile.lock", "Gemfile Gemfile.lock", "source remote" },
    { "maven", "maven", "pom.xml", ".mvn/wrapper/maven-wrapper.properties ~/.m2/settings.xml",
      "url Url" },
    { "gradle", "gradle", "build.gradle build.gradle.kts",
      "gradle/wrapper/gradle-wrapper.properties build.gradle build.gradle.kts", "url Url" },
    { "git", "", ".git", ".git/config", "url" },
};

struct search {
    struct arena *arena;
    const struct places *places;
    struct toolchain_hosts found;
    struct strings public; /* the hosts in the set of the tool in hand */
    bool any, any_public;  /* what its files have named */
};

static void add_entry(struct search *search, const char *entry, const char *tool, const char *file)
{
    vec_each (known, &search->found)
        if (known->host && text_is(known->host, entry))
            return;
    if (search->found.len < HOSTS_MAX)
        vec_push(search->arena, &search->found, { arena_strdup(search->arena, entry), tool, file });
}

static void add_host(struct search *search, const char *url, const char *tool, const char *file)
{
    size_t len = strcspn(url, "/\"'<>,|#? \t");
    const char *login_end = memrchr(url, '@', len), *start = login_end ? login_end + 1 : url;
    struct host host;
    uint16_t port = 0;
    if (!host_port_parse(start, len - (size_t)(start - url), &host, &port))
        return;
    char entry[HOST_PORT_TEXT_SIZE];
    host_port_format(&host, port == 443 ? 0 : port, entry);
    search->any = true;
    search->any_public |= strings_have(&search->public, entry);
    add_entry(search, entry, tool, file);
}

static bool has_any(const char *text, size_t len, const char *words)
{
    while (*words) {
        size_t size = strcspn(words, " ");
        if (memmem(text, len, words, size))
            return true;
        words += size + (words[size] == ' ');
    }
    return false;
}

static void scan_file(struct search *search, const struct tool *tool, const char *name)
{
    const char *in_home = text_after(name, "~/");
    const char *path = in_home ? path_join(search->arena, search->places->home, in_home)
                               : path_join(search->arena, search->places->project, name);
    AUTO_BUF struct buf text = { 0 };
    int result = file_read(AT_FDCWD, path, FILE_BYTES_MAX, &text);
    if (result == -EFBIG)
        text_warn("%s is over %d MiB, and was not searched for hosts", name, FILE_BYTES_MAX >> 20);
    if (result < 0)
        return;
    for (char *rest = text.data, *line; (line = strsep(&rest, "\r\n"));) {
        line += strspn(line, " \t");
        const char *slashes = strchr("#;/", *line) ? NULL : strstr(line, "://");
        if (slashes && has_any(line, (size_t)(slashes - line), tool->keys))
            add_host(search, slashes + 3, tool->name, name);
    }
}

static const char *find_manifest(const struct search *search, const struct tool *tool)
{
    char *names = arena_strdup(search->arena, tool->manifests);
    for (char *name; (name = strsep(&names, " "));)
        if (access(path_join(search->arena, search->places->project, name), F_OK) == 0)
            return name;
    return NULL;
}

static void search_tool(struct search *search, const struct tool *tool, const char *manifest)
{
    search->public = grant_set_hosts(search->arena, tool->set);
    search->any = search->any_public = false;
    char *names = arena_strdup(search->arena, tool->places);
    for (char *name; (name = strsep(&names, " "));) {
        const char *value = *name == '$' ? getenv(name + 1) : NULL;
        if (value && strstr(value, "://"))
            add_host(search, strstr(value, "://") + 3, tool->name, name);
        else if (*name != '$')
            scan_file(search, tool, name);
    }
    if (!search->any && search->public.len > 0)
        vec_push(search->arena, &search->found, { NULL, tool->name, manifest });
    /* A project that names only a mirror has no use for them. */
    vec_each (public, &search->public)
        if (!search->any || search->any_public)
            add_entry(search, *public, tool->set, manifest);
}

struct toolchain_hosts toolchain_find(struct arena *arena, const struct places *places)
{
    struct search search = { .arena = arena, .places = places };
    for (const struct tool *tool = tools; tool < tools + COUNT(tools); tool++) {
        const char *manifest = find_manifest(&search, tool);
        if (manifest)
            search_tool(&search, tool, manifest);
    }
    return search.found;
}
