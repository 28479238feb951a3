package jmsq.client;

import jakarta.jms.IllegalStateException;
import jakarta.jms.JMSException;
import jakarta.jms.TransactionRolledBackException;
import java.lang.System.Logger.Level;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Deque;
import java.util.Iterator;
import java.util.List;
import java.util.function.Predicate;
import jmsq.client.Delivery.State;
import jmsq.sql.Dispatch;
import jmsq.sql.Envelope;
import jmsq.sql.Errors;
import jmsq.sql.Link;
import jmsq.sql.MessageSql;
import jmsq.sql.Stamp;
import jmsq.sql.Stored;

/**
 * All that a session has taken or sent and not yet settled, and the backends that this needs. Any
 * thread may call it, one at a time.
 *
 * <p>The <i>holder</i> is the backend that holds the session's messages. No two sessions share one,
 * since a group goes to one backend at a time. The <i>transaction</i> has a transacted session's
 * sends. It is another backend, so that the session cannot receive what it has not committed.
 *
 * <p>Every way of settling forgets the messages, whether it succeeds or not. One that could not be
 * acknowledged is given back, if need be by hanging up on its holder.
 */
final class UnitOfWork {
  /** Long enough for the acknowledgement that follows at once; after it, a rollback frees. */
  private static final long HANDOVER_LEASE_MS = 1000;

  private final Login login;
  private final Home home;
  private final boolean transacted;
  private final List<Delivery> delivered = new ArrayList<>();
  private final Deque<Delivery> ahead = new ArrayDeque<>();
  private final List<Source> lingering = new ArrayList<>(); // of closed consumers
  private Link holder;
  private Link transaction;
  private JMSException failedSend; // which took the transaction's earlier sends with it
  private boolean closed;
  private volatile boolean holdsGroup;

  UnitOfWork(Login login, Home home, boolean transacted) {
    this.login = login;
    this.home = home;
    this.transacted = transacted;
  }

  boolean holdsGroup() {
    return holdsGroup;
  }

  /** Sends once, whatever the outcome. */
  synchronized Stamp send(Dispatch how, Envelope what) throws JMSException {
    checkOpen();
    if (!transacted) {
      return onSpareLink(link -> MessageSql.send(link, how, what));
    }
    if (failedSend != null) {
      throw rolledBack(failedSend);
    }
    boolean first = transaction == null;
    try {
      if (first) {
        transaction = login.sends.borrow();
        transaction.begin();
      }
      return MessageSql.send(transaction, how, what);
    } catch (JMSException e) {
      endTransaction();
      failedSend = first ? null : e;
      throw e;
    }
  }

  /** Gives a consumer's next message, or null, and keeps up to limit - 1 more for later. */
  synchronized Delivery take(JmsqMessageConsumer consumer, int limit) throws JMSException {
    Source source = consumer.source;
    Link.Call<List<Stored>> hold =
        link -> MessageSql.hold(link, source.queue(), consumer.queueSelector(), 0, limit);
    try {
      if (holder == null && !source.atHome) {
        holder = login.sessions.borrow();
      }
      for (Stored message : source.atHome ? home.call(hold) : hold.on(holder)) {
        ahead.add(new Delivery(consumer, message, State.AHEAD));
        holdsGroup |= message.envelope().groupId() != null;
      }
      return takeAhead(consumer);
    } finally {
      releaseWhatIsIdle();
    }
  }

  /** Gives a message that was taken ahead of time, or null. */
  synchronized Delivery takeAhead(JmsqMessageConsumer consumer) {
    for (Iterator<Delivery> waiting = ahead.iterator(); waiting.hasNext(); ) {
      Delivery delivery = waiting.next();
      if (delivery.consumer == consumer) {
        waiting.remove();
        delivery.state = State.DELIVERED;
        delivered.add(delivery);
        return delivery;
      }
    }
    return null;
  }

  /** Takes a message in the application's transaction, which alone decides its fate. */
  Delivery takeIn(java.sql.Connection joined, JmsqMessageConsumer consumer) throws JMSException {
    Link link = new Link(joined);
    Source source = consumer.source;
    link.requireTransaction();
    List<Stored> taken =
        source.atHome
            ? home.call(
                own ->
                    MessageSql.hold(
                        own, source.queue(), consumer.queueSelector(), HANDOVER_LEASE_MS, 1))
            : MessageSql.take(link, source.queue(), consumer.queueSelector());
    if (taken.isEmpty()) {
      return null;
    }
    if (source.atHome) {
      MessageSql.ack(link, List.of(taken.get(0).receipt()));
    }
    return new Delivery(consumer, taken.get(0), State.JOINED);
  }

  /** Acknowledges a message, or leaves that to the last of those that were taken with it. */
  synchronized void handled(Delivery delivery) throws JMSException {
    delivery.state = State.HANDLED;
    if (ahead.stream().noneMatch(next -> next.consumer == delivery.consumer)) {
      acknowledge(other -> other.state == State.HANDLED);
    }
  }

  synchronized void acknowledgeAll() throws JMSException {
    acknowledge(delivery -> true);
  }

  synchronized void acknowledgeIn(java.sql.Connection joined, Delivery delivery)
      throws JMSException {
    if (delivery.state == State.JOINED) {
      return;
    }
    if (!transacted || delivery.state != State.DELIVERED || !delivered.contains(delivery)) {
      throw new IllegalStateException(
          "Only an unsettled message of a transacted session can be acknowledged in another transaction.");
    }
    MessageSql.ack(new Link(joined), receipts(List.of(delivery)));
    delivery.state = State.DELEGATED;
  }

  synchronized void commit() throws JMSException {
    checkOpen();
    if (failedSend != null) {
      JMSException cause = failedSend;
      rollback();
      throw rolledBack(cause);
    }
    delivered.removeIf(delivery -> delivery.state == State.DELEGATED);
    try {
      if (transaction != null) {
        MessageSql.commit(transaction, receipts(delivered));
        delivered.clear();
      }
      acknowledgeAll();
    } catch (JMSException e) {
      throw Errors.isConnectionLoss(e)
          ? Errors.causedBy(
              new JMSException(
                  "The connection was lost, and the transaction may or may not have committed. "
                      + e.getMessage(),
                  e.getErrorCode()),
              e)
          : rolledBack(e);
    } finally {
      rollback(); // of what is left, which after a success is nothing
    }
  }

  /** Drops the sends, and gives back every message that the application has not finished with. */
  synchronized void rollback() {
    failedSend = null;
    endTransaction();
    returnAhead(null);
    giveBack(remove(delivered, delivery -> true), true);
    releaseWhatIsIdle();
  }

  /** Gives back a message that the application never saw, as if it had not been taken. */
  synchronized void untake(Delivery delivery) {
    giveBack(remove(delivered, delivery::equals), false);
    returnAhead(delivery.consumer);
  }

  /** Does the same with what a consumer, or for null any, has taken ahead of time. */
  synchronized void returnAhead(JmsqMessageConsumer consumer) {
    giveBack(remove(ahead, delivery -> consumer == null || delivery.consumer == consumer), false);
    try {
      acknowledge(delivery -> delivery.state == State.HANDLED);
    } catch (JMSException e) {
      Threads.LOG.log(Level.WARNING, "Could not acknowledge messages, which will come again", e);
    }
  }

  /** A subscription must outlive its consumer for as long as its messages are unsettled. */
  synchronized void consumerClosed(JmsqMessageConsumer consumer) {
    if (consumer.source.isTracked()) {
      home.consumerClosed(consumer.source);
      lingering.add(consumer.source);
    }
    returnAhead(consumer);
  }

  synchronized void close() {
    closed = true;
    rollback();
  }

  /** Runs a statement in autocommit, on the holder if that saves borrowing a link. */
  synchronized <T> T onSpareLink(Link.Call<T> call) throws JMSException {
    try {
      return holder != null && !holder.isBroken() ? call.on(holder) : login.sends.call(call);
    } finally {
      releaseWhatIsIdle();
    }
  }

  private void acknowledge(Predicate<Delivery> chosen) throws JMSException {
    List<Delivery> settled = delivered.stream().filter(chosen).toList();
    List<String> receipts = receipts(settled);
    try {
      if (!receipts.isEmpty()) {
        onSpareLink(link -> MessageSql.ack(link, receipts));
      }
    } catch (JMSException e) {
      giveBack(settled, true);
      throw e;
    } finally {
      delivered.removeIf(chosen);
      releaseWhatIsIdle();
    }
  }

  private void giveBack(List<Delivery> deliveries, boolean attempted) {
    if (deliveries.isEmpty()) {
      return;
    }
    List<String> atHome =
        receipts(deliveries.stream().filter(delivery -> delivery.consumer.source.atHome).toList());
    List<String> held =
        receipts(deliveries.stream().filter(delivery -> !delivery.consumer.source.atHome).toList());
    if (!atHome.isEmpty()) {
      home.quietly(link -> MessageSql.release(link, atHome, attempted));
    }
    if (!held.isEmpty() && holder != null) {
      try {
        MessageSql.release(holder, held, attempted);
      } catch (JMSException e) {
        holder.abort();
      }
    }
  }

  private void endTransaction() {
    if (transaction != null) {
      transaction.endTransaction();
      login.sends.release(transaction);
      transaction = null;
    }
  }

  private void releaseWhatIsIdle() {
    boolean idle = delivered.isEmpty() && ahead.isEmpty();
    if (holder != null && (idle || holder.isBroken())) {
      login.sessions.release(holder);
      holder = null;
      ahead.removeIf(delivery -> !delivery.consumer.source.atHome); // they are no longer held
    }
    holdsGroup &= !idle;
    if (!lingering.isEmpty()) {
      remove(
              lingering,
              source ->
                  delivered.stream().noneMatch(delivery -> delivery.consumer.source == source))
          .forEach(home::leave);
    }
  }

  private void checkOpen() throws IllegalStateException {
    if (closed) {
      throw new IllegalStateException("The session is closed.");
    }
  }

  private static <T> List<T> remove(Collection<T> from, Predicate<T> chosen) {
    if (from.isEmpty()) {
      return List.of();
    }
    List<T> removed = from.stream().filter(chosen).toList();
    from.removeIf(chosen);
    return removed;
  }

  private static List<String> receipts(List<Delivery> deliveries) {
    List<String> receipts = new ArrayList<>();
    for (Delivery delivery : deliveries) {
      if (!delivery.consumer.source.isDeleted()) {
        receipts.add(delivery.message.receipt());
      }
    }
    return receipts;
  }

  private static JMSException rolledBack(JMSException cause) {
    return Errors.causedBy(
        new TransactionRolledBackException(
            "The transaction was rolled back: " + cause.getMessage(), cause.getErrorCode()),
        cause);
  }
}
