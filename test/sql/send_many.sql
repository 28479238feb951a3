-- send_many, reserve_ids and prefetch_limit.
CREATE EXTENSION jmsq;
\set VERBOSITY terse
\pset null NULL

-- Each message has its own destination and options, and one element stands for all.
SELECT jmsq.subscribe('news', 'desk');
SELECT id, deliver_at - sent_at AS delay, expires_at - sent_at AS ttl
  FROM jmsq.send_many('{a,a,b,news,a}', '{one,two,NULL,four,"{\"n\": 5}"}',
                      priorities => '{4,4,9,4,4}', ttls_ms => '{NULL,NULL,3600000,NULL,NULL}',
                      delays_ms => '{NULL,NULL,NULL,NULL,7200000}', types => '{all}',
                      body_bytes => '{NULL,NULL,"\\x03",NULL,NULL}',
                      body_types => '{NULL,NULL,NULL,NULL,map}',
                      properties => ARRAY[NULL, '{"k": 2}', NULL, NULL, NULL]::jsonb[]);
SELECT name, id, body, body_bytes, body_type, priority, type, properties
  FROM unnest('{a,b,desk}'::text[]) name, jmsq.browse(name, state => 'all') ORDER BY id;

-- A dedupe key counts for each message, even where one element stands for all.
SELECT id FROM jmsq.send_many('{once}', '{x,y,z}', dedupe_keys => '{k}');
SELECT count(*) FROM jmsq.send_many('{}');
SELECT count(*) FROM jmsq.send_many('{a}', '{}');

-- It is all or nothing.
SELECT * FROM jmsq.send_many('{whole,bad*name}', '{x}');
SELECT * FROM jmsq.send_many('{whole,a}', '{x}', topics => '{false,true}');
SELECT * FROM jmsq.send_many('{whole,NULL}', '{x}');
SELECT * FROM jmsq.send_many('{whole}', '{x,y}', priorities => '{1,2,3}');
SELECT * FROM jmsq.send_many('{whole}', '{x}', body_bytes => '{"\\x00"}');
SELECT * FROM jmsq.send_many(NULL);
SELECT count(*) FROM jmsq.browse('whole');

-- missing_ok drops a message for a temporary destination that has ended.
SELECT * FROM jmsq.send_many('{jmsq.queue.gone}', '{late}', missing_ok => '{true}');
SELECT * FROM jmsq.send_many('{jmsq.queue.gone}', '{late}');

-- Reserved ids and times are the messages' own, and their order is that of the call.
SELECT * FROM jmsq.reserve_ids('kept', 3) \gset
SELECT count(*) AS made FROM jmsq.destinations WHERE name = 'kept';
SELECT jmsq.send('kept', 'between') - :first_id AS n;
SELECT id - :first_id AS n, sent_at = :'reserved_at' AS at_its_time
  FROM jmsq.send_many('{kept}', '{c,a,b}', ids => ARRAY[:first_id + 2, :first_id, :first_id + 1],
                      reservations => ARRAY[:'reservation'], sent_after_ms => '{0}');
SELECT body FROM jmsq.browse('kept');
SELECT body FROM jmsq.receive('kept', selector => format('JMSMessageID = ''ID:%s''', :first_id));

-- A time cannot be in the future, and a delayed message gets a new id.
SELECT sent_at <= clock_timestamp() AS is_past
  FROM jmsq.send_many('{kept}', '{x}', ids => ARRAY[:first_id],
                      reservations => ARRAY[:'reservation'], sent_after_ms => '{86400000}');
SELECT id - :first_id AS n
  FROM jmsq.send_many('{kept}', '{x}', delays_ms => '{86400000}', ids => ARRAY[:first_id + 1],
                      reservations => ARRAY[:'reservation']);

-- No other id can be named.
CREATE FUNCTION try(destination text, ids bigint[], reservation text) RETURNS bigint
    RETURN (SELECT count(*) FROM jmsq.send_many(ARRAY[destination], ids => ids,
                                                reservations => ARRAY[reservation]));
SELECT try('kept', ARRAY[:first_id - 1], :'reservation');
SELECT try('kept', ARRAY[:first_id + 2, :first_id + 3], :'reservation');
SELECT try('kept', ARRAY[9223372036854775807, -9223372036854775807 - 1], :'reservation');
SELECT try('kept', ARRAY[0], :'reservation');
SELECT try('a', ARRAY[:first_id], :'reservation');
SELECT try('kept', ARRAY[:first_id], overlay(:'reservation' PLACING 'ffff' FROM 17));
SELECT try('kept', ARRAY[:first_id], 'nonsense');
SELECT try('kept', ARRAY[:first_id], NULL);
DROP FUNCTION try;
SELECT * FROM jmsq.send_many('{kept,a}', ids => ARRAY[:first_id, :first_id + 1],
                             reservations => ARRAY[:'reservation']);

-- One's own id, used twice, leaves each message its body.
SELECT jmsq.subscribe('news', 'archive');
SELECT * FROM jmsq.reserve_ids('news', 1, topic => true) \gset
SELECT count(*)
  FROM jmsq.send_many('{news}', ARRAY[repeat('p', 3000), repeat('q', 3000)], ids => ARRAY[:first_id],
                      reservations => ARRAY[:'reservation'], sent_after_ms => '{0}');
SELECT left(body, 3), length(body) FROM jmsq.browse('archive');
SELECT count(*) FROM jmsq.stored_body;

-- A call that is repeated with its ids is a repeat for its dedupe keys too.
SELECT * FROM jmsq.reserve_ids('retried', 1) \gset
SELECT id - :first_id AS n
  FROM jmsq.send_many('{retried}', '{x,x}', dedupe_keys => '{k}', ids => ARRAY[:first_id],
                      reservations => ARRAY[:'reservation'], sent_after_ms => '{0}');
SELECT count(*) FROM jmsq.browse('retried');

-- An id that is used twice in a group holds nothing up.
SELECT * FROM jmsq.reserve_ids('twins', 2) \gset
SELECT count(*)
  FROM jmsq.send_many('{twins}', '{a,b,c}', group_ids => '{g}', reservations => ARRAY[:'reservation'],
                      ids => ARRAY[:first_id, :first_id, :first_id + 1]);
SELECT id - :first_id AS n FROM jmsq.receive('twins');
SELECT id - :first_id AS n FROM jmsq.receive('twins');
SELECT id - :first_id AS n FROM jmsq.receive('twins');

-- Where ids give an order, or a send can be refused, none is reserved.
SELECT * FROM jmsq.reserve_ids('latest', 1) \gset
SELECT jmsq.configure('latest', last_value_property => 'k'), jmsq.configure('short', max_length => 5),
       jmsq.configure('brief', default_ttl_ms => 5000), jmsq.create_topic('kept.news'),
       jmsq.configure('kept.news', retention_ms => 60000), jmsq.configure('desk', max_length => 5)
\gset
SELECT name, reservation IS NOT NULL AS reserved, ttl_ms
  FROM unnest('{latest,short,kept.news,news,brief}'::text[]) name
       LEFT JOIN jmsq.reserve_ids(name, 1) ON true;
SELECT id > :first_id AS is_new
  FROM jmsq.send_many('{latest}', '{x}', ids => ARRAY[:first_id], reservations => ARRAY[:'reservation']);
SELECT name, count(reservation)
  FROM unnest('{colour,_amq_sched_delivery,JMS_jmsq_join}'::text[]) name
       LEFT JOIN jmsq.reserve_ids('a', 1, property_names => ARRAY['size', name]) ON true
 GROUP BY name ORDER BY name;
SELECT * FROM jmsq.reserve_ids('a', 1, topic => true);
SELECT * FROM jmsq.reserve_ids('desk', 1);
SELECT * FROM jmsq.reserve_ids('jmsq.queue.gone', 1);
SELECT count(*) FROM jmsq.reserve_ids('jmsq.queue.gone', 1, missing_ok => true);
SELECT * FROM jmsq.reserve_ids('a', 0);
SELECT * FROM jmsq.reserve_ids('a', 1000001);

-- Messages may be taken ahead only where that harms none of the queue's rules.
SELECT jmsq.configure('few', max_in_flight => 5), jmsq.configure('paced', rate => 5),
       jmsq.configure('fair', tenant_property => 't'), jmsq.configure('frail', max_deliveries => 2),
       jmsq.configure('tough', max_deliveries => 0)
\gset
SELECT name, jmsq.prefetch_limit(name, 100)
  FROM unnest('{a,unknown,tough,few,paced,fair,latest,frail}'::text[]) name;
SELECT jmsq.prefetch_limit('news', 100);

SET client_min_messages = warning;
DROP EXTENSION jmsq CASCADE;
