#include "policy/fold.h"

#include "base/mem.h"
#include "base/text.h"

static const struct {
    uint32_t first, last;
    const char *ascii;
} foldings[] = {
    /* Unicode's full case folding, and the dotless i that upper-cases to I. */
    { 0xdf, 0xdf, "ss" },
    { 0x131, 0x131, "i" },
    { 0x17f, 0x17f, "s" },
    { 0x1e9e, 0x1e9e, "ss" },
    { 0x212a, 0x212a, "k" },
    { 0xfb00, 0xfb00, "ff" },
    { 0xfb01, 0xfb01, "fi" },
    { 0xfb02, 0xfb02, "fl" },
    { 0xfb03, 0xfb03, "ffi" },
    { 0xfb04, 0xfb04, "ffl" },
    { 0xfb05, 0xfb06, "st" },
    /* Default-ignorable code points. */
    { 0xad, 0xad, "" },
    { 0x34f, 0x34f, "" },
    { 0x61c, 0x61c, "" },
    { 0x115f, 0x1160, "" },
    { 0x17b4, 0x17b5, "" },
    { 0x180b, 0x180f, "" },
    { 0x200b, 0x200f, "" },
    { 0x202a, 0x202e, "" },
    { 0x2060, 0x206f, "" },
    { 0x3164, 0x3164, "" },
    { 0xfe00, 0xfe0f, "" },
    { 0xfeff, 0xfeff, "" },
    { 0xffa0, 0xffa0, "" },
    { 0xfff0, 0xfff8, "" },
    { 0x1bca0, 0x1bca3, "" },
    { 0x1d173, 0x1d17a, "" },
    { 0xe0000, 0xe0fff, "" },
};

static const char *folding_of(uint32_t point)
{
    for (size_t i = 0; point >= 0x80 && i < COUNT(foldings); i++)
        if (point >= foldings[i].first && point <= foldings[i].last)
            return foldings[i].ascii;
    return NULL;
}

bool fold_is_ascii(const char *path)
{
    while (*path && !(*path & 0x80))
        path++;
    return !*path;
}

char *fold_to_ascii(const char *path)
{
    struct buf out = { 0 };
    buf_reserve(&out, strlen(path));
    for (size_t left = strlen(path); left > 0;) {
        uint32_t point;
        size_t size = text_decode(path, left, &point);
        const char *ascii = size ? folding_of(point) : NULL;
        size += size == 0;
        buf_add(&out, ascii ? ascii : path, ascii ? strlen(ascii) : size);
        path += size;
        left -= size;
    }
    return out.data;
}
