target: dw.dim_customer
sources:
  c: src.customer
  n: src.nation
joins:
  - left: c
    right: n
    kind: left
    condition: n.n_nationkey = c.c_nationkey
mappings:
  custkey: c.c_custkey
  name: c.c_name
  phone: c.c_phone
  segment: c.c_mktsegment
  nation: n.n_name
load:
  strategy: dimension
  changed_on: c.updated_at
