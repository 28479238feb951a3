package jmsq.client;

import jakarta.jms.IllegalStateException;
import jakarta.jms.InvalidDestinationException;
import jakarta.jms.JMSException;
import jakarta.jms.JMSSecurityException;
import java.lang.System.Logger.Level;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import jmsq.message.JmsqDestination;
import jmsq.sql.Errors;
import jmsq.sql.Link;
import jmsq.sql.LinkPool;
import jmsq.sql.SessionSql;
import jmsq.sql.Subscription;
import jmsq.sql.SubscriptionSql;

/**
 * The backend that stands for a JMS connection: it has the client id, the temporary destinations
 * and the places in subscriptions. It is opened at the first need of one of those.
 *
 * <p>If it is lost, the next use opens another, claims the client id and joins the subscriptions
 * again. Temporary destinations cannot be brought back. Any thread may call it, one at a time.
 */
final class Home implements JmsqDestination.Owner {
  private final LinkPool pool;
  private final Consumer<JMSException> onLoss;
  private final List<Source> subscriptions = new ArrayList<>();
  private final Map<String, Source> temporaries = new HashMap<>();
  private volatile String clientId;
  private volatile boolean opened;
  private Link link;
  private boolean closed;

  Home(LinkPool pool, String clientId, Consumer<JMSException> onLoss) {
    this.pool = pool;
    this.clientId = clientId;
    this.onLoss = onLoss;
  }

  String clientId() {
    return clientId;
  }

  synchronized <T> T call(Link.Call<T> call) throws JMSException {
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
  }

  synchronized void connect() throws JMSException {
    if (closed) {
      throw new IllegalStateException("The connection is closed.");
    }
    if (link != null) {
      return;
    }
    link = pool.borrow();
    try {
      if (clientId != null) {
        SessionSql.claimClientId(link, clientId);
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

  /** Finds out whether an idle backend is still there, and replaces it if not. */
  void check() throws JMSException {
    if (!opened) {
      return;
    }
    synchronized (this) {
      if (link != null) {
        quietly(Link::ping);
      }
      if (!closed) {
        connect();
      }
    }
  }

  synchronized void claim(String id) throws JMSException {
    run(home -> SessionSql.claimClientId(home, id));
    clientId = id;
  }

  synchronized JmsqDestination createTemporary(boolean topic) throws JMSException {
    String name = call(home -> SubscriptionSql.createTemporary(home, topic));
    temporaries.put(name, new Source(name, null, true));
    return JmsqDestination.of(name, topic, this);
  }

  /** Throws unless a temporary destination is this connection's. */
  synchronized Source temporary(String name) throws InvalidDestinationException {
    Source source = temporaries.get(name);
    if (source == null) {
      throw new InvalidDestinationException(
          "Temporary destination \"" + name + "\" has ended, or belongs to another connection.");
    }
    return source;
  }

  synchronized Source consumeTemporary(String name) throws InvalidDestinationException {
    return use(temporary(name));
  }

  @Override
  public synchronized void delete(String name) throws JMSException {
    Source temporary = temporaries.get(name);
    if (temporary == null) {
      return;
    }
    List<Source> affected = new ArrayList<>(List.of(temporary));
    subscriptions.stream()
        .filter(source -> source.subscription.topic().equals(name))
        .forEach(affected::add);
    if (affected.stream().anyMatch(source -> source.consumers > 0)) {
      throw new IllegalStateException(
          "Temporary destination \"" + name + "\" has consumers. Close them first.");
    }
    run(home -> SubscriptionSql.drop(home, name));
    temporaries.remove(name);
    subscriptions.removeAll(affected);
    affected.forEach(Source::markDeleted);
  }

  synchronized Source subscribe(Subscription wanted) throws JMSException {
    Source source = named(wanted.name());
    if (source == null) {
      source =
          new Source(call(home -> SubscriptionSql.join(home, wanted)), wanted, !wanted.shared());
      subscriptions.add(source);
    } else if (!source.subscription.equals(wanted) || !wanted.shared() && source.consumers > 0) {
      throw SubscriptionSql.inUse(wanted.name());
    }
    return use(source);
  }

  synchronized void unsubscribe(String name) throws JMSException {
    if (named(name) != null) {
      throw SubscriptionSql.inUse(name);
    }
    run(home -> SubscriptionSql.unsubscribe(home, name));
  }

  synchronized void consumerClosed(Source source) {
    source.consumers--;
  }

  /** Ends one use, that of a closed consumer whose messages are all settled. */
  synchronized void leave(Source source) {
    if (--source.users == 0 && subscriptions.remove(source)) {
      quietly(home -> SubscriptionSql.leave(home, source.subscription, source.queue()));
    }
  }

  /** Does work that the loss of the backend would make needless. */
  synchronized void quietly(Action action) {
    try {
      if (link != null) {
        run(action);
      }
    } catch (JMSException e) {
      Threads.LOG.log(
          Errors.isConnectionLoss(e) ? Level.DEBUG : Level.WARNING, "Could not tidy up", e);
    }
  }

  synchronized void close() {
    closed = true;
    disconnect();
  }

  /** Work on a link that gives no result. */
  interface Action {
    void on(Link link) throws JMSException;
  }

  void run(Action action) throws JMSException {
    call(
        home -> {
          action.on(home);
          return null;
        });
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

  private void disconnect() {
    if (link != null) {
      pool.discard(link);
      link = null;
      temporaries.clear();
    }
  }
}
