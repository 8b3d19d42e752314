resource: customer.parquet
columns:
  c_custkey: BIGINT
  c_name: VARCHAR
  c_nationkey: BIGINT
  c_phone: VARCHAR
  c_mktsegment: VARCHAR
  updated_at: TIMESTAMP
