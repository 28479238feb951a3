package jmsq.client;

import jakarta.jms.IllegalStateException;
import jakarta.jms.InvalidDestinationException;
import jakarta.jms.JMSException;
import jakarta.jms.JMSSecurityException;
import java.lang.System.Logger.Level;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Consumer;
import jmsq.message.JmsqDestination;
import jmsq.sql.Envelope;
import jmsq.sql.Errors;
import jmsq.sql.Link;
import jmsq.sql.SessionSql;
import jmsq.sql.Subscription;
import jmsq.sql.SubscriptionSql;
import jmsq.threads.Mutex;
import jmsq.threads.Threads;

/**
 * The backend that stands for a JMS connection: it has the client id, the temporary destinations
 * and the places in subscriptions. It is opened at the first need of one of those.
 *
 * <p>If it is lost, the next use opens another, claims the client id and joins the subscriptions
 * again. Temporary destinations cannot be brought back. Any thread may call it.
 */
final class OwnerLink implements JmsqDestination.Owner {
  private final Mutex mutex = new Mutex();
  private final Links links;
  private final Consumer<JMSException> onLoss;
  private final List<Source> subscriptions = new ArrayList<>();
  private final Map<String, Source> temporaries = new ConcurrentHashMap<>();
  private volatile String clientId;
  private volatile boolean opened;
  private volatile Link link;
  private boolean claimed;
  private boolean untidy; // the backend may have something that should have ended
  private boolean closed;

  /** Work on a link that gives no result. */
  interface Action {
    void on(Link link) throws JMSException;
  }

  OwnerLink(Links links, String clientId, Consumer<JMSException> onLoss) {
    this.links = links;
    this.clientId = clientId;
    this.onLoss = onLoss;
  }

  String clientId() {
    return clientId;
  }

  boolean wasOpened() {
    return opened;
  }

  <T> T call(Link.Call<T> call) throws JMSException {
    return mutex.get(
        () -> {
          connect();
          try {
            return call.on(link);
          } catch (JMSException e) {
            if (link.isBroken()) {
              disconnect();
              onLoss.accept(e);
            }
            throw e;
          }
        });
  }

  void run(Action action) throws JMSException {
    call(
        backend -> {
          action.on(backend);
          return null;
        });
  }

  /** Does work that the loss of the backend would make needless. */
  void quietly(Action action) {
    mutex.run(
        () -> {
          try {
            if (link != null) {
              run(action);
            }
          } catch (JMSException e) {
            untidy = link != null;
            Threads.LOG.log(
                Errors.isConnectionLoss(e) ? Level.DEBUG : Level.WARNING, "Could not tidy up", e);
          }
        });
  }

  void connect() throws JMSException {
    mutex.run(
        () -> {
          if (closed) {
            throw new IllegalStateException("The connection is closed.");
          }
          if (link == null) {
            open();
          }
        });
  }

  /** Finds out whether an idle backend is still there, and replaces it if not. */
  void check() throws JMSException {
    if (opened) {
      mutex.runIfFree(
          () -> {
            quietly(Link::ping);
            if (!closed) {
              connect();
            }
          });
    }
  }

  void claim(String id) throws JMSException {
    run(
        backend -> {
          SessionSql.claimClientId(backend, id);
          claimed = true;
          clientId = id;
        });
  }

  JmsqDestination createTemporary(boolean topic) throws JMSException {
    return call(
        backend -> {
          String name = SubscriptionSql.createTemporary(backend, topic);
          temporaries.put(name, new Source(name, null, true));
          return JmsqDestination.of(name, topic, this);
        });
  }

  /** Throws unless a temporary destination is this connection's. */
  Source temporary(String name) throws InvalidDestinationException {
    Source source = mutex.get(() -> temporaries.get(name));
    if (source == null) {
      throw new InvalidDestinationException(
          "Temporary destination \"" + name + "\" has ended, or belongs to another connection.");
    }
    return source;
  }

  /** Notes a message that may ask for a reply on one of this connection's temporary queues. */
  void sent(Envelope what, Transaction transaction) throws JMSException {
    Source replies = what.replyTo() == null ? null : temporaries.get(what.replyTo());
    if (replies != null) {
      replies.requests.sentIn(transaction);
    }
  }

  Source consumeTemporary(String name) throws InvalidDestinationException {
    return mutex.get(() -> use(temporary(name)));
  }

  @Override
  public void delete(String name) throws JMSException {
    mutex.run(
        () -> {
          if (temporaries.containsKey(name)) {
            drop(name);
          }
        });
  }

  Source subscribe(Subscription wanted) throws JMSException {
    return mutex.get(
        () -> {
          Source source = named(wanted.name());
          if (source == null) {
            String queue = call(backend -> SubscriptionSql.join(backend, wanted));
            source = new Source(queue, wanted, !wanted.shared());
            subscriptions.add(source);
          } else if (!source.subscription.equals(wanted)
              || !wanted.shared() && source.consumers > 0) {
            throw SubscriptionSql.inUse(wanted.name());
          }
          return use(source);
        });
  }

  void unsubscribe(String name) throws JMSException {
    run(
        backend -> {
          if (named(name) != null) {
            throw SubscriptionSql.inUse(name);
          }
          SubscriptionSql.unsubscribe(backend, name);
        });
  }

  void consumerClosed(Source source) {
    mutex.run(() -> source.consumers--);
  }

  /** Ends one use, that of a closed consumer whose messages are all settled. */
  void leave(Source source) {
    mutex.run(
        () -> {
          if (--source.users == 0 && subscriptions.remove(source)) {
            source.markLeft();
            quietly(backend -> SubscriptionSql.leave(backend, source.subscription, source.queue()));
          }
        });
  }

  void close() {
    mutex.run(
        () -> {
          closed = true;
          subscriptions.forEach(Source::markLeft);
          temporaries.values().forEach(Source::markLeft);
          disconnect();
        });
  }

  boolean isStuck() {
    Link current = link;
    return current != null && current.isStuckFor(CloseLimit.STUCK_MS);
  }

  /** Ends a call that has taken long. Other sessions may be using the backend. */
  void hangUpIfStuck() {
    Link current = link;
    if (current != null && current.isStuckFor(CloseLimit.STUCK_MS)) {
      current.abort();
    }
  }

  private void open() throws JMSException {
    link = links.borrowSession();
    try {
      if (clientId != null) {
        SessionSql.claimClientId(link, clientId);
        claimed = true;
      }
      for (Source source : subscriptions) {
        rejoin(source);
      }
      opened = true;
    } catch (JMSException e) {
      disconnect();
      throw e;
    }
  }

  private void drop(String name) throws JMSException {
    List<Source> affected = new ArrayList<>(List.of(temporaries.get(name)));
    subscriptions.stream()
        .filter(source -> source.subscription.topic().equals(name))
        .forEach(affected::add);
    if (affected.stream().anyMatch(source -> source.consumers > 0)) {
      throw new IllegalStateException(
          "Temporary destination \"" + name + "\" has consumers. Close them first.");
    }
    run(backend -> SubscriptionSql.drop(backend, name));
    temporaries.remove(name);
    subscriptions.removeAll(affected);
    affected.forEach(Source::markDeleted);
  }

  private void rejoin(Source source) throws JMSException {
    try {
      source.rename(SubscriptionSql.join(link, source.subscription));
    } catch (InvalidDestinationException | JMSSecurityException e) {
      // Its consumers will meet the error, and it must not keep the others from recovering.
      Threads.LOG.log(
          Level.WARNING, "Could not subscribe again to " + source.subscription.topic(), e);
    }
  }

  private Source named(String name) {
    return subscriptions.stream()
        .filter(source -> name != null && name.equals(source.subscription.name()))
        .findAny()
        .orElse(null);
  }

  private static Source use(Source source) {
    source.consumers++;
    source.users++;
    return source;
  }

  /** Undoes what it did to the backend, and nothing else. Where it cannot, it hangs up. */
  private void disconnect() {
    if (link == null) {
      return;
    }
    try {
      if (claimed && !link.isBroken()) {
        SessionSql.releaseClientId(link, clientId);
      }
      if (!subscriptions.isEmpty() || untidy) {
        link.abort();
      } else if (!temporaries.isEmpty() && !link.isBroken()) {
        SubscriptionSql.dropAtOnce(link, List.copyOf(temporaries.keySet()));
      }
    } catch (JMSException e) {
      link.abort();
    }
    links.release(link);
    link = null;
    claimed = false;
    untidy = false;
    temporaries.clear();
  }
}
