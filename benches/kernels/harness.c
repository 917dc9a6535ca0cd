/* An ordinary timing harness, which shares no code with opcycles.
 *
 *   harness KERNEL OFFSET...
 *
 * It calls a kernel with a short count and a long one, on data that fits the first-level cache. It
 * prints the cycles that the long call takes more, those of the canary, and how many more times
 * it runs the instruction at each offset. A chain of multiplies, of three cycles each, turns ticks into cycles,
 * and the rounds that count are those beside which a canary was fastest.
 */

#define _GNU_SOURCE
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>
#include <x86intrin.h>

#include "../ticks.h"

enum { ROUNDS = 10000, QUIETEST = 100, ROOM = 20480, MOST_OFFSETS = 32 };
enum data { BYTES, WORDS, FLOATS, DOUBLES, TEXT, LIST };
typedef void kernel(size_t, void *, void *, void *);

#define KERNELS(X) \
    X(sum, WORDS, 2048, 4096) X(dot, DOUBLES, 512, 1024) X(maximum, WORDS, 2048, 4096) \
    X(fnv1a, BYTES, 512, 1024) X(crc32, BYTES, 512, 1024) X(djb2, TEXT, 512, 1024) \
    X(saxpy, FLOATS, 1024, 2048) X(triad, DOUBLES, 512, 1024) X(prefix_sum, WORDS, 1024, 2048) \
    X(find, WORDS, 1024, 2048) X(lower_bound, WORDS, 64, 4096) X(list_sum, LIST, 512, 1024) \
    X(matrix_vector, FLOATS, 768, 1536) X(rust_squares, WORDS, 2048, 4096) \
    X(rust_fxhash, WORDS, 1024, 2048) X(rust_scale, FLOATS, 1536, 3072) X(rust_position, BYTES, 1024, 2048)
#define DECLARE(name, ...) kernel name;
#define ROW(name, data, ...) {#name, name, data, {__VA_ARGS__}},
KERNELS(DECLARE)
static const struct row { const char *name; kernel *code; enum data data; size_t counts[2]; } rows[] = {KERNELS(ROW)};

static _Alignas(4096) char memory[3][ROOM + 1024];
static uintptr_t watched[MOST_OFFSETS];
static long visits[MOST_OFFSETS];

/* A string or a list is made shorter by starting further in. */
static void call(const struct row *row, int length) {
    size_t left_out = row->counts[1] - row->counts[length];
    char *first = memory[0] + (row->data == TEXT ? left_out : row->data == LIST ? 16 * left_out : 0);
    row->code(row->counts[length], first, memory[1], memory[2]);
}

static void prepare(enum data data, size_t n) {
    for (size_t i = 0; i < sizeof memory / 8; i++) {
        if (data == FLOATS) ((float *)memory)[2 * i] = ((float *)memory)[2 * i + 1] = 1;
        else if (data == DOUBLES) ((double *)memory)[i] = 1;
        else ((uint64_t *)memory)[i] = data == WORDS ? 0x100000001 : 0x0101010101010101;
    }
    if (data == TEXT) memory[0][n] = 0;
    for (size_t i = 0; data == LIST && i < n; i++) ((char **)memory)[2 * i] = i + 1 < n ? memory[0] + 16 * (i + 1) : 0;
}

/* The cycles of the canary, of the short call and of the long one. */
typedef double timing[3];
static int column;

static int ascending(const void *a, const void *b) {
    double first = (*(const timing *)a)[column], second = (*(const timing *)b)[column];
    return (first > second) - (first < second);
}

static double ticks_a_cycle(void) {
    uint64_t x = 1;
    return (TICKS(100, __asm__ volatile(".rept 10; imul %0, %0; .endr" : "+r"(x))) - TICKS(0, (void)0)) / 3000;
}

/* A thread that shares the core slows NOPs. Even a stalled one halves the reorder buffer, and then
 * two chains with a gap between them cannot overlap. */
#define GAP(nops) ".rept 6; sqrtsd %%xmm0, %%xmm0; .endr; .rept " #nops "; nop; .endr;" \
                  ".rept 6; sqrtsd %%xmm1, %%xmm1; .endr; .rept " #nops "; nop; .endr;"
static double canary_ticks(void) {
    __asm__ volatile("xorps %%xmm0, %%xmm0; xorps %%xmm1, %%xmm1" ::: "xmm0", "xmm1");
    return TICKS(10, __asm__ volatile(".rept 300; nop; .endr")) + TICKS(2, __asm__ volatile(GAP(180) GAP(300) ::: "xmm0", "xmm1"));
}

/* Prints the cycles, and those of the canary meanwhile. Whatever else goes on only slows a call. */
static void time_difference(const struct row *row) {
    static timing rounds[ROUNDS];
    size_t kept = 0;
    int calls = row->counts[0] < 100 ? 40 : 3; /* One step of the clock must be small beside them. */
    for (int attempt = 0; attempt < ROUNDS; attempt++) {
        double before = ticks_a_cycle(), earlier = canary_ticks(), *ticks = rounds[kept];
        for (int length = 0; length < 2; length++) {
            call(row, length);
            ticks[1 + length] = TICKS(calls, (call(row, length), _mm_lfence())) / calls;
        }
        double later = canary_ticks(), after = ticks_a_cycle();
        ticks[0] = earlier > later ? earlier : later;
        for (int i = 0; i < 3; i++) ticks[i] /= (before + after) / 2;
        kept += before < 1.015 * after && after < 1.015 * before;
    }
    double low[3];
    for (column = 0; column < 3; column++) {
        qsort(rounds, column ? QUIETEST : kept, sizeof *rounds, ascending);
        low[column] = rounds[column ? QUIETEST / 10 : QUIETEST][column];
    }
    printf("%f %f", low[2] - low[1], low[0]);
}

static void on_step(int signal, siginfo_t *info, void *context) {
    for (int i = 0; i < MOST_OFFSETS; i++) visits[i] += watched[i] == ((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];
}

static void count_visits(const struct row *row, int length) {
    __writeeflags(__readeflags() | 0x100);
    call(row, length);
    __writeeflags(__readeflags() & ~0x100);
}

int main(int argc, char **argv) {
    const struct row *row = rows, *end = rows + sizeof rows / sizeof *rows;
    while (argc > 1 && row < end && strcmp(row->name, argv[1])) row++;
    if (argc < 2 || argc - 2 > MOST_OFFSETS || row == end) return 2;
    for (int i = 2; i < argc; i++) watched[i - 2] = (uintptr_t)row->code + strtoul(argv[i], 0, 0);
    sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = on_step, .sa_flags = SA_SIGINFO}, 0);
    prepare(row->data, row->counts[1]);
    for (int length = 0; length < 2; length++) {
        for (int i = 0; i < MOST_OFFSETS; i++) visits[i] = -visits[i];
        count_visits(row, length);
    }
    time_difference(row);
    for (int i = 2; i < argc; i++) printf(" %ld", visits[i - 2]);
    puts("");
}
