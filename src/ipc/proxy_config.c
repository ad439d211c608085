#include "ipc/proxy_config.h"

#include "ipc/codec.h"

static void code_net(struct codec *codec, struct net_policy *net)
{
    code_vec(codec, &net->allow, code_rule);
    code_vec(codec, &net->ask, code_rule);
    code_vec(codec, &net->deny, code_rule);
    code_vec(codec, &net->deny_resolved, code_rule);
    size_t present = net->strict != NULL;
    struct origin *strict = code_items(codec, (void *)net->strict, &present, sizeof *strict);
    if (strict)
        code_origin(codec, strict);
    net->strict = strict;
    code_value(codec, &net->local_binding);
    code_value(codec, &net->http_proxy_port);
    code_value(codec, &net->socks_proxy_port);
    code_value(codec, &net->tls.terminate);
    code_vec(codec, &net->tls.exclude, code_rule);
    code_vec(codec, &net->tls.roots, code_text);
}

static void code_aws_pair(struct codec *codec, struct aws_pair *pair)
{
    code_text(codec, &pair->key_id);
    code_text(codec, &pair->secret);
    code_text(codec, &pair->token);
}

static void code_config(struct codec *codec, void *value)
{
    struct proxy_config *config = value;
    struct credential_policy *credentials = &config->policy.credentials;
    code_text(codec, &config->policy.places.project);
    code_text(codec, &config->policy.places.home);
    code_value(codec, &config->policy.mode);
    code_net(codec, &config->policy.net);
    code_value(codec, &credentials->plaintext_inject);
    code_vec(codec, &credentials->aws_pairs, code_aws_pair);
    code_value(codec, &credentials->sigv4_passes);
    code_value(codec, &config->can_ask);
    code_text(codec, &config->http_proxy);
    code_text(codec, &config->https_proxy);
    code_text(codec, &config->no_proxy);
}

int proxy_config_write(const struct proxy_config *config, struct err *err)
{
    struct proxy_config copy = *config;
    return codec_write(code_config, &copy, err);
}

int proxy_config_read(struct arena *arena, int fd, struct proxy_config *out, struct err *err)
{
    *out = (struct proxy_config){ 0 };
    return codec_read(arena, fd, code_config, out, err);
}
