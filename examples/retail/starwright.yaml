format: 1
name: retail
description: A small retailer of tea, coffee and kitchenware.
variables:
  large_order: {type: "DECIMAL(9,2)", default: "250", description: The total from which an order counts as large.}
