/* The Jonker-Volgenant shortest augmenting path method, for rectangular problems. */
#include "assignment.h"

#include <math.h>
#include <stdlib.h>

/* One step of Dijkstra's search: offer each column the path through `row`, and return the least
 * distance. Settled columns have a price of -infinity, so no offer reaches them. */
HOI_VECTORISED
static double relax(const double *restrict cost, double base, const double *restrict price,
                    double *restrict distance, double *restrict via, double row, ptrdiff_t count)
{
    for (ptrdiff_t j = 0; j < count; j++) {
        double offer = base + cost[j] - price[j], known = distance[j], from = via[j];
        via[j] = offer < known ? row : from;
        distance[j] = offer < known ? offer : known;
    }
    /* Several running minima, since one would wait on itself. */
    double lanes[4] = {INFINITY, INFINITY, INFINITY, INFINITY};
    ptrdiff_t j = 0;
    for (; j + 4 <= count; j += 4)
        for (int k = 0; k < 4; k++)
            lanes[k] = distance[j + k] < lanes[k] ? distance[j + k] : lanes[k];
    double least = INFINITY;
    for (; j < count; j++)
        least = distance[j] < least ? distance[j] : least;
    for (int k = 0; k < 4; k++)
        least = lanes[k] < least ? lanes[k] : least;
    return least;
}

/* Assign every row of a finite problem with rows <= columns. */
static hoi_status solve(const double *cost, ptrdiff_t rows, ptrdiff_t columns, ptrdiff_t *match)
{
    size_t count = (size_t)columns;
    double *price = malloc(count * (5 * sizeof(double) + 3 * sizeof(ptrdiff_t)));
    if (!price)
        return HOI_NO_MEMORY;
    /* `via` holds row numbers as doubles, so that one vector mask serves it and `distance`. */
    double *open_price = price + count, *distance = open_price + count, *via = distance + count;
    double *reached = via + count;
    ptrdiff_t *owner = (ptrdiff_t *)(reached + count), *settled = owner + count;
    ptrdiff_t *unowned = settled + count, unowned_count = columns;
    for (ptrdiff_t j = 0; j < columns; j++) {
        price[j] = open_price[j] = 0;
        owner[j] = -1;
        unowned[j] = j;
    }

    for (ptrdiff_t start = 0; start < rows; start++) {
        for (ptrdiff_t j = 0; j < columns; j++)
            distance[j] = INFINITY, via[j] = 0;
        ptrdiff_t row = start, steps = 0, column;
        double base = 0, least;
        for (;;) {
            least = relax(cost + row * columns, base, open_price, distance, via, (double)row,
                          columns);
            /* Among equals take a free column: that ends the search. */
            ptrdiff_t k = 0;
            while (k < unowned_count && distance[unowned[k]] != least)
                k++;
            if (k < unowned_count) {
                column = unowned[k];
                unowned[k] = unowned[--unowned_count];
                break;
            }
            for (column = 0; distance[column] != least; column++) {}
            settled[steps] = column;
            reached[steps++] = least;
            open_price[column] = -INFINITY;
            distance[column] = INFINITY;
            row = owner[column];
            base = least - (cost[row * columns + column] - price[column]);
        }
        for (ptrdiff_t k = 0; k < steps; k++)
            open_price[settled[k]] = price[settled[k]] += reached[k] - least;
        do {
            row = (ptrdiff_t)via[column];
            ptrdiff_t freed = match[row];
            owner[column] = row;
            match[row] = column;
            column = freed;
        } while (row != start);
    }
    free(price);
    return HOI_OK;
}

/* How many costs are forbidden, invalid or too large. */
HOI_VECTORISED
static ptrdiff_t count_unusual(const double *cost, ptrdiff_t count)
{
    ptrdiff_t unusual = 0;
    for (ptrdiff_t k = 0; k < count; k++)
        unusual += !(fabs(cost[k]) <= HOI_MAX_COST);
    return unusual;
}

hoi_status hoi_assign(const double *cost, ptrdiff_t rows, ptrdiff_t columns, ptrdiff_t *match)
{
    for (ptrdiff_t i = 0; i < rows; i++)
        match[i] = -1;
    ptrdiff_t count = rows * columns;
    if (count == 0)
        return HOI_OK;
    int unusual = count_unusual(cost, count) > 0, tall = rows > columns;
    if (!unusual && !tall)
        return solve(cost, rows, columns, match);

    /* A forbidden pair costs more than any choice among the allowed ones could save. */
    ptrdiff_t few = tall ? columns : rows, many = tall ? rows : columns;
    double largest = 0;
    for (ptrdiff_t k = 0; unusual && k < count; k++) {
        double size = cost[k] == INFINITY ? 0 : fabs(cost[k]);
        if (!(size <= HOI_MAX_COST))
            return HOI_BAD_VALUE;
        largest = size > largest ? size : largest;
    }
    double forbidden = largest > 0 ? largest * (double)(2 * few + 1) : 1;

    double *wide = malloc((size_t)count * sizeof(double) + (size_t)few * sizeof(ptrdiff_t));
    if (!wide)
        return HOI_NO_MEMORY;
    ptrdiff_t *chosen = (ptrdiff_t *)(wide + count);
    ptrdiff_t step_few = tall ? 1 : columns, step_many = tall ? columns : 1;
    for (ptrdiff_t i = 0; i < few; i++) {
        chosen[i] = -1;
        for (ptrdiff_t j = 0; j < many; j++) {
            double value = cost[i * step_few + j * step_many];
            wide[i * many + j] = value == INFINITY ? forbidden : value;
        }
    }
    hoi_status status = solve(wide, few, many, chosen);
    for (ptrdiff_t i = 0; status == HOI_OK && i < few; i++)
        if (cost[i * step_few + chosen[i] * step_many] != INFINITY)
            match[tall ? chosen[i] : i] = tall ? i : chosen[i];
    free(wide);
    return status;
}
