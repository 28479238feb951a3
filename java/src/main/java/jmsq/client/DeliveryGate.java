package jmsq.client;

import java.util.ArrayList;
import java.util.List;
import java.util.function.BooleanSupplier;

/**
 * Lets stop() and close() wait for the deliveries of a session that are under way. They first
 * change what the gate asks, so that no other begins. Any thread may call it.
 */
final class DeliveryGate {
  private record Passage(Thread thread, JmsqMessageConsumer consumer) {}

  private final List<Passage> passages = new ArrayList<>();
  private final BooleanSupplier open;

  DeliveryGate(BooleanSupplier open) {
    this.open = open;
  }

  boolean isOpen() {
    return open.getAsBoolean();
  }

  /** Begins a delivery, if one may begin. */
  synchronized boolean enter(JmsqMessageConsumer consumer) {
    return isOpen()
        && !consumer.isClosing()
        && passages.add(new Passage(Thread.currentThread(), consumer));
  }

  synchronized void leave(JmsqMessageConsumer consumer) {
    passages.remove(new Passage(Thread.currentThread(), consumer));
    notifyAll();
  }

  /** Waits for other threads' deliveries to a consumer, or for null, to any. */
  synchronized void awaitDeliveries(JmsqMessageConsumer consumer) {
    Threads.await(
        this,
        () ->
            passages.stream()
                .noneMatch(
                    passage ->
                        passage.thread != Thread.currentThread()
                            && (consumer == null || passage.consumer == consumer)));
  }
}
