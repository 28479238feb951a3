-- Which names a property can have, how a selector reaches them, and when two selectors are the same.
\pset format unaligned
\pset tuples_only on
CREATE EXTENSION jmsq;

CREATE TEMP TABLE names AS SELECT * FROM (VALUES
    ('content-type'), ('app.version'), ('2nd'), ('a b'), (' '), ('and'), ('NULL'), ($$it's$$), ('`'),
    ('a``b'), ('"'), ('%s'), ('価格/円'), ('🙂'), ('JMS_a-b'), (repeat('-', 200)), (repeat('é', 99) || '--'),
    (repeat('n', 300))) t (name);
SELECT count(jmsq.send('q', name, properties => jsonb_build_object(name, 'v'))) FROM names;
SELECT count(*), bool_and(body = name AND properties = jsonb_build_object(name, 'v'))
  FROM names, jmsq.browse('q', '`' || replace(name, '`', '``') || $$` = 'v'$$);

-- A name in backticks goes wherever a bare one does, and can be a header's.
SELECT jmsq.send('one', 'x', properties => '{"a-b": "text/csv", "n.1": 2, "in": true}') > 0;
SELECT count(*) FROM jmsq.browse('one', $$`a-b` LIKE 'text/%' AND `a-b` IN ('text/csv') AND `in`
    AND`n.1`*`n.1`BETWEEN 4 AND 4 AND `A-B` IS NULL AND `JMSPriority` = 4$$);
SELECT jmsq.browse('one', $$`a-b = 'x'$$);
SELECT jmsq.browse('one', $$`` = 'x'$$);
SELECT jmsq.browse('one', $$app.version = 2$$);

SELECT jmsq.send('q', 'x', properties => '{"": 1}');
SELECT jmsq.send('q', 'x', properties => jsonb_build_object(repeat('-', 201), 1));
SELECT jmsq.send('q', 'x', properties => '{"a\nb": 1}');
SELECT jmsq.send('q', 'x', properties => '{"a\u0085": 1}');
SELECT jmsq.send('q', 'x', properties => '{"JMS-a": 1}');

-- A subscription keeps its backlog under another spelling of its selector, and only then.
CREATE FUNCTION pg_temp.is_same(a text, b text) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    PERFORM jmsq.subscribe('t', 's', selector => a, replace => true);
    PERFORM jmsq.publish('t', 'x', properties => '{"n": 1, "s": "a b"}');
    BEGIN
        PERFORM jmsq.subscribe('t', 's', selector => b);
    EXCEPTION WHEN SQLSTATE 'JQ005' THEN
        RETURN false;
    END;
    PERFORM jmsq.subscribe('t', 's', selector => b, replace => true);
    RETURN (SELECT true FROM jmsq.receive('s'));
END
$$;
SELECT a, b, pg_temp.is_same(a, b) FROM (VALUES
    ($$n = 1 AND s LIKE 'a%'$$, $$  n=1  and s like'a%' $$),
    ($$n BETWEEN 0 AND 1 OR s IS NOT NULL$$, $$(`n` between 0 and 0x1) Or s is not null$$),
    ($$s IN ('a b', 'c')$$, $$s in('c','a b')$$), (NULL, ' '),
    ($$s = 'a b'$$, $$s = 'a  b'$$), ($$s = 'a b'$$, $$s = 'A B'$$), ('n = 1', 'N = 1'),
    ('n = 1', 'n >= 1'), ('n / 2 = 0', 'n / 2.0 = 0'), ('n + 1 = 2', 'n * 1 = 2'),
    ('s IS NULL', 's IS NOT NULL'), ($$s LIKE 'a%'$$, $$s LIKE 'a_'$$),
    ($$s LIKE 'a!%'$$, $$s LIKE 'a!%' ESCAPE '!'$$), ($$s IN ('a')$$, $$s IN ('a', 'b')$$),
    ('a OR b', 'a OR b OR c'), ('a OR b AND c', '(a OR b) AND c'), ('TRUE', NULL)) t (a, b);

-- A connection parses a selector once: using it again takes no more memory.
CREATE TEMP VIEW parsed AS
    SELECT used_bytes FROM pg_backend_memory_contexts WHERE name = 'jmsq selectors' ORDER BY level LIMIT 1;
SELECT used_bytes AS before FROM parsed \gset
SELECT count(*) FROM generate_series(1, 2) i, jmsq.browse('one', '`n.1` = ' || i);
SELECT used_bytes AS once, used_bytes > :before AS grew FROM parsed \gset
SELECT count(*) FROM generate_series(1, 500) i, jmsq.browse('one', '`n.1` = ' || i % 2 + 1);
SELECT :'grew', used_bytes = :once FROM parsed;

DROP EXTENSION jmsq;
