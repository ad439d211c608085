#include "policy/stores.h"

#include "base/mem.h"
#include "base/text.h"

/* clang-format off */
static const struct store stores[] = {
    { ".ssh", STORE_SSH, .programs = "ssh scp sftp ssh-add",
      .open = "known_hosts* allowed_signers authorized_keys *.pub config config.d conf.d *.conf "
              "*.config" },
    { ".gnupg", STORE_GNUPG, .programs = "gpg gpg2",
      .open = "pubring.kbx pubring.gpg public-keys.d trustdb.gpg gpg.conf common.conf S.gpg-agent* "
              ".#lk* *.lock" },

    /* Clouds and clusters */
    { ".aws", STORE_TOKENS, .programs = "aws cdk sam" },
    { ".config/gcloud .boto", STORE_TOKENS, .programs = "gcloud gsutil bq" },
    { ".azure", STORE_TOKENS, .programs = "az" },
    { ".kube", STORE_TOKENS, .programs = "kubectl helm" },
    { ".terraformrc .terraform.d/credentials.tfrc.json", STORE_TOKENS, .programs = "terraform tofu" },
    { ".vault-token", STORE_TOKENS, .programs = "vault" },
    { ".okta .oci .s3cfg .config/doctl .config/rclone .config/sops .pulumi/credentials.json "
      ".config/containers/auth.json .config/helm/registry .config/helm/repositories.yaml "
      ".config/argocd .config/hcloud .config/stripe .config/netlify .config/.wrangler/config "
      ".wrangler/config .fly/config.yml .databrickscfg .kaggle .sentryclirc .config/age .cloudflared "
      ".config/configstore/firebase-tools.json .local/share/com.vercel.cli .config/openstack "
      ".dockercfg .docker/key.pem .docker/trust/private .minikube/profiles", .kind = STORE_TOKENS },

    /* Code hosts, registries and databases */
    { ".config/gh/hosts.yml", STORE_TOKENS, .programs = "gh" },
    { ".config/glab-cli/config.yml", STORE_TOKENS, .programs = "glab" },
    { ".pgpass .pg_service.conf", STORE_TOKENS, .programs = "psql pg_dump" },
    { ".pypirc", STORE_TOKENS, .programs = "twine" },
    { ".netrc .authinfo .gitcookies .subversion/auth .ivy2/.credentials .local/share/uv/credentials "
      ".git-credentials .config/git/credentials .config/hub .config/github-copilot .cargo/credentials "
      ".cargo/credentials.toml .gem/credentials .local/share/gem/credentials .config/pypoetry/auth.toml "
      ".config/composer/auth.json .composer/auth.json .m2/settings-security.xml .mylogin.cnf "
      ".cache/huggingface/token .cache/huggingface/stored_tokens .huggingface/token", .kind = STORE_TOKENS },

    /* Agents' logins */
    { ".claude/.credentials.json .claude.json .claude.json.backup .claude/backups .codex/auth.json "
      ".codex/.env .codex/.credentials.json .gemini/oauth_creds.json .gemini/mcp-oauth-tokens.json .gemini/.env "
      ".gemini/gemini-credentials.json .config/cursor/auth.json .config/Cursor/User/globalStorage "
      ".local/share/opencode/auth.json .config/goose/secrets.yaml .pi/agent/auth.json "
      ".local/share/opencode/mcp-auth.json .local/share/amp/secrets.json .qwen/oauth_creds.json "
      ".copilot/config.json", .kind = STORE_PRIVATE },
    /* Browsers and mail */
    { ".mozilla .config/mozilla .librewolf .thunderbird .config/google-chrome .config/google-chrome-beta "
      ".config/google-chrome-unstable .config/chromium .config/BraveSoftware .config/microsoft-edge "
      ".config/microsoft-edge-beta .config/microsoft-edge-dev .zen .waterfox .floorp "
      ".config/vivaldi .config/opera snap/firefox/common/.mozilla snap/chromium/common/chromium "
      "snap/thunderbird snap/brave snap/opera snap/vivaldi .var/app/org.mozilla.Thunderbird "
      ".var/app/com.microsoft.Edge .var/app/com.vivaldi.Vivaldi .var/app/com.opera.Opera "
      ".var/app/io.gitlab.librewolf-community .var/app/org.mozilla.firefox .var/app/com.google.Chrome .var/app/org.chromium.Chromium "
      ".var/app/com.brave.Browser .pki/nssdb/key4.db .local/share/pki/nssdb/key4.db", .kind = STORE_PRIVATE },
    /* Keyrings and password stores */
    { ".local/share/keyrings .local/share/kwalletd .local/share/python_keyring .password-store "
      ".local/share/gopass .config/op .config/1Password .config/Bitwarden .config/keepassxc "
      "snap/bitwarden .var/app/com.bitwarden.desktop .op .passage .lpass .local/share/lpass",
      .kind = STORE_PRIVATE },
    /* Histories */
    { ".bash_history .zsh_history .zhistory .histfile .sh_history .history .local/share/fish/fish_history "
      ".local/share/atuin .python_history .node_repl_history .psql_history .mysql_history "
      ".sqlite_history .rediscli_history .config/zsh/.zsh_history .local/state/bash/history "
      ".ash_history .bash_eternal_history .config/nushell/history.txt .irb_history .mariadb_history "
      ".local/share/powershell/PSReadLine .ipython/profile_default/history.sqlite "
      ".local/state/zsh/history .claude/history.jsonl .codex/history.jsonl", .kind = STORE_PRIVATE },

    { ".npmrc .yarnrc .yarnrc.yml .bunfig.toml .config/pip/pip.conf .pip/pip.conf .config/uv/uv.toml "
      ".condarc .cargo/config.toml .cargo/config .m2/settings.xml .gradle/gradle.properties .bundle/config .gemrc "
      ".nuget/NuGet/NuGet.Config .docker/config.json .my.cnf .gitconfig .config/git/config "
      ".config/npm/npmrc .config/pnpm/rc .config/NuGet/NuGet.Config .config/go/env .hgrc .wgetrc "
      ".curlrc .config/curlrc "
      ".codex/config.toml .gemini/settings.json .cursor/mcp.json .copilot/mcp-config.json "
      ".config/opencode/opencode.json",
      .kind = STORE_MIXED },
};

static const struct store_move moves[] = {
    { "XDG_CONFIG_HOME", ".config", "" }, { "XDG_DATA_HOME", ".local/share", "" }, { "XDG_CACHE_HOME", ".cache", "" },
    { "XDG_STATE_HOME", ".local/state", "" }, { "XDG_RUNTIME_DIR", ".config/containers/auth.json", "/containers/auth.json" },
    { "CLAUDE_CONFIG_DIR", ".claude", "" }, { "CODEX_HOME", ".codex", "" }, { "COPILOT_HOME", ".copilot", "" },
    { "GEMINI_CLI_HOME", ".gemini", "/.gemini" }, { "PI_CODING_AGENT_DIR", ".pi/agent", "" },
    { "GNUPGHOME", ".gnupg", "" }, { "PASSWORD_STORE_DIR", ".password-store", "" },
    { "AWS_SHARED_CREDENTIALS_FILE", ".aws", "" }, { "AWS_CONFIG_FILE", ".aws", "" },
    { "AWS_WEB_IDENTITY_TOKEN_FILE", ".aws", "" }, { "AZURE_CONFIG_DIR", ".azure", "" },
    { "CLOUDSDK_CONFIG", ".config/gcloud", "" }, { "GOOGLE_APPLICATION_CREDENTIALS", ".config/gcloud", "" },
    { "KUBECONFIG", ".kube", "" }, { "TF_CLI_CONFIG_FILE", ".terraformrc", "" },
    { "SOPS_AGE_KEY_FILE", ".config/sops", "" }, { "RCLONE_CONFIG", ".config/rclone", "" },
    { "DOCKER_CONFIG", ".docker", "" }, { "REGISTRY_AUTH_FILE", ".config/containers/auth.json", "" },
    { "GH_CONFIG_DIR", ".config/gh", "" }, { "GLAB_CONFIG_DIR", ".config/glab-cli", "" },
    { "GIT_CONFIG_GLOBAL", ".gitconfig", "" }, { "NETRC", ".netrc", "" },
    { "CARGO_HOME", ".cargo", "" }, { "GRADLE_USER_HOME", ".gradle", "" }, { "COMPOSER_HOME", ".composer", "" },
    { "NPM_CONFIG_USERCONFIG", ".npmrc", "" }, { "npm_config_userconfig", ".npmrc", "" },
    { "PIP_CONFIG_FILE", ".pip/pip.conf", "" }, { "UV_CONFIG_FILE", ".config/uv/uv.toml", "" },
    { "CONDARC", ".condarc", "" }, { "CURL_HOME", ".curlrc", "/.curlrc" }, { "BUNDLE_USER_CONFIG", ".bundle/config", "" },
    { "HF_HOME", ".cache/huggingface", "" }, { "HF_TOKEN_PATH", ".cache/huggingface/token", "" },
    { "PGPASSFILE", ".pgpass", "" }, { "PGSERVICEFILE", ".pg_service.conf", "" },
    { "HISTFILE", ".bash_history", "" }, { "ZDOTDIR", ".zsh_history", "/.zsh_history" },
    { "PYTHON_HISTORY", ".python_history", "" }, { "NODE_REPL_HISTORY", ".node_repl_history", "" },
    { "PSQL_HISTORY", ".psql_history", "" }, { "MYSQL_HISTFILE", ".mysql_history", "" },
    { "SQLITE_HISTORY", ".sqlite_history", "" }, { "REDISCLI_HISTFILE", ".rediscli_history", "" },
};
/* clang-format on */

const struct store *store_at(size_t index)
{
    return index < COUNT(stores) ? &stores[index] : NULL;
}

const struct store *store_named(const char *path)
{
    const char *name = text_after(path, "~/");
    for (size_t i = 0; name && i < COUNT(stores); i++)
        if (text_among(name, stores[i].paths))
            return &stores[i];
    return NULL;
}

bool store_keeps_secrets_in(const char *name)
{
    bool is_firefox_profile =
        strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789") == 8 && name[8] == '.';
    bool is_snap_revision = !name[strspn(name, "0123456789")];
    return is_firefox_profile || is_snap_revision || text_after(name, "Profile ") ||
           strchr(name, '@') /* an account of gcloud's */ ||
           text_among(name,
                      "common config .config .mozilla mozilla firefox .thunderbird .librewolf "
                      "google-chrome chromium BraveSoftware Brave-Browser microsoft-edge "
                      "vivaldi opera Default Network legacy_credentials sso cli cache");
}

const struct store_move *store_move_at(size_t index)
{
    return index < COUNT(moves) ? &moves[index] : NULL;
}

static const char *const startup_files[] = {
    ".bashrc",
    ".bash_profile",
    ".bash_login",
    ".bash_aliases",
    ".profile",
    ".zshrc",
    ".zshenv",
    ".zprofile",
    ".config/fish/config.fish",
    ".config/autostart",
    ".config/systemd/user",
    ".gitconfig",
    ".config/git/config",
    ".ssh/config",
    ".ssh/authorized_keys",
    ".gnupg/gpg.conf",
    "/etc/profile.d",
};

const char *store_startup_file(size_t index)
{
    return index < COUNT(startup_files) ? startup_files[index] : NULL;
}
