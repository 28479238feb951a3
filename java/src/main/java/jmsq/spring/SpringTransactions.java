package jmsq.spring;

import java.sql.Connection;
import java.sql.SQLException;
import java.util.function.Supplier;
import javax.sql.DataSource;
import org.springframework.jdbc.UncategorizedSQLException;
import org.springframework.jdbc.datasource.ConnectionHolder;
import org.springframework.jdbc.datasource.TransactionAwareDataSourceProxy;
import org.springframework.transaction.support.TransactionSynchronization;
import org.springframework.transaction.support.TransactionSynchronizationManager;

/**
 * Finds the connection that Spring's transaction manager has bound to the calling thread. Any
 * thread may call it.
 */
public final class SpringTransactions implements Supplier<Connection> {
  private final DataSource source;

  /** The source is the one that the transaction manager has. */
  public SpringTransactions(DataSource source) {
    this.source = unproxied(source);
  }

  /** A transaction-aware proxy would lend a connection that is in the middle of a transaction. */
  public static DataSource unproxied(DataSource source) {
    return source instanceof TransactionAwareDataSourceProxy proxy
        ? proxy.getTargetDataSource()
        : source;
  }

  /**
   * Gives null outside a transaction, and in a read-only one, which has nothing to be atomic with.
   */
  @Override
  public Connection get() {
    if (!TransactionSynchronizationManager.isSynchronizationActive()
        || !TransactionSynchronizationManager.isActualTransactionActive()
        || TransactionSynchronizationManager.isCurrentTransactionReadOnly()
        || !(TransactionSynchronizationManager.getResource(source)
            instanceof ConnectionHolder holder)) {
      return null;
    }
    Connection connection = holder.getConnection();
    try {
      if (connection.getAutoCommit()) {
        return null; // the transaction is on another DataSource
      }
    } catch (SQLException e) {
      throw new UncategorizedSQLException("Joining the transaction", null, e);
    }
    TransactionSynchronizationManager.registerSynchronization(new LateWork(connection));
    return connection;
  }

  /**
   * In an afterCommit callback the connection is still bound, but nobody would commit it again, so
   * a send from there would be lost. With no such send, this commit does not reach the server.
   */
  private record LateWork(Connection connection) implements TransactionSynchronization {
    @Override
    public int getOrder() {
      return HIGHEST_PRECEDENCE;
    }

    @Override
    public void afterCompletion(int status) {
      try {
        if (status == STATUS_COMMITTED && !connection.isClosed() && !connection.getAutoCommit()) {
          connection.commit();
        }
      } catch (SQLException e) {
        throw new UncategorizedSQLException("Committing messages sent after the commit", null, e);
      }
    }
  }
}
