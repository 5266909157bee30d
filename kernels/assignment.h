/* Linear assignment, and the matching of boxes built on it. No global state. */
#ifndef HOIEDGE_ASSIGNMENT_H
#define HOIEDGE_ASSIGNMENT_H

#include <stddef.h>
#include <stdlib.h>

/* Sums of costs this large still cannot overflow. */
#define HOI_MAX_COST 1e150

typedef enum { HOI_OK, HOI_BAD_VALUE, HOI_NO_MEMORY } hoi_status;

/* Match as many rows as possible to columns, and among such matchings find the cheapest.
 * `cost` is row-major; +infinity forbids a pair. `match[row]` becomes its column, or -1. */
hoi_status hoi_assign(const double *cost, ptrdiff_t rows, ptrdiff_t columns, ptrdiff_t *match);

/* Match xyxy boxes `a` to boxes `b` for the greatest total IoU, among the pairs that overlap with
 * an IoU of at least `min_iou`. `match[i]` becomes the index in `b` of a's box i, or -1. */
hoi_status hoi_match_boxes(const float *a, ptrdiff_t count_a, const float *b, ptrdiff_t count_b,
                           double min_iou, ptrdiff_t *match);

/* The inner loops gain much from wider vectors, which a portable x86-64 build may not assume. */
#if defined(__x86_64__) && defined(__GLIBC__) && defined(__GNUC__) && !defined(__clang__)
#define HOI_VECTORISED __attribute__((target_clones("avx2", "default")))
#else
#define HOI_VECTORISED
#endif

#endif
