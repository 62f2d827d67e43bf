CREATE TABLE t(id INTEGER PRIMARY KEY, k INTEGER, name TEXT);
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i+1 FROM n WHERE i<120000) INSERT INTO t SELECT i, (i*7919)%100003, printf('name-%d', (i*104729)%50021) FROM n;
CREATE INDEX by_k ON t(k);
SELECT count(*), sum(length(b.name)) FROM t a JOIN t b ON b.k=a.id;
SELECT name, count(*) c FROM t GROUP BY name ORDER BY c DESC, name LIMIT 3;
UPDATE t SET k=(k*31)%100003 WHERE id%3=0;
