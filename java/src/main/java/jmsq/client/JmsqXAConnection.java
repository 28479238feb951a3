package jmsq.client;

import jakarta.jms.JMSException;
import jakarta.jms.XAQueueConnection;
import jakarta.jms.XAQueueSession;
import jakarta.jms.XASession;
import jakarta.jms.XATopicConnection;
import jakarta.jms.XATopicSession;

/** A connection that also makes XA sessions. Any thread may call it. */
public final class JmsqXAConnection extends JmsqConnection
    implements XAQueueConnection, XATopicConnection {
  JmsqXAConnection(Provider provider, Login login, Domain domain) {
    super(provider, login, domain, ThreadTransactions.NONE);
  }

  JmsqXASession newXaSession(Domain domain) throws JMSException {
    return adopt(new JmsqXASession(this, domain));
  }

  @Override
  public XASession createXASession() throws JMSException {
    return newXaSession(Domain.BOTH);
  }

  @Override
  public XAQueueSession createXAQueueSession() throws JMSException {
    return newXaSession(Domain.QUEUES);
  }

  @Override
  public XATopicSession createXATopicSession() throws JMSException {
    return newXaSession(Domain.TOPICS);
  }
}
