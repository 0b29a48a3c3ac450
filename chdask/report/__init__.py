"""Rankings in words, plots, pages and exports, all from an opened dataset."""
