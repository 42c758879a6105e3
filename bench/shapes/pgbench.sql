-- The four tables of pgbench and its transaction: three updates, two of them on hot rows, and an
-- insert into a table with no key.

CREATE TABLE pgbench_branches (bid int PRIMARY KEY, bbalance int, filler char(88));
CREATE TABLE pgbench_tellers (tid int PRIMARY KEY, bid int, tbalance int, filler char(84));
CREATE TABLE pgbench_accounts (aid int PRIMARY KEY, bid int, abalance int, filler char(84));
CREATE TABLE pgbench_history (tid int, bid int, aid int, delta int, mtime timestamp, filler char(22));
ALTER TABLE pgbench_history REPLICA IDENTITY FULL;

CREATE PROCEDURE seed(total bigint) LANGUAGE sql AS $$
    INSERT INTO pgbench_accounts SELECT n, 1 + (n - 1) / 100000, 0, '' FROM generate_series(1, total) n;
    INSERT INTO pgbench_branches SELECT n, 0 FROM generate_series(1, 1 + (total - 1) / 100000) n;
    INSERT INTO pgbench_tellers SELECT (bid - 1) * 10 + n, bid, 0 FROM pgbench_branches, generate_series(1, 10) n;
$$;

CREATE PROCEDURE mix(changes int) LANGUAGE plpgsql AS $$
DECLARE
    accounts int := (SELECT max(aid) FROM pgbench_accounts);
    branches int := (SELECT max(bid) FROM pgbench_branches);
    account  int;
    branch   int;
    teller   int;
    amount   int;
BEGIN
    FOR done IN 1..changes / 4 LOOP
        account := 1 + floor(random() * accounts);
        branch := 1 + floor(random() * branches);
        teller := 1 + floor(random() * branches * 10);
        amount := floor(random() * 10001) - 5000;
        UPDATE pgbench_accounts SET abalance = abalance + amount WHERE aid = account;
        UPDATE pgbench_tellers SET tbalance = tbalance + amount WHERE tid = teller;
        UPDATE pgbench_branches SET bbalance = bbalance + amount WHERE bid = branch;
        INSERT INTO pgbench_history VALUES (teller, branch, account, amount, clock_timestamp());
        COMMIT;
    END LOOP;
END
$$;
