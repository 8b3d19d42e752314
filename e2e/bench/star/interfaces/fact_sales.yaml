target: dw.fact_sales
sources:
  l: src.lineitem
  o: src.orders
joins:
  - left: l
    right: o
    condition: o.o_orderkey = l.l_orderkey
lookups:
  c:
    datastore: dw.dim_customer
    match:
      custkey: o.o_custkey
    at: o.o_orderdate
  p:
    datastore: dw.dim_part
    match:
      partkey: l.l_partkey
  s:
    datastore: dw.dim_supplier
    match:
      suppkey: l.l_suppkey
mappings:
  orderkey: l.l_orderkey
  linenumber: l.l_linenumber
  customer_key: c.customer_key
  part_key: p.part_key
  supplier_key: s.supplier_key
  date_key: year(o.o_orderdate) * 10000 + month(o.o_orderdate) * 100 + day(o.o_orderdate)
  quantity: l.l_quantity
  net_amount: l.l_extendedprice * (1 - l.l_discount)
  status: l.l_linestatus
load:
  strategy: merge
  changed_on: l.updated_at
  lookback: 0 days
