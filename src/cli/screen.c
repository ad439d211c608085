#include "cli/screen.h"

#include "base/mem.h"
#include "base/process.h"
#include "base/text.h"
#include "record/json.h"

#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

bool screen_has_colour(void)
{
    return !process_variable("NO_COLOR", NULL) && !text_is(process_variable("TERM", ""), "dumb") &&
           isatty(STDOUT_FILENO);
}

/* The terminal's, or 80. */
static size_t screen_width(void)
{
    struct winsize size;
    return ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

static size_t count_characters(const char *text, size_t len)
{
    size_t count = 0;
    for (size_t i = 0; i < len; i++)
        count += (text[i] & 0xc0) != 0x80;
    return count;
}

static void emit_words(struct screen *screen, const char *text, size_t width)
{
    size_t indent = screen->column;
    while (*text) {
        size_t gap = strspn(text, " "), len = gap + strcspn(text + gap, " ");
        if (screen->column > indent && screen->column + count_characters(text, len) > width) {
            screen_end(screen);
            screen_tab(screen, indent);
            text += gap;
            len -= gap;
        }
        fwrite(text, 1, len, stdout);
        screen->column += count_characters(text, len);
        text += len;
    }
}

static void emit(struct screen *screen, enum style style, size_t width, const char *raw)
{
    static const char *const codes[] = {
        [BOLD] = "1", [DIM] = "2", [RED] = "31", [GREEN] = "32", [YELLOW] = "33",
    };
    AUTO_BUF struct buf text = { 0 };
    text_escape(&text, raw);

    bool coloured = style != PLAIN && screen_has_colour();
    if (coloured)
        printf("\033[%sm", codes[style]);
    emit_words(screen, buf_str(&text), width);
    if (coloured)
        fputs("\033[0m", stdout);
}

void screen_put(struct screen *screen, enum style style, const char *fmt, ...)
{
    AUTO_MEM char *raw = mem_format(fmt);
    emit(screen, style, SIZE_MAX, raw);
}

void screen_wrap(struct screen *screen, enum style style, const char *fmt, ...)
{
    AUTO_MEM char *raw = mem_format(fmt);
    emit(screen, style, isatty(STDOUT_FILENO) ? screen_width() : SIZE_MAX, raw);
}

void screen_tab(struct screen *screen, size_t column)
{
    size_t gap = column > screen->column ? column - screen->column : screen->column > 0;
    printf("%*s", (int)gap, "");
    screen->column += gap;
}

void screen_end(struct screen *screen)
{
    putchar('\n');
    screen->column = 0;
}

void screen_item(struct screen *screen, size_t column, const char *text, bool more)
{
    size_t end = screen->column + 1 + count_characters(text, strlen(text)) + more;
    if (screen->column > column && isatty(STDOUT_FILENO) && end > screen_width())
        screen_end(screen);
    if (screen->column != column)
        screen_tab(screen, column);
    screen_wrap(screen, PLAIN, "%s%s", text, more ? "," : "");
    if (!more)
        screen_end(screen);
}

void screen_heading(struct screen *screen, const char *text)
{
    screen_wrap(screen, BOLD, "%s", text);
    screen_end(screen);
}

void screen_field(struct screen *screen, const char *label, size_t column, const char *text)
{
    if (!*text)
        return;
    screen_put(screen, DIM, "  %s", label);
    screen_tab(screen, column);
    screen_wrap(screen, PLAIN, "%s", text);
    screen_end(screen);
}

void screen_json(json_t *value)
{
    AUTO_BUF struct buf line = { 0 };
    json_line(&line, value);
    json_decref(value);
    fputs(line.data, stdout);
}
