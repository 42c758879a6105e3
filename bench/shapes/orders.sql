-- Narrow rows with rising keys. The mix is 60% updates of random rows, 30% inserts and 10% deletes.

CREATE TABLE orders (
    id          bigint PRIMARY KEY,
    customer_id int NOT NULL,
    status      text NOT NULL,
    amount      numeric(12, 2) NOT NULL,
    qty         int NOT NULL,
    note        text,
    ref         uuid NOT NULL,
    paid        boolean NOT NULL,
    created_at  timestamptz NOT NULL,
    updated_at  timestamptz NOT NULL
);

CREATE FUNCTION order_row(n bigint) RETURNS SETOF orders LANGUAGE sql STABLE AS $$
    SELECT n,
           (n % 100000)::int,
           (ARRAY['new', 'paid', 'shipped', 'done'])[1 + n % 4],
           ((n % 100000) / 100.0)::numeric(12, 2),
           (n % 10)::int,
           md5(n::text) || md5((n + 1)::text),
           md5(n::text)::uuid,
           n % 2 = 0,
           to_timestamp(1767225600 + n),
           to_timestamp(1767225600 + n)
$$;

CREATE PROCEDURE seed(total bigint) LANGUAGE sql AS $$
    INSERT INTO orders SELECT made.* FROM generate_series(1, total) n, order_row(n) made
$$;

-- With a NULL per_commit it commits nothing, and so can be part of the caller's transaction.
CREATE PROCEDURE mix(changes int, per_commit int DEFAULT 5) LANGUAGE plpgsql AS $$
DECLARE
    existing bigint := (SELECT max(id) FROM orders);
    last_id  bigint := existing;
    roll     float;
    picked   bigint;
BEGIN
    FOR done IN 1..changes LOOP
        roll := random();
        picked := 1 + floor(random() * existing);
        CASE
        WHEN roll < 0.6 THEN
            UPDATE orders SET status = 'shipped', amount = amount + 1, updated_at = clock_timestamp() WHERE id = picked;
        WHEN roll < 0.9 THEN
            last_id := last_id + 1;
            INSERT INTO orders SELECT * FROM order_row(last_id);
        ELSE
            DELETE FROM orders WHERE id = picked;
        END CASE;
        IF done % per_commit = 0 THEN
            COMMIT;
        END IF;
    END LOOP;
END
$$;
