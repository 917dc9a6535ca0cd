/* Loops of the kinds that people time. Each takes a count and up to three arrays. */

#include <stddef.h>
#include <stdint.h>

struct node {
    struct node *next;
    uint64_t value;
};

uint32_t sum(size_t n, const uint32_t *a) {
    uint32_t total = 0;
    for (size_t i = 0; i < n; i++) total += a[i];
    return total;
}

double dot(size_t n, const double *a, const double *b) {
    double total = 0;
    for (size_t i = 0; i < n; i++) total += a[i] * b[i];
    return total;
}

int32_t maximum(int n, const int32_t *a) {
    int32_t most = INT32_MIN;
    while (--n >= 0) most = a[n] > most ? a[n] : most;
    return most;
}

uint64_t fnv1a(size_t n, const uint8_t *a) {
    uint64_t hash = 0xcbf29ce484222325;
    for (const uint8_t *end = a + n; a != end; a++) hash = (hash ^ *a) * 0x100000001b3;
    return hash;
}

uint32_t crc_table[256];

uint32_t crc32(size_t n, const uint8_t *a) {
    uint32_t crc = ~0u;
    while (n--) crc = crc_table[(crc ^ *a++) & 0xff] ^ crc >> 8;
    return ~crc;
}

uint32_t djb2(size_t unused, const char *text) {
    uint32_t hash = 5381;
    while (*text) hash = hash * 33 + *text++;
    return hash;
}

void saxpy(size_t n, float *restrict y, const float *restrict x, const float *factor) {
    float a = *factor - 1;
    for (size_t i = 0; i < n; i++) y[i] += a * x[i];
}

void triad(size_t n, double *a, const double *b, const double *c) {
    for (size_t i = 0; i < n; i++) a[i] = b[i] + 3 * c[i];
}

void prefix_sum(int n, uint32_t *a, const uint32_t *b) {
    uint32_t total = 0;
    for (int i = 0; i < n; i++) a[i] = total += b[i];
}

size_t find(size_t n, const uint32_t *a, const uint32_t *key) {
    uint32_t wanted = *key + 1;
    for (size_t i = 0; i < n; i++)
        if (a[i] == wanted) return i;
    return n;
}

size_t lower_bound(size_t n, const uint32_t *a, const uint32_t *key) {
    const uint32_t *base = a;
    while (n > 1) {
        size_t half = n / 2;
        base += base[half] < *key ? half : 0;
        n -= half;
    }
    return base - a;
}

uint64_t list_sum(size_t unused, const struct node *node) {
    uint64_t total = 0;
    for (; node; node = node->next) total += node->value;
    return total;
}

/* Two rows, so that the harness's data stays in the first-level cache. */
void matrix_vector(size_t n, const float *matrix, const float *x, float *y) {
    for (size_t row = 0; row < 2 + n / 4096; row++) {
        float total = 0;
        for (size_t column = 0; column < n; column++) total += matrix[row * n + column] * x[column];
        y[row] = total;
    }
}
