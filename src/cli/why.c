/* cordon why: the verdict for one access, with the rule behind it. */
#include "cli/access.h"
#include "cli/commands.h"
#include "cli/load.h"
#include "cli/screen.h"
#include "record/json.h"

#include <errno.h>

static void print_answer(const struct settings *settings, const struct answer *answer)
{
    static const enum style styles[] = {
        [VERDICT_DENY] = RED,
        [VERDICT_ASK] = YELLOW,
        [VERDICT_ALLOW] = GREEN,
    };
    struct screen screen = { 0 };
    const struct denial *words = &answer->words;
    screen_put(&screen, styles[answer->decision.verdict], "%s",
               verdict_name(answer->decision.verdict));
    screen_put(&screen, PLAIN, ": %s %s", words->operation,
               settings_show_path(settings, words->target));
    screen_end(&screen);
    screen_field(&screen, "rule", 10, words->rule);
    screen_field(&screen, "source", 10, words->source);
    screen_field(&screen, "fix", 10, words->fix);
}

int command_why(struct arena *arena, const struct options *options, struct err *err)
{
    if (options->operands.len != 2)
        return err_set(err, EINVAL,
                       "usage: cordon why read PATH | write PATH | connect HOST:PORT | env NAME");
    struct settings settings;
    struct answer answer;
    if (cli_load(arena, options, &settings, err) < 0 ||
        access_ask(arena, &settings.policy, options->operands.items[0], options->operands.items[1],
                   &answer, err) < 0)
        return err_result(err);

    if (!options->quiet)
        cli_print_warnings(&settings);
    if (options->json)
        screen_json(json_pack("{ss so so so so}", "verdict", verdict_name(answer.decision.verdict),
                              "target", json_text(answer.words.target), "rule",
                              json_text(answer.words.rule), "source",
                              json_text(answer.words.source), "fix", json_text(answer.words.fix)));
    else
        print_answer(&settings, &answer);
    return 0;
}
