-- Makes the workload's two source states, day0/ and day1/, from the TPC-H tables in raw/.
-- TPC-H's last order date is 1998-08-02.
CREATE MACRO changed() AS TIMESTAMP '1998-08-02 12:00:00';
CREATE MACRO new_day() AS DATE '1998-08-03';

COPY (FROM 'raw/nation.parquet') TO 'day0/nation.parquet';
COPY (FROM 'raw/supplier.parquet') TO 'day0/supplier.parquet';
COPY (FROM 'raw/part.parquet') TO 'day0/part.parquet';
COPY (SELECT *, TIMESTAMP '1991-01-01' + INTERVAL (c_custkey % 365) DAY AS updated_at FROM 'raw/customer.parquet')
TO 'day0/customer.parquet';
COPY (SELECT *, o_orderdate::TIMESTAMP AS updated_at FROM 'raw/orders.parquet') TO 'day0/orders.parquet';
COPY (
    SELECT l.*, o.updated_at FROM 'raw/lineitem.parquet' l JOIN 'day0/orders.parquet' o ON o_orderkey = l_orderkey
    ORDER BY l_orderkey, l_linenumber
) TO 'day0/lineitem.parquet';

SET VARIABLE customers = (SELECT max(c_custkey) FROM 'day0/customer.parquet');
SET VARIABLE last_order = (SELECT max(o_orderkey) FROM 'day0/orders.parquet');
CREATE MACRO customers() AS getvariable('customers');
CREATE MACRO last_order() AS getvariable('last_order');

COPY (FROM 'day0/nation.parquet') TO 'day1/nation.parquet';
COPY (FROM 'day0/supplier.parquet') TO 'day1/supplier.parquet';

-- One part in a hundred has a new price.
COPY (
    SELECT * REPLACE ((p_retailprice + if(p_partkey % 100 = 1, 1, 0))::DECIMAL(15,2) AS p_retailprice)
    FROM 'day0/part.parquet'
) TO 'day1/part.parquet';

-- One customer in a hundred has a new segment, another a new phone, and one in a thousand is new.
COPY (
    SELECT * REPLACE (
        CASE WHEN c_custkey % 100 <> 1 THEN c_mktsegment
             WHEN c_mktsegment = 'BUILDING' THEN 'MACHINERY' ELSE 'BUILDING' END AS c_mktsegment,
        if(c_custkey % 100 = 2, '99' || c_phone[3:], c_phone) AS c_phone,
        if(c_custkey % 100 IN (1, 2), changed(), updated_at) AS updated_at)
    FROM 'day0/customer.parquet'
    UNION ALL
    SELECT * REPLACE (c_custkey + customers() AS c_custkey,
        format('Customer#{:09d}', c_custkey + customers()) AS c_name, changed() AS updated_at)
    FROM 'day0/customer.parquet' WHERE c_custkey <= customers() // 1000
) TO 'day1/customer.parquet';

-- One order in a hundred is copied with its lines, a few of them for the new customers.
CREATE TABLE copied AS
SELECT o_orderkey FROM 'day0/orders.parquet'
ORDER BY md5(o_orderkey::VARCHAR) LIMIT (SELECT count(*) // 100 FROM 'day0/orders.parquet');
COPY (
    FROM 'day0/orders.parquet'
    UNION ALL (
        SELECT * REPLACE (o_orderkey + last_order() AS o_orderkey,
            o_custkey + if(o_custkey <= customers() // 1000, customers(), 0) AS o_custkey,
            new_day() AS o_orderdate, new_day()::TIMESTAMP AS updated_at)
        FROM 'day0/orders.parquet' WHERE o_orderkey IN (FROM copied) ORDER BY 1)
) TO 'day1/orders.parquet';

-- One line in two hundred, all from the last 90 days, has a new quantity and status.
CREATE TABLE edited AS
SELECT l_orderkey, l_linenumber, true AS hit FROM 'day0/lineitem.parquet' WHERE updated_at >= new_day() - 90
ORDER BY md5(l_orderkey || '-' || l_linenumber) LIMIT (SELECT count(*) // 200 FROM 'day0/lineitem.parquet');
COPY (
    SELECT * EXCLUDE (hit) REPLACE (
        (l_quantity + if(hit, 1, 0))::DECIMAL(15,2) AS l_quantity,
        if(hit, 'F', l_linestatus) AS l_linestatus,
        if(hit, changed(), updated_at) AS updated_at)
    FROM 'day0/lineitem.parquet' LEFT JOIN edited USING (l_orderkey, l_linenumber)
    UNION ALL
    SELECT * REPLACE (l_orderkey + last_order() AS l_orderkey, new_day()::TIMESTAMP AS updated_at)
    FROM 'day0/lineitem.parquet' WHERE l_orderkey IN (FROM copied)
    ORDER BY l_orderkey, l_linenumber
) TO 'day1/lineitem.parquet';
