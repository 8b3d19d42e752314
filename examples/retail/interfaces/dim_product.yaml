description: A product that leaves the shop's list is closed, not deleted.
target: dw.dim_product
sources:
  p: shop.products
mappings:
  sku: p.sku
  name: p.name
  category: p.category
  net_price: p.price / 1.2  # Shop prices include 20% tax.
load:
  strategy: merge
  missing: close
