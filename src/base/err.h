/* err: an error code and a sentence that gathers context on its way up.
 *
 * Functions return a negative errno; only a process's top level prints or exits. */
#pragma once

#define PRINTF(format_at, args_at) __attribute__((format(printf, format_at, args_at)))

/* cordon's own exit statuses. Nothing ran when one of them is returned. */
enum {
    EXIT_CANNOT_START = 125,
    EXIT_REFUSED = 126,
};

struct err {
    int code;
    char text[1024];
};

void err_format(struct err *err, int code, const char *fmt, ...) PRINTF(3, 4);
void err_format_errno(struct err *err, const char *fmt, ...) PRINTF(2, 3);
void err_prefix(struct err *err, const char *fmt, ...) PRINTF(2, 3);

/* Inline, so that compilers and analyzers can see that the result is negative. */
static inline int err_result(const struct err *err)
{
    int result = -err->code;
    return result < 0 ? result : -1;
}

/* All three evaluate to -err->code. err_set records the cause, err_sys does so with errno and
 * appends its description, and err_wrap puts the caller's purpose in front. */
#define err_set(err, code, ...) (err_format(err, code, __VA_ARGS__), err_result(err))
#define err_sys(err, ...) (err_format_errno(err, __VA_ARGS__), err_result(err))
#define err_wrap(err, ...) (err_prefix(err, __VA_ARGS__), err_result(err))
