/* Prints the verdict on one DER certificate, read from standard input. */
#include <leafscore.h>
#include <stdio.h>

int main(void) {
    static uint8_t der[65536];
    leafscore_bytes leaf = {der, fread(der, 1, sizeof der, stdin)};
    leafscore_bytes unknown = {NULL, 0}, text;
    leafscore_engine* engine = NULL;
    leafscore_verdict* verdict = NULL;
    uint32_t score;

    int failed = leafscore_engine_new(NULL, 0, &engine) ||
                 leafscore_engine_score_chain(engine, &leaf, 1, unknown, unknown, 0, &verdict) ||
                 leafscore_verdict_number(verdict, "score", &score);
    if ( ! failed ) {
        printf("score %u\n", score);
        for ( size_t i = 0; leafscore_verdict_text(verdict, "words", i, &text) == LEAFSCORE_OK; i++ )
            printf("- %.*s\n", (int)text.length, (const char*)text.data);
    }
    leafscore_verdict_free(verdict);
    leafscore_engine_free(engine);
    return failed;
}
