package jmsq.client;

import java.util.concurrent.TimeUnit;

/**
 * Decides when one consumer looks for a message: see {@link Watch}. Until the notifier listens, and
 * while it cannot, the consumer looks at growing intervals. Any thread may call it.
 */
final class Poller {
  private static final long FIRST_POLL_NANOS = TimeUnit.MILLISECONDS.toNanos(2);
  private static final long FIRST_RETRY_NANOS = TimeUnit.MILLISECONDS.toNanos(100);
  private static final long LONGEST_NANOS = TimeUnit.SECONDS.toNanos(1);
  private static final long NEVER = -1;

  private final Notifier notifier;
  private final Source source;
  private final String selector;
  private final Wakeup wakeup;

  private Watch watch; // from the first sleep
  private boolean closed;
  private boolean hasOwnView;
  private long signalsAtLook = NEVER;
  private long signalsWhenEmpty = NEVER;
  private long pollNanos = FIRST_POLL_NANOS;
  private long retryNanos; // 0 unless the last look failed
  private long retryAt;

  Poller(Notifier notifier, Source source, String selector, Wakeup wakeup) {
    this.notifier = notifier;
    this.source = source;
    this.selector = selector;
    this.wakeup = wakeup;
  }

  /** Says whether to look now, and if so expects to hear how that went. */
  synchronized boolean shouldLook(boolean ownView, boolean regardless) {
    hasOwnView = ownView;
    signalsAtLook = watch == null ? NEVER : watch.signals();
    if (retryNanos > 0) {
      return regardless || System.nanoTime() - retryAt >= 0;
    }
    return regardless || watch == null || !watch.isListening() || isSignalled();
  }

  synchronized void looked(boolean found) {
    retryNanos = 0;
    if (!found) {
      signalsWhenEmpty = signalsAtLook;
    }
    if (watch != null && found) {
      watch.signal(); // there may be more
    } else if (watch != null && !hasOwnView) {
      watch.drainedAt(signalsAtLook);
    }
  }

  /** Puts off the next look. Returns whether the one before had succeeded. */
  synchronized boolean failed() {
    boolean first = retryNanos == 0;
    retryNanos = first ? FIRST_RETRY_NANOS : Math.min(2 * retryNanos, LONGEST_NANOS);
    retryAt = System.nanoTime() + retryNanos;
    passOn();
    return first;
  }

  /** Asks to be woken at a signal, and gives the longest time to sleep. */
  synchronized long beginSleep() {
    if (closed) {
      return 0;
    }
    if (retryNanos > 0) {
      return retryAt - System.nanoTime();
    }
    // A subscription that was made anew after a failure has a new name.
    if (watch == null || !watch.queue.equals(source.queue())) {
      unwatch();
      watch = notifier.watch(source.queue(), selector);
      signalsWhenEmpty = NEVER;
    }
    watch.add(wakeup, hasOwnView);
    if (!watch.isListening()) {
      pollNanos = Math.min(2 * pollNanos, LONGEST_NANOS);
      return pollNanos;
    }
    return isSignalled() ? 0 : Long.MAX_VALUE;
  }

  synchronized void endSleep() {
    if (watch != null) {
      watch.remove(wakeup);
    }
  }

  synchronized void passOn() {
    if (watch != null) {
      watch.passOn();
    }
  }

  synchronized void close() {
    closed = true;
    unwatch();
  }

  private boolean isSignalled() {
    return hasOwnView ? signalsWhenEmpty != watch.signals() : !watch.isDrained();
  }

  private void unwatch() {
    if (watch != null) {
      watch.remove(wakeup);
      watch.passOn();
      notifier.unwatch(watch);
      watch = null;
    }
  }
}
