/* bundle: the files from which the command's programs learn to trust the run's authority. */
#pragma once

#include "ipc/masking.h"

/* Writes MASKING_BUNDLE and MASKING_JAVA_STORE: the authority, and then every other root. */
int bundle_write(const struct masking_job *job, const char *ca_cert, struct err *err);
