"""Three ways to match gaze to fixation maps. None knows which tracker it serves.

Each takes gaze that is linear in some parameters z, which are in SDs of their prior.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from gazerig.geometry.vectors import FloatArray, norm
from gazerig.implicit.viewed import CELL_DEG, Viewed
from gazerig.synth.streams import IndexArray

FIXATION_RADIUS_DEG = 2.0
EVIDENCE = 0.6
"""What a fixation is worth. A person's fixations are not independent draws from the map."""
AGREEMENT_DEG = 0.3
"""How far apart the two eyes' points may be on the whole, since both look at one place."""
DRAWS, ROUNDS, LEAST_EFFECTIVE_SHARE, WIDENING = 1500, 6, 0.1, 1.3
# The paper states none of these.
MIXTURE_SD_DEG, CENTRE_WEIGHT_SD_DEG, KL_FLOOR, BOUND_SD = 1.2, 20.0, 0.02, 3.0
GRID_SD = np.linspace(-4, 4, 49)


class LinearGaze(NamedTuple):
    at_mean_deg: FloatArray
    """(frames, eyes, 2) Where z is 0."""
    slopes_deg: FloatArray
    """(frames, eyes, 2, parameters)"""
    picture: IndexArray

    def at(self, z: FloatArray) -> FloatArray:
        """(..., frames, eyes, 2), for z of (..., parameters)."""
        return self.at_mean_deg + np.tensordot(z, self.slopes_deg, (-1, -1))

    def fixations(self, z: FloatArray) -> tuple["LinearGaze", FloatArray]:
        """Runs of frames near one place, with a weight that is less for the brief ones."""
        points_deg, starts = self.at(z).mean(axis=1), [0]
        for frame in range(1, len(points_deg)):
            moved = norm(points_deg[frame] - points_deg[starts[-1] : frame].mean(axis=0))
            if moved > FIXATION_RADIUS_DEG or self.picture[frame] != self.picture[frame - 1]:
                starts.append(frame)
        lengths = np.diff([*starts, len(points_deg)])
        at_mean, slopes = ((np.add.reduceat(each, starts).T / lengths).T for each in self[:2])
        typical = np.median(np.repeat(lengths, lengths))
        return LinearGaze(at_mean, slopes, self.picture[starts]), np.minimum(
            2 * lengths / typical, 1
        )


def likelihood(gaze: LinearGaze, viewed: Viewed, start: FloatArray) -> FloatArray:
    """The posterior mean, by importance sampling that closes in on it.

    The likelihood is of what the tracker saw, so it has a Jacobian: without that term, the best fit
    would squeeze all gaze onto the maps' peaks.
    """
    seen, weights = gaze.fixations(start)
    both = LinearGaze(
        seen.at_mean_deg.mean(1, keepdims=True),
        seen.slopes_deg.mean(1, keepdims=True),
        seen.picture,
    )
    prior_mean, prior_root = _given_agreement(seen, weights)
    rng, mean, root = np.random.default_rng(0), np.zeros(len(start)), np.eye(len(start))
    for _ in range(ROUNDS):
        half = rng.standard_normal((DRAWS // 2, len(start)))
        normal = np.concatenate([half, -half])
        draws = mean + WIDENING * normal @ root.T
        points_deg = both.at(prior_mean + draws @ prior_root.T)[:, :, 0]
        apart = points_deg - points_deg.mean(axis=1, keepdims=True)
        jacobian = 0.5 * np.linalg.slogdet(apart.mT @ apart)[1]
        fit = EVIDENCE * (
            viewed.log_density(points_deg, seen.picture) @ weights + weights.sum() * jacobian
        )
        log_shares = fit + 0.5 * (norm(normal) ** 2 - norm(draws) ** 2)
        for heat in 0.7 ** np.arange(20):  # while few draws count, move only part of the way
            shares = softmax(heat * log_shares)
            if 1 / (shares @ shares) > LEAST_EFFECTIVE_SHARE * DRAWS:
                break
        mean = shares @ draws
        root = np.linalg.cholesky(
            (draws - mean).T * shares @ (draws - mean) + 1e-9 * np.eye(len(mean))
        )
    return prior_mean + prior_root @ mean


def symmetric_kl(gaze: LinearGaze, viewed: Viewed, start: FloatArray) -> FloatArray:
    """Equations 5 and 8 of Wang et al.: a Gaussian on each point, against the map, in bounds."""
    across_deg, down_deg = (axis.reshape(-1, 2).mean(axis=1) for axis in viewed.axes_deg)
    count, rows, columns = viewed.maps.shape
    coarse = viewed.maps.reshape(count, rows // 2, 2, columns // 2, 2).sum(axis=(2, 4))
    floor = KL_FLOOR / coarse[0].size
    importance = np.exp(-0.5 * (norm(gaze.at(start)) / CENTRE_WEIGHT_SD_DEG) ** 2)
    peak = (2 * CELL_DEG) ** 2 / (2 * np.pi * MIXTURE_SD_DEG**2)

    def divergence(z: FloatArray) -> tuple[float, FloatArray]:
        points_deg, total = gaze.at(z), 0.0
        slopes = np.zeros(points_deg.shape)
        for picture in np.unique(gaze.picture):
            frames = gaze.picture == picture
            x, y = (
                (axis - at.T[..., None]) / MIXTURE_SD_DEG
                for axis, at in zip(
                    (across_deg, down_deg), points_deg[frames].transpose(2, 0, 1), strict=True
                )
            )
            weights = peak * (importance[frames] / importance[frames].sum(axis=0)).T[..., None]
            across, down = (
                np.exp(-0.5 * x**2),
                weights * np.exp(-0.5 * y**2),
            )  # (eyes, frames, cells)
            # The mixture is not rescaled, so mass that leaves the canvas counts against it.
            mixture, wanted = down.mT @ across + floor, coarse[picture] + floor
            log_ratio = np.log(mixture / wanted)
            total += ((mixture - wanted) * log_ratio).sum()
            pull = log_ratio + 1 - wanted / mixture
            slopes[frames, :, 0] = ((down @ pull) * across * x).sum(axis=-1).T
            slopes[frames, :, 1] = ((across @ pull.mT) * down * y).sum(axis=-1).T
        return total, np.tensordot(slopes, gaze.slopes_deg, 3) / MIXTURE_SD_DEG

    bounds = [(-BOUND_SD, BOUND_SD)] * len(start)
    return minimize(divergence, start, jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-5).x


def running_posterior(gaze: LinearGaze, viewed: Viewed, start: FloatArray) -> FloatArray:
    """In the manner of Chen and Ji: a flat prior over each eye's kappa, updated frame by frame."""
    grid = np.stack(np.meshgrid(GRID_SD, GRID_SD), axis=-1).reshape(-1, 2)
    found = np.zeros(len(start))
    for eye in range(gaze.at_mean_deg.shape[1]):
        own = np.argsort(-np.abs(gaze.slopes_deg[:, eye]).sum(axis=(0, 1)))[:2]
        log_posterior = np.zeros(len(grid))
        for at_mean_deg, slopes_deg, picture in zip(*gaze, strict=True):
            points_deg = at_mean_deg[eye] + grid @ slopes_deg[eye][:, own].T
            log_posterior += viewed.log_density(points_deg, picture)
        found[own] = softmax(log_posterior) @ grid
    return found


def _given_agreement(seen: LinearGaze, weights: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The mean of z, and a root of its covariance, given that both eyes look at one place."""
    precision, pull = np.eye(seen.slopes_deg.shape[-1]), np.zeros(seen.slopes_deg.shape[-1])
    if seen.at_mean_deg.shape[1] == 2:
        gap_deg, slopes = (each[:, 0] - each[:, 1] for each in seen[:2])
        # A frame in which one eye was measured wrongly should not decide.
        trust = weights / (
            1 + (norm(gap_deg - np.median(gap_deg, axis=0)) / FIXATION_RADIUS_DEG) ** 4
        )
        trust = trust / trust.sum() / AGREEMENT_DEG**2
        precision += np.einsum("f,fdp,fdq->pq", trust, slopes, slopes)
        pull -= np.einsum("f,fdp,fd->p", trust, slopes, gap_deg)
    covariance = np.linalg.inv(precision)
    return covariance @ pull, np.linalg.cholesky(covariance)


OBJECTIVES: dict[str, Callable[[LinearGaze, Viewed, FloatArray], FloatArray]] = {
    "likelihood": likelihood,
    "kl": symmetric_kl,
    "posterior": running_posterior,
}
