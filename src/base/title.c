#include "base/title.h"

#include <stdio.h>
#include <string.h>

static char *place;
static size_t size;

char **title_reserve(struct arena *arena, int argc, char **argv)
{
    char **copy = arena_alloc(arena, ((size_t)argc + 1) * sizeof *copy);
    place = argv[0];
    for (int i = 0; i < argc; i++) {
        copy[i] = arena_strdup(arena, argv[i]);
        size += strlen(argv[i]) + 1;
    }
    return copy;
}

void title_set(const char *title)
{
    if (size == 0)
        return;
    memset(place, 0, size);
    snprintf(place, size, "%s", title);
}
