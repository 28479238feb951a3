package jmsq.client;

import java.util.concurrent.ExecutorService;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.BooleanSupplier;

/** Makes and waits for the provider's threads, whose names all start with "jmsq-". */
final class Threads {
  static final System.Logger LOG = System.getLogger("jmsq");
  private static final AtomicInteger SERIAL = new AtomicInteger();

  private Threads() {}

  static Thread create(String job, boolean daemon, Runnable work) {
    Thread thread = new Thread(work, "jmsq-" + job + "-" + SERIAL.incrementAndGet());
    thread.setDaemon(daemon);
    return thread;
  }

  /** Runs tasks in order, on a thread that is there only while it has some. */
  static ExecutorService serial(String job) {
    return new ThreadPoolExecutor(
        0, 1, 1, TimeUnit.SECONDS, new LinkedBlockingQueue<>(), work -> create(job, false, work));
  }

  /** Waits on a monitor that the caller holds. An interrupt is kept for later. */
  static void await(Object monitor, BooleanSupplier condition) {
    boolean interrupted = false;
    while (!condition.getAsBoolean()) {
      try {
        monitor.wait();
      } catch (InterruptedException e) {
        interrupted = true;
      }
    }
    if (interrupted) {
      Thread.currentThread().interrupt();
    }
  }

  /** Gives a thread that has been told to end some time to do so. */
  static void join(Thread thread) {
    try {
      if (thread != null && thread != Thread.currentThread()) {
        thread.join(TimeUnit.SECONDS.toMillis(5));
      }
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
    }
  }
}
