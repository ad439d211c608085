#include "base/arena.h"

#include "base/mem.h"

#include <stdalign.h>
#include <stdint.h>
#include <string.h>

enum {
    BLOCK_SIZE = 8000
};

struct arena_block {
    struct arena_block *previous;
    size_t used, size;
    alignas(max_align_t) unsigned char data[];
};

static void *take(struct arena *arena, size_t size)
{
    if (size > SIZE_MAX / 2)
        mem_exhausted();
    size = (size + alignof(max_align_t) - 1) & ~(alignof(max_align_t) - 1);

    struct arena_block *block = arena->block;
    if (!block || size > block->size - block->used) {
        size_t room = size > BLOCK_SIZE ? size : BLOCK_SIZE;
        block = mem_resize(NULL, 1, sizeof *block + room);
        *block = (struct arena_block){ .previous = arena->block, .size = room };
        arena->block = block;
    }
    block->used += size;
    return block->data + block->used - size;
}

void *arena_alloc(struct arena *arena, size_t size)
{
    return memset(take(arena, size), 0, size);
}

char *arena_strndup(struct arena *arena, const char *text, size_t len)
{
    char *copy = arena_alloc(arena, len + 1);
    return len ? memcpy(copy, text, len) : copy;
}

char *arena_strdup(struct arena *arena, const char *text)
{
    return arena_strndup(arena, text, strlen(text));
}

char *arena_copy(struct arena *arena, const char *text)
{
    return text ? arena_strdup(arena, text) : NULL;
}

char *arena_printf(struct arena *arena, const char *fmt, ...)
{
    AUTO_MEM char *text = mem_format(fmt);
    return arena_strdup(arena, text);
}

void *arena_grow(struct arena *arena, const void *items, size_t len, size_t *cap, size_t size)
{
    if (items && len < *cap)
        return (void *)items;
    *cap = len ? len * 2 : 4;
    /* Not cleared: that would touch pages which may never be used. */
    void *larger = take(arena, *cap * size);
    return items ? memcpy(larger, items, len * size) : larger;
}

void arena_free(struct arena *arena)
{
    while (arena->block) {
        struct arena_block *block = arena->block;
        arena->block = block->previous;
        free(block);
    }
}

bool strings_have(const struct strings *list, const char *text)
{
    return vec_find(item, list, strcmp(*item, text) == 0);
}

int strings_order(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}
