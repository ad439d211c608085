#include "base/prompt.h"

#include "base/fd.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <strings.h>
#include <termios.h>
#include <unistd.h>

enum {
    ATTEMPTS = 3
};

static int read_answer(int tty, const struct prompt *prompt, struct buf *answer)
{
    struct timespec patience = { .tv_sec = prompt->seconds };
    struct pollfd polls[] = { { tty, POLLIN, 0 },
                              { prompt->cancel ? *prompt->cancel : -1, POLLIN, 0 } };
    for (;;) {
        char c;
        /* Each time, since Ctrl-D hands over a part of a line. */
        if (TEMP_FAILURE_RETRY(ppoll(polls, 2, prompt->seconds ? &patience : NULL, NULL)) == 0 ||
            polls[1].revents)
            return -ECANCELED;
        if (TEMP_FAILURE_RETRY(read(tty, &c, 1)) != 1)
            return -ECANCELED;
        if (c == '\n')
            return answer->len ? 0 : -ECANCELED;
        if (c != ' ')
            buf_putc(answer, c);
    }
}

static int find_choice(const char *choices, const struct buf *answer)
{
    for (int index = 0; *choices; index++) {
        size_t len = strcspn(choices, " ");
        if (answer->len <= len && strncasecmp(choices, answer->data, answer->len) == 0)
            return index;
        choices += len + (choices[len] == ' ');
    }
    return -1;
}

static int converse(int tty, const struct prompt *prompt)
{
    /* Resets the colours first: earlier output may have left the text invisible. */
    AUTO_BUF struct buf text = { 0 };
    buf_puts(&text, "\033[0m");
    vec_each (line, &prompt->lines) {
        text_escape(&text, *line);
        buf_putc(&text, '\n');
    }

    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        buf_putc(&text, '[');
        for (const char *c = prompt->choices; *c; c++)
            buf_putc(&text, (char)(*c == ' ' ? '/' : *c));
        buf_puts(&text, "] ");
        if (fd_write_all(tty, text.data, text.len) < 0)
            break;
        buf_truncate(&text, 0);

        AUTO_BUF struct buf answer = { 0 };
        int result = read_answer(tty, prompt, &answer);
        if (result < 0) {
            fd_write_all(tty, "\n", 1);
            return result;
        }
        int choice = find_choice(prompt->choices, &answer);
        if (choice >= 0)
            return choice;
    }
    return -ECANCELED;
}

int prompt_ask(const struct prompt *prompt)
{
    AUTO_FD int tty = open("/dev/tty", O_RDWR | O_NOCTTY | O_CLOEXEC);
    struct termios saved;
    if (tty < 0 || tcgetpgrp(tty) != getpgrp() || tcgetattr(tty, &saved) < 0)
        return -ENXIO;

    /* The terminal may be raw. TCSAFLUSH also drops the type-ahead. */
    struct termios cooked = saved;
    cooked.c_lflag |= ICANON | ECHO | ECHOE;
    cooked.c_iflag = (cooked.c_iflag | ICRNL) & ~(tcflag_t)(INLCR | IGNCR);
    cooked.c_oflag |= OPOST | ONLCR;
    if (tcsetattr(tty, TCSAFLUSH, &cooked) < 0)
        return -ENXIO;
    int choice = converse(tty, prompt);
    tcsetattr(tty, TCSAFLUSH, &saved);
    return choice;
}
