"""Speed, measured beside the peers: python -m benchmarks DATA [NAME...]."""
