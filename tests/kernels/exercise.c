/* Runs the kernels on random problems in exactly sized buffers, for the sanitizers to watch. */
#include <assert.h>
#include <math.h>
#include <stdlib.h>

#include "assignment.h"

static float *random_boxes(int count)
{
    float *boxes = malloc((size_t)count * 4 * sizeof(float));
    for (int k = 0; k < 4 * count; k++) /* some come out empty or inverted */
        boxes[k] = k % 4 < 2 ? (float)(rand() % 100) : boxes[k - 2] + (float)(rand() % 50 - 5);
    return boxes;
}

int main(void)
{
    const double unusual[] = {INFINITY, HOI_MAX_COST, -HOI_MAX_COST, 1e-300};
    for (int round = 0; round < 3000; round++) {
        int rows = rand() % 30, columns = rand() % 30, share = rand() % 100;
        double *cost = malloc((size_t)(rows * columns) * sizeof(double));
        ptrdiff_t *match = malloc((size_t)rows * sizeof(ptrdiff_t));
        for (int k = 0; k < rows * columns; k++)
            cost[k] = rand() % 100 < share ? unusual[rand() % (1 + round % 4)] : rand() % 9;
        assert(hoi_assign(cost, rows, columns, match) == HOI_OK);
        for (int i = 0; i < rows; i++)
            assert(match[i] == -1 || isfinite(cost[i * columns + match[i]]));
        if (rows && columns) {
            cost[rand() % (rows * columns)] = NAN;
            assert(hoi_assign(cost, rows, columns, match) == HOI_BAD_VALUE);
        }
        float *a = random_boxes(rows), *b = random_boxes(columns);
        assert(hoi_match_boxes(a, rows, b, columns, share / 200.0, match) == HOI_OK);
        for (int i = 0; i < rows; i++)
            assert(match[i] >= -1 && match[i] < columns);
        free(cost), free(match), free(a), free(b);
    }
    return 0;
}
