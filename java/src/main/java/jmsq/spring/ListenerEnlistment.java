package jmsq.spring;

import jakarta.jms.ConnectionFactory;
import jakarta.jms.Session;
import java.util.ArrayList;
import java.util.List;
import org.springframework.beans.factory.ListableBeanFactory;
import org.springframework.context.SmartLifecycle;
import org.springframework.jms.config.JmsListenerEndpointRegistry;
import org.springframework.jms.connection.SingleConnectionFactory;
import org.springframework.jms.listener.AbstractMessageListenerContainer;
import org.springframework.jms.listener.MessageListenerContainer;
import org.springframework.transaction.PlatformTransactionManager;

/**
 * Just before an application's listener containers start, makes those that use jmsq transactional,
 * whichever container factory made them. One that acknowledges by hand is left as it is.
 */
final class ListenerEnlistment implements SmartLifecycle {
  private final ListableBeanFactory beans;
  private final ConnectionFactory factory;
  private final SpringTransactions transactions;
  private volatile boolean running;

  ListenerEnlistment(
      ListableBeanFactory beans, ConnectionFactory factory, SpringTransactions transactions) {
    this.beans = beans;
    this.factory = factory;
    this.transactions = transactions;
  }

  @Override
  public void start() {
    running = true;
    List<MessageListenerContainer> containers =
        new ArrayList<>(beans.getBeansOfType(MessageListenerContainer.class).values());
    for (JmsListenerEndpointRegistry registry :
        beans.getBeansOfType(JmsListenerEndpointRegistry.class).values()) {
      containers.addAll(registry.getListenerContainers());
    }
    for (MessageListenerContainer any : containers) {
      if (any instanceof AbstractMessageListenerContainer container
          && usesJmsq(container.getConnectionFactory())
          && container.getSessionAcknowledgeMode() != Session.CLIENT_ACKNOWLEDGE) {
        TransactionalListener.enlist(
            container, beans.getBean(PlatformTransactionManager.class), transactions);
      }
    }
  }

  private boolean usesJmsq(ConnectionFactory candidate) {
    return candidate == factory
        || candidate instanceof SingleConnectionFactory wrapper
            && usesJmsq(wrapper.getTargetConnectionFactory());
  }

  @Override
  public void stop() {
    running = false;
  }

  @Override
  public boolean isRunning() {
    return running;
  }

  @Override
  public int getPhase() {
    return Integer.MIN_VALUE;
  }
}
