-- A short tour of jmsq. `make demo` runs it on a private, throwaway server.
\set ON_ERROR_STOP on
\set ECHO queries
\pset footer off

\echo '-- This is the whole set-up.'
CREATE EXTENSION jmsq;

\echo
\echo '-- Send two messages. The queue is made on first use.'
SELECT jmsq.send('thumbnails', 'beach.jpg');
SELECT jmsq.send('thumbnails', 'cake.jpg');

\echo '-- A worker receives the first, waiting up to a second for it.'
SELECT body, delivery_count, redelivered FROM jmsq.receive('thumbnails', 1000);

\echo '-- It fails on the second, and rolls back.'
BEGIN;
SELECT body, delivery_count, redelivered FROM jmsq.receive('thumbnails', 1000);
ROLLBACK;

\echo
\echo '-- The message comes again, and the failed delivery is counted.'
SELECT body, delivery_count, redelivered FROM jmsq.receive('thumbnails', 1000);

\echo '-- A higher priority goes first.'
SELECT jmsq.send('thumbnails', 'archive.jpg');
SELECT jmsq.send('thumbnails', 'front-page.jpg', priority => 9);
SELECT body, priority FROM jmsq.receive('thumbnails', max_messages => 10);

\echo '-- A message that fails every time is set aside: here after two deliveries.'
SELECT jmsq.configure('thumbnails', max_deliveries => 2) \g /dev/null
SELECT jmsq.send('thumbnails', 'corrupt.jpg');
BEGIN;
SELECT body, delivery_count FROM jmsq.receive('thumbnails');
ROLLBACK;
BEGIN;
SELECT body, delivery_count FROM jmsq.receive('thumbnails');
ROLLBACK;

\echo
\echo '-- It moves to the dead-letter queue within two seconds, or at once on request.'
SELECT jmsq.maintain() \g /dev/null
SELECT body, properties ->> 'JMS_jmsq_reason' AS reason FROM jmsq.browse('thumbnails.DLQ');

\echo '-- A schedule sends by itself. This one does so every second.'
SELECT jmsq.schedule('heartbeat', '* * * * * *', 'thumbnails', 'webcam.jpg') \g /dev/null
SELECT body, properties ->> 'JMS_jmsq_schedule' AS schedule FROM jmsq.receive('thumbnails', 30000);
SELECT jmsq.unschedule('heartbeat') \g /dev/null

\echo
\echo '-- A handler is a function that the server calls for each message.'
CREATE FUNCTION shrink(m jmsq.message) RETURNS bigint
    RETURN jmsq.send('finished', 'small-' || m.body);
SELECT jmsq.handle('uploads', 'shrink') \g /dev/null
SELECT jmsq.send('uploads', 'garden.jpg');
SELECT body, app_id FROM jmsq.receive('finished', 30000);

\echo '-- For a shell on a server like this one: make psql'
