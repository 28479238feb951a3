package jmsq.client;

import java.lang.System.Logger.Level;
import java.util.concurrent.ExecutorService;

/** Runs a session's asynchronous sends and their callbacks, in order. Any thread may call it. */
final class AsyncSends {
  /** Past this many, a sender waits rather than fill the heap. */
  private static final int MAX_INCOMPLETE = 1000;

  private ExecutorService executor;
  private int incomplete;
  private volatile Thread running;

  synchronized void submit(Runnable send) {
    Threads.await(this, () -> incomplete < MAX_INCOMPLETE || isCurrentThread());
    if (executor == null) {
      executor = Threads.serial("sender");
    }
    incomplete++;
    executor.execute(() -> run(send));
  }

  /** Whether the caller is one of the session's CompletionListeners. */
  boolean isCurrentThread() {
    return running == Thread.currentThread();
  }

  synchronized void awaitAll() {
    Threads.await(this, () -> incomplete == 0 || isCurrentThread());
  }

  void close() {
    synchronized (this) {
      awaitAll();
      if (executor != null) {
        executor.shutdown();
        executor = null;
      }
    }
    Threads.join(running);
  }

  private void run(Runnable send) {
    running = Thread.currentThread();
    try {
      send.run();
    } catch (RuntimeException e) {
      Threads.LOG.log(Level.WARNING, "A CompletionListener threw", e);
    } finally {
      synchronized (this) {
        incomplete--;
        notifyAll();
      }
    }
  }
}
