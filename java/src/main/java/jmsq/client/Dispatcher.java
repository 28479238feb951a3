package jmsq.client;

import java.lang.System.Logger.Level;
import java.util.List;
import jmsq.threads.Threads;

/**
 * The thread that calls a session's listeners, in turns. It runs while there is one, and keeps the
 * JVM alive for as long. Any thread may call it.
 */
final class Dispatcher {
  private final JmsqSession session;
  private volatile Thread thread;

  Dispatcher(JmsqSession session) {
    this.session = session;
  }

  /** To be called when a listener has been set or removed. */
  synchronized void listenersChanged() {
    if (thread == null && !session.listeningConsumers().isEmpty()) {
      thread = Threads.create("listener", false, this::run);
      thread.start();
    }
    session.wakeup.wake();
  }

  boolean isCurrentThread() {
    return thread == Thread.currentThread();
  }

  void awaitEnd() {
    Threads.join(thread);
  }

  private synchronized List<JmsqMessageConsumer> consumersOrEnd() {
    List<JmsqMessageConsumer> consumers = session.listeningConsumers();
    if (consumers.isEmpty()) {
      thread = null;
    }
    return consumers;
  }

  private void run() {
    while (true) {
      long wakeups = session.wakeup.count();
      List<JmsqMessageConsumer> consumers = consumersOrEnd();
      if (consumers.isEmpty()) {
        session.holdings.returnAhead(null);
        return;
      }
      boolean delivered = false;
      for (JmsqMessageConsumer consumer : consumers) {
        delivered |= consumer.dispatch(consumers);
      }
      try {
        if (!delivered) {
          session.holdings.returnAhead(null);
          session.sleep(consumers, wakeups, Long.MAX_VALUE);
        }
      } catch (InterruptedException e) {
        Threads.LOG.log(Level.DEBUG, "A listener's thread ends only with its listeners", e);
      }
    }
  }
}
