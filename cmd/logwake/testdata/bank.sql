-- The workload of the fault test. Money moves between accounts and coins, and its sum stays 0.
CREATE TABLE accounts (id int PRIMARY KEY, balance bigint NOT NULL, doc text);
ALTER TABLE accounts ALTER doc SET STORAGE EXTERNAL;
INSERT INTO accounts SELECT n, 0, CASE WHEN n % 3 = 0 THEN repeat(md5(n::text), 70) END FROM generate_series(1, 600) n;

CREATE TABLE coins (value int NOT NULL, mint text);
ALTER TABLE coins REPLICA IDENTITY FULL;
INSERT INTO coins SELECT 0, n % 5 FROM generate_series(1, 500) n;

CREATE TABLE events (region text, n int, amount numeric, PRIMARY KEY (region, n)) PARTITION BY RANGE (n);
CREATE TABLE events_0 PARTITION OF events FOR VALUES FROM (0) TO (100);
CREATE TABLE events_1 PARTITION OF events FOR VALUES FROM (100) TO (200);

CREATE TYPE colour AS ENUM ('red');
CREATE TABLE shifting (id int PRIMARY KEY, n int, colour colour DEFAULT 'red');

CREATE TABLE heartbeat (id int PRIMARY KEY, beat bigint NOT NULL, ticks bigint NOT NULL);
INSERT INTO heartbeat VALUES (1, 0, 0);

-- These go through what accounts does, under other policies and modes.
CREATE TABLE marked (LIKE accounts INCLUDING ALL);
CREATE TABLE filtered (LIKE accounts INCLUDING ALL);
CREATE TABLE polled (LIKE accounts INCLUDING ALL);
CREATE TABLE stamped (LIKE accounts INCLUDING ALL, at timestamptz DEFAULT now());
INSERT INTO polled TABLE accounts;
INSERT INTO stamped TABLE accounts;
INSERT INTO marked TABLE accounts;
INSERT INTO filtered TABLE accounts;

CREATE FUNCTION mirror() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format(CASE
        WHEN TG_OP = 'INSERT' THEN 'INSERT INTO %I SELECT $2.*'
        WHEN TG_OP = 'DELETE' THEN 'DELETE FROM %I WHERE id = $1.id'
        WHEN OLD.doc IS DISTINCT FROM NEW.doc THEN 'UPDATE %I SET doc = $2.doc WHERE id = $1.id'
        ELSE 'UPDATE %I SET id = $2.id, balance = $2.balance WHERE id = $1.id'
    END, TG_ARGV[0]) USING OLD, NEW;
    RETURN NULL;
END $$;
CREATE TRIGGER marked AFTER INSERT OR UPDATE OR DELETE ON accounts FOR EACH ROW EXECUTE FUNCTION mirror('marked');
CREATE TRIGGER filtered AFTER INSERT OR UPDATE OR DELETE ON accounts FOR EACH ROW EXECUTE FUNCTION mirror('filtered');
CREATE TRIGGER polled AFTER INSERT OR UPDATE OR DELETE ON accounts FOR EACH ROW EXECUTE FUNCTION mirror('polled');
CREATE TRIGGER stamped AFTER INSERT OR UPDATE OR DELETE ON accounts FOR EACH ROW EXECUTE FUNCTION mirror('stamped');

CREATE FUNCTION stamp() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.at := now(); RETURN NEW; END';
CREATE TRIGGER stamp BEFORE UPDATE ON stamped FOR EACH ROW EXECUTE FUNCTION stamp();

CREATE FUNCTION pick(n int) RETURNS int LANGUAGE sql AS 'SELECT floor(random() * n)::int';

CREATE FUNCTION some_account() RETURNS int LANGUAGE sql AS
    'SELECT id FROM accounts OFFSET pick(600) LIMIT 1';

CREATE FUNCTION free_id() RETURNS int LANGUAGE sql AS
    'SELECT n FROM generate_series(1, 620) n WHERE NOT EXISTS (SELECT FROM accounts WHERE id = n) ORDER BY random() LIMIT 1';

CREATE PROCEDURE change_rows() LANGUAGE plpgsql AS $$
DECLARE
    a int;
    b int;
    sum bigint;
BEGIN
    FOR step IN 0..pick(6) LOOP
        a := some_account();
        b := free_id();
        sum := pick(5) - 2;
        CASE pick(9)
        WHEN 0, 1 THEN
            UPDATE accounts SET balance = balance - sum WHERE id = a;
            IF FOUND THEN
                INSERT INTO coins VALUES (sum, NULLIF(pick(3), 0));
            END IF;
        WHEN 2 THEN
            DELETE FROM coins WHERE ctid = (SELECT ctid FROM coins OFFSET pick(400) LIMIT 1) RETURNING value INTO sum;
            UPDATE accounts SET balance = balance + coalesce(sum, 0) WHERE id = a;
            IF NOT FOUND THEN
                RAISE serialization_failure;
            END IF;
        WHEN 3 THEN
            UPDATE accounts SET id = b WHERE id = a;
        WHEN 4 THEN
            DELETE FROM accounts WHERE id = a RETURNING balance INTO sum;
            IF FOUND THEN
                INSERT INTO accounts VALUES (b, sum, repeat(md5(random()::text), 70));
            END IF;
        WHEN 5 THEN
            UPDATE accounts SET doc = CASE WHEN sum > 0 THEN repeat(md5(random()::text), 70) END WHERE id = a;
        WHEN 6 THEN
            INSERT INTO events VALUES (chr(65 + pick(3)), pick(200), round(random()::numeric, pick(8)))
            ON CONFLICT (region, n) DO UPDATE SET amount = excluded.amount;
            a := pick(200);
            UPDATE events SET n = (n + 100) % 200 WHERE n = a;
        WHEN 7 THEN
            a := pick(200);
            DELETE FROM events WHERE n = a;
            DELETE FROM shifting WHERE id = a;
        ELSE
            INSERT INTO shifting (id, n, colour) VALUES (pick(200), sum, (SELECT c FROM unnest(enum_range(NULL::colour)) c ORDER BY random() LIMIT 1))
            ON CONFLICT (id) DO UPDATE SET n = shifting.n + 1;
        END CASE;
    END LOOP;
END $$;

CREATE PROCEDURE change_schema() LANGUAGE plpgsql AS $$
DECLARE
    fresh text := 'c' || pick(1000000);
    extra text := (SELECT attname FROM pg_attribute WHERE attrelid = 'shifting'::regclass AND attname ~ '^c\d' AND NOT attisdropped ORDER BY random() LIMIT 1);
    label text := (SELECT enumlabel FROM pg_enum ORDER BY random() LIMIT 1);
BEGIN
    EXECUTE coalesce(CASE pick(15)
        WHEN 0 THEN format('ALTER TABLE shifting ADD %s int', fresh)
        WHEN 1 THEN format('ALTER TABLE shifting ADD %s int DEFAULT %s', fresh, pick(9))
        WHEN 2 THEN format('ALTER TABLE shifting ADD %s int DEFAULT pick(9)', fresh)
        WHEN 3 THEN 'ALTER TABLE shifting DROP ' || extra
        WHEN 4 THEN 'ALTER TABLE shifting DROP ' || extra
        WHEN 5 THEN 'ALTER TABLE shifting RENAME ' || extra || ' TO ' || fresh
        WHEN 6 THEN 'ALTER TABLE shifting DROP ' || extra || ', ADD ' || extra || ' int'
        WHEN 7 THEN 'UPDATE shifting SET ' || extra || ' = id'
        WHEN 8 THEN 'ALTER TABLE shifting ALTER n TYPE int USING n + 1'
        WHEN 9 THEN format('ALTER TYPE colour ADD VALUE %L', fresh)
        WHEN 10 THEN format('ALTER TYPE colour RENAME VALUE %L TO %L', label, fresh)
        WHEN 11 THEN 'CREATE TABLE next (LIKE shifting INCLUDING ALL); INSERT INTO next SELECT * FROM shifting WHERE id % 7 > 0;'
            'DROP TABLE shifting; ALTER TABLE next RENAME TO shifting'
        WHEN 12 THEN 'ALTER TABLE events DETACH PARTITION events_1; DELETE FROM events_1 WHERE n % 2 = 0;'
            'ALTER TABLE events ATTACH PARTITION events_1 FOR VALUES FROM (100) TO (200)'
        WHEN 13 THEN 'TRUNCATE events_0'
        ELSE 'TRUNCATE shifting'
    END, 'SELECT');
END $$;
