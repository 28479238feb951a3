package jmsq.spring;

import jakarta.jms.Connection;
import jakarta.jms.JMSException;
import java.lang.System.Logger.Level;
import java.util.ArrayList;
import java.util.List;
import jmsq.JmsqConnectionFactory;
import jmsq.client.JmsqConnection;
import jmsq.sql.Errors;
import jmsq.threads.Threads;
import org.springframework.beans.factory.ListableBeanFactory;
import org.springframework.context.SmartLifecycle;
import org.springframework.jms.config.JmsListenerEndpointRegistry;
import org.springframework.jms.listener.AbstractMessageListenerContainer;
import org.springframework.jms.listener.MessageListenerContainer;
import org.springframework.jms.support.JmsUtils;

/**
 * Just before an application's listener containers start, enlists the listeners that ask for a
 * transaction, whichever container factory made them. It stops an application whose listeners could
 * never work, since a container would only log that and try again.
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
      if (any instanceof AbstractMessageListenerContainer container) {
        TransactionalListener.enlist(container);
        if (Containers.hasTransactionManager(container)) {
          Containers.settleAfterListener(container);
        }
      }
    }
    if (!containers.isEmpty()) {
      beans.getBeansOfType(JmsqConnectionFactory.class).values().forEach(this::checkForPooler);
    }
  }

  /** A server that is down just now is left to the containers' own retries. */
  private void checkForPooler(JmsqConnectionFactory factory) {
    try (Connection connection = factory.createConnection()) {
      ((JmsqConnection) connection).checkCanConsume();
    } catch (JMSException e) {
      if (Errors.isPoolerRefusal(e)) {
        throw JmsUtils.convertJmsAccessException(e);
      }
      Threads.LOG.log(Level.DEBUG, "Could not check the connections for consumers", e);
    }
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
