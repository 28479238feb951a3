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
import jmsq.sql.Errors;
import jmsq.sql.Link;
import jmsq.sql.LinkPool;
import jmsq.sql.SessionSql;
import jmsq.threads.Threads;

/**
 * Listens for all the consumers of a login, on one backend and one thread, and signals their
 * watches. Since it always has a connection open, it is also what notices a server's failure. It
 * starts when it is first needed, and reconnects until it is closed. Any thread may call it.
 */
final class Notifier {
  /** The driver's wait cannot be woken, so this is how soon new work, or the end, is seen. */
  private static final int TICK_MS = 100;

  private static final long RECONNECT_MS = 500;

  /** Is told how the server is, on the notifier's thread, which it must not hold up. */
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

  /** Behind a pooler that keeps no sessions it ends, and the consumers that work there poll. */
  private void run() {
    while (!closed && !pool.database.sharesBackends()) {
      try {
        serve();
      } catch (JMSException e) {
        lost(e);
      } catch (RuntimeException | OutOfMemoryError e) { // another thread may have filled the heap
        lost(Errors.causedBy(new JMSException("Could not listen for messages: " + e), e));
      }
    }
  }

  private void lost(JMSException error) {
    allWatches().forEach(watch -> watch.setListening(false));
    if (!closed && !pool.database.sharesBackends()) {
      observer.serverLost(error);
      pause();
    }
  }

  private void serve() throws JMSException {
    Link link = pool.borrowSession();
    boolean tidy = false;
    try {
      Set<String> listened = new HashSet<>();
      listenUntilClosed(link, listened);
      SessionSql.stopListening(link, listened);
      tidy = true;
    } finally {
      Thread.interrupted(); // the pool may not take a connection from an interrupted thread
      if (!tidy) {
        link.abort();
      }
      pool.release(link);
    }
  }

  private void listenUntilClosed(Link link, Set<String> listened) throws JMSException {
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
      if (System.nanoTime() - lastHeartbeat > TimeUnit.MILLISECONDS.toNanos(pool.heartbeatMs())) {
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
