description: An aggregate. A run rebuilds this month, the last, and any other whose sales have changed.
target: dw.sales_by_month
sources:
  s: dw.fact_sales
  p: dw.dim_product
joins:
  - left: s
    right: p
    condition: p.sku = s.sku
mappings:
  category: p.category
  revenue: sum(s.amount)
load:
  strategy: aggregate
  date: s.ordered_on
  grain: month
  refresh: {period: month, count: 1}
