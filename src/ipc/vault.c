#include "ipc/vault.h"

#include "ipc/codec.h"

static void code_secret(struct codec *codec, struct secret *secret)
{
    code_text(codec, &secret->stand_in);
    code_text(codec, &secret->value);
    code_text(codec, &secret->variable);
    code_value(codec, &secret->is_echo);
    code_vec(codec, &secret->hosts, code_rule);
}

static void code_vault(struct codec *codec, void *value)
{
    struct vault *vault = value;
    code_vec(codec, &vault->secrets, code_secret);
    code_text(codec, &vault->ca_cert);
    code_text(codec, &vault->ca_key);
}

int vault_write(int fd, struct vault *vault, struct err *err)
{
    return codec_fill(fd, code_vault, vault, err);
}

int vault_read(struct arena *arena, int fd, struct vault *out, struct err *err)
{
    *out = (struct vault){ 0 };
    return codec_read(arena, fd, code_vault, out, err);
}
