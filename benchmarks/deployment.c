/* Prints the microseconds that one record takes: the median of some rounds over all lines of a file.
 *
 *     deployment MODEL RECORDS
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "aitken.h"

enum { MAX_RECORDS = 10000, ROUNDS = 101 };

static double microseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1e6 + now.tv_nsec / 1e3;
}

static int compare(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

int main(int argc, char **argv) {
    static char *records[MAX_RECORDS];
    AitkenModel *model = argc == 3 ? aitken_open(argv[1]) : NULL;
    FILE *file = model ? fopen(argv[2], "r") : NULL;
    if (!file)
        return fprintf(stderr, "cannot open the model or the records\n"), 1;
    int count = 0;
    for (size_t size = 0; count < MAX_RECORDS && getline(&records[count], &size, file) > 0; size = 0)
        count++;

    double times[ROUNDS];
    for (int round = 0; round < ROUNDS; round++) {
        double start = microseconds();
        for (int at = 0; at < count; at++) {
            char *answer = aitken_predict_with_probabilities(model, records[at]);
            if (!answer)
                return fprintf(stderr, "%s\n", aitken_error()), 1;
            aitken_free(answer);
        }
        times[round] = (microseconds() - start) / count;
    }
    qsort(times, ROUNDS, sizeof *times, compare);
    printf("%.1f\n", times[ROUNDS / 2]);
    return 0;
}
