"""Geometry on full-Sun maps: rows run south to north, columns east from Carrington longitude 0."""
