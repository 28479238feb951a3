package jmsq.client;

import jakarta.jms.JMSException;
import java.lang.System.Logger.Level;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import java.util.function.Predicate;
import java.util.stream.Stream;
import jmsq.sql.Errors;
import jmsq.sql.Link;
import jmsq.sql.MessageSql;
import jmsq.sql.Stored;
import jmsq.threads.DelayedTask;
import jmsq.threads.Mutex;
import jmsq.threads.Threads;

/**
 * The messages that a session has taken and not yet settled, and the <i>holder</i>, the backend
 * that holds them. No two sessions share one, since a group goes to one backend at a time. Any
 * thread may call it.
 *
 * <p>A message is first <i>ahead</i>, in its consumer's feed, and then <i>delivered</i> to the
 * application. From there it is settled, or becomes <i>handled</i>, with its acknowledgement owed,
 * or is <i>delegated</i> to a transaction that is not the session's.
 *
 * <p>Every way of settling forgets the messages, whether it succeeds or not. One that could not be
 * acknowledged is given back, if need be by hanging up on its holder.
 */
final class Holdings {
  /** A message that has been ahead for this long goes back, for other consumers to have. */
  static final long AHEAD_MS = 200;

  final Links links;

  private final Mutex mutex = new Mutex();
  private final Login login;
  private final OwnerLink owner;
  private final boolean dupsOk;
  private final Set<Feed> feeds = new HashSet<>(); // those with messages ahead
  private final Set<Delivery> delivered = new LinkedHashSet<>();
  private final Set<Delivery> handled = new LinkedHashSet<>();
  private final Set<Delivery> delegated = new HashSet<>();
  private final List<Source> lingering = new ArrayList<>(); // of closed consumers
  private final DelayedTask sweep = new DelayedTask(() -> mutex.run(this::sweep));
  private volatile Link holder;
  private volatile boolean holdsGroup;

  /** Does something on the server that acknowledges messages. */
  interface Settlement {
    void of(List<String> receipts) throws JMSException;
  }

  Holdings(JmsqConnection connection, Links links, boolean dupsOk) {
    this.login = connection.login;
    this.links = links;
    this.owner = connection.owner;
    this.dupsOk = dupsOk;
  }

  boolean holdsGroup() {
    return holdsGroup;
  }

  /** Delivers a message that was taken ahead of time, or gives null. */
  Delivery takeAhead(Feed feed) throws JMSException {
    return mutex.get(
        () -> {
          if (!dupsOk && !feed.ahead.isEmpty()) {
            acknowledgeHandled();
          }
          if (!feed.ahead.isEmpty() && feed.ahead.peek().hasExpired()) {
            returnAhead(feed);
          }
          return deliver(feed);
        });
  }

  /** Delivers the server's next message or gives null, and keeps up to limit - 1 more ahead. */
  Delivery take(Feed feed, int limit) throws JMSException {
    return mutex.get(
        () -> {
          // A group's later messages must not pass those that another consumer has ahead.
          returnAheadIf(other -> other.source.queue().equals(feed.source.queue()));
          try {
            for (Stored message : fetch(feed, limit)) {
              feed.ahead.add(new Delivery(feed.source, message));
              holdsGroup |= message.envelope().groupId() != null;
            }
            if (feed.ahead.size() > 1) {
              feed.takenAt = System.nanoTime();
              feeds.add(feed);
              login.prefetchers.add(this);
              sweep.planIn(AHEAD_MS);
            }
            return deliver(feed);
          } finally {
            releaseWhatIsIdle();
          }
        });
  }

  boolean isDelivered(Delivery delivery) {
    return mutex.get(() -> delivered.contains(delivery));
  }

  /** Leaves a delivered message's acknowledgement to the next take, or acknowledgeHandled. */
  void handled(Delivery delivery) {
    mutex.run(() -> move(delivery, delivered, handled));
  }

  void acknowledgeHandled() throws JMSException {
    mutex.run(() -> settle(handled, receipts -> acknowledge(receipts, true)));
  }

  /** Acknowledges a delivered message. DUPS_OK leaves that to the last that was taken with it. */
  void acknowledge(Delivery delivery) throws JMSException {
    mutex.run(
        () -> {
          move(delivery, delivered, handled);
          if (!dupsOk || feeds.isEmpty()) {
            settle(handled, receipts -> acknowledge(receipts, dupsOk));
          }
        });
  }

  /** Acknowledges all that is delivered. If one is no longer held, it gives all back and throws. */
  void acknowledgeDelivered() throws JMSException {
    settleDelivered(receipts -> acknowledge(receipts, false));
  }

  /** The same, by a settlement that is run even if there is nothing to acknowledge. */
  void settleDelivered(Settlement settlement) throws JMSException {
    mutex.run(() -> settle(delivered, settlement));
  }

  /** Makes a dead letter of a delivered message. */
  void reject(Delivery delivery, String reason) throws JMSException {
    mutex.run(
        () -> {
          if (delivered.remove(delivery)) {
            settle(
                new ArrayList<>(List.of(delivery)),
                receipts -> onSpareLink(link -> MessageSql.reject(link, delivery.receipt, reason)));
          }
        });
  }

  /** Hands a delivered message to another transaction. Says whether that has it now. */
  boolean delegate(Delivery delivery) {
    return mutex.get(() -> move(delivery, delivered, delegated) || delegated.contains(delivery));
  }

  /** The same for all that are delivered. */
  List<Delivery> delegateAll() {
    return mutex.get(() -> List.copyOf(delivered).stream().filter(this::delegate).toList());
  }

  /** Takes back a message that a transaction had, and did nothing with. */
  void undelegate(Delivery delivery) {
    mutex.run(() -> move(delivery, delegated, delivered));
  }

  /** Forgets delegated messages that their transaction has settled, or taken over. */
  void forget(Collection<Delivery> deliveries) {
    mutex.run(
        () -> {
          deliveries.forEach(delegated::remove);
          releaseWhatIsIdle();
        });
  }

  /** Gives back delivered or delegated messages as failed, with all that is ahead of time. */
  void fail(Collection<Delivery> deliveries) {
    mutex.run(
        () -> {
          List<Delivery> failed = new ArrayList<>();
          for (Delivery delivery : deliveries) {
            if (delivered.remove(delivery) || delegated.remove(delivery)) {
              failed.add(delivery);
            }
          }
          giveBack(failed, removeAhead(feed -> true));
        });
  }

  /** Gives back all that the application has not finished with. */
  void rollback() {
    mutex.run(() -> fail(Stream.concat(delivered.stream(), delegated.stream()).toList()));
  }

  /** Gives back a delivered message that the application never saw, as if it had not been taken. */
  void untake(Delivery delivery) {
    mutex.run(
        () -> {
          List<Delivery> unseen = removeAhead(feed -> feed.source == delivery.source);
          if (delivered.remove(delivery)) {
            unseen.add(delivery);
          }
          giveBack(List.of(), unseen);
        });
  }

  /** Does the same with what a consumer, or for null any, has ahead. It pays what is owed. */
  void returnAhead(Feed feed) {
    mutex.run(
        () -> {
          returnAheadIf(other -> feed == null || other == feed);
          acknowledgeHandledQuietly();
        });
  }

  /** Gives back what is ahead from a queue, unless the session is busy. Says whether it did. */
  boolean returnAheadIfIdle(String queue) {
    boolean[] any = {false};
    mutex.runIfFree(() -> any[0] = returnAheadIf(feed -> feed.source.queue().equals(queue)));
    return any[0];
  }

  /** A subscription must outlive its consumer for as long as its messages are unsettled. */
  void consumerClosed(Feed feed) {
    mutex.run(
        () -> {
          if (feed.source.isTracked()) {
            owner.consumerClosed(feed.source);
            lingering.add(feed.source);
          }
          returnAhead(feed);
        });
  }

  /** What is delegated stays held, until its transaction ends. */
  void close() {
    mutex.run(
        () -> {
          fail(List.copyOf(delivered));
          acknowledgeHandledQuietly();
          sweep.cancel();
          login.prefetchers.remove(this);
        });
  }

  /** Ends the holder's current call, and all its holds. */
  void hangUp() {
    Link link = holder;
    if (link != null) {
      link.abort();
    }
  }

  /** Runs a statement in autocommit, on the holder if that saves borrowing a link. */
  <T> T onSpareLink(Link.Call<T> call) throws JMSException {
    return mutex.get(
        () -> {
          try {
            return holder != null && !holder.isBroken() ? call.on(holder) : links.alone(call);
          } finally {
            if (holder != null && holder.isBroken()) {
              releaseHolder();
            }
          }
        });
  }

  /** The acknowledgements that are owed travel with it. */
  private List<Stored> fetch(Feed feed, int limit) throws JMSException {
    List<String> owed = Delivery.receipts(handled);
    Source source = feed.source;
    Link.Call<List<Stored>> hold =
        link -> MessageSql.hold(link, source.queue(), feed.selector, limit, owed, !dupsOk);
    try {
      if (holder != null && holder.isBroken()) {
        releaseHolder();
      }
      if (holder == null && !source.ownerOnly) {
        holder = links.borrowSession();
      }
      List<Stored> taken = source.ownerOnly ? owner.call(hold) : hold.on(holder);
      handled.clear();
      return taken;
    } catch (JMSException e) {
      acknowledgeHandledQuietly();
      throw e;
    }
  }

  private Delivery deliver(Feed feed) {
    Delivery delivery = feed.ahead.poll();
    if (delivery != null) {
      delivered.add(delivery);
      if (feed.ahead.isEmpty()) {
        feeds.remove(feed);
      }
    }
    return delivery;
  }

  private void acknowledge(List<String> receipts, boolean missingOk) throws JMSException {
    if (!receipts.isEmpty()) {
      onSpareLink(link -> MessageSql.ack(link, receipts, missingOk));
    }
  }

  private void acknowledgeHandledQuietly() {
    try {
      acknowledgeHandled();
    } catch (JMSException e) {
      Threads.LOG.log(
          Errors.isConnectionLoss(e) ? Level.DEBUG : Level.WARNING,
          "Could not acknowledge messages, which will come again",
          e);
    }
  }

  /** Empties the collection. */
  private void settle(Collection<Delivery> deliveries, Settlement settlement) throws JMSException {
    boolean settled = false;
    try {
      settlement.of(Delivery.receipts(deliveries));
      settled = true;
    } finally {
      List<Delivery> failed = settled ? List.of() : List.copyOf(deliveries);
      deliveries.clear();
      giveBack(failed, failed.isEmpty() ? List.of() : removeAhead(feed -> true));
    }
  }

  private void sweep() {
    long now = System.nanoTime();
    returnAheadIf(feed -> now - feed.takenAt >= TimeUnit.MILLISECONDS.toNanos(AHEAD_MS));
    acknowledgeHandledQuietly();
    if (feeds.isEmpty()) {
      login.prefetchers.remove(this);
    } else {
      sweep.planIn(AHEAD_MS / 2);
    }
  }

  private boolean returnAheadIf(Predicate<Feed> chosen) {
    List<Delivery> unseen = removeAhead(chosen);
    if (!unseen.isEmpty()) {
      giveBack(List.of(), unseen);
    }
    return !unseen.isEmpty();
  }

  private List<Delivery> removeAhead(Predicate<Feed> chosen) {
    List<Delivery> removed = new ArrayList<>();
    for (Feed feed : List.copyOf(feeds)) {
      if (chosen.test(feed)) {
        removed.addAll(feed.ahead);
        feed.ahead.clear();
        feeds.remove(feed);
      }
    }
    return removed;
  }

  /** Only the backend that holds a message can be hung up on, so each gives back its own. */
  private void giveBack(List<Delivery> seen, List<Delivery> unseen) {
    if (!seen.isEmpty() || !unseen.isEmpty()) {
      OwnerLink.Action ownerOnly = givingBack(seen, unseen, true);
      OwnerLink.Action held = givingBack(seen, unseen, false);
      if (ownerOnly != null) {
        owner.quietly(ownerOnly);
      }
      try {
        if (held != null && holder != null) {
          held.on(holder);
        }
      } catch (JMSException e) {
        holder.abort();
      }
    }
    releaseWhatIsIdle();
  }

  /** Null if there is nothing to do. */
  private static OwnerLink.Action givingBack(
      List<Delivery> seen, List<Delivery> unseen, boolean ownerOnly) {
    Predicate<Delivery> here = delivery -> delivery.source.ownerOnly == ownerOnly;
    List<String> counted = Delivery.receipts(seen.stream().filter(here).toList());
    List<String> uncounted = Delivery.receipts(unseen.stream().filter(here).toList());
    return counted.isEmpty() && uncounted.isEmpty()
        ? null
        : link -> MessageSql.giveBack(link, counted, uncounted);
  }

  private void releaseWhatIsIdle() {
    boolean idle =
        feeds.isEmpty() && delivered.isEmpty() && handled.isEmpty() && delegated.isEmpty();
    if (holder != null && (idle || holder.isBroken())) {
      releaseHolder();
    }
    holdsGroup &= !idle;
    if (!lingering.isEmpty()) {
      List<Source> done = lingering.stream().filter(source -> !hasAnyOf(source)).toList();
      lingering.removeAll(done);
      done.forEach(owner::leave);
    }
  }

  private void releaseHolder() {
    links.release(holder);
    holder = null;
    removeAhead(feed -> !feed.source.ownerOnly); // they are no longer held
  }

  private boolean hasAnyOf(Source source) {
    return Stream.of(delivered, handled, delegated)
        .flatMap(Set::stream)
        .anyMatch(delivery -> delivery.source == source);
  }

  private static boolean move(Delivery delivery, Set<Delivery> from, Set<Delivery> to) {
    return from.remove(delivery) && to.add(delivery);
  }
}
