/* Gives the library bad input, and shares models among threads. Valgrind runs this.
 *
 *     misuse SCRATCH_FILE MODEL RECORD [MODEL RECORD]...
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "aitken.h"

enum { THREADS = 4, ROUNDS = 3, CUTS = 8, DEPTH = 1000 };

#define CHECK(truth)                                                              \
    do {                                                                          \
        if (!(truth)) {                                                           \
            fprintf(stderr, "line %d: %s: %s\n", __LINE__, #truth, aitken_error()); \
            exit(1);                                                              \
        }                                                                         \
    } while (0)

/* The call must fail with a message of its own, which has these words and tells of no panic. */
#define FAILS(call, words)                                     \
    do {                                                       \
        CHECK(!aitken_open(NULL));                             \
        CHECK(!(call));                                        \
        CHECK(strcmp(aitken_error(), "the path is NULL") != 0); \
        CHECK(strstr(aitken_error(), words));                  \
        CHECK(!strstr(aitken_error(), "a bug in aitken"));     \
    } while (0)

typedef struct {
    AitkenModel *model;
    const char *record;
    char *answer;
} Job;

static void *predict_again(void *argument) {
    const Job *job = argument;
    CHECK(strcmp(aitken_error(), "") == 0);
    for (int round = 0; round < ROUNDS; round++) {
        char *answer = aitken_predict_with_probabilities(job->model, job->record);
        CHECK(answer && strcmp(answer, job->answer) == 0);
        aitken_free(answer);
        FAILS(aitken_predict(job->model, "{"), "the model reads");
    }
    return NULL;
}

static void share_among_threads(Job *job) {
    pthread_t threads[THREADS];
    FAILS(aitken_predict(NULL, job->record), "the model is NULL");
    for (int at = 0; at < THREADS; at++)
        CHECK(pthread_create(&threads[at], NULL, predict_again, job) == 0);
    for (int at = 0; at < THREADS; at++)
        CHECK(pthread_join(threads[at], NULL) == 0);
    CHECK(strcmp(aitken_error(), "the model is NULL") == 0);
}

static void give_bad_records(const Job *job) {
    const char *malformed[] = {"", " ", "null", "7", "\"a\"", "[]", "{'a': 1}", "{}{}", "[[1], 2]",
                               "{\"text\": \"\\ud800\"}", "{\"tokens\": [\"a\"],}"};
    for (size_t at = 0; at < sizeof malformed / sizeof *malformed; at++)
        FAILS(aitken_predict(job->model, malformed[at]), "the model reads");
    FAILS(aitken_predict(job->model, NULL), "the record is NULL");
    FAILS(aitken_predict(job->model, "{\"text\": \"\xff\"}"), "not UTF-8, at byte 11");
    FAILS(aitken_predict(job->model, "\xe2\x82"), "not UTF-8");

    char deep[DEPTH + 1] = {0};
    memset(deep, '[', DEPTH);
    FAILS(aitken_predict(job->model, deep), "the model reads");
    for (int cut = 1; cut < CUTS; cut++) {
        char *start = strndup(job->record, strlen(job->record) * cut / CUTS);
        FAILS(aitken_predict(job->model, start), "");
        free(start);
    }
}

static void open_cut_copies(const char *path, const char *scratch) {
    FILE *file = fopen(path, "rb");
    CHECK(file && fseek(file, 0, SEEK_END) == 0);
    size_t size = ftell(file);
    char *bytes = malloc(size);
    rewind(file);
    CHECK(fread(bytes, 1, size, file) == size && fclose(file) == 0);
    for (int cut = 0; cut < CUTS; cut++) {
        size_t kept = size * cut / CUTS;
        file = fopen(scratch, "wb");
        CHECK(file && fwrite(bytes, 1, kept, file) == kept && fclose(file) == 0);
        FAILS(aitken_open(scratch), scratch);
    }
    free(bytes);
}

int main(int argc, char **argv) {
    CHECK(argc >= 4 && strcmp(aitken_error(), "") == 0);
    aitken_free(NULL);
    aitken_close(NULL);
    FAILS(aitken_open("no such \xff file"), "cannot open");
    FAILS(aitken_open("."), "a folder");
    for (int at = 2; at + 1 < argc; at += 2) {
        fprintf(stderr, "%s\n", argv[at]);
        Job job = {aitken_open(argv[at]), argv[at + 1], NULL};
        job.answer = aitken_predict_with_probabilities(job.model, job.record);
        CHECK(job.answer);
        give_bad_records(&job);
        share_among_threads(&job);
        open_cut_copies(argv[at], argv[1]);
        aitken_close(job.model);
        /* An answer outlives its model. */
        CHECK(job.answer[0] == '{');
        aitken_free(job.answer);
    }
    return 0;
}
