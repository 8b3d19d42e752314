resource: nation.parquet
columns:
  n_nationkey: BIGINT
  n_name: VARCHAR
