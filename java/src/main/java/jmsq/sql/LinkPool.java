package jmsq.sql;

import jakarta.jms.JMSException;
import java.lang.System.Logger.Level;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.Deque;
import java.util.concurrent.ConcurrentLinkedDeque;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.ReentrantLock;
import org.postgresql.jdbc.PgConnection;

/**
 * Lends links to any thread.
 *
 * <p>A connection that came from the application's pool goes straight back there. One that came
 * from the driver is kept for a while, since opening another costs as much as a hundred sends.
 */
public final class LinkPool {
  private static final System.Logger LOG = System.getLogger("jmsq");
  private static final long TRUSTED_NANOS = TimeUnit.MILLISECONDS.toNanos(500);
  private static final long KEPT_NANOS = TimeUnit.SECONDS.toNanos(5);

  /** Where connections come from. */
  public interface Opener {
    Connection open() throws SQLException;
  }

  private record Idle(Link link, long since) {
    boolean isOlderThan(long nanos) {
      return System.nanoTime() - since > nanos;
    }
  }

  private final Opener opener;
  private final Deque<Idle> idle = new ConcurrentLinkedDeque<>(); // the last used comes first
  private final Lock opening = new ReentrantLock();
  private volatile boolean pooledElsewhere;
  private volatile boolean lentInTransactionMode;
  private volatile boolean closed;

  public LinkPool(Opener opener) {
    this.opener = opener;
  }

  /** Runs a call on a link that is borrowed for it alone. */
  public <T> T call(Link.Call<T> call) throws JMSException {
    Link link = borrow();
    try {
      return call.on(link);
    } finally {
      release(link);
    }
  }

  /** Gives a link in autocommit. */
  public Link borrow() throws JMSException {
    Link link = reuse();
    if (link != null) {
      return link;
    }
    // Threads that wake together open one at a time, and most find one handed back meanwhile.
    boolean locked = !pooledElsewhere && awaitTurnToOpen();
    try {
      link = reuse();
      return link != null ? link : open();
    } finally {
      if (locked) {
        opening.unlock();
      }
    }
  }

  /** Takes back a link whose backend holds nothing. */
  public void release(Link link) {
    if (link.isBroken()) {
      link.abort();
      close(link);
      closeIdle(); // they probably failed with it
    } else if (link.jdbc instanceof PgConnection) {
      idle.addFirst(new Idle(link, System.nanoTime()));
      trim();
    } else {
      close(link);
    }
  }

  /** Takes back a link whose backend may have locks, channels or temporary destinations. */
  public void discard(Link link) {
    try {
      if (!link.isBroken()) {
        SessionSql.discardAll(link);
      }
    } catch (JMSException e) {
      link.abort();
    }
    release(link);
  }

  /** Closes the links that have long been idle, all but the last used. */
  public void trim() {
    if (closed) {
      closeIdle();
    }
    Idle oldest = idle.peekLast();
    while (oldest != null && oldest != idle.peekFirst() && oldest.isOlderThan(KEPT_NANOS)) {
      if (idle.removeLastOccurrence(oldest)) {
        close(oldest.link);
      }
      oldest = idle.peekLast();
    }
  }

  /** Closes the idle links now, and the others when they come back. */
  public void close() {
    closed = true;
    closeIdle();
  }

  private void closeIdle() {
    for (Idle entry = idle.pollFirst(); entry != null; entry = idle.pollFirst()) {
      close(entry.link);
    }
  }

  /** A send is never repeated, so a link that may have died while idle is tried first. */
  private Link reuse() {
    Idle entry = idle.pollFirst();
    if (entry == null) {
      return null;
    }
    try {
      if (entry.isOlderThan(TRUSTED_NANOS)) {
        entry.link.ping();
      }
      return entry.link;
    } catch (JMSException e) {
      release(entry.link);
      return null;
    }
  }

  private boolean awaitTurnToOpen() {
    try {
      return opening.tryLock() || opening.tryLock(2, TimeUnit.SECONDS);
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      return false;
    }
  }

  private Link open() throws JMSException {
    Link link = null;
    try {
      link = new Link(opener.open());
      pooledElsewhere = !(link.jdbc instanceof PgConnection);
      if (!link.jdbc.getAutoCommit()) {
        lentInTransactionMode = true;
        link.jdbc.setAutoCommit(true);
      }
      return link;
    } catch (SQLException e) {
      if (link != null) {
        close(link);
      }
      throw Errors.translate(e);
    }
  }

  private void close(Link link) {
    try (Connection jdbc = link.jdbc) {
      if (lentInTransactionMode && !link.isBroken()) {
        jdbc.setAutoCommit(false);
      }
    } catch (SQLException e) {
      LOG.log(Level.DEBUG, "Could not close a connection", e);
    }
  }
}
