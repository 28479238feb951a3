package jmsq.client;

import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;

/**
 * Wakes a session's waiting thread. No call is missed by one that counts them before it looks. A
 * call never blocks, so it may come from inside a monitor.
 */
final class Wakeup {
  private final AtomicLong wakeups = new AtomicLong();
  private final Queue<Thread> sleepers = new ConcurrentLinkedQueue<>();

  long count() {
    return wakeups.get();
  }

  void wake() {
    wakeups.incrementAndGet();
    sleepers.forEach(LockSupport::unpark);
  }

  /** Waits for a wake-up after those counted. It may return early. */
  void await(long counted, long nanos) throws InterruptedException {
    sleepers.add(Thread.currentThread());
    if (wakeups.get() == counted) {
      LockSupport.parkNanos(this, nanos);
    }
    sleepers.remove(Thread.currentThread());
    if (Thread.interrupted()) {
      throw new InterruptedException();
    }
  }
}
