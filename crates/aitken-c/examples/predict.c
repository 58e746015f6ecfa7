/* Answers each record that follows the model's path:
 *
 *     predict customers.model '{"plan": "monthly", "months": 3}'
 */
#include <stdio.h>

#include "aitken.h"

int main(int argc, char **argv) {
    if (argc < 3) {
        fprintf(stderr, "usage: %s MODEL RECORD...\n", argv[0]);
        return 2;
    }
    AitkenModel *model = aitken_open(argv[1]);
    if (!model) {
        fprintf(stderr, "%s\n", aitken_error());
        return 1;
    }
    int status = 0;
    for (int at = 2; at < argc; at++) {
        char *answer = aitken_predict(model, argv[at]);
        if (answer) {
            puts(answer);
        } else {
            fprintf(stderr, "%s\n", aitken_error());
            status = 1;
        }
        aitken_free(answer);
    }
    aitken_close(model);
    return status;
}
