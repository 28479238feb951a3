package jmsq.spring;

import java.sql.Connection;
import java.sql.SQLException;
import javax.sql.DataSource;
import jmsq.client.ThreadTransactions;
import org.postgresql.core.BaseConnection;
import org.postgresql.core.TransactionState;
import org.springframework.jdbc.UncategorizedSQLException;
import org.springframework.jdbc.datasource.ConnectionHolder;
import org.springframework.jdbc.datasource.TransactionAwareDataSourceProxy;
import org.springframework.transaction.support.TransactionSynchronization;
import org.springframework.transaction.support.TransactionSynchronizationManager;

/**
 * Finds the connection that Spring's transaction manager has bound to the calling thread. Any
 * thread may call it.
 */
public final class SpringTransactions implements ThreadTransactions {
  private final DataSource source;

  private SpringTransactions(DataSource source) {
    this.source = source;
  }

  /** The source is the one that the transaction manager has. */
  public static ThreadTransactions on(DataSource source) {
    return new SpringTransactions(unproxied(source));
  }

  /** A transaction-aware proxy would lend a connection that is in the middle of a transaction. */
  public static DataSource unproxied(DataSource source) {
    return source instanceof TransactionAwareDataSourceProxy proxy
        ? proxy.getTargetDataSource()
        : source;
  }

  /** A read-only transaction has nothing to be atomic with. */
  @Override
  public Connection open() {
    if (!TransactionSynchronizationManager.isSynchronizationActive()
        || !TransactionSynchronizationManager.isActualTransactionActive()) {
      return null;
    }
    try {
      Connection connection = writable();
      if (connection == null || connection.getAutoCommit()) {
        return null; // the transaction is on another DataSource
      }
      if (mayBeCommitted(connection)) {
        TransactionSynchronizationManager.registerSynchronization(new LateWork(connection));
      }
      return connection;
    } catch (SQLException e) {
      throw new UncategorizedSQLException("Joining the transaction", null, e);
    }
  }

  /** An event listener runs when the transaction is over, and its connection is still bound. */
  @Override
  public Connection idle() {
    try {
      Connection connection = writable();
      boolean isOver =
          TransactionSynchronizationManager.isActualTransactionActive()
              && !TransactionSynchronizationManager.isSynchronizationActive();
      return connection != null
              && (connection.getAutoCommit() || isOver && mayBeCommitted(connection))
          ? connection
          : null;
    } catch (SQLException e) {
      return null; // it has failed, and another may do
    }
  }

  @Override
  public boolean hasConnection() {
    return TransactionSynchronizationManager.hasResource(source);
  }

  private Connection writable() {
    return TransactionSynchronizationManager.getResource(source) instanceof ConnectionHolder holder
            && holder.getConnectionHandle() != null
            && !TransactionSynchronizationManager.isCurrentTransactionReadOnly()
        ? holder.getConnection()
        : null;
  }

  /**
   * Spring tells when a transaction ends, but not on which DataSource. Where that may be another,
   * the work that this connection has begun is not to be touched.
   */
  private static boolean mayBeCommitted(Connection connection) throws SQLException {
    return TransactionSynchronizationManager.getResourceMap().values().stream()
                .filter(ConnectionHolder.class::isInstance)
                .count()
            == 1
        || connection.unwrap(BaseConnection.class).getTransactionState() == TransactionState.IDLE;
  }

  /**
   * In an afterCommit callback the connection is still bound, but nobody would commit it again, so
   * a send from there would be lost. One that is registered there misses beforeCompletion, and so
   * knows. Spring keeps only one of those that are equal.
   */
  private static final class LateWork implements TransactionSynchronization {
    private final Connection connection;
    private boolean wasInTime;

    LateWork(Connection connection) {
      this.connection = connection;
    }

    @Override
    public int getOrder() {
      return HIGHEST_PRECEDENCE;
    }

    @Override
    public void beforeCompletion() {
      wasInTime = true;
    }

    @Override
    public void afterCompletion(int status) {
      try {
        if (!wasInTime
            && status == STATUS_COMMITTED
            && !connection.isClosed()
            && !connection.getAutoCommit()) {
          connection.commit();
        }
      } catch (SQLException e) {
        throw new UncategorizedSQLException("Committing messages sent after the commit", null, e);
      }
    }

    @Override
    public boolean equals(Object other) {
      return other instanceof LateWork that
          && connection == that.connection
          && wasInTime == that.wasInTime;
    }

    @Override
    public int hashCode() {
      return System.identityHashCode(connection);
    }
  }
}
