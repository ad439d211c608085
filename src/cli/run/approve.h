/* approve: puts a line that needs approval to the person at the terminal. */
#pragma once

#include "cli/options.h"
#include "line/command.h"
#include "record/report.h"
#include "settings/settings.h"

enum reply {
    REPLY_YES,
    REPLY_NO,
    REPLY_NOBODY, /* there is no terminal to ask on */
};

/* "always" also saves the decision's fixes as allow rules. */
enum reply approve_line(const struct settings *settings, const struct options *options,
                        struct report *report, const struct line_decision *decision);

/* Saves a write grant for the canonical `path`, or with `only_tried` sees whether a yes may open
 * it. The outcome of saving goes in the report. */
int approve_save_path(const struct settings *settings, const struct options *options,
                      struct report *report, const char *path, bool only_tried);
