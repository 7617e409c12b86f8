"""Reads a CSV file into a table in memory with DuckDB's defaults, and prints the least of three times."""

import json
import sys
import time

import duckdb

runs = []
for _ in range(3):
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as connection:
        began = time.perf_counter()
        connection.execute("CREATE TABLE log AS FROM read_csv(?)", [sys.argv[2]])
        runs.append(time.perf_counter() - began)
print(json.dumps(min(runs)))
