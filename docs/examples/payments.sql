-- The table that the workers and the recipes fill from the queue "payments".
CREATE TABLE IF NOT EXISTS payments (
    message_id bigint PRIMARY KEY,
    cents bigint NOT NULL
);

-- Without a delay, a fault that lasts a moment would use up all of a message's deliveries.
SELECT jmsq.configure('payments', redelivery_delay_ms => 1000);
