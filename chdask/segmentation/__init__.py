"""From an EUV map and a magnetogram to coronal holes."""
