"""Update a store and print each date's best member: best_members.py INPUT STORE."""

import sys

import chdask

chdask.run(sys.argv[1], sys.argv[2])
ds = chdask.open(sys.argv[2]).dropna("time", how="all", subset=["rank"])
print(ds["rank"].idxmin("model").to_pandas().to_string())
