columns:
  customer_id: INTEGER
  name: {type: VARCHAR, required: true}
  city: VARCHAR
  segment: VARCHAR
constraints:
  pk_dim_customer: {primary_key: [customer_id]}
