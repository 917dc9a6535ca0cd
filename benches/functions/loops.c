/* Plain C loops round functions of libc and libm. They share no code with opcycles.
 *
 *   loops FUNCTION FILE
 *
 * It prints the cycles of a call when calls are back to back, and when each waits for the last result.
 * A chain of multiplies, of three cycles each, turns ticks into cycles. Whatever else goes on only
 * slows a loop, so the figure is that of the fastest rounds.
 */

#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../ticks.h"

enum { ROUNDS = 2000, CALLS = 200, PAGE = 4096 };

/* The second array is as far into its page as opcycles puts it. */
static _Alignas(PAGE) char memory[4 * PAGE];
static char *const first = memory, *const second = memory + 2 * PAGE + 1344;
static size_t length;

/* Without the ticks of starting and stopping. */
#define EACH(statement) ((TICKS(2 * CALLS, statement) - TICKS(CALLS, statement)) / CALLS)

static double ticks_a_cycle(void) {
    uint64_t x = 1;
    return EACH(__asm__ volatile(".rept 10; imul %0, %0; .endr" : "+r"(x))) / 30;
}

/* These give `value`, but only once `result` is known. */
static inline uintptr_t after_integer(uintptr_t result, uintptr_t value) {
    __asm__ volatile("and $0, %0; or %1, %0" : "+r"(result) : "r"(value));
    return result;
}

static inline double after_float(double result, double value) {
    __asm__ volatile("andps %2, %0; orps %1, %0" : "+x"(result) : "x"(value), "x"(0.0));
    return result;
}

/* A function is called by its address, as the PLT is no part of it. CALL has `x` for its first argument. */
#define LOOPS(name, type, after, value, CALL) \
    static void time_##name(double ticks[2]) { \
        __typeof__(name) *volatile address = name, *f = address; \
        type x = (type)(value), result = x; \
        ticks[0] = EACH(CALL); \
        ticks[1] = EACH((x = after(result, (type)(value)), result = (type)CALL)); \
        ticks[1] = fmax(ticks[1] - EACH(result = after(result, x)), fmin(ticks[0], ticks[1])); \
    }
#define ON_BYTES(name, ...) LOOPS(name, uintptr_t, after_integer, first, f((void *)x, ##__VA_ARGS__))
#define ON_FLOAT(name, ...) LOOPS(name, double, after_float, 1.37, f(x, ##__VA_ARGS__))
#define FUNCTIONS(BYTES, FLOAT) \
    BYTES(strlen) BYTES(memchr, '!', length) BYTES(strchr, '!') BYTES(memcpy, second, length) \
    BYTES(memcmp, second, length) FLOAT(exp) FLOAT(log) FLOAT(tanh) FLOAT(sin) FLOAT(pow, 2.6)
#define ROW(name, ...) {#name, time_##name},
FUNCTIONS(ON_BYTES, ON_FLOAT)
static const struct row { const char *name; void (*time)(double[2]); } rows[] = {FUNCTIONS(ROW, ROW)};

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

int main(int argc, char **argv) {
    const struct row *row = rows, *end = rows + sizeof rows / sizeof *rows;
    FILE *file = argc == 3 ? fopen(argv[2], "rb") : NULL;
    while (file && row < end && strcmp(row->name, argv[1])) row++;
    if (!file || row == end) return 2;
    length = fread(first, 1, PAGE - 1, file);
    memcpy(second, first, length);

    static double cycles[2][ROUNDS];
    int kept = 0;
    for (int round = 0; round < ROUNDS; round++) {
        double before = ticks_a_cycle(), ticks[2];
        row->time(ticks);
        double after = ticks_a_cycle();
        for (int way = 0; way < 2; way++) cycles[way][kept] = 2 * ticks[way] / (before + after);
        kept += fabs(before / after - 1) < 0.015;
    }
    for (int way = 0; way < 2; way++) {
        qsort(cycles[way], kept, sizeof(double), ascending);
        printf("%f ", cycles[way][kept / 5]);
    }
    return kept == 0;
}
