package jmsq.client;

import java.util.concurrent.TimeUnit;

/**
 * Decides how many messages a consumer takes at once, from the time that the application has spent
 * on each. It is for the session's thread.
 */
final class PrefetchSize {
  /** A consumer takes what it gets through in this time, so that others do not wait for longer. */
  private static final long HORIZON_NANOS = TimeUnit.MILLISECONDS.toNanos(25);

  /** One that needs longer than this for a message gains little, and takes none ahead. */
  private static final long SLOW_NANOS = TimeUnit.MILLISECONDS.toNanos(5);

  private static final int PROOF = 4;
  private static final int GROWTH = 3;

  private final int most;
  private int streak; // up to the most

  // Of the latest messages. Both are halved now and then, so that older ones count for less.
  private long count;
  private long spentNanos;

  private boolean timing;
  private long handedOverAt;

  PrefetchSize(int prefetch) {
    most = Math.max(prefetch, 1);
  }

  /** The application gets a message. A retry goes alone, lest it take its neighbours with it. */
  void handingOver(boolean redelivered) {
    if (redelivered) {
      startOver();
    }
    timing = !redelivered;
    handedOverAt = System.nanoTime();
  }

  /** The application is ready for another. */
  void asking() {
    if (!timing) {
      return;
    }
    timing = false;
    long nanos = System.nanoTime() - handedOverAt;
    if (nanos > TimeUnit.MILLISECONDS.toNanos(Holdings.AHEAD_MS)) {
      startOver();
      return;
    }
    streak += streak < Math.max(most, PROOF) ? 1 : 0;
    count++;
    spentNanos += nanos;
    if (spentNanos > 2 * HORIZON_NANOS) {
      spentNanos = spentNanos * (count - count / 2) / count;
      count -= count / 2;
    }
  }

  int limit() {
    if (streak < PROOF || spentNanos > count * SLOW_NANOS) {
      return 1;
    }
    long affordable = HORIZON_NANOS * count / Math.max(spentNanos, 1);
    return (int) Math.min(Math.min(affordable, (long) GROWTH * streak), most);
  }

  private void startOver() {
    streak = 0;
    count = 0;
    spentNanos = 0;
  }
}
