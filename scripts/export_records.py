"""Collect the records that the tables in a folder name into its records.jsonl."""

import json
import sys
from pathlib import Path

import pandas as pd

from sheafpinn.atomic import write_text
from sheafpinn.results.records import load_records

output_dir = Path(sys.argv[1])
cited = set()
for path in (output_dir / "tables").glob("*.csv"):
    table = pd.read_csv(path, dtype=str)
    if path.stem != "summary" and "runs" in table:
        cited.update(table["runs"].dropna().str.split().explode())

target = output_dir / "records.jsonl"
# A table that was not regenerated here keeps the records that it was published with.
kept = map(json.loads, target.read_text(encoding="utf-8").splitlines()) if target.exists() else ()
fields = [*kept, *(record.fields for record in load_records(output_dir))]
unique = {(each["run_id"], each["hardware"]): each for each in fields if each["run_id"] in cited}
lines = (json.dumps(unique[key], separators=(",", ":")) + "\n" for key in sorted(unique))
write_text(target, "".join(lines))
