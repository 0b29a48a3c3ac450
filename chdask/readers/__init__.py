"""One small module per product; `load.FITS_PRODUCTS` lists them."""
