/* The simulator's command line. */
#include "sim/fault.h"

#include <getopt.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

static char last_words[64]; /* for the signal handler */

static void name_seed(int number)
{
    if (write(STDERR_FILENO, last_words, strlen(last_words)) >= 0)
        raise(number);
}

static int misuse(void)
{
    fprintf(stderr, "usage: simulate [--first SEED] [--count N] [--set OPTION=NUMBER]...\n"
                    "                [--faults NAME,...] [--trace]\n");
    return 2;
}

int main(int argc, char **argv)
{
    static const struct option flags[] = {
        {"first", required_argument, NULL, 'f'}, {"count", required_argument, NULL, 'c'},
        {"set", required_argument, NULL, 's'},   {"faults", required_argument, NULL, 'F'},
        {"trace", no_argument, NULL, 't'},       {0},
    };
    struct plan plan = {0};
    int64_t first = 1, count = 1000;
    scenario_free_all(&plan.fixed);
    for (int flag; (flag = getopt_long(argc, argv, "", flags, NULL)) != -1;) {
        bool understood = (flag == 'f' && text_to_integer(text_of(optarg), &first)) ||
                          (flag == 'c' && text_to_integer(text_of(optarg), &count)) ||
                          (flag == 's' && scenario_fix(&plan.fixed, optarg)) ||
                          (flag == 'F' && faults_exist(plan.faults = optarg)) ||
                          (flag == 't' && (plan.trace = true));
        if (!understood)
            return misuse();
    }
    if (optind < argc)
        return misuse();

    struct sigaction action = {.sa_handler = name_seed, .sa_flags = (int)SA_RESETHAND};
    sigaction(SIGABRT, &action, NULL);
    setvbuf(stdout, NULL, _IOLBF, 0);
    struct tallies tallies = {0};
    for (int64_t seed = first; seed < first + count; seed++) {
        snprintf(last_words, sizeof last_words, "seed %" PRId64 " crashed\n", seed);
        sim_run(&plan, (uint64_t)seed, &tallies);
    }
    report_tallies(&tallies);
    printf("%" PRId64 " seeds from %" PRId64 ": no violation\n", count, first);
    return 0;
}
