/* Box matching. Few boxes overlap, so the problem falls apart into small groups solved alone. */
#include "assignment.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* The IoU of two boxes, or 0 where it is under the gate. */
static double gated_iou(const float *p, const float *q, double min_iou)
{
    double width = (double)(p[2] < q[2] ? p[2] : q[2]) - (p[0] > q[0] ? p[0] : q[0]);
    double height = (double)(p[3] < q[3] ? p[3] : q[3]) - (p[1] > q[1] ? p[1] : q[1]);
    if (width <= 0 || height <= 0)
        return 0;
    double areas = ((double)p[2] - p[0]) * ((double)p[3] - p[1]) +
                   ((double)q[2] - q[0]) * ((double)q[3] - q[1]);
    double iou = width * height / (areas - width * height);
    return iou >= min_iou ? iou : 0;
}

/* Flag the boxes that touch `box`. `edges` has all their left edges, then all top edges, ... */
HOI_VECTORISED
static void flag_touching(const float *restrict box, const float *restrict edges, ptrdiff_t count,
                          unsigned char *restrict flags)
{
    for (ptrdiff_t j = 0; j < count; j++)
        flags[j] = (unsigned char)((edges[j] < box[2]) & (edges[count + j] < box[3]) &
                                   (edges[2 * count + j] > box[0]) &
                                   (edges[3 * count + j] > box[1]));
}

static ptrdiff_t find_root(ptrdiff_t *parent, ptrdiff_t node)
{
    while (parent[node] != node)
        node = parent[node] = parent[parent[node]];
    return node;
}

static int all_finite(const float *values, ptrdiff_t count)
{
    for (ptrdiff_t k = 0; k < count; k++)
        if (!isfinite(values[k]))
            return 0;
    return 1;
}

/* Solve one group: boxes `rows` of a against boxes `columns` of b. `chosen` is scratch. */
static hoi_status match_group(const float *a, const ptrdiff_t *rows, ptrdiff_t row_count,
                              const float *b, const ptrdiff_t *columns, ptrdiff_t column_count,
                              double min_iou, ptrdiff_t *chosen, ptrdiff_t *match)
{
    if (row_count == 1 && column_count == 1) {
        match[rows[0]] = columns[0];
        return HOI_OK;
    }
    double *cost = malloc((size_t)(row_count * column_count) * sizeof(double));
    if (!cost)
        return HOI_NO_MEMORY;
    for (ptrdiff_t i = 0; i < row_count; i++)
        for (ptrdiff_t j = 0; j < column_count; j++)
            cost[i * column_count + j] = -gated_iou(a + 4 * rows[i], b + 4 * columns[j], min_iou);
    hoi_status status = hoi_assign(cost, row_count, column_count, chosen);
    for (ptrdiff_t i = 0; status == HOI_OK && i < row_count; i++)
        if (chosen[i] >= 0 && cost[i * column_count + chosen[i]] < 0)
            match[rows[i]] = columns[chosen[i]];
    free(cost);
    return status;
}

hoi_status hoi_match_boxes(const float *a, ptrdiff_t count_a, const float *b, ptrdiff_t count_b,
                           double min_iou, ptrdiff_t *match)
{
    if (!all_finite(a, 4 * count_a) || !all_finite(b, 4 * count_b) || isnan(min_iou))
        return HOI_BAD_VALUE;
    for (ptrdiff_t i = 0; i < count_a; i++)
        match[i] = -1;
    if (count_a == 0 || count_b == 0)
        return HOI_OK;

    /* Nodes are a's boxes, then b's. */
    ptrdiff_t nodes = count_a + count_b;
    ptrdiff_t *parent = malloc((size_t)nodes * 5 * sizeof(ptrdiff_t) +
                               (size_t)count_b * (4 * sizeof(float) + 1));
    if (!parent)
        return HOI_NO_MEMORY;
    ptrdiff_t *first = parent + nodes, *next = first + nodes, *group = next + nodes;
    ptrdiff_t *chosen = group + nodes;
    float *edges = (float *)(chosen + nodes);
    unsigned char *flags = (unsigned char *)(edges + 4 * count_b);
    for (ptrdiff_t node = 0; node < nodes; node++)
        parent[node] = node, first[node] = -1;
    for (ptrdiff_t j = 0; j < count_b; j++)
        for (int side = 0; side < 4; side++)
            edges[side * count_b + j] = b[4 * j + side];

    for (ptrdiff_t i = 0; i < count_a; i++) {
        flag_touching(a + 4 * i, edges, count_b, flags);
        for (unsigned char *hit = flags; (hit = memchr(hit, 1, (size_t)(flags + count_b - hit)));
             hit++) {
            ptrdiff_t j = hit - flags;
            if (gated_iou(a + 4 * i, b + 4 * j, min_iou) > 0) {
                ptrdiff_t root = find_root(parent, i);
                parent[find_root(parent, count_a + j)] = root;
            }
        }
    }
    /* Thread each group into an ascending list, which puts its boxes of `a` first. */
    for (ptrdiff_t node = nodes - 1; node >= 0; node--) {
        ptrdiff_t root = find_root(parent, node);
        next[node] = first[root];
        first[root] = node;
    }
    hoi_status status = HOI_OK;
    for (ptrdiff_t root = 0; status == HOI_OK && root < count_a; root++) {
        ptrdiff_t size = 0, rows = 0;
        for (ptrdiff_t node = first[root]; node >= 0; node = next[node]) {
            rows += node < count_a;
            group[size++] = node < count_a ? node : node - count_a;
        }
        if (size > 1)
            status = match_group(a, group, rows, b, group + rows, size - rows, min_iou, chosen,
                                 match);
    }
    free(parent);
    return status;
}
