package example.field;

import jakarta.jms.ConnectionFactory;
import javax.sql.DataSource;
import org.messaginghub.pooled.jms.JmsPoolConnectionFactory;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.context.annotation.Import;
import org.springframework.jdbc.support.JdbcTransactionManager;
import org.springframework.jms.config.DefaultJmsListenerContainerFactory;
import org.springframework.jms.config.SimpleJmsListenerContainerFactory;
import org.springframework.jms.connection.JmsTransactionManager;
import org.springframework.jms.connection.SingleConnectionFactory;
import org.springframework.retry.annotation.EnableRetry;

/**
 * An application that names no provider. It has two transaction managers, and neither is primary.
 */
@Configuration
@EnableAutoConfiguration
@EnableRetry
@Import({Listeners.class, Services.class})
class FieldApplication {
  @Bean
  JdbcTransactionManager database(DataSource source) {
    return new JdbcTransactionManager(source);
  }

  @Bean
  JmsTransactionManager broker(ConnectionFactory factory) {
    return new JmsTransactionManager(factory);
  }

  @Bean
  SimpleJmsListenerContainerFactory simple(ConnectionFactory factory) {
    SimpleJmsListenerContainerFactory containers = new SimpleJmsListenerContainerFactory();
    containers.setConnectionFactory(factory);
    return containers;
  }

  /** The factory is behind a pool, and the sessions are left to acknowledge automatically. */
  @Bean
  DefaultJmsListenerContainerFactory wrapped(Pool pool) {
    DefaultJmsListenerContainerFactory containers = new DefaultJmsListenerContainerFactory();
    containers.setConnectionFactory(pool.factory);
    return containers;
  }

  @Bean
  Pool pool(ConnectionFactory factory) {
    Pool pool = new Pool(new JmsPoolConnectionFactory());
    pool.factory.setConnectionFactory(
        factory instanceof SingleConnectionFactory cache
            ? cache.getTargetConnectionFactory()
            : factory);
    return pool;
  }

  @Bean
  DefaultJmsListenerContainerFactory managed(
      ConnectionFactory factory, JdbcTransactionManager database) {
    DefaultJmsListenerContainerFactory containers = new DefaultJmsListenerContainerFactory();
    containers.setConnectionFactory(factory);
    containers.setTransactionManager(database);
    containers.setSessionTransacted(true);
    containers.setAutoStartup(false);
    return containers;
  }

  /** Keeps the pool from being taken for the application's ConnectionFactory. */
  record Pool(JmsPoolConnectionFactory factory) implements AutoCloseable {
    @Override
    public void close() {
      factory.stop();
    }
  }
}
