resource: lineitem.parquet
columns:
  l_orderkey: BIGINT
  l_partkey: BIGINT
  l_suppkey: BIGINT
  l_linenumber: INTEGER
  l_quantity: DECIMAL(15,2)
  l_extendedprice: DECIMAL(15,2)
  l_discount: DECIMAL(15,2)
  l_linestatus: VARCHAR
  updated_at: TIMESTAMP
