# A drop comes wholly before or after each sender and consumer. The bulk calls wait for neither.

setup
{
    CREATE EXTENSION jmsq;
    DO $$ BEGIN
        PERFORM jmsq.create_queue('empty'), jmsq.send('q', 'first'), jmsq.send('q', 'second');
    END $$;
}

teardown
{
    DROP EXTENSION jmsq;
}

session app
step a_begin      { BEGIN; }
step a_send       { SELECT jmsq.send('q', 'new') > 0 AS sent; }
step a_send_empty { SELECT jmsq.send('empty', 'new') > 0 AS sent; }
step a_receive    { SELECT jmsq.receive_body('q'); }
step a_drop       { SELECT jmsq.drop('q', force => true); }
step a_commit     { COMMIT; }
step a_rollback   { ROLLBACK; }

session operator
step o_begin      { BEGIN; }
step o_drop       { SELECT jmsq.drop('q', force => true); }
step o_drop_empty { SELECT jmsq.drop('empty'); }
step o_purge      { SELECT jmsq.purge('q'); }
step o_move       { SELECT jmsq.move('q', 'empty'); }
step o_pause      { SELECT count(jmsq.pause('q')) AS paused; }
step o_commit     { COMMIT; }
step o_rollback   { ROLLBACK; }
step o_list
{
    SELECT name, body FROM jmsq.destinations LEFT JOIN jmsq.browse(name, state => 'all') ON true
     ORDER BY name, id;
}

# The sender came first: its message is dropped by force, and otherwise keeps the queue.
permutation a_begin a_send o_drop a_commit o_list
permutation a_begin a_send_empty o_drop_empty a_commit o_list
permutation a_begin a_send_empty o_drop_empty a_rollback o_list

# The drop came first: the sender makes the queue anew, or finds it as it was.
permutation o_begin o_drop a_send o_commit o_list
permutation o_begin o_drop a_send o_rollback o_list

# Of two drops, the second waits, and has something to drop only if the first rolls back.
permutation o_begin o_drop a_drop o_commit o_list
permutation o_begin o_drop a_drop o_rollback o_list

# A message that a consumer gives back does not outlive its queue.
permutation a_begin a_receive o_drop a_rollback a_send o_list

# A consumer that sends to the queue while the drop waits for it does not deadlock.
permutation a_begin a_receive o_drop a_send a_commit o_list

# Bulk calls leave what an open transaction has taken or sent.
permutation a_begin a_receive o_purge a_rollback o_list
permutation a_begin a_receive a_send o_move a_commit o_list

# A consumer passes over what an open purge has, and finds it again after a rollback.
permutation o_begin o_purge a_receive o_rollback a_receive

# A pause takes effect at its commit, in transactions that are open too.
permutation o_begin o_pause a_begin a_receive o_commit a_receive a_commit o_list
