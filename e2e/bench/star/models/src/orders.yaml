resource: orders.parquet
columns:
  o_orderkey: BIGINT
  o_custkey: BIGINT
  o_orderdate: DATE
