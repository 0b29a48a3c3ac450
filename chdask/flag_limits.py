"""The limits beyond which a date is flagged."""

# Each range is that of the training dates and of AIA images of 2017, widened by about half.
MIN_COVERAGE = 0.8
CONTRAST = (1.0, 5.5)
HOLE_SHARE = (0.02, 0.25)
MAX_SHIFT_DEGREES = 3.0
MIN_ALIGNMENT = 0.16
MIN_FIELD_COVERAGE = 0.95
