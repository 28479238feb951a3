package example;

import io.quarkus.runtime.Startup;
import jakarta.enterprise.inject.Disposes;
import jakarta.enterprise.inject.Produces;
import jakarta.inject.Singleton;
import jakarta.transaction.TransactionManager;
import jmsq.JmsqXAConnectionFactory;
import org.eclipse.microprofile.config.inject.ConfigProperty;
import org.jboss.narayana.jta.jms.JmsXAResourceRecoveryHelper;
import org.jboss.tm.XAResourceRecoveryRegistry;
import org.messaginghub.pooled.jms.JmsPoolXAConnectionFactory;

/** Makes a ConnectionFactory whose sessions join Quarkus's transactions. */
public class Messaging {
  @Produces
  @Singleton
  @Startup
  JmsPoolXAConnectionFactory factory(
      @ConfigProperty(name = "jmsq.url") String url,
      TransactionManager manager,
      XAResourceRecoveryRegistry recovery) {
    var jmsq = new JmsqXAConnectionFactory(url);
    recovery.addXAResourceRecovery(new JmsXAResourceRecoveryHelper(jmsq)::getXAResources);
    var pool = new JmsPoolXAConnectionFactory();
    pool.setConnectionFactory(jmsq);
    pool.setTransactionManager(manager);
    return pool;
  }

  void close(@Disposes JmsPoolXAConnectionFactory pool) {
    pool.stop();
  }
}
