"""The schema: every variable of a store, once. It drives creation, checks, attributes and docs."""

import functools
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

MAP = ("time", "lat", "lon")
MEMBER_MAP = ("time", "model", "lat", "lon")
SCORE = ("time", "model")
DATE = ("time",)
ABSENT = -128
"""What an int8 map holds where there is no value."""

CATALOGUE_ROWS = 1024
HOLE_PROPERTIES = {
    "area": "true area in km2",
    "area_uncertainty": "its uncertainty in km2",
    "lat": "latitude of the spherical centroid in degrees",
    "lon": "Carrington longitude of the spherical centroid in degrees",
    "lat_min": "southern edge in degrees",
    "lat_max": "northern edge in degrees",
    "lon_start": "eastern edge in degrees; the hole runs from here towards greater longitudes",
    "lon_extent": "width in degrees of longitude; 360 for a hole that circles a pole",
    "polarity": "+1 or -1: the majority sign of the smoothed field; 0 where that is unknown",
    "signed_flux": "net radial flux in Mx",
    "unsigned_flux": "unsigned radial flux in Mx",
    "unipolarity": "net over unsigned flux, from 0 to 1",
    "mean_intensity": "mean EUV intensity in the input's units",
    "touches_gap": "whether the hole borders on unobserved cells",
}
HOLE_QUALITIES = {
    "flux_uncertainty": "the uncertainty of its net flux that comes from its outline, in Mx",
    "age": "mean hours since it was seen, in a map from disk images",
    "limb_share": "share of the hole and its rim that a disk image saw at mu below 0.4",
    "seam_share": "the same, beside a gap or where different images meet",
    "old_share": "the same, seen more than 36 hours earlier",
}
HOLE_UNITS = {
    **dict.fromkeys(("area", "area_uncertainty"), "km2"),
    **dict.fromkeys(("lat", "lon", "lat_min", "lat_max", "lon_start", "lon_extent"), "degree"),
    **dict.fromkeys(("signed_flux", "unsigned_flux", "flux_uncertainty"), "Mx"),
    "age": "h",
}
LEAD_HOURS = np.arange(-27 * 24, 7 * 24 + 1, 6)
FIXED_SIZES = {
    "lead": len(LEAD_HOURS),
    "quality": len(HOLE_QUALITIES),
    "hole": CATALOGUE_ROWS,
    "property": len(HOLE_PROPERTIES),
    "field_lat": 72,
    "field_lon": 144,
}
FLAGS = {
    "low_coverage": "the EUV map covers less of the Sun than the training maps",
    "odd_contrast": "the EUV map's contrast is unlike the training maps'",
    "odd_hole_area": "the hole area is unlike that of the training dates",
    "longitude_shift": "a model's field lines up with the magnetogram at another longitude",
    "maps_disagree": "bright EUV does not lie over strong field; the maps may be of two Suns",
    "odd_channel": "the EUV channel is not one in which only holes are dark",
    "field_gaps": "the magnetogram leaves the field unknown on part of the observed Sun",
}
HOLE_CHANNELS = (190, 215)
"""Angstrom. At 193, 195 and 211, holes are the darkest part of the corona."""


class Member(NamedTuple):
    """A member of the ensemble. Maps of different dates with one `name` are one member."""

    name: str
    family: str
    realisation: int = 0
    source_surface: float = 0.0
    """In solar radii; 0 if the model states none."""


def is_cube(dims: Sequence[Hashable]) -> bool:
    """Cubes have a chunk per date. The other arrays are small, and share chunks."""
    return "time" in dims and not set(dims) <= {"time", "model"}


@dataclass(frozen=True)
class Variable:
    """One array of a store."""

    name: str
    dims: tuple[str, ...]
    dtype: str
    units: str
    description: str
    scale: float | None = None
    """Stored integers are multiples of this."""
    always: bool = False
    """It always has a value, so integers open as integers."""
    rough: bool = False
    """Three digits of it are kept, which compress to half."""

    @classmethod
    def from_row(cls, row: Sequence[Any]) -> "Variable":
        """The inverse of `dataclasses.astuple`, also after JSON."""
        return cls(row[0], tuple(row[1]), *row[2:])

    @functools.cached_property
    def is_cube(self) -> bool:
        """See `is_cube`."""
        return is_cube(self.dims)

    @functools.cached_property
    def by_member(self) -> bool:
        """Whether a date has a value for each member."""
        return self.dims[:2] == SCORE

    @property
    def masked(self) -> bool:
        """Whether `fill` opens as NaN."""
        return self.dtype != "str" and (not self.always or self.dtype.startswith("float"))

    def is_blank(self, values: np.ndarray) -> bool:
        """Whether stored values are all `fill`."""
        return bool((np.isnan(values) if values.dtype.kind == "f" else values == self.fill).all())

    @functools.cached_property
    def fill(self) -> Any:
        """What a chunk that was never written holds."""
        if self.dtype == "str":
            return ""
        if self.dtype.startswith("float"):
            return np.nan
        return np.iinfo(self.dtype).min if self.masked else 0

    def blank(self, shape: tuple[int, ...]) -> np.ndarray:
        """An array of `fill`."""
        return np.full(shape, self.fill, object if self.dtype == "str" else self.dtype)

    def encode(self, values: Any) -> np.ndarray:
        """Values as users see them, with NaN, to values as stages and the store hold them."""
        values = np.asarray(values, np.float16 if self.rough else None)
        if self.dtype.startswith("float") or values.dtype == self.dtype:
            return values.astype(self.dtype, copy=False)
        if self.always:
            return values.astype(self.dtype)
        limit = np.iinfo(self.dtype).max
        whole = np.rint(values / np.float32(self.scale or 1)).clip(-limit, limit)
        return np.where(np.isnan(whole), self.fill, whole).astype(self.dtype)

    def decode(self, values: np.ndarray) -> np.ndarray:
        """The inverse of `encode`, as float32."""
        if self.dtype.startswith("float"):
            return values
        return np.where(values == self.fill, np.nan, values * np.float32(self.scale or 1))

    @property
    def attributes(self) -> dict[str, Any]:
        """CF attributes."""
        attributes: dict[str, Any] = {"long_name": self.description}
        if self.units:
            attributes["units"] = self.units
        if self.name == "lead":
            attributes["dtype"] = "timedelta64[ns]"  # so that xarray opens it as one
        if self.name == "flags":
            attributes["flag_masks"] = [1 << bit for bit in range(len(FLAGS))]
            attributes["flag_meanings"] = " ".join(FLAGS)
        return attributes


def _group(dims: tuple[str, ...], *rows: tuple[Any, ...], **options: Any) -> list[Variable]:
    return [replace(Variable(name, dims, *rest), **options) for name, *rest in rows]


def _scores(template: str, where: str) -> list[Variable]:
    meanings = {
        "recall": "share of the observed hole area that the model opens with the right polarity",
        "precision": "share of the model's open area that is an observed hole of that polarity",
        "jaccard": "overlap over the union of observed and modelled holes",
    }
    rows = [(template.format(n), "float32", "1", f"{text}{where}") for n, text in meanings.items()]
    return _group(SCORE, *rows)


# fmt: off
LAYOUT = tuple(replace(variable, always=True) for variable in [
    *_group(DATE,
        ("time", "int64", "seconds since 1970-01-01", "observation time of the EUV map, UTC"),
        ("finished", "int8", "", "1 where every stage of the date is complete and consistent"),
        ("stale", "int8", "", "1 where the date has yet to be redone under the store's settings"),
        ("fingerprint", "str", "", "hash of all that the date depends on; empty if it is in doubt"),
        ("checksums", "str", "", "JSON: a checksum of each of the date's chunks and rows"),
        ("provenance", "str", "", "JSON: source files and hashes, settings, weights and version")),
    *_group(("model",),
        ("model", "str", "", "member name, made of its source and parameters"),
        ("family", "str", "", "kind of model: wsa, pfss, psi, wcs"),
        ("realisation", "int32", "", "realisation number from 1, or 0 if there is none"),
        ("source_surface", "float64", "R_sun", "source-surface height")),
    *_group(("lat",), ("lat", "float64", "degrees_north", "latitude of cell centre")),
    *_group(("lon",),
        ("lon", "float64", "degrees_east", "Carrington longitude of cell centre")),
    *_group(("field_lat",),
        ("field_lat", "float64", "degrees_north", "latitude of the 2.5 degree grid")),
    *_group(("field_lon",),
        ("field_lon", "float64", "degrees_east", "Carrington longitude of the 2.5 degree grid")),
    *_group(("lead",), ("lead", "int64", "hours", "time from the date, for the wind")),
    *_group(("property",), ("property", "str", "", "column of the hole catalogue")),
    *_group(("quality",), ("quality", "str", "", "further column of the hole catalogue")),
])
"""The arrays that describe the store and its dates. No stage makes them."""
_MADE = [
    *_group(DATE,
        ("carrington_rotation", "int32", "", "Carrington rotation number"),
        ("central_longitude", "float32", "degree", "Carrington longitude below the Earth (L0)"),
        ("central_latitude", "float32", "degree", "latitude below the Earth (B0)"),
        always=True),
    *_group(MAP,
        ("euv", "float32", "", "EUV in the map's units; from disks, log10 over the quiet Sun"),
        ("euv_age", "float32", "h", "hours since the cell was seen"),
        ("euv_mu", "float32", "1", "cosine of the angle at which a disk image saw the cell"),
        ("br", "float32", "G", "radial photospheric field; the mean of any realisations"),
        ("given_mask", "int8", "1", "outside hole mask, where one stands in for segmentation")),
    *_group(("time", "br_realisation", "lat", "lon"),
        ("br_realisations", "float32", "G", "each realisation of a magnetogram that has several")),
    *_group(MEMBER_MAP,
        ("model_open", "int8", "1", "+1 or -1 where the model's field is open, 0 where closed")),
    *_group(("time", "model", "field_lat", "field_lon"),
        ("model_br", "int16", "G", "the model's own photospheric field, if it has one", 0.125)),
    *_group(("time", "model", "field_lat", "field_lon"),
        ("outer_field", "float32", "G", "radial field at the source surface"),
        ("expansion_factor", "float32", "1", "expansion of the field line that ends there"),
        ("edge_distance", "float32", "degree", "from that line's foot to the edge of its hole"),
        rough=True),
    *_group(DATE,
        ("br_offset", "float32", "h", "time of the magnetogram less that of the date"),
        ("euv_wavelength", "float32", "angstrom", "the EUV map's channel, if it states one")),
    *_group(SCORE,
        ("model_offset", "float32", "h", "time of the model less that of the date")),
    *_group(MAP,
        ("hole_probability", "float32", "1", "probability that the cell lies in a coronal hole")),
    *_group(MAP,
        ("hole_mask", "int8", "1", "1 in a coronal hole, 0 outside, NaN where unobserved")),
    *_group(MAP,
        ("hole_polarity", "int8", "1", "the observed holes as matched: +1, -1 or 0")),
    *_group(MEMBER_MAP,
        ("observed_pair", "int16", "1", "observed holes: pair number if matched, -1 if missing"),
        ("model_pair", "int16", "1", "modelled holes: pair number if matched, -1 if new")),
    *_group(SCORE,
        ("new_count", "float32", "1", "number of the model's clusters that were not observed"),
        ("missing_count", "float32", "1", "number of observed clusters that the model lacks"),
        ("new_area", "float32", "sr", "area of the new clusters"),
        ("missing_area", "float32", "sr", "area of the missing clusters"),
        ("area_overestimate", "float32", "sr", "matched model area less matched observed area"),
        ("overlap_area", "float32", "sr", "area where model and observation agree in polarity"),
        ("hole_agreement", "float32", "1", "agreement of size and place, hole by hole"),
        ("found_share", "float32", "1", "share of the observed area in holes that have a partner"),
        ("invented_share", "float32", "1", "share of the model's area in holes that have none"),
        ("displacement", "float32", "degree", "mean angle between partners' centroids")),
    *_group(("time", "model", "lead"),
        ("wind_speed", "float32", "km s-1", "the member's wind at the Earth at time + lead"),
        ("wind_polarity", "int8", "1", "its magnetic polarity: +1 outward, -1 inward")),
    *_group(("time", "lead"),
        ("measured_speed", "float32", "km s-1", "six-hour mean of the measured wind then"),
        ("measured_polarity", "int8", "1", "its magnetic polarity: +1 outward, -1 inward")),
    *_group(SCORE,
        ("speed_error_before", "float32", "km s-1", "RMSE of the speed in the 27 days before"),
        ("polarity_hits_before", "float32", "1", "share of polarities right in the 27 days before"),
        ("speed_error_recurring", "float32", "km s-1", "that RMSE from 27 to 20 days before"),
        ("polarity_hits_recurring", "float32", "1", "that share from 27 to 20 days before"),
        ("speed_error_after", "float32", "km s-1", "RMSE of the speed in the 7 days after"),
        ("polarity_hits_after", "float32", "1", "share of polarities right in the 7 days after")),
    *_group(DATE,
        ("persistence_speed_error", "float32", "km s-1", "that RMSE for the wind 27 days earlier"),
        ("persistence_polarity_hits", "float32", "1", "that share for the wind 27 days earlier"),
        ("mean_speed_error", "float32", "km s-1", "that RMSE for the mean of the 27 days before")),
    *_scores("{}", ", within 60 degrees of the equator"),
    *_scores("earth_{}", ", on the Earth-facing side"),
    *_scores("global_{}", ", on the whole Sun"),
    *_scores("tight_{}", ", with the tight outline"),
    *_scores("loose_{}", ", with the loose outline"),
    *_group(SCORE,
        ("p_good", "float32", "1", "probability that experts would call the model good"),
        ("good", "int8", "1", "verdict: 1 where p_good is above 0.5"),
        ("hole_score", "float32", "1", "agreement with the holes, from 0 to 1"),
        ("wind_score", "float32", "1", "how well the wind of the 27 days before is reproduced"),
        ("score", "float32", "1", "what rank sorts by, from 0 to 1; higher is better"),
        ("rank", "int16", "1", "place within the date by score: 1 is best"),
        ("tier", "int16", "1", "members of one tier cannot be told apart; 1 is the best"),
        ("tight_rank", "int16", "1", "rank with the tight outline of the holes"),
        ("loose_rank", "int16", "1", "rank with the loose outline of the holes")),
    *_group(MAP,
        ("hole_label", "int16", "1", "number of the hole in the catalogue, largest first, or 0")),
    *_group(("time", "hole", "property"),
        ("hole_table", "float32", "", "the catalogue; see chdask.open_catalogue")),
    *_group(("time", "hole", "quality"),
        ("hole_quality", "float32", "", "how well each hole of the catalogue is known")),
    *_group(DATE,
        ("hole_count", "float32", "1", "number of holes"),
        ("hole_area", "float32", "km2", "area of the holes"),
        ("hole_area_uncertainty", "float32", "km2", "its uncertainty, which holds 2 times in 3"),
        ("open_flux", "float32", "Mx", "sum over holes of the magnitude of their net flux"),
        ("open_flux_uncertainty", "float32", "Mx", "its uncertainty from the holes' outlines"),
        ("flux_coverage", "float32", "1", "share of the hole area whose field was measured")),
    *_group(SCORE,
        ("model_area", "float32", "km2", "the model's open area, on observed cells"),
        ("model_open_flux", "float32", "Mx", "open flux in the model's own field, or else in br")),
    *_group(DATE,
        ("flags", "int16", "", "bits that mark a date as unlike the training data"),
        ("coverage", "float32", "1", "share of the Sun's area that was observed"),
        ("contrast", "float32", "1", "depth of the darkest 1% of the EUV in interquartile ranges"),
        ("alignment", "float32", "1", "correlation of bright EUV with strong field")),
    *_group(SCORE,
        ("model_shift", "float32", "degree", "longitude by which the model's field leads br")),
]
# fmt: on
VARIABLES = {variable.name: variable for variable in (*LAYOUT, *_MADE)}
PAPER_FEATURES = (
    *("new_count", "new_area", "missing_count", "missing_area"),
    *("area_overestimate", "overlap_area"),
)
PAIR_SCORES = ("hole_agreement", "found_share", "invented_share", "displacement")
WIND_BEFORE = (
    *("speed_error_before", "polarity_hits_before"),
    *("speed_error_recurring", "polarity_hits_recurring"),
)
OUTER_MAPS = ("outer_field", "expansion_factor", "edge_distance")
AGREEMENT = tuple(name for name in VARIABLES if name.endswith(("recall", "precision", "jaccard")))
MEMBER_COORDINATES = ("model", "family", "realisation", "source_surface")
"""The fields of `Member`, as a dataset has them."""
COORDINATES = (
    *("carrington_rotation", "central_longitude", "central_latitude"),
    *("family", "realisation", "source_surface"),
)


def named(*names: str) -> tuple[Variable, ...]:
    """Variables of the schema, for a stage to declare that it makes them."""
    return tuple(VARIABLES[name] for name in names)


def is_hole_channel(wavelength: float | None) -> bool:
    """Whether holes can be found at a wavelength in angstrom. An unknown one is taken on trust."""
    return not wavelength or not (wavelength < HOLE_CHANNELS[0] or wavelength > HOLE_CHANNELS[1])


def flag_names(bits: float) -> list[str]:
    """The flags that are set in a value of `flags`."""
    return [name for bit, name in enumerate(FLAGS) if int(bits) >> bit & 1]
