/* Uses every function of the C ABI: from several threads, and with null and empty arguments. */
#undef NDEBUG
#include <assert.h>
#include <leafscore.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { THREADS = 4, ROUNDS = 20 };

static const leafscore_bytes NONE = {NULL, 0};
static const leafscore_endpoint NOWHERE = {{NULL, 0}, 0};
static const leafscore_endpoint SERVER = {{(const uint8_t*)"\xcb\x00\x71\x01", 4}, 443};
static leafscore_engine* engine;
static leafscore_bytes hello, flight, resumption, leaf;

static leafscore_bytes text(const char* string) { return (leafscore_bytes){(const uint8_t*)string, strlen(string)}; }

static leafscore_bytes slurp(const char* path) {
    FILE* file = fopen(path, "rb");
    uint8_t* data = malloc(65536);
    assert(file && data);
    size_t length = fread(data, 1, 65536, file);
    fclose(file);
    return (leafscore_bytes){data, length};
}

static bool says(const leafscore_verdict* verdict, const char* name, const char* expected) {
    leafscore_bytes found;
    return leafscore_verdict_text(verdict, name, 0, &found) == LEAFSCORE_OK && found.length == strlen(expected) &&
           memcmp(found.data, expected, found.length) == 0;
}

static leafscore_verdict* judge(const leafscore_engine* judging, leafscore_bytes answer) {
    leafscore_connection* connection;
    leafscore_verdict *verdict, *again;
    assert(leafscore_connection_new(false, &connection) == LEAFSCORE_OK);
    assert(leafscore_connection_feed(connection, true, hello.data, hello.length) == LEAFSCORE_OK);
    assert(leafscore_connection_preview(connection, judging, NOWHERE, SERVER, 1000, &verdict) == LEAFSCORE_OK);
    assert(says(verdict, "hidden", "incomplete"));
    leafscore_verdict_free(verdict);
    assert(leafscore_connection_feed(connection, false, answer.data, answer.length) == LEAFSCORE_DONE);
    assert(leafscore_connection_judge(connection, judging, NOWHERE, SERVER, 1000, &verdict) == LEAFSCORE_OK);
    assert(leafscore_connection_judge(connection, judging, NOWHERE, SERVER, 1000, &again) == LEAFSCORE_ABSENT);
    leafscore_connection_free(connection);
    return verdict;
}

static void* work(void* shared) {
    for ( int round = 0; round < ROUNDS; round++ ) {
        leafscore_verdict* verdict = judge(engine, flight);
        assert(says(verdict, "verdict", "malicious") && says(verdict, "sni", "a.example"));
        assert(says(shared, "ja3", "ada70206e40642a3e4461f35503241d5") && says(shared, "family", "AsyncRAT"));
        leafscore_verdict_free(verdict);
    }
    return NULL;
}

static void threads(void) {
    leafscore_verdict* shared;
    leafscore_bytes ja3 = text("769,47-53-5-10-49161-49162-49171-49172-50-56-19-4,0-10-11,23-24-25,0");
    assert(leafscore_engine_score_chain(engine, &leaf, 1, text("a.example"), ja3, 0, &shared) == LEAFSCORE_OK);
    pthread_t running[THREADS];
    for ( int at = 0; at < THREADS; at++ )
        assert(pthread_create(&running[at], NULL, work, shared) == 0);
    for ( int at = 0; at < THREADS; at++ )
        pthread_join(running[at], NULL);
    leafscore_verdict_free(shared);

    leafscore_counter counter;
    assert(leafscore_engine_counter(engine, 0, &counter) == LEAFSCORE_OK && counter.value == THREADS * ROUNDS);
    assert(leafscore_engine_counter(engine, 1000, &counter) == LEAFSCORE_ABSENT);
}

static void a_second_engine(void) {
    leafscore_setting settings[] = {{text("sslbl"), text("no-such-file")}};
    leafscore_engine* other;
    leafscore_message message;
    assert(leafscore_engine_new(settings, 1, &other) == LEAFSCORE_OK);
    assert(leafscore_engine_take_message(other, &message) == LEAFSCORE_OK);
    assert(message.is_error && strstr(message.text, "no-such-file"));
    assert(leafscore_engine_take_message(other, &message) == LEAFSCORE_ABSENT);

    assert(leafscore_engine_hear_of(other, &leaf, 1, text("a.example"), SERVER, 1000) == LEAFSCORE_OK);
    leafscore_verdict* verdict = judge(other, resumption);
    leafscore_engine_free(other);
    assert(says(verdict, "basis", "remembered"));
    leafscore_verdict_free(verdict);
}

static void a_sighting(void) {
    leafscore_engine *seeing, *hearing;
    leafscore_bytes sighting;
    assert(leafscore_engine_new(NULL, 0, &seeing) == LEAFSCORE_OK);
    assert(leafscore_engine_new(NULL, 0, &hearing) == LEAFSCORE_OK);
    leafscore_verdict* seen = judge(seeing, flight);
    assert(leafscore_verdict_text(seen, "sighting", 0, &sighting) == LEAFSCORE_OK);
    leafscore_bytes cut = {sighting.data, sighting.length / 2};
    assert(leafscore_engine_take_sighting(hearing, cut) == LEAFSCORE_INVALID_ARGUMENT);
    assert(leafscore_engine_take_sighting(hearing, NONE) == LEAFSCORE_INVALID_ARGUMENT);
    assert(leafscore_engine_take_sighting(NULL, sighting) == LEAFSCORE_NULL_ARGUMENT);
    assert(leafscore_engine_take_sighting(hearing, sighting) == LEAFSCORE_OK);
    leafscore_verdict* recalled = judge(hearing, resumption);
    assert(says(recalled, "basis", "remembered"));
    leafscore_verdict_free(seen);
    leafscore_verdict_free(recalled);
    leafscore_engine_free(seeing);
    leafscore_engine_free(hearing);
}

/* A debug build of the library panics on this hello, when the tests ask it to. */
static void a_panic(leafscore_bytes fatal_hello) {
    leafscore_connection* connection;
    leafscore_verdict* verdict;
    leafscore_counter counter;
    assert(leafscore_connection_new(false, &connection) == LEAFSCORE_OK);
    assert(leafscore_connection_feed(connection, true, fatal_hello.data, fatal_hello.length) == LEAFSCORE_OK);
    assert(leafscore_connection_judge(connection, engine, NOWHERE, SERVER, 1000, &verdict) == LEAFSCORE_PANIC);
    assert(verdict == NULL);
    leafscore_connection_free(connection);

    for ( size_t at = 0; leafscore_engine_counter(engine, at, &counter) == LEAFSCORE_OK; at++ )
        if ( counter.name.length == strlen("panics") && memcmp(counter.name.data, "panics", counter.name.length) == 0 )
            printf("%d panic\n", (int)counter.value);
    verdict = judge(engine, flight);
    assert(says(verdict, "verdict", "malicious"));
    leafscore_verdict_free(verdict);
    free((void*)fatal_hello.data);
}

static void null_and_empty(void) {
    const leafscore_result NIL = LEAFSCORE_NULL_ARGUMENT, BAD = LEAFSCORE_INVALID_ARGUMENT;
    leafscore_engine* no_engine = engine;
    leafscore_connection* connection;
    leafscore_verdict* verdict;
    leafscore_bytes bytes = {NULL, 5};
    uint32_t number;

    assert(leafscore_engine_new(NULL, 0, NULL) == NIL);
    assert(leafscore_engine_new(NULL, 1, &no_engine) == NIL && no_engine == NULL);
    assert(leafscore_engine_take_message(NULL, NULL) == NIL && leafscore_engine_counter(engine, 0, NULL) == NIL);
    assert(leafscore_engine_hear_of(NULL, NULL, 0, NONE, NOWHERE, 0) == NIL);
    assert(leafscore_engine_score_chain(NULL, &leaf, 1, NONE, NONE, 0, &verdict) == NIL && verdict == NULL);
    assert(leafscore_engine_score_chain(engine, &bytes, 1, NONE, NONE, 0, &verdict) == NIL);
    assert(leafscore_engine_score_chain(engine, &leaf, 1, NONE, text("not JA3"), 0, &verdict) == BAD);

    assert(leafscore_engine_score_chain(engine, &NONE, 1, NONE, NONE, INT64_MIN, &verdict) == LEAFSCORE_OK);
    assert(says(verdict, "hidden", "malformed"));
    assert(leafscore_verdict_number(verdict, "score", &number) == LEAFSCORE_ABSENT);
    assert(leafscore_verdict_number(verdict, "", &number) == BAD);
    assert(leafscore_verdict_number(verdict, NULL, &number) == NIL);
    assert(leafscore_verdict_text(verdict, "verdict", 1, &bytes) == LEAFSCORE_ABSENT);
    assert(leafscore_verdict_text(NULL, "verdict", 0, &bytes) == NIL);
    leafscore_verdict_free(verdict);

    assert(leafscore_connection_new(true, NULL) == NIL && leafscore_connection_gap(NULL, true) == NIL);
    assert(leafscore_connection_feed(NULL, true, NULL, 0) == NIL);
    assert(leafscore_connection_new(true, &connection) == LEAFSCORE_OK);
    assert(leafscore_connection_feed(connection, true, NULL, 0) == LEAFSCORE_OK);
    assert(leafscore_connection_feed(connection, true, NULL, 1) == NIL);
    assert(leafscore_connection_feed(connection, true, (const uint8_t*)"dns", 3) == LEAFSCORE_DONE);
    leafscore_endpoint odd = {text("abc"), 1};
    assert(leafscore_connection_judge(connection, engine, odd, odd, 0, &verdict) == BAD);
    assert(leafscore_connection_judge(connection, engine, NOWHERE, NOWHERE, 0, &verdict) == LEAFSCORE_ABSENT);
    leafscore_connection_free(connection);

    leafscore_engine_free(NULL);
    leafscore_connection_free(NULL);
    leafscore_verdict_free(NULL);
}

int main(void) {
    assert(leafscore_abi_version() == LEAFSCORE_ABI_VERSION && strlen(leafscore_version()) > 0);
    hello = slurp("hello"), flight = slurp("flight"), resumption = slurp("resumption"), leaf = slurp("leaf");
    assert(leafscore_engine_new(NULL, 0, &engine) == LEAFSCORE_OK);
    threads();
    a_second_engine();
    a_sighting();
    a_panic(slurp("fatal-hello"));
    null_and_empty();
    leafscore_engine_free(engine);
    puts("all good");
    return 0;
}
