package jmsq.client;

import jakarta.jms.JMSException;
import jakarta.jms.MessageListener;
import jakarta.jms.QueueSession;
import jakarta.jms.Session;
import jakarta.jms.TopicSession;
import jakarta.jms.TransactionInProgressException;
import jakarta.jms.XAQueueSession;
import jakarta.jms.XATopicSession;
import java.util.List;
import javax.transaction.xa.XAResource;

/** A session that works in its resource's branch. Outside one, it acknowledges automatically. */
final class JmsqXASession extends JmsqSession implements XAQueueSession, XATopicSession {
  private final JmsqXAResource resource = new JmsqXAResource(this);

  JmsqXASession(JmsqConnection connection, Domain domain) {
    super(connection, AUTO_ACKNOWLEDGE, domain);
  }

  @Override
  Transaction ownTransaction() {
    XaBranch branch = resource.current();
    return branch != null ? branch : super.ownTransaction();
  }

  /**
   * An application server begins its transaction before this, or inside the listener. If it did
   * neither, something went wrong before the message reached the bean.
   */
  void deliverInBranch(MessageListener listener, Delivery delivery) throws JMSException {
    XaBranch branch = resource.dropEnded();
    if (branch != null) {
      branch.adopt(holdings);
    }
    call(listener, decode(delivery));
    if (holdings.isDelivered(delivery)) {
      holdings.fail(List.of(delivery));
    }
  }

  @Override
  void prepareToEndTransaction() throws JMSException {
    checkOpen();
    throw new TransactionInProgressException(
        "An XA session cannot end its transaction. Commit or roll back through its manager.");
  }

  @Override
  public int getAcknowledgeMode() throws JMSException {
    checkOpen();
    return SESSION_TRANSACTED;
  }

  @Override
  public XAResource getXAResource() {
    return resource;
  }

  @Override
  public Session getSession() throws JMSException {
    checkOpen();
    return this;
  }

  @Override
  public QueueSession getQueueSession() throws JMSException {
    return (QueueSession) getSession();
  }

  @Override
  public TopicSession getTopicSession() throws JMSException {
    return (TopicSession) getSession();
  }
}
