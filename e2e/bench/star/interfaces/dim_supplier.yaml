target: dw.dim_supplier
sources:
  s: src.supplier
mappings:
  suppkey: s.s_suppkey
  name: s.s_name
  phone: s.s_phone
load:
  strategy: dimension
