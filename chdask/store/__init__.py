"""The store: plain Zarr arrays and a manifest of inputs, over a folder or a bucket."""
