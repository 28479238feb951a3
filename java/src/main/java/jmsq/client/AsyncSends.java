package jmsq.client;

import jakarta.jms.JMSException;
import java.lang.System.Logger.Level;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.concurrent.ExecutorService;
import java.util.function.Consumer;
import jmsq.sql.Errors;
import jmsq.sql.Outgoing;
import jmsq.sql.SendSql;
import jmsq.sql.Stamp;
import jmsq.threads.Mutex;
import jmsq.threads.Threads;

/**
 * Runs a session's asynchronous sends and their callbacks, in order. All that come while one batch
 * is being stored make the next, and share its commit. Any thread may call it.
 */
final class AsyncSends {
  // Past these a sender waits rather than fill the heap. One batch is stored while another gathers.
  private static final int MAX_INCOMPLETE = 2 * Outbox.MAX_MESSAGES;
  private static final long MAX_INCOMPLETE_BYTES = 4 * Outbox.MAX_BYTES;

  /** With no message, there is nothing to store, and success is called with null in its turn. */
  private record Task(Outgoing message, Consumer<Stamp> success, Consumer<Exception> failure) {
    long size() {
      return message == null ? 0 : message.what().size();
    }
  }

  private final Mutex mutex = new Mutex();
  private final Links links;
  private final Deque<Task> waiting = new ArrayDeque<>();
  private ExecutorService executor;
  private volatile int incomplete;
  private long incompleteBytes;
  private boolean abandoned;
  private volatile Thread running;

  AsyncSends(Links links) {
    this.links = links;
  }

  void send(Outgoing message, Consumer<Stamp> success, Consumer<Exception> failure) {
    submit(new Task(message, success, failure));
  }

  /** Runs a callback after those of all earlier sends. */
  void callBack(Runnable callback) {
    submit(new Task(null, none -> callback.run(), null));
  }

  /** Whether the caller is one of the session's CompletionListeners. */
  boolean isCurrentThread() {
    return running == Thread.currentThread();
  }

  void awaitAll() {
    if (incomplete > 0) {
      mutex.await(() -> incomplete == 0 || abandoned || isCurrentThread());
    }
  }

  /** Ends all waiting, now and later. */
  void abandon() {
    mutex.change(() -> abandoned = true);
  }

  private void submit(Task task) {
    mutex.run(
        () -> {
          mutex.await(() -> hasRoom() || abandoned || isCurrentThread());
          waiting.add(task);
          incompleteBytes += task.size();
          if (incomplete++ == 0) {
            executor = executor == null ? Threads.serial("sender") : executor;
            executor.execute(this::drain);
          }
        });
  }

  private boolean hasRoom() {
    return incomplete < MAX_INCOMPLETE && incompleteBytes < MAX_INCOMPLETE_BYTES;
  }

  private void drain() {
    running = Thread.currentThread();
    for (List<Task> batch = mutex.get(this::nextBatch); !batch.isEmpty(); ) {
      run(batch);
      List<Task> done = batch;
      batch =
          mutex.get(
              () -> {
                mutex.change(() -> complete(done));
                return nextBatch();
              });
    }
  }

  private void complete(List<Task> batch) {
    incomplete -= batch.size();
    batch.forEach(task -> incompleteBytes -= task.size());
  }

  /** A task with no message goes alone. */
  private List<Task> nextBatch() {
    List<Task> batch = new ArrayList<>();
    long bytes = 0;
    while (!waiting.isEmpty() && batch.size() < Outbox.MAX_MESSAGES) {
      Task next = waiting.peek();
      bytes += next.size();
      if (!batch.isEmpty()
          && (bytes > Outbox.MAX_BYTES || next.message == null || batch.get(0).message == null)) {
        break;
      }
      batch.add(waiting.remove());
    }
    return batch;
  }

  /** A batch that the server refuses is halved, until the error is that of one message alone. */
  private void run(List<Task> batch) {
    List<Stamp> stamps;
    try {
      stamps = batch.get(0).message == null ? null : store(batch);
    } catch (JMSException | RuntimeException e) {
      if (batch.size() > 1 && e instanceof JMSException error && Errors.isRefusal(error)) {
        run(batch.subList(0, batch.size() / 2));
        run(batch.subList(batch.size() / 2, batch.size()));
      } else {
        batch.forEach(task -> call(task.failure, e));
      }
      return;
    }
    for (int i = 0; i < batch.size(); i++) {
      call(batch.get(i).success, stamps == null ? null : stamps.get(i));
    }
  }

  private List<Stamp> store(List<Task> batch) throws JMSException {
    return links.alone(link -> SendSql.sendAll(link, batch.stream().map(Task::message).toList()));
  }

  private static <T> void call(Consumer<T> callback, T result) {
    try {
      callback.accept(result);
    } catch (Throwable e) { // whatever it is, the later sends must still complete
      Threads.LOG.log(Level.WARNING, "A CompletionListener threw", e);
    }
  }
}
