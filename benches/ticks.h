/* The time-stamp ticks that a statement takes, for the C harnesses. */

#include <stdint.h>
#include <x86intrin.h>

static uint64_t now(void) {
    _mm_lfence();
    uint64_t ticks = __rdtsc();
    _mm_lfence();
    return ticks;
}

#define TICKS(times, statement) ({ \
    uint64_t start = now(); \
    for (int i = 0; i < (times); i++) statement; \
    (double)(now() - start); \
})
