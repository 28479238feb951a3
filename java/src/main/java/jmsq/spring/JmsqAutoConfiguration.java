package jmsq.spring;

import jakarta.jms.ConnectionFactory;
import java.sql.SQLException;
import javax.sql.DataSource;
import jmsq.JmsqConnectionFactory;
import jmsq.JmsqXAConnectionFactory;
import org.springframework.beans.factory.ListableBeanFactory;
import org.springframework.boot.autoconfigure.AutoConfiguration;
import org.springframework.boot.autoconfigure.condition.ConditionalOnBean;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.boot.autoconfigure.condition.ConditionalOnMissingBean;
import org.springframework.boot.autoconfigure.condition.ConditionalOnProperty;
import org.springframework.boot.autoconfigure.condition.ConditionalOnSingleCandidate;
import org.springframework.boot.context.properties.bind.Binder;
import org.springframework.boot.jms.XAConnectionFactoryWrapper;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Import;
import org.springframework.core.env.Environment;
import org.springframework.jdbc.datasource.ConnectionHolder;
import org.springframework.jms.core.JmsTemplate;

/**
 * Gives a Spring Boot application a ConnectionFactory: on its DataSource, or for its JTA manager.
 * Spring Boot builds JmsTemplate and the containers on that. Its classes are named as they are in
 * versions 2.7 and 3, and in 4.
 */
@AutoConfiguration(
    afterName = {
      "org.springframework.boot.autoconfigure.jdbc.DataSourceAutoConfiguration",
      "org.springframework.boot.jdbc.autoconfigure.DataSourceAutoConfiguration",
      "org.springframework.boot.autoconfigure.transaction.jta.JtaAutoConfiguration",
      "com.atomikos.spring.AtomikosAutoConfiguration",
      "dev.snowdrop.boot.narayana.autoconfigure.NarayanaAutoConfiguration"
    },
    beforeName = {
      "org.springframework.boot.autoconfigure.jms.JmsAutoConfiguration",
      "org.springframework.boot.autoconfigure.jms.activemq.ActiveMQAutoConfiguration",
      "org.springframework.boot.autoconfigure.jms.artemis.ArtemisAutoConfiguration",
      "org.springframework.boot.jms.autoconfigure.JmsAutoConfiguration",
      "org.springframework.boot.activemq.autoconfigure.ActiveMQAutoConfiguration",
      "org.springframework.boot.artemis.autoconfigure.ArtemisAutoConfiguration"
    })
@ConditionalOnProperty(name = "jmsq.enabled", matchIfMissing = true)
@ConditionalOnClass({JmsTemplate.class, ConnectionFactory.class})
@Import({JmsqAutoConfiguration.WithJta.class, JmsqAutoConfiguration.OnDataSource.class})
public class JmsqAutoConfiguration {
  private static final String XA_WRAPPER =
      "org.springframework.boot.jms.XAConnectionFactoryWrapper";

  @Bean
  ListenerEnlistment jmsqListenerEnlistment(ListableBeanFactory beans) {
    return new ListenerEnlistment(beans);
  }

  private static <T extends JmsqConnectionFactory> T configured(T factory, Environment settings) {
    Binder binder = Binder.get(settings);
    binder
        .bind("jmsq.allowed-classes", String[].class)
        .ifBound(patterns -> factory.setAllowedClasses(String.join(";", patterns)));
    binder.bind("jmsq.prefetch", Integer.class).ifBound(factory::setPrefetch);
    binder.bind("jmsq.silence-limit-ms", Integer.class).ifBound(factory::setSilenceLimitMs);
    return factory;
  }

  /** The manager's starter has the wrapper, which enlists sessions and registers for recovery. */
  @ConditionalOnClass(XAConnectionFactoryWrapper.class)
  @ConditionalOnBean(type = XA_WRAPPER)
  @ConditionalOnMissingBean(ConnectionFactory.class)
  static class WithJta {
    @Bean
    ConnectionFactory jmsConnectionFactory(XAConnectionFactoryWrapper wrapper, Environment settings)
        throws Exception {
      String direct = settings.getProperty(ConsumerPool.DIRECT_URL, "");
      String url = direct.isBlank() ? settings.getProperty("spring.datasource.url", "") : direct;
      if (!url.contains(":postgresql:")) {
        throw new IllegalStateException(
            "Under JTA, jmsq makes its own connections. Set jmsq.direct-url to the JDBC URL of its"
                + " PostgreSQL database.");
      }
      JmsqXAConnectionFactory factory = new JmsqXAConnectionFactory(url);
      if (!url.matches(".*[?&]user=.*")) {
        factory.setUser(settings.getProperty("spring.datasource.username"));
      }
      if (factory.getUser() != null || direct.isBlank()) {
        factory.setPassword(settings.getProperty("spring.datasource.password"));
      }
      return wrapper.wrapConnectionFactory(configured(factory, settings));
    }
  }

  /** Sends and transactional listeners are then part of the application's transactions. */
  @ConditionalOnClass(ConnectionHolder.class)
  @ConditionalOnSingleCandidate(DataSource.class)
  @ConditionalOnMissingBean(value = ConnectionFactory.class, type = XA_WRAPPER)
  static class OnDataSource {
    @Bean
    ConsumerPool jmsqConsumerPool(DataSource source, Environment settings) throws SQLException {
      return new ConsumerPool(source, settings);
    }

    @Bean
    JmsqConnectionFactory jmsConnectionFactory(
        DataSource source, ConsumerPool consumers, Environment settings) {
      return configured(new JmsqConnectionFactory(source, consumers.source), settings);
    }
  }
}
