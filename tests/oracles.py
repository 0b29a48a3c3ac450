"""Plain NumPy and SciPy statements of what the fast code must compute."""

import numpy as np
from scipy import ndimage
from scipy.optimize import linear_sum_assignment
from scipy.sparse.csgraph import connected_components

from chdask.corona import pfss
from chdask.matching import cluster, cover, gate
from chdask.sphere import grid


def level_set(phi, g, alpha, steps, lam=5.0, mu=0.04, epsilon=1.5, dt=5.0):
    """Equation 2."""

    def padded(values):
        return np.pad(np.pad(values, ((1, 1), (0, 0)), "edge"), ((0, 0), (1, 1)), "wrap")

    def dx(values):
        return (padded(values)[1:-1, 2:] - padded(values)[1:-1, :-2]) / 2

    def dy(values):
        return (padded(values)[2:, 1:-1] - padded(values)[:-2, 1:-1]) / 2

    phi, g = phi.astype(float), g.astype(float)
    for _ in range(steps):
        x, y = dx(phi), dy(phi)
        size = np.hypot(x, y)
        nx, ny = x / (size + 1e-10), y / (size + 1e-10)
        well = np.where(size <= 1, np.sinc(2 * size), 1 - 1 / np.maximum(size, 1)) - 1
        p = padded(phi)
        laplacian = p[2:, 1:-1] + p[:-2, 1:-1] + p[1:-1, 2:] + p[1:-1, :-2] - 4 * phi
        dirac = (1 + np.cos(np.pi * phi / epsilon)) / (2 * epsilon) * (np.abs(phi) <= epsilon)
        boundary = dx(g) * nx + dy(g) * ny + g * (dx(nx) + dy(ny))
        distance = dx(well * x) + dy(well * y) + laplacian
        phi = phi + dt * (mu * distance + dirac * (lam * boundary + alpha * g))
    return phi


def label(mask):
    """The 8-connected regions of a mask on the sphere, as a list of masks."""
    flat, count = ndimage.label(mask, np.ones((3, 3)))
    linked = np.eye(count + 1, dtype=bool)
    east, west = flat[:, 0], flat[:, -1]
    for first, second in ((east, west), (east[1:], west[:-1]), (east[:-1], west[1:])):
        linked[first, second] = True
    for pole in (flat[0], flat[-1]):
        linked[np.ix_(pole, pole)] = True
    merged = connected_components(linked[1:, 1:], directed=False)[1]
    whole = np.append(0, merged + 1)[flat]
    return [whole == number for number in range(1, whole.max() + 1)]


class Holes:
    """The holes of one polarity, in the order in which the matcher breaks ties."""

    def __init__(self, mask):
        rows = len(mask)
        self.weights = np.repeat(grid.cell_areas(rows), 2 * rows)
        vectors = grid.unit_vectors(grid.latitudes(rows)[:, None], grid.longitudes(rows)).reshape(
            -1, 3
        )
        self.cells = [np.flatnonzero(hole) for hole in label(mask)]
        self.cells.sort(
            key=lambda at: (-self.weights[at].sum(), at[0] // (2 * rows), at[-1] // (2 * rows))
        )
        self.points = [vectors[at] for at in self.cells]
        self.area = np.array([self.weights[at].sum() for at in self.cells])
        self.height = np.array([self.weights[at] @ vectors[at, 2] for at in self.cells]) / self.area
        band = grid.band(rows)
        self.pole = np.array(
            [
                int(at[-1] // (2 * rows) >= band.stop - 1) - int(at[0] // (2 * rows) <= band.start)
                for at in self.cells
            ]
        )
        self.within = self.distances(self)
        small = np.minimum.outer(self.area, self.area) <= cluster.SMALL_AREA
        joined = self.within <= np.where(small, cluster.SMALL_NEAR_DEGREES, cluster.NEAR_DEGREES)
        joined |= (self.pole[:, None] == self.pole) & (self.pole != 0)
        self.cluster = connected_components(joined, directed=False)[1]

    def distances(self, other):
        cosines = [[(a @ b.T).max() for b in other.points] for a in self.points]
        angles = np.degrees(np.arccos(np.clip(cosines, -1, 1))).round(4)
        return angles.reshape(len(self.cells), len(other.cells))

    def overlaps(self, other):
        shared = [
            [self.weights[np.intersect1d(a, b, True)].sum() for b in other.cells]
            for a in self.cells
        ]
        return np.reshape(shared, (len(self.cells), len(other.cells)))


def _log_odds(is_model, own, other, distance, overlap, trees):
    shared, nearest = overlap.sum(axis=1), distance.min(axis=1, initial=90)
    table = np.zeros((len(own.cells), len(gate.FEATURES)))
    for i, row in enumerate(table):
        mates = own.cluster == own.cluster[i]
        row[:5] = (
            is_model,
            own.area[i],
            round(abs(own.height[i]), 5),
            shared[i] / own.area[i],
            nearest[i],
        )
        row[7:9] = own.area[mates].sum(), shared[mates].sum() / own.area[mates].sum()
        row[9:11] = nearest[mates].min(), own.pole[mates].any()
        if distance[i].min() <= 90:
            j = distance[i].argmin()
            others = other.cluster == other.cluster[j]
            row[5:7] = other.area[j], overlap[:, j].sum() / other.area[j]
            row[11:13] = (
                other.area[others].sum(),
                overlap[:, others].sum() / other.area[others].sum(),
            )
        row[13:] = [
            own.within[i, which].min(initial=90) for which in (shared > 0, nearest < nearest[i])
        ]
    odds = np.where(table[:, 9] <= gate.HOPELESS_DEGREES, trees.predict(table), -1e3)
    return np.where(table[:, 3] >= gate.SURE_OVERLAP, np.maximum(odds, gate.SURE_ODDS), odds)


def _least_cover(costs, first_alone, second_alone):
    """The links of the cheapest edge cover, by its classical reduction to an assignment."""
    first, second = np.minimum(first_alone, costs.min(1)), np.minimum(second_alone, costs.min(0))
    saving = np.minimum(costs - first[:, None] - second, 0)
    links = np.zeros(costs.shape, bool)
    links[linear_sum_assignment(saving)] = True
    links &= saving < 0
    rows = np.flatnonzero(~links.any(1) & (first < first_alone))
    columns = np.flatnonzero(~links.any(0) & (second < second_alone))
    links[rows, costs.argmin(1)[rows]] = links[costs.argmin(0)[columns], columns] = True
    return links


def match(observed, model, trees):
    """The default matcher: the observed and the model's pair maps."""
    maps = [-(each != 0).astype(int) for each in (observed, model)]
    pairs = 0
    for sign in (1, -1):
        if not ((observed == sign).any() and (model == sign).any()):
            continue
        sides = Holes(observed == sign), Holes(model == sign)
        distance, overlap = sides[0].distances(sides[1]), sides[0].overlaps(sides[1])
        odds = (
            _log_odds(0, *sides, distance, overlap, trees),
            _log_odds(1, *sides[::-1], distance.T, overlap.T, trees),
        )
        mates = [side.cluster[:, None] == side.cluster for side in sides]
        costs = np.zeros(distance.shape)
        for i, j in np.ndindex(costs.shape):
            areas = sides[0].area[i], sides[1].area[j]
            costs[i, j] = (
                cover.ODDS_PER_DEGREE * distance[np.ix_(mates[0][i], mates[1][j])].min()
                + max(-odds[0][i], 0)
                + max(-odds[1][j], 0)
                + 1e-3 * distance[i, j]
                + 1e-4 * (1 - (overlap[i, j] + 0.01 * min(areas)) / sum(areas))
            )
        links = _least_cover(costs, *(np.maximum(each, 0) for each in odds))
        count, group = connected_components(np.block([[mates[0], links], [links.T, mates[1]]]))
        groups, linked = np.split(group, [len(links)]), (links.any(1), links.any(0))
        for painted, side, numbers, has_link in zip(maps, sides, groups, linked, strict=True):
            for hole in np.flatnonzero(has_link):
                painted.flat[side.cells[hole]] = pairs + 1 + numbers[hole]
        pairs += count
    return maps


def traced_by_library(solution, rows=180):
    """The open field by sunkit-magex's own tracer, from every cell."""
    from streamtracer import StreamTracer
    from sunkit_magex.pfss.tracing import PerformanceTracer

    lat, lon = np.radians(np.broadcast_arrays(grid.latitudes(rows)[:, None], grid.longitudes(rows)))
    seeds = np.stack([lon, np.sin(lat), np.full(lat.shape, np.log(pfss.SEED_RADIUS))], axis=-1)
    top, cells = np.log(solution.grid.rss), solution.grid.nr
    tracer = StreamTracer(8 * cells, top / cells / 2)
    tracer.trace(seeds.reshape(-1, 3), PerformanceTracer.vector_grid(solution))
    ends = np.array([line[[0, -1], 2] for line in tracer.xs]) > top * (1 - 1 / cells)
    return np.diff(ends.astype(int)).reshape(lat.shape)
