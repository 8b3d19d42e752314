resource: supplier.parquet
columns:
  s_suppkey: BIGINT
  s_name: VARCHAR
  s_phone: VARCHAR
