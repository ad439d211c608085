#include "mask/extract.h"

#include "base/mem.h"
#include "base/text.h"

#include <errno.h>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

enum {
    MATCH_STEPS_MAX = 1000000,
    MATCH_HEAP_KIB_MAX = 64 << 10,
};

#define LIKE_JAVASCRIPT                                                                            \
    (PCRE2_UTF | PCRE2_ALT_BSUX | PCRE2_ALLOW_EMPTY_CLASS | PCRE2_DOLLAR_ENDONLY |                 \
     PCRE2_MATCH_UNSET_BACKREF | PCRE2_NEVER_BACKSLASH_C)

struct search {
    pcre2_compile_context *syntax;
    pcre2_code *code;
    pcre2_match_context *limits;
    pcre2_match_data *match;
};

static void search_free(struct search *search)
{
    pcre2_match_data_free(search->match);
    pcre2_match_context_free(search->limits);
    pcre2_code_free(search->code);
    pcre2_compile_context_free(search->syntax);
}

static int explain(int code, struct err *err)
{
    PCRE2_UCHAR message[200];
    pcre2_get_error_message(code, message, sizeof message);
    return err_set(err, EINVAL, "its extract pattern fails: %s", (const char *)message);
}

static int compile(struct search *search, const char *pattern, struct err *err)
{
    search->syntax = pcre2_compile_context_create(NULL);
    search->limits = pcre2_match_context_create(NULL);
    search->match = pcre2_match_data_create(2, NULL);
    if (!search->syntax || !search->limits || !search->match)
        mem_exhausted();
    pcre2_set_newline(search->syntax, PCRE2_NEWLINE_ANYCRLF); /* '.' stops at a CR too */
    pcre2_set_match_limit(search->limits, MATCH_STEPS_MAX);
    pcre2_set_heap_limit(search->limits, MATCH_HEAP_KIB_MAX);

    int code;
    PCRE2_SIZE offset;
    search->code = pcre2_compile((PCRE2_SPTR)pattern, PCRE2_ZERO_TERMINATED, LIKE_JAVASCRIPT, &code,
                                 &offset, search->syntax);
    if (!search->code)
        return explain(code, err);
    uint32_t groups = 0;
    pcre2_pattern_info(search->code, PCRE2_INFO_CAPTURECOUNT, &groups);
    return groups ? 0 : err_set(err, EINVAL, "its extract pattern has no group in ( )");
}

int extract_find(struct arena *arena, const char *pattern, const char *text, struct extents *out,
                 struct err *err)
{
    __attribute__((cleanup(search_free))) struct search search = { 0 };
    if (compile(&search, pattern, err) < 0)
        return err_result(err);
    size_t len = strlen(text), covered = 0;
    for (size_t at = 0; at < len;) {
        int result = pcre2_match(search.code, (PCRE2_SPTR)text, len, at, PCRE2_NO_UTF_CHECK,
                                 search.match, search.limits);
        if (result < 0)
            return result == PCRE2_ERROR_NOMATCH ? 0 : explain(result, err);
        const PCRE2_SIZE *bounds = pcre2_get_ovector_pointer(search.match);
        /* A group in a lookaround can reach back into the one before. */
        struct extent found = { bounds[2] > covered ? bounds[2] : covered, bounds[3] };
        if (result != 1 && bounds[2] != PCRE2_UNSET && found.start < found.end) {
            if (out->len == EXTRACT_MATCHES_MAX)
                return err_set(err, E2BIG, "its extract pattern matches more than %d times",
                               EXTRACT_MATCHES_MAX);
            vec_push(arena, out, found);
            covered = found.end;
        }
        at = bounds[1] > at ? bounds[1] : at + text_decode(text + at, len - at, &(uint32_t){ 0 });
    }
    return 0;
}
