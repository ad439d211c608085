/* bundle: the files from which the command's programs learn to trust the run's authority. */
#pragma once

#include "ipc/masking.h"

/* Writes the files that masking.h names. A bundle has the authority, then every other root. */
int bundle_write(const struct masking_job *job, const char *ca_cert, struct err *err);
