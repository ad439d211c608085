#include "proxy/dns/hosts_file.h"

#include "base/fd.h"
#include "base/text.h"

#include <fcntl.h>

enum {
    FILE_BYTES_MAX = 64 << 20
};

static void read_line(struct arena *arena, struct hosts_file *file, char *line)
{
    static const char blanks[] = " \t\r";
    line[strcspn(line, "#")] = '\0';
    char *rest;
    const char *word = strtok_r(line, blanks, &rest);
    struct address address;
    if (!word || !address_parse(word, &address))
        return;
    while ((word = strtok_r(NULL, blanks, &rest))) {
        struct host host;
        if (host_parse(word, strlen(word), &host) && !host.is_address)
            vec_push(arena, file, { arena_strdup(arena, host.text), address });
    }
}

void hosts_file_init(struct proxy *proxy)
{
    proxy->hosts_file = arena_new(&proxy->arena, struct hosts_file);
    AUTO_BUF struct buf text = { 0 };
    if (file_read(AT_FDCWD, "/etc/hosts", FILE_BYTES_MAX, &text) < 0)
        return;
    for (char *rest = text.data; rest;)
        read_line(&proxy->arena, proxy->hosts_file, strsep(&rest, "\n"));
}

static bool is_at(const struct hosts_file *file, const struct host *host,
                  const struct address *address)
{
    if (host->is_address)
        return address_equal(&host->address, address);
    return vec_find(line, file,
                    address_equal(&line->address, address) && text_is(line->name, host->text));
}

bool hosts_file_joins(const struct hosts_file *file, const struct host *a, const struct host *b)
{
    return vec_find(line, file, text_is(line->name, b->text) && is_at(file, a, &line->address));
}
