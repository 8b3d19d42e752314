target: dw.dim_part
sources:
  p: src.part
mappings:
  partkey: p.p_partkey
  name: p.p_name
  brand: p.p_brand
  type: p.p_type
  price: p.p_retailprice
load:
  strategy: dimension
