package jmsq.sql;

import jakarta.jms.IllegalStateException;
import jakarta.jms.JMSException;
import java.util.List;

/**
 * The statements that make, join and end subscriptions and temporary destinations.
 *
 * <p>The server does not know of an idle consumer on a shared subscription. So each JMS connection
 * that has one keeps a shared advisory lock on the name, and whoever would replace or delete the
 * subscription must get that lock exclusively.
 */
public final class SubscriptionSql {
  private static final String KEY = "hashtextextended('jmsq subscription ' || ?::text, 0)";

  // Removals wait for open transactions, of which one may be the calling thread's.
  private static final String IMPATIENTLY = " FROM set_config('lock_timeout', '5s', true)";
  private static final String IF_UNUSED =
      IMPATIENTLY + " WHERE pg_try_advisory_xact_lock(" + KEY + ")";
  private static final String SUBSCRIBE =
      "SELECT jmsq.subscribe(?::text, ?::text, ?, ?, ?::text, replace => ?)";

  private SubscriptionSql() {}

  /** Makes, joins or replaces a subscription as JMS says, and gives the name to receive from. */
  public static String join(Link link, Subscription wanted) throws JMSException {
    if (wanted.name() == null) {
      return subscribe(link, wanted);
    }
    link.execute("SELECT pg_advisory_lock_shared(" + KEY + ")", wanted.name());
    try {
      Subscription current = find(link, wanted.name());
      return current == null || current.equals(wanted)
          ? subscribe(link, wanted)
          : replace(link, current, wanted);
    } catch (JMSException e) {
      if (!link.isBroken()) {
        unlock(link, wanted.name());
      }
      throw e;
    }
  }

  /** Undoes join. A non-durable subscription ends with the last that leaves it. */
  public static void leave(Link link, Subscription subscription, String queue) throws JMSException {
    try {
      link.execute("SELECT jmsq.detach(?::text)", queue);
    } finally {
      if (subscription.name() != null && !link.isBroken()) {
        unlock(link, queue);
      }
    }
  }

  public static void unsubscribe(Link link, String name) throws JMSException {
    if (link.queryText("SELECT jmsq.unsubscribe(?::text)" + IF_UNUSED, name, name) == null) {
      throw inUse(name);
    }
  }

  public static String createTemporary(Link link, boolean topic) throws JMSException {
    return link.queryText(
        topic ? "SELECT jmsq.create_temporary_topic()" : "SELECT jmsq.create_temporary_queue()");
  }

  public static void drop(Link link, String name) throws JMSException {
    link.execute("SELECT jmsq.drop(?::text, force => true)" + IMPATIENTLY, name);
  }

  /** Drops destinations only if that needs no wait. */
  public static void dropAtOnce(Link link, List<String> names) throws JMSException {
    link.execute(
        """
        SELECT jmsq.drop(name, force => true)
          FROM set_config('lock_timeout', '100ms', true), unnest(?::text[]) name""",
        MessageSql.array(names));
  }

  /** The error for a subscription that cannot be changed just now. */
  public static IllegalStateException inUse(String name) {
    return new IllegalStateException(
        "Subscription \""
            + name
            + "\" is in use. Close its consumers and settle their messages first.",
        "JQ005");
  }

  private static String subscribe(Link link, Subscription wanted) throws JMSException {
    return link.queryText(
        SUBSCRIBE,
        wanted.topic(),
        wanted.name(),
        wanted.durable(),
        wanted.shared(),
        wanted.selector(),
        false);
  }

  private static String replace(Link link, Subscription current, Subscription wanted)
      throws JMSException {
    String name = wanted.name();
    if (current.shared() != wanted.shared() || current.durable() != wanted.durable()) {
      throw new IllegalStateException(
          "Subscription \""
              + name
              + "\" exists, and is of another kind. Unsubscribe first, or use another name.",
          "JQ005");
    }
    if (link.queryText(
            SUBSCRIBE + IF_UNUSED,
            wanted.topic(),
            name,
            wanted.durable(),
            wanted.shared(),
            wanted.selector(),
            true,
            name)
        == null) {
      throw inUse(name);
    }
    return name;
  }

  private static Subscription find(Link link, String name) throws JMSException {
    List<Subscription> found =
        link.query(
            "SELECT topic, durable, shared, selector FROM jmsq.subscriptions WHERE name = ?::text",
            row ->
                new Subscription(
                    row.getString(1), name, row.getBoolean(2), row.getBoolean(3), row.getString(4)),
            name);
    return found.isEmpty() ? null : found.get(0);
  }

  private static void unlock(Link link, String name) throws JMSException {
    link.execute("SELECT pg_advisory_unlock_shared(" + KEY + ")", name);
  }
}
