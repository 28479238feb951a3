package jmsq.sql;

import jakarta.jms.IllegalStateException;
import jakarta.jms.JMSException;
import java.sql.Connection;
import java.sql.SQLException;

/** A source of JDBC connections, and what lies between it and the server. For any thread. */
public final class Database {
  private static final int PROBES = 3;

  /** Opens a connection as a role, or for a null user, as the configured one. */
  public interface Opener {
    Connection open(String user, String password) throws SQLException;
  }

  private enum Route {
    UNKNOWN,
    /** Each connection has a backend of its own. */
    SESSIONS,
    /** There is a pooler, of a kind that is not yet known. */
    POOLER,
    /** Each transaction may get another backend. */
    SHARED_BACKENDS
  }

  final Opener opener;
  private volatile Route route = Route.UNKNOWN;

  public Database(Opener opener) {
    this.opener = opener;
  }

  /** Wraps one of its connections. An older PgBouncer loses prepared statements. */
  public Link link(Connection jdbc) throws JMSException {
    if (route == Route.UNKNOWN) {
      Link link = new Link(jdbc, false);
      // A pooler makes up the process id that it tells a client at the start.
      int told = link.guard(() -> link.driver().getBackendPID());
      route = told == SessionSql.backendPid(link) ? Route.SESSIONS : Route.POOLER;
    }
    return new Link(jdbc, route == Route.SESSIONS);
  }

  /** Whether it is known that each connection keeps its backend. */
  public boolean keepsSessions() {
    return route == Route.SESSIONS;
  }

  /** Whether it is known that no backend can be kept between transactions. */
  public boolean sharesBackends() {
    return route == Route.SHARED_BACKENDS;
  }

  /** Throws unless a link keeps its backend. The pool lends a second one, to compare it with. */
  void requireSessions(Link link, LinkPool pool) throws JMSException {
    if (route == Route.POOLER) {
      route = pool.call(other -> keepApart(link, other)) ? Route.SESSIONS : Route.SHARED_BACKENDS;
    }
    if (sharesBackends()) {
      throw new IllegalStateException(Errors.POOLER, "JQ005");
    }
  }

  /**
   * A pooler that reuses its last backend gives both the same, and any other gives each several.
   */
  private static boolean keepApart(Link one, Link other) throws JMSException {
    int first = SessionSql.backendPid(one);
    int second = SessionSql.backendPid(other);
    boolean apart = first != second;
    for (int i = 0; i < PROBES && apart; i++) {
      // An odd number of calls a round, so that two backends in rotation do not pass.
      apart =
          SessionSql.backendPid(one) == first
              && SessionSql.backendPid(one) == first
              && SessionSql.backendPid(other) == second;
    }
    return apart;
  }
}
