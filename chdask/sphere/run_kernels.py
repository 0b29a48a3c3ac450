"""numba kernels behind `chdask.sphere.regions`, which describes their arguments."""

import numpy as np

from chdask.jit import kernel


@kernel
def root(parent: np.ndarray, item: int) -> int:
    """The representative of `item` in a union-find forest."""
    while parent[item] != item:
        parent[item] = parent[parent[item]]
        item = parent[item]
    return item


@kernel
def join(parent: np.ndarray, first: int, second: int) -> bool:
    """Unite two sets under the lower representative; False if they were one already."""
    first, second = root(parent, first), root(parent, second)
    parent[max(first, second)] = min(first, second)
    return first != second


@kernel
def number_sets(parent: np.ndarray) -> tuple[np.ndarray, int]:
    """Number the sets of a union-find forest from 0, in the order of their first items."""
    numbers, count = np.empty(len(parent), np.int64), 0
    for item in range(len(parent)):
        if parent[item] == item:
            numbers[item] = count
            count += 1
        else:
            numbers[item] = numbers[root(parent, item)]
    return numbers, count


@kernel
def label(classes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    rows, columns = classes.shape
    runs, parent = np.empty((classes.size, 4), np.int32), np.empty(classes.size, np.int64)
    count = below = 0
    for row in range(rows):
        line, first, column = classes[row], count, 0
        while column < columns:
            start, value = column, line[column]
            while column < columns and line[np.uint64(column)] == value:
                column += 1
            if value == 0:
                continue
            runs[count, 0], runs[count, 1], runs[count, 2] = row, start, column
            runs[count, 3], parent[count] = value, count
            for other in range(below, count):
                wraps = start == 0 and runs[other, 2] == columns
                wraps |= column == columns and runs[other, 1] == 0
                if other < first:
                    touches = wraps or (runs[other, 1] <= column and start <= runs[other, 2])
                else:
                    touches = wraps or row == 0 or row == rows - 1
                if touches and runs[other, 3] == value:
                    join(parent, other, count)
            count += 1
        below = first
    numbers, regions = number_sets(parent[:count])
    sign = np.empty(regions, np.int8)
    for run in range(count):
        sign[numbers[run]] = runs[run, 3]
        runs[run, 3] = numbers[run]
    return runs[:count].copy(), sign


@kernel
def moments(runs: np.ndarray, count: int, areas: np.ndarray) -> np.ndarray:
    result = np.zeros((6, count))
    step = np.pi / len(areas)
    for run in range(len(runs)):
        row, start, stop, region = runs[run, 0], runs[run, 1], runs[run, 2], runs[run, 3]
        if result[0, region] == 0:
            result[1, region] = row
        result[0, region] += (stop - start) * areas[row]
        result[2, region] = row
        lat = (row + 0.5) * step - np.pi / 2
        weight = areas[row] * np.cos(lat) / step
        result[3, region] += weight * (np.sin(stop * step) - np.sin(start * step))
        result[4, region] += weight * (np.cos(start * step) - np.cos(stop * step))
        result[5, region] += (stop - start) * areas[row] * np.sin(lat)
    return result


@kernel
def totals(runs: np.ndarray, count: int, values: np.ndarray, areas: np.ndarray) -> np.ndarray:
    result = np.zeros(count)
    for run in range(len(runs)):
        total = 0.0
        for value in values[runs[run, 0], runs[run, 1] : runs[run, 2]]:
            if value == value:
                total += value
        result[runs[run, 3]] += total * areas[runs[run, 0]]
    return result


@kernel
def relate(
    runs: np.ndarray,
    sign: np.ndarray,
    others: np.ndarray,
    other_sign: np.ndarray,
    sin_lat: np.ndarray,
    cos_lat: np.ndarray,
    cos_gap: np.ndarray,
    areas: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    columns = 2 * len(areas)
    closest = np.full((len(sign), len(other_sign)), -2.0)  # the cosine of the distance
    overlap = np.zeros((len(sign), len(other_sign)))
    alike = np.empty((len(others), 4), np.int32)
    for polarity in (-1, 1):
        count = 0
        for other in range(len(others)):
            if other_sign[others[other, 3]] == polarity:
                for k in range(4):
                    alike[count, k] = others[other, k]
                count += 1
        for run in range(len(runs)):
            row, start, stop, region = runs[run, 0], runs[run, 1], runs[run, 2], runs[run, 3]
            if sign[region] != polarity:
                continue
            best, sine, cosine = closest[region], sin_lat[row], cos_lat[row]
            for other in range(count):
                at, partner = np.uint32(alike[other, 0]), np.uint32(alike[other, 3])
                shared = min(stop, alike[other, 2]) - max(start, alike[other, 1])
                span = max(stop, alike[other, 2]) - min(start, alike[other, 1])
                gap = np.uint32(max(min(1 - shared, columns + 1 - span), 0))
                near = sine * sin_lat[at] + cosine * cos_lat[at] * cos_gap[gap]
                if near > best[partner]:
                    best[partner] = near
                if at == row and shared > 0:
                    overlap[region, partner] += shared * areas[row]
    for i in range(len(sign)):
        for j in range(len(other_sign)):
            # Rounding makes equal distances equal, whichever cells they were measured between.
            angle = np.rint(np.degrees(np.arccos(min(max(closest[i, j], -1.0), 1.0))) * 1e4) / 1e4
            closest[i, j] = angle if sign[i] == other_sign[j] else np.inf
    return closest, overlap
