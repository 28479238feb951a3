-- Spreads queues over two servers by name, with PL/Proxy.  See ../sharding.md.
--
-- Each shard is a database with jmsq.  Run this in the database that applications connect to,
-- which needs only PL/Proxy:
--
--   psql -v shard0='host=one dbname=app' -v shard1='host=two dbname=app' -f sharding.sql

CREATE EXTENSION IF NOT EXISTS plproxy;
CREATE SCHEMA sharded;

-- The number of partitions must be a power of two.
CREATE SERVER jmsq_shards FOREIGN DATA WRAPPER plproxy OPTIONS (p0 :'shard0', p1 :'shard1');

-- With no user named here, a call connects as the calling role, so each shard's grants apply.
CREATE USER MAPPING FOR PUBLIC SERVER jmsq_shards;
GRANT USAGE ON FOREIGN SERVER jmsq_shards TO PUBLIC;
GRANT USAGE ON SCHEMA sharded TO PUBLIC;

-- PL/Proxy takes this number's low bits.  A dead-letter queue stays with its queue.
CREATE FUNCTION sharded.hash(destination text) RETURNS int IMMUTABLE
    RETURN get_byte(sha256(convert_to(regexp_replace(destination, '(\.DLQ)+$', ''), 'UTF8')), 0);

CREATE FUNCTION sharded.send(
    destination text, body text, priority int = NULL, ttl_ms bigint = NULL, delay_ms bigint = NULL,
    properties jsonb = NULL, group_id text = NULL, dedupe_key text = NULL)
RETURNS bigint LANGUAGE plproxy AS $$
    CLUSTER 'jmsq_shards';
    RUN ON sharded.hash(destination);
    SELECT jmsq.send($1, $2, $3, $4, $5, NULL, $6, NULL, NULL, NULL, $7, NULL, NULL, $8);
$$;

-- Each call commits on its shard before the caller sees the result, so only a lease is safe.
CREATE FUNCTION sharded.receive(
    destination text, timeout_ms bigint = 0, selector text = NULL, lease_ms bigint = NULL,
    max_messages int = 1)
RETURNS TABLE (id bigint, body text, properties jsonb, delivery_count int, receipt text)
LANGUAGE plproxy AS $$
    CLUSTER 'jmsq_shards';
    RUN ON sharded.hash(destination);
    SELECT id, body, properties, delivery_count, receipt
      FROM jmsq.receive($1, $2, $3, 'client', coalesce($4, 30000), $5);
$$;

-- A receipt does not say which shard it is from, so these take the queue's name too.
CREATE FUNCTION sharded.ack(destination text, receipt text)
RETURNS boolean LANGUAGE plproxy AS $$
    CLUSTER 'jmsq_shards';
    RUN ON sharded.hash(destination);
    SELECT jmsq.ack($2);
$$;

CREATE FUNCTION sharded.release(destination text, receipt text, delay_ms bigint = NULL)
RETURNS void LANGUAGE plproxy AS $$
    CLUSTER 'jmsq_shards';
    RUN ON sharded.hash(destination);
    SELECT jmsq.release($2, $3);
$$;

CREATE FUNCTION sharded.reject(destination text, receipt text, reason text = NULL)
RETURNS void LANGUAGE plproxy AS $$
    CLUSTER 'jmsq_shards';
    RUN ON sharded.hash(destination);
    SELECT jmsq.reject($2, $3);
$$;

CREATE FUNCTION sharded.stats()
RETURNS TABLE (name text, ready bigint, delayed bigint, in_flight bigint)
LANGUAGE plproxy AS $$
    CLUSTER 'jmsq_shards';
    RUN ON ALL;
    SELECT name, ready, delayed, in_flight FROM jmsq.stats;
$$;
