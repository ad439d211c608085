#include "journal/ledger.h"

#include "base/fd.h"

#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    WINDOW = 128 << 10 /* the first is never mapped: few runs fill it */
};

static _Thread_local sigjmp_buf *volatile landing;

/* That is how a store to a mapping learns of a full disk. */
static void on_bus_error(int number)
{
    if (landing)
        siglongjmp(*landing, 1);
    signal(number, SIG_DFL);
}

static bool can_catch_bus_error(void)
{
    sigset_t blocked;
    struct sigaction action = { .sa_handler = on_bus_error, .sa_flags = SA_NODEFER };
    return pthread_sigmask(SIG_BLOCK, NULL, &blocked) == 0 && !sigismember(&blocked, SIGBUS) &&
           sigaction(SIGBUS, &action, NULL) == 0;
}

static void drop_window(struct ledger *ledger)
{
    if (ledger->window)
        munmap(ledger->window, WINDOW);
    ledger->window = NULL;
}

static void move_window(struct ledger *ledger, off_t start)
{
    drop_window(ledger);
    ledger->window_start = start;
    if (!can_catch_bus_error() || ftruncate(ledger->file, start + WINDOW) < 0)
        return;
    char *window = mmap(NULL, WINDOW, PROT_READ | PROT_WRITE, MAP_SHARED, ledger->file, start);
    if (window != MAP_FAILED)
        ledger->window = window;
}

static int store(char *to, const char *entry, size_t len)
{
    sigjmp_buf here;
    if (sigsetjmp(here, 0)) {
        landing = NULL;
        return -ENOSPC;
    }
    landing = &here;
    atomic_signal_fence(memory_order_seq_cst);
    memcpy(to + 1, entry + 1, len - 1);
    atomic_thread_fence(memory_order_release);
    *(volatile char *)to = *entry;
    landing = NULL;
    return 0;
}

int ledger_append(struct ledger *ledger, const char *entry, size_t len)
{
    off_t offset = ledger->size % WINDOW, start = ledger->size - offset;
    if (start != ledger->window_start)
        move_window(ledger, start);
    bool fits = ledger->window && len > 0 && len <= (size_t)(WINDOW - offset);
    int result = fits ? store(ledger->window + offset, entry, len)
                      : fd_write_at(ledger->file, entry, len, ledger->size);
    if (result == 0)
        ledger->size += (off_t)len;
    return result;
}

int ledger_cut(struct ledger *ledger, off_t size)
{
    drop_window(ledger);
    ledger->window_start = 0;
    return sys_result(ftruncate(ledger->file, ledger->size = size));
}

void ledger_close(struct ledger *ledger)
{
    if (ledger->window_start)
        ledger_cut(ledger, ledger->size);
    fd_drop(&ledger->file);
}
