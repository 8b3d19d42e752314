columns:
  sku: VARCHAR(7)
  name: VARCHAR
  category: VARCHAR
  net_price: DECIMAL(9,2)
constraints:
  pk_dim_product: {primary_key: [sku]}
