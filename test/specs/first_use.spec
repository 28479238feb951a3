# Transactions that bring the same queues into being neither wait nor deadlock.

setup    { CREATE EXTENSION jmsq; }
teardown { DROP EXTENSION jmsq; }

session a
setup           { BEGIN; }
step a_send_x   { SELECT jmsq.send('x', 'from a'); }
step a_send_y   { SELECT jmsq.send('y', 'from a'); }
step a_create_x { SELECT jmsq.create_queue('x'); }
step a_limit_x  { SELECT jmsq.configure('x', max_deliveries => 3); }
step a_subscribe { SELECT jmsq.subscribe('x', 'sub'); }
step a_commit   { COMMIT; }
step a_rollback { ROLLBACK; }

session b
setup           { BEGIN; }
step b_send_x   { SELECT jmsq.send('x', 'from b'); }
step b_send_y   { SELECT jmsq.send('y', 'from b'); }
step b_commit   { COMMIT; }
step kinds      { SELECT name, kind, ready FROM jmsq.destinations JOIN jmsq.stats USING (name) ORDER BY name; }
step outcome
{
    SELECT name, max_deliveries, ARRAY(SELECT body FROM jmsq.receive(name, max_messages => 9))
      FROM jmsq.destinations ORDER BY name;
}

permutation a_send_x b_send_y a_send_y b_send_x a_commit b_commit outcome
permutation a_send_x b_send_x a_rollback b_commit outcome
permutation a_create_x b_send_x b_commit a_rollback outcome

# Settings are not lost to a sender who commits later.
permutation b_send_x a_limit_x a_commit b_commit outcome
permutation a_limit_x b_send_x b_commit a_commit outcome

# A first send waits for a first subscribe, since that decides whether it is a publish.
permutation a_subscribe b_send_x a_commit b_commit kinds
permutation a_subscribe b_send_x a_rollback b_commit kinds
permutation b_send_x a_subscribe a_rollback b_commit kinds
