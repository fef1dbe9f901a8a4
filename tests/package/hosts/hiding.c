/* Locals that the compiler puts where no scan of the stack would look: in a jmp_buf, and in an
 * array on clang's safe stack. */
#include <riffle.h>
#include <setjmp.h>
#include <stdlib.h>
#include <string.h>

#include "../require.h"

#define LENGTH 300

static riffle_heap *heap;

static __attribute__((noinline)) char *text_new(char letter) {
    char *text = riffle_new_bytes(LENGTH);
    REQUIRE(text);
    return memset(text, letter, LENGTH);
}

static __attribute__((noinline)) void text_check(const char *text, char letter) {
    REQUIRE(text[0] == letter && memcmp(text, text + 1, LENGTH - 1) == 0);
}

static __attribute__((noinline)) long garbage_collect(long round) {
    for (int i = 0; i < 1000; i++) {
        (void)text_new('x');
    }
    riffle_collect(heap, round % 2 ? RIFFLE_COLLECT_FULL : RIFFLE_COLLECT_CONCURRENT);
    return round;
}

/* The loop's own values take over every register that setjmp saved. */
#define ATTEMPT(name, buffer, set, jump)                                                           \
    static __attribute__((noinline)) void name(buffer landing) {                                   \
        char *a = text_new('a'), *b = text_new('b'), *c = text_new('c'), *d = text_new('d');       \
        char *e = text_new('e'), *f = text_new('f');                                               \
        if (set) {                                                                                 \
            text_check(a, 'a'), text_check(b, 'b'), text_check(c, 'c'), text_check(d, 'd');        \
            text_check(e, 'e'), text_check(f, 'f');                                                \
            return;                                                                                \
        }                                                                                          \
        for (long i = 0, sum = 0, product = 1, mixed = 0, last = 0;; i++) {                        \
            long value = garbage_collect(i);                                                       \
            sum += value, product *= value | 1, mixed += sum ^ product ^ last, last = mixed / 3;   \
            if (mixed > 200) {                                                                     \
                jump(landing, 1);                                                                  \
            }                                                                                      \
        }                                                                                          \
    }
/* NOLINTBEGIN(cert-err52-cpp,readability-isolate-declaration) */
ATTEMPT(with_setjmp, jmp_buf, setjmp(landing), longjmp)
ATTEMPT(with_underscore, jmp_buf, _setjmp(landing), _longjmp)
ATTEMPT(with_signals, sigjmp_buf, sigsetjmp(landing, 1), siglongjmp)
/* NOLINTEND(cert-err52-cpp,readability-isolate-declaration) */

static void *array_hold(void *unused) {
    REQUIRE(riffle_attach(heap) == 0);
    char *texts[26];
    riffle_keep_alive(texts);
    for (int i = 0; i < 26; i++) {
        texts[i] = text_new((char)('a' + i));
    }
    for (long round = 0; round < 4; round++) {
        (void)garbage_collect(round);
    }
    for (int i = 0; i < 26; i++) {
        text_check(texts[i], (char)('a' + i));
    }
    riffle_detach();
    return unused;
}

int main(void) {
    heap = riffle_heap_create("max_heap=16m", NULL);
    REQUIRE(heap && riffle_attach(heap) == 0);
    static sigjmp_buf lasting;
    jmp_buf local;
    with_setjmp(local);
    with_setjmp(lasting);
    with_underscore(lasting);
    with_signals(lasting);
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, array_hold, NULL) == 0);
    REQUIRE(RIFFLE_BLOCKING(pthread_join(thread, NULL)) == 0);
    (void)array_hold(NULL);
    REQUIRE(riffle_stat(heap, RIFFLE_STAT_FULL_CYCLES) > 8);
    return 0;
}
