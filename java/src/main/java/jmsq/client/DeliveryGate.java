package jmsq.client;

import java.util.ArrayList;
import java.util.List;
import java.util.function.BooleanSupplier;
import jmsq.threads.Mutex;

/**
 * Lets stop() and close() wait for the deliveries of a session that are under way. They first
 * change what the gate asks, so that no other begins. Any thread may call it.
 */
final class DeliveryGate {
  private record Passage(Thread thread, JmsqMessageConsumer consumer) {}

  private final Mutex mutex = new Mutex();
  private final List<Passage> passages = new ArrayList<>();
  private final BooleanSupplier open;

  DeliveryGate(BooleanSupplier open) {
    this.open = open;
  }

  boolean isOpen() {
    return open.getAsBoolean();
  }

  /** Begins a delivery, if one may begin. */
  boolean enter(JmsqMessageConsumer consumer) {
    return mutex.get(
        () ->
            isOpen()
                && !consumer.isClosing()
                && passages.add(new Passage(Thread.currentThread(), consumer)));
  }

  void leave(JmsqMessageConsumer consumer) {
    mutex.change(() -> passages.remove(new Passage(Thread.currentThread(), consumer)));
  }

  /** Waits for other threads' deliveries to a consumer, or for null, to any. */
  void awaitDeliveries(JmsqMessageConsumer consumer) {
    mutex.await(
        () ->
            passages.stream()
                .noneMatch(
                    passage ->
                        passage.thread != Thread.currentThread()
                            && (consumer == null || passage.consumer == consumer)));
  }

  /** Has nobody wait for the deliveries that are under way. */
  void abandon() {
    mutex.change(passages::clear);
  }
}
