/* Times each entry point on the files "hello", "flight" and "leaf". */
#define _POSIX_C_SOURCE 199309L

#include <leafscore.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define CALLS 2000

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return 1e6 * (double)time.tv_sec + 1e-3 * (double)time.tv_nsec;
}

#define TIME(name, count, call)                                                                                        \
    do {                                                                                                               \
        double start = now();                                                                                          \
        for ( int i = 0; i < (count); i++ )                                                                            \
            call;                                                                                                      \
        printf("%s %.2f; ", name, (now() - start) / (count));                                                          \
    } while ( 0 )

static leafscore_bytes load(const char* name) {
    uint8_t* data = malloc(1 << 20);
    FILE* file = fopen(name, "rb");
    if ( ! data || ! file )
        exit(1);
    leafscore_bytes bytes = {data, fread(data, 1, 1 << 20, file)};
    fclose(file);
    return bytes;
}

int main(void) {
    static leafscore_engine* engines[10];
    static leafscore_connection* connections[CALLS];
    static leafscore_verdict *previews[CALLS], *verdicts[CALLS], *scores[CALLS];
    leafscore_bytes hello = load("hello"), flight = load("flight"), leaf = load("leaf"), none = {NULL, 0}, text;
    leafscore_endpoint end = {{(const uint8_t*)"\xc0\x00\x02\x01", 4}, 443};
    leafscore_counter counter;
    leafscore_message message;
    uint32_t score = 0;

    TIME("engine_new", 10, leafscore_engine_new(NULL, 0, &engines[i]));
    TIME("connection_new", CALLS, leafscore_connection_new(false, &connections[i]));
    TIME("feed hello", CALLS, leafscore_connection_feed(connections[i], true, hello.data, hello.length));
    TIME("feed flight", CALLS, leafscore_connection_feed(connections[i], false, flight.data, flight.length));
    TIME("gap", CALLS, leafscore_connection_gap(connections[i], true));
    TIME("preview", CALLS, leafscore_connection_preview(connections[i], *engines, end, end, 1, &previews[i]));
    TIME("judge", CALLS, leafscore_connection_judge(connections[i], *engines, end, end, 1, &verdicts[i]));
    TIME("score_chain", CALLS, leafscore_engine_score_chain(*engines, &leaf, 1, none, none, 1, &scores[i]));
    TIME("hear_of", CALLS, leafscore_engine_hear_of(*engines, &leaf, 1, none, end, 1));
    TIME("number", CALLS, leafscore_verdict_number(verdicts[i], "score", &score));
    TIME("text json", CALLS, leafscore_verdict_text(verdicts[i], "json", 0, &text));
    TIME("text ja4", CALLS, leafscore_verdict_text(verdicts[i], "ja4", 0, &text));
    TIME("counter", CALLS, leafscore_engine_counter(*engines, 0, &counter));
    TIME("take_message", CALLS, leafscore_engine_take_message(*engines, &message));
    TIME("verdict_free", CALLS, leafscore_verdict_free(verdicts[i]));
    TIME("connection_free", CALLS, leafscore_connection_free(connections[i]));
    TIME("engine_free", 10, leafscore_engine_free(engines[i]));
    return text.length == 0;
}
