package jmsq.threads;

import java.lang.System.Logger.Level;
import java.util.concurrent.Executor;
import java.util.concurrent.Future;
import java.util.concurrent.ScheduledThreadPoolExecutor;
import java.util.concurrent.SynchronousQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;

/**
 * Work that is to be done after a while. It may block, since each run has a thread to itself. Those
 * threads are daemons, and end when no task is planned. Any thread may call it.
 */
public final class DelayedTask {
  private static final ScheduledThreadPoolExecutor CLOCK = clock();
  private static final Executor WORKERS =
      new ThreadPoolExecutor(
          0,
          Integer.MAX_VALUE,
          Threads.SPARE_MS,
          TimeUnit.MILLISECONDS,
          new SynchronousQueue<>(),
          work -> Threads.create("task", true, work));

  private final Runnable work;
  private Future<?> planned;

  public DelayedTask(Runnable work) {
    this.work = work;
  }

  private static ScheduledThreadPoolExecutor clock() {
    ScheduledThreadPoolExecutor clock =
        new ScheduledThreadPoolExecutor(1, work -> Threads.create("clock", true, work));
    clock.setKeepAliveTime(Threads.SPARE_MS, TimeUnit.MILLISECONDS);
    clock.allowCoreThreadTimeOut(true);
    clock.setRemoveOnCancelPolicy(true);
    return clock;
  }

  /** Plans one run, unless one is planned already. */
  public synchronized void planIn(long ms) {
    if (planned == null) {
      planned = CLOCK.schedule(() -> WORKERS.execute(this::run), ms, TimeUnit.MILLISECONDS);
    }
  }

  /** Drops the planned run. One that is about to start may still do so. */
  public synchronized void cancel() {
    if (planned != null) {
      planned.cancel(false);
      planned = null;
    }
  }

  private void run() {
    cancel();
    try {
      work.run();
    } catch (RuntimeException e) {
      Threads.LOG.log(Level.WARNING, "Background work failed", e);
    }
  }
}
