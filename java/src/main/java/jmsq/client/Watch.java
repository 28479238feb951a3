package jmsq.client;

import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.Set;

/**
 * Whether a queue may have a message for a selector, and who sleeps until it does. Any thread may
 * call it.
 *
 * <p>Signals are counted. A consumer reads the count, looks, and if it finds nothing records that
 * count as drained; nobody need look again until there is a later signal. A signal wakes only one
 * sleeper, so that a hundred idle listeners do not all look for one message. That one <i>passes the
 * signal on</i> unless it drains the queue: when it finds a message, fails, or stops waiting.
 *
 * <p>A consumer with its <i>own view</i> may find what the others cannot, or miss what they can: it
 * holds part of a group, or it looks from inside the application's transaction. Every signal wakes
 * it.
 */
final class Watch {
  final String queue;
  final String selector;
  int users; // guarded by the notifier

  private final Set<Wakeup> sleepers = new LinkedHashSet<>();
  private final Set<Wakeup> alwaysWoken = new HashSet<>();
  private long signals;
  private long drained = -1;
  private boolean listening;

  Watch(String queue, String selector) {
    this.queue = queue;
    this.selector = selector;
  }

  synchronized long signals() {
    return signals;
  }

  /** Whether signals can be relied on. */
  synchronized boolean isListening() {
    return listening;
  }

  synchronized void setListening(boolean now) {
    if (listening != now) {
      listening = now;
      signal();
      if (!now) {
        sleepers.forEach(Wakeup::wake); // they must poll
      }
    }
  }

  synchronized boolean isDrained() {
    return drained == signals;
  }

  synchronized void drainedAt(long count) {
    drained = Math.max(drained, count);
  }

  synchronized void signal() {
    signals++;
    alwaysWoken.forEach(Wakeup::wake);
    passOn();
  }

  synchronized void passOn() {
    if (!isDrained() && !sleepers.isEmpty()) {
      Wakeup first = sleepers.iterator().next();
      sleepers.remove(first);
      first.wake();
    }
  }

  synchronized void add(Wakeup wakeup, boolean hasOwnView) {
    (hasOwnView ? alwaysWoken : sleepers).add(wakeup);
  }

  synchronized void remove(Wakeup wakeup) {
    sleepers.remove(wakeup);
    alwaysWoken.remove(wakeup);
  }
}
