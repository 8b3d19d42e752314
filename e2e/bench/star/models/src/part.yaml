resource: part.parquet
columns:
  p_partkey: BIGINT
  p_name: VARCHAR
  p_brand: VARCHAR
  p_type: VARCHAR
  p_retailprice: DECIMAL(15,2)
