"""Real disk images by name, and their views."""

import warnings

import numpy as np
from astropy.io import fits

from chdask.imaging.project import project
from chdask.readers import disks

AIA = "aia/AIA20170103_2300_0193.fits"
EIT = "other/eit_l1_20020625_100011.fits.gz"
JP2 = "other/2013_06_24__17_31_30_84__SDO_AIA_AIA_193.jp2"
SUVI = "headers/dr_suvi-l2-ci195_g16_s20190403T093200Z_e20190403T093600Z_v1-0-0_rebinned.header"


def load(path):
    """A real file's cards and pixels; a bare header has none."""
    with warnings.catch_warnings(action="ignore"):
        if path.suffix == ".header":
            pixels, header = None, fits.Header.fromtextfile(path)
        else:
            pixels, header = fits.getdata(path, header=True, memmap=False)
        for card in header.cards:
            card.verify("silentfix")
        return {card.keyword: card.value for card in header.cards}, pixels


def view_of(header, pixels, rows=180):
    return project(disks.read(header, pixels), rows)


def difference(first, second):
    """The root mean square difference of two views, where both see well."""
    both = (first.mu > 0.4) & (second.mu > 0.4)
    return np.sqrt(np.mean((first.intensity - second.intensity)[both] ** 2))
