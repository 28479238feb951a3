package jmsq.client;

import jakarta.jms.IllegalStateException;

/** Whether a connection or session was made for queues, for topics or for both. */
public enum Domain {
  QUEUES,
  TOPICS,
  BOTH;

  void require(Domain needed) throws IllegalStateException {
    if (this != BOTH && this != needed) {
      throw new IllegalStateException(
          "This was created for "
              + (this == QUEUES ? "queues" : "topics")
              + " only. Use createConnection and createSession.");
    }
  }
}
