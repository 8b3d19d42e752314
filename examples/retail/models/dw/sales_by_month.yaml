columns:
  month: DATE
  category: VARCHAR
  revenue: DECIMAL(14,2)
  rank: INTEGER
constraints:
  pk_sales_by_month: {primary_key: [month, category]}
