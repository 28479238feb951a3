package jmsq.spring;

import jakarta.jms.Connection;
import jakarta.jms.ConnectionFactory;
import jakarta.jms.JMSException;
import jakarta.jms.Session;
import jmsq.JmsqConnectionFactory;
import org.springframework.beans.DirectFieldAccessor;
import org.springframework.jms.connection.SingleConnectionFactory;
import org.springframework.jms.listener.AbstractMessageListenerContainer;
import org.springframework.jms.listener.AbstractPollingMessageListenerContainer;

/** What the provider needs to know of Spring's listener containers. */
final class Containers {
  private Containers() {}

  /** A container that polls has its message acknowledged before the listener runs, unless told. */
  static void settleAfterListener(AbstractMessageListenerContainer container) {
    if (container instanceof AbstractPollingMessageListenerContainer
        && !container.isSessionTransacted()
        && container.getSessionAcknowledgeMode() != Session.CLIENT_ACKNOWLEDGE
        && mayBeJmsq(container.getConnectionFactory())) {
      container.setSessionTransacted(true);
    }
  }

  static boolean hasTransactionManager(AbstractMessageListenerContainer container) {
    return container instanceof AbstractPollingMessageListenerContainer
        && new DirectFieldAccessor(container).getPropertyValue("transactionManager") != null;
  }

  /** Only a connection can say what is behind a wrapper. In doubt, it gives the safe answer. */
  private static boolean mayBeJmsq(ConnectionFactory factory) {
    if (factory instanceof JmsqConnectionFactory) {
      return true;
    }
    if (factory instanceof SingleConnectionFactory cache
        && cache.getTargetConnectionFactory() != null) {
      return mayBeJmsq(cache.getTargetConnectionFactory());
    }
    try (Connection connection = factory.createConnection()) {
      return "jmsq".equals(connection.getMetaData().getJMSProviderName());
    } catch (JMSException e) {
      return true;
    }
  }
}
