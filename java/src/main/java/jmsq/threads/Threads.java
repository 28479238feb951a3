package jmsq.threads;

import java.util.concurrent.ExecutorService;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;

/** Makes and waits for the provider's threads, whose names all start with "jmsq-". */
public final class Threads {
  public static final System.Logger LOG = System.getLogger("jmsq");

  /** How long a thread that has run out of work waits for more. */
  static final long SPARE_MS = 250;

  private static final AtomicInteger SERIAL = new AtomicInteger();

  private Threads() {}

  public static Thread create(String job, boolean daemon, Runnable work) {
    Thread thread = new Thread(work, "jmsq-" + job + "-" + SERIAL.incrementAndGet());
    thread.setDaemon(daemon);
    return thread;
  }

  /** Runs tasks in order, on a thread that is there only while it has some. */
  public static ExecutorService serial(String job) {
    return new ThreadPoolExecutor(
        0,
        1,
        SPARE_MS,
        TimeUnit.MILLISECONDS,
        new LinkedBlockingQueue<>(),
        work -> create(job, false, work));
  }

  /** Gives a thread that has been told to end some time to do so. */
  public static void join(Thread thread) {
    try {
      if (thread != null && thread != Thread.currentThread()) {
        thread.join(TimeUnit.SECONDS.toMillis(5));
      }
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
    }
  }
}
