/* A message from init or the proxy: its texts lie within it, and what passes for a refusal has
 * words. */
#include "ipc/message.h"

#include "fuzz.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *bytes = (const char *)data;
    struct message message;
    if (message_parse(bytes, size, &message) < 0)
        return 0;
    CHECK(message.type > 0 && message.type < MSG_TYPE_END);
    for (size_t i = 0; i < MESSAGE_TEXTS; i++)
        CHECK(message.texts[i] > bytes &&
              message.texts[i] + strlen(message.texts[i]) < bytes + size);

    AUTO_ARENA struct arena arena = { 0 };
    struct notice notice;
    CHECK(!message_notice(&message, &notice) || *notice_words(&arena, notice));
    struct blocked blocked;
    if (!message_blocked(&arena, &message, &blocked))
        return 0;
    const struct places places = { .project = "/home/u/p", .home = "/home/u" };
    struct denial denial = denial_for_blocked(&arena, &places, &blocked);
    CHECK(denial.operation && denial.rule && denial.source && denial.fix);
    return 0;
}
