package jmsq.client;

import java.sql.Connection;

/** Finds the JDBC connection that the application has bound to the calling thread. */
public interface ThreadTransactions {
  ThreadTransactions NONE = () -> null;

  /** The connection of a transaction that sends and receives are to be part of, or null. */
  Connection open();

  /** A connection that has no transaction, as after a commit, and may be used; or null. */
  default Connection idle() {
    return null;
  }

  /** Whether the thread has a connection at all, and so must not wait for another from its pool. */
  default boolean hasConnection() {
    return false;
  }
}
