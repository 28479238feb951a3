package jmsq.spring;

import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageListener;
import jakarta.jms.Session;
import jmsq.message.JmsqMessage;
import org.springframework.jms.listener.AbstractMessageListenerContainer;
import org.springframework.jms.listener.SessionAwareMessageListener;
import org.springframework.jms.support.JmsUtils;
import org.springframework.transaction.PlatformTransactionManager;
import org.springframework.transaction.UnexpectedRollbackException;
import org.springframework.transaction.support.TransactionTemplate;

/**
 * Runs a container's listener in a database transaction, and acknowledges the message in that same
 * transaction. It begins only once there is a message, so an idle container has none open.
 */
public final class TransactionalListener implements SessionAwareMessageListener<Message> {
  private final SessionAwareMessageListener<Message> listener;
  private final TransactionTemplate template;

  private TransactionalListener(
      SessionAwareMessageListener<Message> listener, PlatformTransactionManager manager) {
    this.listener = listener;
    this.template = new TransactionTemplate(manager);
  }

  /** Wraps the listener of a container that has not started, and makes its sessions transacted. */
  @SuppressWarnings("unchecked") // as the container itself calls it
  public static void enlist(
      AbstractMessageListenerContainer container, PlatformTransactionManager manager) {
    Object given = container.getMessageListener();
    if (given == null || given instanceof TransactionalListener) {
      return;
    }
    SessionAwareMessageListener<Message> listener =
        given instanceof SessionAwareMessageListener<?> aware
            ? (SessionAwareMessageListener<Message>) aware
            : (message, session) -> ((MessageListener) given).onMessage(message);
    container.setSessionTransacted(true);
    container.setupMessageListener(new TransactionalListener(listener, manager));
  }

  @Override
  public void onMessage(Message message, Session session) throws JMSException {
    template.executeWithoutResult(
        status -> {
          try {
            listener.onMessage(message, session);
            // Last, so that it fails if the listener has swallowed an error that aborted the
            // transaction.
            if (message instanceof JmsqMessage own) {
              own.receipt().acknowledgeInTransaction();
            }
          } catch (JMSException e) {
            throw JmsUtils.convertJmsAccessException(e);
          }
          if (status.isRollbackOnly()) {
            throw new UnexpectedRollbackException(
                "The listener's transaction was marked rollback-only.");
          }
        });
  }
}
