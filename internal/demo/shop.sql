CREATE TABLE customers (
    customer_id int PRIMARY KEY,
    name        text NOT NULL,
    country     text NOT NULL
);

CREATE TABLE orders (
    order_id    bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    customer_id int NOT NULL DEFAULT 1 + random() ^ 2 * 9999,
    status      text NOT NULL DEFAULT 'new',
    amount      numeric(10, 2) NOT NULL DEFAULT 5 + random() * 200,
    placed_at   timestamptz NOT NULL DEFAULT now()
);

INSERT INTO customers
SELECT n, 'Customer ' || n, (ARRAY['Brazil', 'Germany', 'India', 'Japan', 'Kenya'])[1 + floor(random() ^ 2 * 5)]
FROM generate_series(1, 10000) n;

INSERT INTO orders (status, placed_at)
SELECT 'shipped', now() - n * interval '1 minute' FROM generate_series(500000, 1, -1) n;

ANALYZE;

-- One moment of business: some orders come in, some move on, and one is cancelled.
CREATE PROCEDURE trade() LANGUAGE sql AS $$
    INSERT INTO orders (status) SELECT 'new' FROM generate_series(1, 5);
    UPDATE orders SET status = 'paid' WHERE order_id BETWEEN (SELECT max(order_id) - 500 FROM orders) AND (SELECT max(order_id) - 496 FROM orders);
    DELETE FROM orders WHERE order_id = (SELECT max(order_id) - 1000 FROM orders);
$$;
