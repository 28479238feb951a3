package jmsq;

import jakarta.jms.JMSException;
import jakarta.jms.XAConnection;
import jakarta.jms.XAJMSContext;
import jakarta.jms.XAQueueConnection;
import jakarta.jms.XAQueueConnectionFactory;
import jakarta.jms.XATopicConnection;
import jakarta.jms.XATopicConnectionFactory;
import jmsq.client.Domain;

/**
 * Makes connections whose sessions take part in a transaction manager's global transactions, as
 * well as ordinary ones. A two-phase commit needs the server's {@code max_prepared_transactions}.
 */
public final class JmsqXAConnectionFactory extends JmsqConnectionFactory
    implements XAQueueConnectionFactory, XATopicConnectionFactory {
  private static final long serialVersionUID = 1;

  /** Makes a factory that is to get its URL from {@link #setUrl}. */
  public JmsqXAConnectionFactory() {}

  /** Connects through the driver, to a URL such as {@code jdbc:postgresql://host/database}. */
  public JmsqXAConnectionFactory(String jdbcUrl) {
    super(jdbcUrl);
  }

  @Override
  public XAJMSContext createXAContext() {
    return createXAContext(null, null);
  }

  @Override
  public XAJMSContext createXAContext(String user, String password) {
    return provider.createXaContext(user, password);
  }

  @Override
  public XAConnection createXAConnection() throws JMSException {
    return createXAConnection(null, null);
  }

  @Override
  public XAConnection createXAConnection(String user, String password) throws JMSException {
    return provider.connectXa(user, password, Domain.BOTH);
  }

  @Override
  public XAQueueConnection createXAQueueConnection() throws JMSException {
    return createXAQueueConnection(null, null);
  }

  @Override
  public XAQueueConnection createXAQueueConnection(String user, String password)
      throws JMSException {
    return provider.connectXa(user, password, Domain.QUEUES);
  }

  @Override
  public XATopicConnection createXATopicConnection() throws JMSException {
    return createXATopicConnection(null, null);
  }

  @Override
  public XATopicConnection createXATopicConnection(String user, String password)
      throws JMSException {
    return provider.connectXa(user, password, Domain.TOPICS);
  }
}
