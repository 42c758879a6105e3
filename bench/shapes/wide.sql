-- Thirty columns under a random UUID key, so that key order is nothing like the order on disk.
-- The mix is that of orders.

CREATE TABLE profiles (
    id           uuid PRIMARY KEY,
    account_id   uuid NOT NULL,
    serial_no    bigint NOT NULL,
    email        varchar(80) NOT NULL,
    given_name   text NOT NULL,
    family_name  text NOT NULL,
    phone        text,
    street       text NOT NULL,
    city         text NOT NULL,
    postcode     varchar(10) NOT NULL,
    country      char(2) NOT NULL,
    plan         text NOT NULL,
    biography    text,
    seats        smallint NOT NULL,
    logins       int NOT NULL,
    stored_bytes bigint NOT NULL,
    balance      numeric(14, 2) NOT NULL,
    discount     numeric(5, 4),
    score        double precision NOT NULL,
    risk         double precision,
    active       boolean NOT NULL,
    verified     boolean NOT NULL,
    born_on      date,
    renews_on    date NOT NULL,
    trial_end    timestamp,
    created_at   timestamptz NOT NULL,
    seen_at      timestamptz NOT NULL,
    fingerprint  bytea NOT NULL,
    tags         text[] NOT NULL,
    settings     jsonb NOT NULL
);

-- The key is a hash of the row's number: random in order, yet found again without a look-up.
CREATE FUNCTION profile_id(n bigint) RETURNS uuid LANGUAGE sql IMMUTABLE AS $$ SELECT md5(n::text)::uuid $$;

CREATE FUNCTION profile_row(n bigint) RETURNS SETOF profiles LANGUAGE sql STABLE AS $$
    SELECT profile_id(n),
           profile_id(-n / 20),
           n,
           'user' || n || '@example.com',
           (ARRAY['Ada', 'Björn', 'Chidi', 'Dolores', '恵美'])[1 + n % 5],
           'Family' || n % 9973,
           CASE WHEN n % 3 > 0 THEN '+1 555 ' || 1000000 + n END,
           n % 900 || ' Long Meadow Road',
           'City' || n % 1201,
           (10000 + n % 89999)::text,
           (ARRAY['US', 'DE', 'JP', 'BR'])[1 + n % 4],
           (ARRAY['free', 'team', 'business'])[1 + n % 3],
           CASE WHEN n % 4 > 0 THEN repeat(md5((n + 7)::text), 3) END,
           (1 + n % 200)::smallint,
           (n % 5000)::int,
           n * 104729,
           ((n % 1000003) / 100.0)::numeric(14, 2),
           CASE WHEN n % 5 = 0 THEN ((n % 2500) / 10000.0)::numeric(5, 4) END,
           1 + (n % 6007) / 7::float8,
           CASE WHEN n % 2 = 0 THEN 1 + (n % 97) / 97::float8 END,
           n % 10 > 0,
           n % 3 = 0,
           CASE WHEN n % 7 > 0 THEN date '1950-01-01' + (n % 20000)::int END,
           date '2026-01-01' + (n % 365)::int,
           CASE WHEN n % 6 = 0 THEN timestamp '2026-01-01' + n * interval '1 second' END,
           to_timestamp(1700000000 + n),
           to_timestamp(1767225600 + n),
           decode(md5((n + 3)::text), 'hex'),
           ARRAY['tag' || n % 11, 'tag' || n % 101],
           jsonb_build_object('theme', n % 3, 'digest', n % 2 = 0)
$$;

CREATE PROCEDURE seed(total bigint) LANGUAGE sql AS $$
    INSERT INTO profiles SELECT made.* FROM generate_series(1, total) n, profile_row(n) made
$$;

CREATE PROCEDURE mix(changes int) LANGUAGE plpgsql AS $$
DECLARE
    existing bigint := (SELECT max(serial_no) FROM profiles);
    last_no  bigint := existing;
    roll     float;
    picked   uuid;
BEGIN
    FOR done IN 1..changes LOOP
        roll := random();
        picked := profile_id(1 + floor(random() * existing)::bigint);
        CASE
        WHEN roll < 0.6 THEN
            UPDATE profiles SET logins = logins + 1, balance = balance - 1, seen_at = clock_timestamp() WHERE id = picked;
        WHEN roll < 0.9 THEN
            last_no := last_no + 1;
            INSERT INTO profiles SELECT * FROM profile_row(last_no);
        ELSE
            DELETE FROM profiles WHERE id = picked;
        END CASE;
        IF done % 5 = 0 THEN
            COMMIT;
        END IF;
    END LOOP;
END
$$;
