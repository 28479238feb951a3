package jmsq.sql;

import jakarta.jms.JMSException;
import java.util.Deque;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedDeque;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.ReentrantLock;
import jmsq.threads.DelayedTask;

/**
 * Lends links to any thread.
 *
 * <p>A connection that came from the driver is kept for a while, since opening another costs as
 * much as a hundred sends. One from the application's pool goes straight back there, unless it has
 * a heartbeat. That takes a round trip to start and one to end, so it waits a moment for more work.
 */
public final class LinkPool {
  private static final long TRUSTED_MS = 500;
  private static final long PHYSICAL_KEPT_MS = 5000;
  private static final long POOLED_KEPT_MS = 50;

  private record Idle(Link link, long since) {
    long ageMs() {
      return TimeUnit.NANOSECONDS.toMillis(System.nanoTime() - since);
    }
  }

  public final Database database;
  private final String user;
  private final String password;
  private final int silenceLimitMs;
  private final Map<Link, Loan> loans = new ConcurrentHashMap<>();
  private final Deque<Idle> idle = new ConcurrentLinkedDeque<>(); // the last used comes first
  private final Lock turnToOpen = new ReentrantLock();
  private final AtomicInteger opening = new AtomicInteger();
  private final DelayedTask trim = new DelayedTask(this::trim);
  private volatile boolean pooledElsewhere;
  private volatile boolean closed;

  /** A null user is the database's configured one. */
  public LinkPool(Database database, String user, String password, int silenceLimitMs) {
    this.database = database;
    this.user = user;
    this.password = password;
    this.silenceLimitMs = silenceLimitMs;
  }

  /** How often an idle link should be used, for its backend to stay. */
  public long heartbeatMs() {
    return Heartbeat.periodFor(silenceLimitMs);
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

  /** Gives a link in autocommit, for one transaction. */
  public Link borrow() throws JMSException {
    Link link = reuse();
    if (link != null) {
      return link;
    }
    // Threads that wake together open one at a time, and most find one handed back meanwhile.
    boolean locked = !pooledElsewhere && awaitTurnToOpen();
    opening.incrementAndGet();
    try {
      link = reuse();
      return link != null ? link : open();
    } finally {
      opening.decrementAndGet();
      if (locked) {
        turnToOpen.unlock();
      }
    }
  }

  /** Gives a link whose backend can hold things between transactions. */
  public Link borrowSession() throws JMSException {
    Link link = borrow();
    try {
      database.requireSessions(link, this);
      loans.get(link).startHeartbeat();
      return link;
    } catch (JMSException e) {
      release(link);
      throw e;
    }
  }

  /** Takes back a link whose backend holds nothing, or that is broken. */
  public void release(Link link) {
    Loan loan = loans.get(link);
    if (link.isBroken()) {
      end(link);
      closeIdle(); // they probably failed with it
    } else if (loan.isPhysical() || loan.hasHeartbeat() && opening.get() == 0) {
      idle.addFirst(new Idle(link, System.nanoTime()));
      if (closed) {
        closeIdle();
      } else {
        planTrim();
      }
    } else {
      end(link);
    }
  }

  /** Closes the idle links now, and the others when they come back. */
  public void close() {
    closed = true;
    trim.cancel();
    closeIdle();
  }

  private long keptMs() {
    return pooledElsewhere ? POOLED_KEPT_MS : PHYSICAL_KEPT_MS;
  }

  /** The oldest idle link that may go. The last connection from the driver stays. */
  private Idle surplus() {
    Idle oldest = idle.peekLast();
    return pooledElsewhere || oldest != idle.peekFirst() ? oldest : null;
  }

  private void planTrim() {
    Idle oldest = surplus();
    if (oldest != null) {
      trim.planIn(keptMs() - oldest.ageMs());
    }
  }

  private void trim() {
    for (Idle old = surplus(); old != null && old.ageMs() >= keptMs(); old = surplus()) {
      if (idle.removeLastOccurrence(old)) {
        end(old.link);
      }
    }
    planTrim();
  }

  private void closeIdle() {
    for (Idle entry = idle.pollFirst(); entry != null; entry = idle.pollFirst()) {
      end(entry.link);
    }
  }

  /** A send is never repeated, so a link that may have died while idle is tried first. */
  private Link reuse() {
    Idle entry = idle.pollFirst();
    if (entry == null) {
      return null;
    }
    try {
      if (entry.ageMs() > TRUSTED_MS) {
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
      return turnToOpen.tryLock() || turnToOpen.tryLock(2, TimeUnit.SECONDS);
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      return false;
    }
  }

  private Link open() throws JMSException {
    Loan loan = Loan.take(database, user, password, silenceLimitMs);
    pooledElsewhere = !loan.isPhysical();
    loans.put(loan.link, loan);
    return loan.link;
  }

  private void end(Link link) {
    loans.remove(link).end();
  }
}
