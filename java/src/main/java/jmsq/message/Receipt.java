package jmsq.message;

import jakarta.jms.JMSException;
import java.sql.Connection;

/** What a received message knows of its session. */
public interface Receipt {
  /** Does what {@link jakarta.jms.Message#acknowledge} says. */
  void acknowledge() throws JMSException;

  /**
   * Settles this message alone, in the open transaction of a JDBC connection. The session must be
   * transacted, and must afterwards commit or roll back as that transaction did.
   */
  void acknowledgeIn(Connection transaction) throws JMSException;
}
