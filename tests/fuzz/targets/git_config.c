/* "BEFORE\fAFTER": no change that passes may bring in a key that runs a program. */
#include "base/text.h"
#include "fuzz.h"
#include "git/vet.h"

static size_t count_programs(struct arena *arena, const struct buf *text)
{
    struct git_config config = { 0 };
    size_t count = 0;
    CHECK(!git_config_parse(arena, text, &config).kind);
    vec_each (entry, &config)
        count +=
            text_among(entry->key, "core.fsmonitor core.hookspath core.pager") ||
            text_after(entry->key, "alias.") || git_entry_includes(entry) ||
            (text_ends(entry->key, "url") && entry->value && text_after(entry->value, "ext::"));
    return count;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_ARENA struct arena arena = { 0 };
    AUTO_BUF struct buf before = { 0 }, after = { 0 };
    const uint8_t *split = size ? memchr(data, '\f', size) : NULL;
    size_t first = split ? (size_t)(split - data) : 0, skip = split ? first + 1 : 0;
    buf_add(&before, data, first);
    buf_add(&after, data + skip, size - skip);

    struct git_change change = { .before = &before,
                                 .after = &after,
                                 .is_gitmodules = size % 8 == 0 };
    if (!git_vet_config(&arena, &change).kind)
        CHECK(count_programs(&arena, &before) == count_programs(&arena, &after));

    const char *pointer = git_vet_pointer(&arena, &after);
    CHECK(!pointer || !strpbrk(pointer, "\r\n"));
    return 0;
}
