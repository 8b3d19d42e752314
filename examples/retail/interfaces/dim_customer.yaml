description: Keeps a version of a customer for each city that it has been in.
target: dw.dim_customer
sources:
  c: shop.customers
mappings:
  customer_id: c.id
  name: c.name
  city: c.city
  segment: c.segment
load:
  strategy: dimension
  changed_on: c.updated_on
