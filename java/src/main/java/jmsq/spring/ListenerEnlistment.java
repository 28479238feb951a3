package jmsq.spring;

import jakarta.jms.ConnectionFactory;
import jakarta.jms.Session;
import java.util.ArrayList;
import java.util.List;
import jmsq.JmsqConnectionFactory;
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
  private volatile boolean running;

  ListenerEnlistment(ListableBeanFactory beans) {
    this.beans = beans;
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
        beans
            .getBeanProvider(PlatformTransactionManager.class)
            .ifAvailable(manager -> TransactionalListener.enlist(container, manager));
      }
    }
  }

  private static boolean usesJmsq(ConnectionFactory factory) {
    if (factory instanceof SingleConnectionFactory cache) {
      return usesJmsq(cache.getTargetConnectionFactory());
    }
    return factory instanceof JmsqConnectionFactory;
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
