/* Predicts with a model of aitken. See docs/guide/deployment.md. */

#ifndef AITKEN_H
#define AITKEN_H

/* scripts/c-header has generated this file. */

/**
 * An open model. Any number of threads may predict with one at the same time.
 */
typedef struct AitkenModel AitkenModel;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

/**
 * Opens a model of aitken, CRFsuite, Wapiti, CRF++ or LIBLINEAR. Returns NULL on failure.
 */
struct AitkenModel *aitken_open(const char *path);

/**
 * Answers a record, which is one JSON value in UTF-8, with the line that `aitken predict --json`
 * prints for it, without the line end. Release it with `aitken_free`. Returns NULL on failure.
 */
char *aitken_predict(const struct AitkenModel *model, const char *record);

/**
 * Like `aitken_predict`, with the probability of every label, as `--probabilities` adds them.
 */
char *aitken_predict_with_probabilities(const struct AitkenModel *model, const char *record);

/**
 * The message of this thread's last failure, or an empty string. It belongs to the library, and
 * lasts until this thread fails again or ends.
 */
const char *aitken_error(void);

/**
 * Releases an answer, which may be NULL. Its text must be as long as it was returned.
 */
void aitken_free(char *answer);

/**
 * Releases a model, which may be NULL. No thread may be predicting with it.
 */
void aitken_close(struct AitkenModel *model);

#ifdef __cplusplus
} // extern "C"
#endif // __cplusplus

#endif /* AITKEN_H */
