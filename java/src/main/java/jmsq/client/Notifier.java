package jmsq.client;

import jakarta.jms.JMSException;
import java.lang.System.Logger.Level;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import jmsq.sql.Link;
import jmsq.sql.LinkPool;
import jmsq.sql.SessionSql;

/**
 * Listens for all the consumers of a login, on one backend and one thread, and signals their
 * watches. Since it always has a connection open, it is also what notices a server's failure. It
 * starts when it is first needed, and reconnects until it is closed. Any thread may call it.
 */
final class Notifier {
  /** The driver's wait cannot be woken, so this is how soon new work, or the end, is seen. */
  private static final int TICK_MS = 100;

  private static final long HEARTBEAT_NANOS = TimeUnit.SECONDS.toNanos(15);
  private static final long RECONNECT_MS = 500;

  /** Is told, on the notifier's thread, how the server is. */
  interface Observer {
    void serverAnswers();

    void serverLost(JMSException error);
  }

  private final LinkPool pool;
  private final Observer observer;
  private final Map<String, List<Watch>> watches = new HashMap<>(); // by queue
  private final Set<String> pending = new HashSet<>(); // the queues that have a new watch
  private Thread thread;
  private volatile boolean closed;

  Notifier(LinkPool pool, Observer observer) {
    this.pool = pool;
    this.observer = observer;
  }

  synchronized void start() {
    if (thread == null && !closed) {
      thread = Threads.create("notifier", true, this::run);
      thread.start();
    }
  }

  synchronized Watch watch(String queue, String selector) {
    start();
    List<Watch> ofQueue = watches.computeIfAbsent(queue, name -> new ArrayList<>());
    Watch watch =
        ofQueue.stream()
            .filter(other -> Objects.equals(other.selector, selector))
            .findAny()
            .orElseGet(() -> new Watch(queue, selector));
    if (watch.users++ == 0) {
      ofQueue.add(watch);
      pending.add(queue);
    }
    return watch;
  }

  synchronized void unwatch(Watch watch) {
    if (--watch.users == 0) {
      watches.get(watch.queue).remove(watch);
      watches.remove(watch.queue, List.of());
    }
  }

  void close() {
    Thread running;
    synchronized (this) {
      closed = true;
      running = thread;
    }
    if (running != null) {
      running.interrupt();
      Threads.join(running);
    }
  }

  private void run() {
    while (!closed) {
      try {
        Link link = pool.borrow();
        try {
          serve(link);
        } finally {
          Thread.interrupted(); // the pool may not take a connection from an interrupted thread
          pool.discard(link);
        }
      } catch (JMSException e) {
        allWatches().forEach(watch -> watch.setListening(false));
        if (!closed) {
          observer.serverLost(e);
          pause();
        }
      }
    }
  }

  private void serve(Link link) throws JMSException {
    Set<String> listened = new HashSet<>();
    long lastHeartbeat = System.nanoTime();
    renewAll();
    observer.serverAnswers();
    while (!closed) {
      for (String queue : takePending()) {
        listen(link, queue, listened);
      }
      for (String queue : SessionSql.awaitNotifications(link, TICK_MS)) {
        watchesOf(queue).forEach(Watch::signal);
      }
      if (System.nanoTime() - lastHeartbeat > HEARTBEAT_NANOS) {
        heartbeat(link, listened);
        lastHeartbeat = System.nanoTime();
      }
    }
  }

  private void listen(Link link, String queue, Set<String> listened) throws JMSException {
    try {
      if (!listened.contains(queue)) {
        SessionSql.listen(link, queue);
        listened.add(queue);
      }
      watchesOf(queue).forEach(watch -> watch.setListening(true));
    } catch (JMSException e) {
      if (link.isBroken()) {
        throw e;
      }
      // Its consumers go on polling, and so meet the error themselves.
      Threads.LOG.log(Level.DEBUG, "Cannot listen to " + queue, e);
    }
  }

  /** Also has each queue looked at, which bounds the harm of a server that fails to notify. */
  private void heartbeat(Link link, Set<String> listened) throws JMSException {
    link.ping();
    observer.serverAnswers();
    Set<String> unused = new HashSet<>(listened);
    unused.removeAll(renewAll());
    if (!unused.isEmpty()) {
      SessionSql.unlisten(link, unused);
      listened.removeAll(unused);
    }
    allWatches().forEach(Watch::signal);
  }

  private void pause() {
    try {
      Thread.sleep(RECONNECT_MS);
    } catch (InterruptedException e) {
      Threads.LOG.log(Level.TRACE, "The notifier was interrupted", e);
    }
  }

  private synchronized Set<String> renewAll() {
    pending.addAll(watches.keySet());
    return Set.copyOf(watches.keySet());
  }

  private synchronized List<String> takePending() {
    List<String> queues = List.copyOf(pending);
    pending.clear();
    return queues;
  }

  private synchronized List<Watch> watchesOf(String queue) {
    return List.copyOf(watches.getOrDefault(queue, List.of()));
  }

  private synchronized List<Watch> allWatches() {
    return watches.values().stream().flatMap(List::stream).toList();
  }
}
