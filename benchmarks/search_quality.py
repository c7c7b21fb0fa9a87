"""How often a hub's search has the intended package in its top three. See docs/site.md."""

import csv
import itertools
from pathlib import Path

from rlhub import Client

with Path(__file__).with_name("search_queries.tsv").open(newline="") as file:
    rows = list(csv.DictReader(file, delimiter="\t"))
client, hits = Client(), 0
for row in rows:
    top = [one["name"] for one in itertools.islice(client.search(row["query"]), 3)]
    if set(top) & set(row["intended"].split()):
        hits += 1
    else:
        print(f"{row['query']!r} gave {top}, not {row['intended']}.")
print(f"{hits} of {len(rows)} in the top three.")
