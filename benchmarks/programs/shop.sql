CREATE TABLE customers(id INTEGER PRIMARY KEY, name TEXT, town INTEGER);
CREATE TABLE orders(id INTEGER PRIMARY KEY, customer INTEGER, item INTEGER, price REAL, note TEXT);
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < $rows / 10)
INSERT INTO customers SELECT i, printf('customer %x', i * 2654435761 % 1000003), i * 31 % 997 FROM n;
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < $rows)
INSERT INTO orders SELECT i, i * 7919 % ($rows / 10) + 1, i * 104729 % 50021, i * 37 % 9973 / 100.0,
    printf('order %d of batch %x', i, i * i % 65521) FROM n;
CREATE INDEX by_customer ON orders(customer);
CREATE INDEX by_note ON orders(note);
SELECT town, sum(price) s FROM orders JOIN customers c ON c.id = customer GROUP BY town ORDER BY s DESC LIMIT 3;
SELECT count(*) FROM orders WHERE note LIKE '%batch a%f';
SELECT max(running) FROM (SELECT sum(price) OVER (PARTITION BY item ORDER BY id) running FROM orders);
UPDATE orders SET customer = customer / 2 + 1, price = price * 1.1 WHERE item % 3 = 0;
DELETE FROM orders WHERE price < 20;
SELECT count(DISTINCT item) FROM orders;
