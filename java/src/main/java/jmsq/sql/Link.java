package jmsq.sql;

import jakarta.jms.JMSException;
import java.lang.System.Logger.Level;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.SQLWarning;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.TimeUnit;
import jmsq.threads.Mutex;
import jmsq.threads.Threads;
import org.postgresql.PGConnection;
import org.postgresql.PGStatement;
import org.postgresql.util.PGobject;

/**
 * One JDBC connection, on which it runs statements and translates their errors.
 *
 * <p>It has one user at a time, beside its {@link Heartbeat}. Any thread may ask how it is, or hang
 * up. It is in autocommit, except between {@link #begin} and the end of that transaction, or if it
 * is the application's own.
 */
public final class Link {
  private static final int PING_TIMEOUT_SECONDS = 10;

  final Connection jdbc;
  final Mutex inUse = new Mutex();
  private final boolean mayPrepare;
  private volatile boolean broken;
  private volatile boolean busy;
  private volatile long changedAt = System.nanoTime(); // when its last call began or ended

  /** Reads the current row of a result. */
  interface RowReader<T> {
    T read(ResultSet row) throws SQLException;
  }

  /** Work on the JDBC connection itself. */
  interface JdbcCall<T> {
    T call() throws SQLException;
  }

  /** Work that needs a link. */
  public interface Call<T> {
    T on(Link link) throws JMSException;
  }

  /** Wraps a connection, and leaves its settings and its closing to the caller. */
  Link(Connection jdbc, boolean mayPrepare) {
    this.jdbc = jdbc;
    this.mayPrepare = mayPrepare;
  }

  /** Whether its current call has taken longer than that. */
  public boolean isStuckFor(long ms) {
    return busy && msSinceChange() > ms;
  }

  long msSinceChange() {
    return TimeUnit.NANOSECONDS.toMillis(System.nanoTime() - changedAt);
  }

  /** Whether it has failed, and with it all that its backend held. */
  public boolean isBroken() {
    return broken;
  }

  /** Throws unless the server answers. */
  public void ping() throws JMSException {
    guard(
        () -> {
          if (!jdbc.isValid(PING_TIMEOUT_SECONDS)) {
            throw new SQLException("The connection to PostgreSQL was lost.", "08006");
          }
          return null;
        });
  }

  /** Throws if the application's connection would commit a receive before it has seen the row. */
  public void requireTransaction() throws JMSException {
    if (guard(jdbc::getAutoCommit)) {
      throw new jakarta.jms.IllegalStateException(
          "A joined receive needs a transaction. Call setAutoCommit(false) on the JDBC connection.");
    }
  }

  /** Runs a call in autocommit, on a connection of the application's that has no transaction. */
  public <T> T inAutoCommit(Call<T> call) throws JMSException {
    if (guard(jdbc::getAutoCommit)) {
      return call.on(this);
    }
    setAutoCommit(true);
    try {
      return call.on(this);
    } finally {
      if (!broken) {
        setAutoCommit(false);
      }
    }
  }

  /** Starts a transaction, at no cost until its first statement. */
  public void begin() throws JMSException {
    setAutoCommit(false);
  }

  private void setAutoCommit(boolean on) throws JMSException {
    guard(
        () -> {
          jdbc.setAutoCommit(on);
          return null;
        });
  }

  /** Rolls back what is open, and returns to autocommit. Where that fails, hanging up does it. */
  public void endTransaction() {
    try {
      guard(
          () -> {
            jdbc.rollback();
            jdbc.setAutoCommit(true);
            return null;
          });
    } catch (JMSException e) {
      abort();
    }
  }

  /** Hangs up, which makes the server end the transaction and give back what is held. */
  public void abort() {
    broken = true;
    try {
      jdbc.abort(Runnable::run);
    } catch (SQLException e) {
      Threads.LOG.log(Level.DEBUG, "Could not abort a connection", e);
    }
  }

  PGConnection driver() throws SQLException {
    return jdbc.unwrap(PGConnection.class);
  }

  void execute(String sql, Object... parameters) throws JMSException {
    guard(
        () -> {
          try (PreparedStatement statement = jdbc.prepareStatement(sql)) {
            run(statement, parameters);
            return null;
          }
        });
  }

  <T> List<T> query(String sql, RowReader<T> reader, Object... parameters) throws JMSException {
    return guard(
        () -> {
          try (PreparedStatement statement = jdbc.prepareStatement(sql)) {
            run(statement, parameters);
            List<T> rows = new ArrayList<>();
            try (ResultSet result = statement.getResultSet()) {
              while (result.next()) {
                rows.add(reader.read(result));
              }
            }
            return rows;
          }
        });
  }

  /** The first column of the first row, or null if there is no row. */
  String queryText(String sql, Object... parameters) throws JMSException {
    List<String> rows = query(sql, row -> row.getString(1), parameters);
    return rows.isEmpty() ? null : rows.get(0);
  }

  <T> T guard(JdbcCall<T> call) throws JMSException {
    return inUse.get(
        () -> {
          changedAt = System.nanoTime();
          busy = true;
          try {
            return call.call();
          } catch (OutOfMemoryError e) {
            throw outOfMemory(e);
          } catch (SQLException e) {
            if (e.getCause() instanceof OutOfMemoryError cause) {
              throw outOfMemory(cause);
            }
            JMSException error = Errors.translate(e);
            // A read-only server is a standby: the next connection may reach the primary.
            broken |= Errors.isConnectionLoss(error) || "25006".equals(e.getSQLState());
            throw error;
          } finally {
            busy = false;
            changedAt = System.nanoTime();
          }
        });
  }

  /** The server may have handed over messages whose receipts were lost with the result. */
  private JMSException outOfMemory(OutOfMemoryError cause) {
    abort();
    return Errors.hungUpForHeap(cause);
  }

  private void run(PreparedStatement statement, Object[] parameters) throws SQLException {
    if (!mayPrepare) {
      statement.unwrap(PGStatement.class).setPrepareThreshold(0);
    }
    for (int i = 0; i < parameters.length; i++) {
      statement.setObject(i + 1, typed(parameters[i]));
    }
    statement.execute();
    for (SQLWarning warning = statement.getWarnings();
        warning != null;
        warning = warning.getNextWarning()) {
      Threads.LOG.log(Level.WARNING, Errors.describe(warning));
    }
  }

  /**
   * Makes text of a string or a null, so a parameter of any other type must never be null.
   *
   * <p>The driver gives no type to a null, nor under stringtype=unspecified to a string. A
   * statement that has such a parameter costs a second round trip each time, unless its rows have a
   * fixed size. And whenever a parameter's type changes, the driver prepares the statement anew.
   */
  private static Object typed(Object parameter) throws SQLException {
    if (parameter != null && !(parameter instanceof String)) {
      return parameter;
    }
    PGobject text = new PGobject();
    text.setType("text");
    text.setValue((String) parameter);
    return text;
  }
}
