#include "base/err.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* Writes "<fmt>: <tail>". The tail is the cause, so the purpose is what gets cut. */
static void compose(struct err *err, const char *tail, const char *fmt, va_list args)
{
    char text[sizeof err->text];
    size_t tail_len = strnlen(tail, sizeof text - 64);

    vsnprintf(text, sizeof text - tail_len - 2, fmt, args);
    char *end = mempcpy(text + strlen(text), ": ", 2);
    *(char *)mempcpy(end, tail, tail_len) = '\0';
    memcpy(err->text, text, strlen(text) + 1);
}

void err_format(struct err *err, int code, const char *fmt, ...)
{
    va_list args;
    va_start(args, fmt);
    err->code = code;
    vsnprintf(err->text, sizeof err->text, fmt, args);
    va_end(args);
}

void err_format_errno(struct err *err, const char *fmt, ...)
{
    va_list args;
    va_start(args, fmt);
    err->code = errno;
    compose(err, strerror(err->code), fmt, args);
    va_end(args);
}

void err_prefix(struct err *err, const char *fmt, ...)
{
    va_list args;
    va_start(args, fmt);
    compose(err, err->text, fmt, args);
    va_end(args);
}
