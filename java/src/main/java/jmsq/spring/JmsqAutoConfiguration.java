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
import org.springframework.jdbc.datasource.TransactionAwareDataSourceProxy;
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
@ConditionalOnMissingBean(ConnectionFactory.class)
public class JmsqAutoConfiguration {
  @Bean
  ConsumerPool jmsqConsumerPool(DataSource source) throws SQLException {
    return new ConsumerPool(plain(source));
  }

  @Bean
  JmsqConnectionFactory jmsConnectionFactory(
      DataSource source, ConsumerPool consumers, Environment environment) {
    JmsqConnectionFactory factory = new JmsqConnectionFactory(plain(source), consumers.source);
    factory.setCurrentTransaction(new SpringTransactions(plain(source)));
    factory.setAllowedClasses(
        environment.getProperty(
            "jmsq.allowed-classes", System.getProperty("jmsq.allowedClasses", "")));
    return factory;
  }

  @Bean
  @ConditionalOnProperty(name = "jmsq.transactional-listeners", matchIfMissing = true)
  ListenerEnlistment jmsqListenerEnlistment(
      ListableBeanFactory beans, JmsqConnectionFactory factory, DataSource source) {
    return new ListenerEnlistment(beans, factory, new SpringTransactions(plain(source)));
  }

  /** Such a proxy would lend the provider a connection that is in the middle of a transaction. */
  private static DataSource plain(DataSource source) {
    return source instanceof TransactionAwareDataSourceProxy proxy
        ? proxy.getTargetDataSource()
        : source;
  }
}
