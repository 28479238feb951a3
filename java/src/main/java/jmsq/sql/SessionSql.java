package jmsq.sql;

import jakarta.jms.InvalidClientIDException;
import jakarta.jms.JMSException;
import java.util.HashSet;
import java.util.Set;
import org.postgresql.PGNotification;

/** The statements about a backend itself: its extension, its client id and its channels. */
public final class SessionSql {
  private static final String GENERATED_PREFIX = "jmsq.";

  private SessionSql() {}

  /** Throws unless the database has a jmsq that this provider can use. */
  public static void checkExtension(Link link) throws JMSException {
    String version =
        link.queryText("SELECT extversion FROM pg_catalog.pg_extension WHERE extname = 'jmsq'");
    if (version == null) {
      throw new JMSException(Errors.MISSING);
    }
    if (version.equals("1.0")) {
      throw new JMSException(
          "The jmsq extension is at version 1.0, which is too old. " + Errors.UPDATE);
    }
  }

  /** Claims a client id until the link is discarded. */
  public static void claimClientId(Link link, String id) throws JMSException {
    if (link.queryText(
            "SELECT 1 WHERE pg_try_advisory_lock(hashtextextended('jmsq client ' || ?::text, 0))",
            id)
        == null) {
      throw new InvalidClientIDException(
          "Client id \""
              + id
              + "\" is in use by another connection. Close that one, or use another id.");
    }
  }

  /** Listens on a queue's channel. */
  public static void listen(Link link, String queue) throws JMSException {
    if (queue.startsWith(GENERATED_PREFIX)) {
      // jmsq.listen would accept this name, which the server made up, only from its owner.
      String channel = link.queryText("SELECT jmsq.channel(?::text)", queue);
      link.execute("LISTEN " + link.guard(() -> link.driver().escapeIdentifier(channel)));
    } else {
      link.execute("SELECT jmsq.listen(?::text)", queue);
    }
  }

  public static void unlisten(Link link, Set<String> queues) throws JMSException {
    link.execute(
        "SELECT jmsq.unlisten(queue) FROM unnest(?::text[]) queue",
        (Object) queues.toArray(String[]::new));
  }

  /** Waits for notifications, with no word to the server, and gives the queues that they name. */
  public static Set<String> awaitNotifications(Link link, int timeoutMs) throws JMSException {
    Set<String> queues = new HashSet<>();
    for (PGNotification notification :
        link.guard(() -> link.driver().getNotifications(timeoutMs))) {
      queues.add(notification.getParameter());
    }
    return queues;
  }

  static void discardAll(Link link) throws JMSException {
    link.execute("DISCARD ALL");
    link.guard(() -> link.driver().getNotifications()); // the driver keeps those not yet read
  }
}
