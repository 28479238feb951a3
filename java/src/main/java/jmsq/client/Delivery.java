package jmsq.client;

import jmsq.sql.Stored;

/** A message that a session has taken. Its unit of work guards the state. */
final class Delivery {
  enum State {
    /** Taken ahead of time, and not yet shown to the application. */
    AHEAD,
    /** The application has it. */
    DELIVERED,
    /** The application has finished with it, and the provider owes the acknowledgement. */
    HANDLED,
    /** It was acknowledged in a transaction of the application's, which may yet roll back. */
    DELEGATED,
    /** It was taken in a transaction of the application's, and the session keeps no record. */
    JOINED
  }

  final JmsqMessageConsumer consumer;
  final Stored message;
  State state;

  Delivery(JmsqMessageConsumer consumer, Stored message, State state) {
    this.state = state;
    this.consumer = consumer;
    this.message = message;
  }
}
