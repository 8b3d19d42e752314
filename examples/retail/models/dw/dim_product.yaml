columns:
  sku: VARCHAR(7)
  name: VARCHAR
  category: VARCHAR
  net_price: DECIMAL(9,2)
  is_withdrawn: {type: BOOLEAN, role: deleted}
constraints:
  pk_dim_product: {primary_key: [sku]}
  ak_name: {alternate_key: [name], in_database: true}
