description: A reusable step. It has no target, and other interfaces name it as a source.
sources:
  s: dw.fact_sales
mappings:
  order_id: s.order_id
  customer_key: s.customer_key
  total: sum(s.amount)
