/* exposure: what looks like a credential, and would reach a sandboxed command. */
#pragma once

#include "settings/settings.h"

/* Their names. No value is ever returned. */
struct strings exposed_variables(const struct settings *settings);
/* The names of the .env files at the project's top that hold a secret. */
struct strings exposed_env_files(const struct settings *settings);
