#include "broker/git_files.h"

#include "git/redirects.h"

struct git_files {
    struct git_redirects redirects;
};

static struct git_files *state(struct broker *broker)
{
    if (!broker->git_files) {
        broker->git_files = arena_new(&broker->arena, struct git_files);
        broker->git_files->redirects.policy = broker->config.policy;
    }
    return broker->git_files;
}

const struct path_rules *git_files_also_denied(const struct call *call, const char *path)
{
    return git_redirects_for(&state(call->broker)->redirects, path);
}

bool git_files_rename(const struct call *call, const struct place *from, const struct place *to,
                      int *result)
{
    (void)to;
    (void)result;
    if (S_ISDIR(from->st.st_mode))
        git_redirects_forget(&state(call->broker)->redirects);
    return false;
}
