#include "mask/random.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/random.h>
#include <unistd.h>

void random_fill(void *bytes, size_t len)
{
    for (size_t done = 0; done < len;) {
        ssize_t count = TEMP_FAILURE_RETRY(getrandom((char *)bytes + done, len - done, 0));
        if (count < 0)
            abort();
        done += (size_t)count;
    }
}
