package jmsq.sql;

import jakarta.jms.JMSException;
import java.lang.System.Logger.Level;
import jmsq.threads.DelayedTask;
import jmsq.threads.Threads;

/**
 * Makes what a backend holds end soon after its client has gone silent, which TCP alone would take
 * hours to notice. The server is told to end an idle session, and the link is kept from being idle.
 */
final class Heartbeat {
  private static final int BEATS_IN_LIMIT = 4;

  private final Link link;
  private final long periodMs;
  private final String limitBefore;
  private final DelayedTask beat = new DelayedTask(this::beat);
  private boolean stopped; // guarded by the link's mutex

  Heartbeat(Link link, int silenceLimitMs) throws JMSException {
    this.link = link;
    periodMs = periodFor(silenceLimitMs);
    limitBefore = SessionSql.setIdleLimit(link, Integer.toString(silenceLimitMs));
    beat.planIn(periodMs);
  }

  static long periodFor(int silenceLimitMs) {
    return silenceLimitMs / BEATS_IN_LIMIT;
  }

  /** Ends it for a connection that is about to be closed. */
  void stop() {
    link.inUse.run(
        () -> {
          stopped = true;
          beat.cancel();
        });
  }

  /** Ends it for one that others will use. */
  void undo() throws JMSException {
    stop();
    SessionSql.setIdleLimit(link, limitBefore);
  }

  private void beat() {
    if (!link.inUse.runIfFree(this::pingIfQuiet)) {
      beat.planIn(periodMs);
    }
  }

  private void pingIfQuiet() {
    if (stopped || link.isBroken()) {
      return;
    }
    try {
      if (link.msSinceChange() >= periodMs) {
        link.ping();
      }
      beat.planIn(periodMs - link.msSinceChange());
    } catch (JMSException e) {
      Threads.LOG.log(Level.DEBUG, "An idle connection has failed", e);
      link.abort();
    }
  }
}
