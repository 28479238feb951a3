package jmsq.client;

import jakarta.jms.JMSContext;
import jakarta.jms.JMSException;
import jakarta.jms.XAJMSContext;
import javax.transaction.xa.XAResource;

/** A context whose session is an XA session. */
final class JmsqXAContext extends JmsqContext implements XAJMSContext {
  private final JmsqXAConnection connection;

  JmsqXAContext(JmsqXAConnection connection) {
    super(connection, SESSION_TRANSACTED);
    this.connection = connection;
  }

  @Override
  JmsqSession newSession() throws JMSException {
    return connection.newXaSession(Domain.BOTH);
  }

  @Override
  public JMSContext getContext() {
    return this;
  }

  @Override
  public XAResource getXAResource() {
    return ((JmsqXASession) session()).getXAResource();
  }
}
