package jmsq.client;

import java.lang.System.Logger.Level;
import java.util.concurrent.TimeUnit;
import java.util.function.BooleanSupplier;
import jmsq.threads.DelayedTask;
import jmsq.threads.Threads;

/** Watches one call of close(), and ends its waits if the server or a listener takes too long. */
final class CloseLimit {
  private static final long SERVER_MS = 10_000;
  private static final long LISTENER_MS = 30_000;
  private static final long CHECK_MS = 500;

  /** A call that began with the close counts as stuck at the first check. */
  static final long STUCK_MS = SERVER_MS - CHECK_MS;

  private final BooleanSupplier isStuck;
  private final Runnable stopWaiting;
  private final long start = System.nanoTime();
  private final DelayedTask check = new DelayedTask(this::check);
  private volatile boolean over;
  private volatile boolean hasStopped;

  private CloseLimit(BooleanSupplier isStuck, Runnable stopWaiting) {
    this.isStuck = isStuck;
    this.stopWaiting = stopWaiting;
  }

  /** Runs a close. One that takes too long has stopWaiting called, on another thread. */
  static void run(BooleanSupplier isStuck, Runnable stopWaiting, Runnable close) {
    CloseLimit limit = new CloseLimit(isStuck, stopWaiting);
    limit.check.planIn(SERVER_MS);
    try {
      close.run();
    } finally {
      limit.over = true;
      limit.check.cancel();
    }
  }

  private void check() {
    if (over) {
      return;
    }
    long waitedMs = TimeUnit.NANOSECONDS.toMillis(System.nanoTime() - start);
    if (waitedMs >= LISTENER_MS && !hasStopped || isStuck.getAsBoolean()) {
      hasStopped = true;
      Threads.LOG.log(
          Level.WARNING, "close() has waited {0} ms, and hangs up on the server", waitedMs);
      stopWaiting.run();
    }
    check.planIn(CHECK_MS); // what tidies up afterwards can get stuck in its turn
  }
}
