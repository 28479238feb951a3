package jmsq;

import com.atomikos.datasource.xa.XATransactionalResource;
import com.atomikos.icatch.config.Configuration;
import com.atomikos.icatch.jta.UserTransactionManager;
import jakarta.transaction.SystemException;
import jakarta.transaction.TransactionManager;
import javax.transaction.xa.XAResource;

/** XA under Atomikos. */
class AtomikosTest extends JtaCases {
  @Override
  TransactionManager start(XAResource messages, XAResource rows) throws SystemException {
    System.setProperty("com.atomikos.icatch.log_base_dir", "target/atomikos");
    System.setProperty("com.atomikos.icatch.tm_unique_name", "test");
    System.setProperty("com.atomikos.icatch.default_jta_timeout", Long.toString(LONG_MS));
    register("messages", messages);
    register("rows", rows);
    UserTransactionManager manager = new UserTransactionManager();
    manager.setForceShutdown(true);
    manager.init();
    closing((AutoCloseable) manager::close);
    return manager;
  }

  private static void register(String name, XAResource resource) {
    Configuration.addResource(
        new XATransactionalResource(name) {
          @Override
          protected XAResource refreshXAConnection() {
            return resource;
          }
        });
  }
}
