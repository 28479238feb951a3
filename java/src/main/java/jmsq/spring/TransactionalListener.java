package jmsq.spring;

import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageListener;
import jakarta.jms.Session;
import java.util.function.Consumer;
import jmsq.message.Receipt;
import org.springframework.jms.listener.AbstractMessageListenerContainer;
import org.springframework.jms.listener.SessionAwareMessageListener;
import org.springframework.jms.support.JmsUtils;
import org.springframework.transaction.PlatformTransactionManager;
import org.springframework.transaction.support.TransactionTemplate;

/**
 * Has a listener's database transaction also acknowledge its message, and send its reply. That
 * begins only once there is a message, so an idle container has none open.
 */
public final class TransactionalListener implements SessionAwareMessageListener<Message> {
  private final SessionAwareMessageListener<Message> listener;
  private final ListenerBean bean; // null if there is a template
  private final TransactionTemplate template;

  @SuppressWarnings("unchecked") // as the container itself calls it
  private TransactionalListener(Object given, ListenerBean bean, TransactionTemplate template) {
    this.listener =
        given instanceof SessionAwareMessageListener<?> aware
            ? (SessionAwareMessageListener<Message>) aware
            : (message, session) -> ((MessageListener) given).onMessage(message);
    this.bean = bean;
    this.template = template;
  }

  /**
   * Uses the listener's own {@code @Transactional}, and leaves one that has none as it is. Call it
   * before the container starts. Spring Boot does so for those that it knows at start-up.
   */
  public static void enlist(AbstractMessageListenerContainer container) {
    Object given = container.getMessageListener();
    ListenerBean bean = given instanceof TransactionalListener ? null : ListenerBean.of(given);
    if (bean != null) {
      bean.advise();
      wrap(container, new TransactionalListener(given, bean, null));
    }
  }

  /** Gives each call a transaction of that manager's. Call it before the container starts. */
  public static void enlist(
      AbstractMessageListenerContainer container, PlatformTransactionManager manager) {
    Object given = container.getMessageListener();
    if (given != null && !(given instanceof TransactionalListener)) {
      wrap(container, new TransactionalListener(given, null, new TransactionTemplate(manager)));
    }
  }

  private static void wrap(AbstractMessageListenerContainer container, TransactionalListener own) {
    Containers.settleAfterListener(container);
    container.setupMessageListener(own);
  }

  @Override
  public void onMessage(Message message, Session session) throws JMSException {
    Receipt receipt = Receipt.of(message);
    ListenerCall.Body body = () -> listener.onMessage(message, session);
    if (template != null) {
      inOwnTransaction(receipt, body);
    } else if (receipt == null) {
      body.run();
    } else {
      Consumer<Object> replier = bean.replier(message, session);
      new ListenerCall(receipt, bean.type(), replier).run(body);
    }
  }

  private void inOwnTransaction(Receipt receipt, ListenerCall.Body body) throws JMSException {
    ListenerCall call = new ListenerCall(receipt, null, null);
    call.run(
        () ->
            template.executeWithoutResult(
                status -> {
                  try {
                    if (receipt != null) {
                      call.enlist();
                    }
                    body.run();
                  } catch (JMSException e) {
                    throw JmsUtils.convertJmsAccessException(e);
                  }
                }));
  }
}
