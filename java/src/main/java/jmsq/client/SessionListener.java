package jmsq.client;

import jakarta.jms.JMSException;
import jakarta.jms.MessageListener;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;

/**
 * A session's own listener, for application servers. A {@link JmsqConnectionConsumer} loads it with
 * a message on one thread, and the server runs it on another.
 */
final class SessionListener {
  private record Loaded(JmsqMessageConsumer consumer, Delivery delivery) {}

  private final JmsqSession session;
  private final Queue<Loaded> loaded = new ConcurrentLinkedQueue<>();
  private volatile MessageListener listener;

  SessionListener(JmsqSession session) {
    this.session = session;
  }

  MessageListener get() {
    return listener;
  }

  void set(MessageListener listener) {
    this.listener = listener;
  }

  /** Takes a consumer's next message as this session's, and says whether there was one. */
  boolean load(JmsqMessageConsumer consumer) throws JMSException {
    session.checkOpen();
    if (listener == null) {
      throw new jakarta.jms.IllegalStateException(
          "The ServerSessionPool gave a session that has no MessageListener.");
    }
    Delivery delivery = session.holdings.take(consumer.feed, 1);
    return delivery != null && loaded.add(new Loaded(consumer, delivery));
  }

  /** Gives back what the server has failed to start it for. */
  void unload() {
    for (Loaded next = loaded.poll(); next != null; next = loaded.poll()) {
      session.holdings.untake(next.delivery);
    }
  }

  void run() {
    for (Loaded next = loaded.poll(); next != null; next = loaded.poll()) {
      MessageListener current = listener;
      if (current == null || !session.gate.enter(next.consumer)) {
        session.holdings.untake(next.delivery);
        continue;
      }
      try {
        deliver(current, next.delivery);
      } catch (JMSException | RuntimeException e) {
        session.holdings.fail(List.of(next.delivery));
        next.consumer.failed(e);
      } finally {
        session.gate.leave(next.consumer);
      }
    }
  }

  private void deliver(MessageListener current, Delivery delivery) throws JMSException {
    if (session instanceof JmsqXASession xa) {
      xa.deliverInBranch(current, delivery);
    } else {
      session.deliver(current, session.decode(delivery), delivery);
      session.holdings.acknowledgeHandled();
    }
  }
}
