-- Writes the example's files into the folder that the variable `folder` names, as they are at the end of the day
-- `last_day`, which is 31 December 2025 or later. Every run for one day gives the same rows.
CREATE MACRO last_date() AS CAST(getvariable('last_day') AS DATE);
CREATE MACRO new_days() AS last_date() - DATE '2025-12-31';
CREATE MACRO roll(seed, sides) AS CAST(md5_number_lower(CAST(seed AS VARCHAR)) % CAST(sides AS UBIGINT) AS INTEGER);
CREATE MACRO pick(seed, choices) AS choices[roll(seed, len(choices)) + 1];

-- On each new day, one customer moves.
CREATE TABLE moves AS
SELECT 1 + n * 37 % 198 AS id, max(DATE '2025-12-31' + CAST(n AS INTEGER)) AS moved_on, count(*) AS moves
FROM range(1, new_days() + 1) AS numbers(n) GROUP BY id;

CREATE TABLE customers AS
SELECT CAST(n AS INTEGER) AS id,
       pick('first' || n, ['Amber', 'Birch', 'Copper', 'Harbour', 'Juniper', 'Linden', 'Maple', 'North', 'Willow'])
           || ' ' || pick('last' || n, ['Bakery', 'Bistro', 'Books', 'Café', 'Deli', 'Hotel', 'Kitchen', 'Studio']) AS name,
       ['Ayr', 'Bath', 'Cork', 'Derby', 'Exeter', 'Leeds', 'Perth', 'York'][(roll('city' || n, 8) + coalesce(moves, 0)) % 8 + 1] AS city,
       if(n > 198, 'test', pick('segment' || n, ['retail', 'retail', 'retail', 'trade', 'online'])) AS segment,
       coalesce(moved_on, DATE '2021-01-01' + roll('joined' || n, 1000)) AS updated_on
FROM range(1, 201) AS numbers(n) LEFT JOIN moves ON moves.id = n;

CREATE TABLE products AS
SELECT format('{}-{:03d}', code, n) AS sku, names[n] AS name, category,
       CAST((cheapest + roll(code || n, cheapest * 3)) * 0.05 AS DECIMAL(9,2)) AS price
FROM (VALUES
    ('TEA', 'Tea', 70, ['Assam', 'Darjeeling', 'Earl Grey', 'Jasmine', 'Oolong', 'Sencha']),
    ('COF', 'Coffee', 130, ['Brazil', 'Colombia', 'Ethiopia', 'Guatemala', 'Kenya', 'Sumatra']),
    ('MUG', 'Tableware', 110, ['Espresso cup', 'Latte glass', 'Stone mug', 'Tall mug', 'Tea bowl', 'Travel mug']),
    ('POT', 'Brewing', 300, ['Cafetière', 'Glass teapot', 'Grinder', 'Iron teapot', 'Kettle', 'Moka pot'])
) AS ranges(code, category, cheapest, names), range(1, 7) AS numbers(n);

-- A thousand in two years, and three on each new day. An order ships within four days.
CREATE TABLE orders AS
SELECT id, customer_id, ordered_at, if(status = 'paid' AND CAST(due_at AS DATE) <= last_date(), due_at, NULL) AS shipped_at, status
FROM (
    SELECT CAST(10000 + n AS INTEGER) AS id, 1 + roll('customer' || n, 198) AS customer_id,
           TIMESTAMP '2024-01-01 08:00' + to_days(if(n <= 1000, n * 731 // 1001, 731 + (n - 1001) // 3))
               + to_minutes(roll('minute' || n, 720)) AS ordered_at,
           ordered_at + to_days(1 + roll('shipping' || n, 4)) AS due_at,
           if(roll('status' || n, 100) < 3, 'void', 'paid') AS status
    FROM range(1, 1001 + 3 * new_days()) AS numbers(n)
);

-- Each product is counted every 72 days.
CREATE TABLE stock AS
SELECT sku, roll('stock' || sku || counted_on, 200) AS on_hand, counted_on
FROM (SELECT sku, last_date() - CAST((new_days() + 3 * row_number() OVER (ORDER BY sku) - 1) % 72 AS INTEGER) AS counted_on FROM products);

CREATE TABLE order_lines AS
SELECT o.id AS order_id, CAST(n AS INTEGER) AS line, p.sku, 1 + roll('quantity' || o.id || n, 6) AS quantity, p.price
FROM orders AS o
JOIN range(1, 5) AS numbers(n) ON n <= 1 + roll('lines' || o.id, 4)
JOIN (SELECT *, row_number() OVER (ORDER BY sku) - 1 AS position FROM products) AS p
  ON p.position = roll('product' || o.id || n, 24);

-- Three lines for the load to reject: two of no quantity, and one of a product that the shop doesn't list.
UPDATE order_lines SET quantity = 0 WHERE order_id IN (10004, 10412) AND line = 1;
UPDATE order_lines SET sku = 'TEA-099' WHERE order_id = 10777 AND line = 1;

COPY (FROM customers ORDER BY id) TO (getvariable('folder') || '/customers.csv');
COPY (SELECT sku AS "SKU", name AS "Product", category AS "Category", replace(CAST(price AS VARCHAR), '.', ',') AS "Price"
      FROM products ORDER BY sku) TO (getvariable('folder') || '/products.csv') (DELIMITER ';');
COPY (FROM orders WHERE year(ordered_at) = 2024 ORDER BY id) TO (getvariable('folder') || '/orders_2024.csv');
COPY (FROM orders WHERE year(ordered_at) >= 2025 ORDER BY id) TO (getvariable('folder') || '/orders_since_2025.csv');
COPY (FROM stock ORDER BY sku) TO (getvariable('folder') || '/stock.csv');
COPY (FROM order_lines ORDER BY order_id, line) TO (getvariable('folder') || '/order_lines.parquet');
