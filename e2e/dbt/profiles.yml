library:
  target: dev
  outputs:
    dev: { type: duckdb, path: db/library.duckdb }
