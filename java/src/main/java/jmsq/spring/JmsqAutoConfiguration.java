package jmsq.spring;

import jakarta.jms.ConnectionFactory;
import java.sql.SQLException;
import javax.sql.DataSource;
import jmsq.JmsqConnectionFactory;
import org.springframework.beans.factory.ListableBeanFactory;
import org.springframework.boot.autoconfigure.AutoConfiguration;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.boot.autoconfigure.condition.ConditionalOnMissingBean;
import org.springframework.boot.autoconfigure.condition.ConditionalOnProperty;
import org.springframework.boot.autoconfigure.condition.ConditionalOnSingleCandidate;
import org.springframework.context.annotation.Bean;
import org.springframework.core.env.Environment;
import org.springframework.jdbc.datasource.ConnectionHolder;
import org.springframework.jms.core.JmsTemplate;

/**
 * Gives a Spring Boot application a ConnectionFactory on its DataSource, whose sends and listeners
 * are part of its transactions. Spring Boot builds JmsTemplate and the containers on that.
 */
@AutoConfiguration(
    afterName = {
      "org.springframework.boot.autoconfigure.jdbc.DataSourceAutoConfiguration",
      "org.springframework.boot.jdbc.autoconfigure.DataSourceAutoConfiguration"
    },
    beforeName = {
      "org.springframework.boot.autoconfigure.jms.JmsAutoConfiguration",
      "org.springframework.boot.jms.autoconfigure.JmsAutoConfiguration"
    })
@ConditionalOnClass({JmsTemplate.class, ConnectionHolder.class})
@ConditionalOnSingleCandidate(DataSource.class)
public class JmsqAutoConfiguration {
  @Bean
  @ConditionalOnMissingBean(ConnectionFactory.class)
  ConsumerPool jmsqConsumerPool(DataSource source) throws SQLException {
    return new ConsumerPool(source);
  }

  @Bean
  @ConditionalOnMissingBean(ConnectionFactory.class)
  JmsqConnectionFactory jmsConnectionFactory(
      DataSource source, ConsumerPool consumers, Environment environment) {
    JmsqConnectionFactory factory = new JmsqConnectionFactory(source, consumers.source);
    String allowed = environment.getProperty("jmsq.allowed-classes");
    if (allowed != null) {
      factory.setAllowedClasses(allowed);
    }
    return factory;
  }

  @Bean
  @ConditionalOnProperty(name = "jmsq.transactional-listeners", matchIfMissing = true)
  ListenerEnlistment jmsqListenerEnlistment(ListableBeanFactory beans) {
    return new ListenerEnlistment(beans);
  }
}
