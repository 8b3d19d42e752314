columns:
  month: {type: DATE, role: period}
  category: VARCHAR
  revenue: DECIMAL(14,2)
constraints:
  pk_sales_by_month: {primary_key: [month, category]}
