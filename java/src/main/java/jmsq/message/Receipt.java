package jmsq.message;

import jakarta.jms.JMSException;

/** What a received message knows of its session. */
public interface Receipt {
  /** Does what {@link jakarta.jms.Message#acknowledge} says. */
  void acknowledge() throws JMSException;

  /**
   * Settles this message alone, in the calling thread's database transaction, if its connection
   * joins one. The session must be transacted, and must afterwards commit or roll back as that
   * transaction did.
   */
  void acknowledgeInTransaction() throws JMSException;
}
