target: dw.dim_customer
sources:
  c: shop.customers
mappings:
  customer_id: c.id
  name: c.name
  city: c.city
  segment: c.segment
load:
  strategy: merge
