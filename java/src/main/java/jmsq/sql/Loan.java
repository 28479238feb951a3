package jmsq.sql;

import jakarta.jms.JMSException;
import java.lang.System.Logger.Level;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.Objects;
import jmsq.threads.Threads;
import org.postgresql.jdbc.PgConnection;

/** A connection from a database's source, which is set up as a link and goes back as it came. */
final class Loan {
  final Link link;
  private final int silenceLimitMs;
  private final boolean wasInAutoCommit;
  private final int timeoutBefore;
  private Heartbeat heartbeat;

  private Loan(Database database, Connection jdbc, int silenceLimitMs)
      throws SQLException, JMSException {
    this.silenceLimitMs = silenceLimitMs;
    wasInAutoCommit = jdbc.getAutoCommit();
    timeoutBefore = jdbc.getNetworkTimeout();
    if (timeoutBefore == 0) {
      jdbc.setNetworkTimeout(Runnable::run, silenceLimitMs);
    }
    if (!wasInAutoCommit) {
      jdbc.setAutoCommit(true);
    }
    link = database.link(jdbc);
  }

  static Loan take(Database database, String user, String password, int silenceLimitMs)
      throws JMSException {
    Connection jdbc = null;
    try {
      jdbc = database.opener.open(user, password);
      return new Loan(database, jdbc, silenceLimitMs);
    } catch (SQLException | RuntimeException e) {
      close(jdbc);
      throw Errors.notConnected(e);
    } catch (JMSException e) {
      close(jdbc);
      throw Errors.notConnected(Objects.requireNonNullElse(e.getLinkedException(), e));
    }
  }

  /** Whether closing it would end its backend, and not hand it to a pool. */
  boolean isPhysical() {
    return link.jdbc instanceof PgConnection;
  }

  boolean hasHeartbeat() {
    return heartbeat != null;
  }

  void startHeartbeat() throws JMSException {
    if (heartbeat == null) {
      heartbeat = new Heartbeat(link, silenceLimitMs);
    }
  }

  void end() {
    if (!link.isBroken() && !isPhysical()) {
      restore();
    }
    if (link.isBroken()) {
      link.abort();
    }
    if (heartbeat != null) {
      heartbeat.stop();
    }
    close(link.jdbc);
  }

  private void restore() {
    try {
      if (heartbeat != null) {
        heartbeat.undo();
      }
      if (timeoutBefore == 0) {
        link.jdbc.setNetworkTimeout(Runnable::run, 0);
      }
      if (!wasInAutoCommit) {
        link.jdbc.setAutoCommit(false);
      }
    } catch (SQLException | JMSException e) {
      link.abort();
    }
  }

  private static void close(Connection jdbc) {
    try {
      if (jdbc != null) {
        jdbc.close();
      }
    } catch (SQLException | RuntimeException e) {
      Threads.LOG.log(Level.DEBUG, "Could not close a connection", e);
    }
  }
}
