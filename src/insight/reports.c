#include "insight/reports.h"

#define REPORT_ROW(name, most) {#name, most, report_##name},
#define REPORT_NAME(name, most) " " #name

static const struct report {
    const char *name;
    size_t most_arguments;
    report_maker *make;
} reports[] = {INSIGHT_REPORTS(REPORT_ROW)};

static json_t *make(struct insight *insight, const struct text *words, size_t count,
                    struct error *error)
{
    for (const struct report *report = reports; report < reports + COUNT_OF(reports); report++) {
        if (!text_is(words[0], report->name))
            continue;
        if (count - 1 > report->most_arguments) {
            error_set(error, "too many arguments for the report '%s'", report->name);
            return NULL;
        }
        error_set(error, "out of memory");
        return report->make(insight, words + 1, count - 1, error);
    }
    error_set(error, "unknown report '%s'; there are:" INSIGHT_REPORTS(REPORT_NAME),
              TEXT_SHOW(words[0]));
    return NULL;
}

bool report_needs_redis(const struct insight_question *question)
{
    return text_is(question->words[0], "doctor");
}

void report_answer(struct insight *insight, struct insight_question *question)
{
    question->answer = make(insight, question->words, question->count, &question->error);
    question->done(question);
}
