package jmsq.sql;

import jakarta.jms.InvalidClientIDException;
import jakarta.jms.JMSException;
import java.util.HashSet;
import java.util.Set;
import org.postgresql.PGNotification;

/** The statements about a backend itself: its extension, its client id and its channels. */
public final class SessionSql {
  private static final String GENERATED_PREFIX = "jmsq.";
  private static final String CLIENT_KEY = "hashtextextended('jmsq client ' || ?::text, 0)";

  private SessionSql() {}

  /** Throws unless the database has a jmsq that this provider can use. */
  public static void checkExtension(Link link) throws JMSException {
    String version =
        link.queryText("SELECT extversion FROM pg_catalog.pg_extension WHERE extname = 'jmsq'");
    if (version == null) {
      throw new JMSException(Errors.MISSING);
    }
    if (version.equals("1.0") || version.equals("1.1")) {
      throw new JMSException(
          "The jmsq extension is at version " + version + ", which is too old. " + Errors.UPDATE);
    }
  }

  static int backendPid(Link link) throws JMSException {
    return link.query("SELECT pg_catalog.pg_backend_pid()", row -> row.getInt(1)).get(0);
  }

  /** The id of the link's open transaction, or null if that has written nothing. */
  public static String transactionId(Link link) throws JMSException {
    return link.queryText("SELECT pg_catalog.pg_current_xact_id_if_assigned()::text");
  }

  /** Has the server end the session after that long with no word, and gives the limit before. */
  static String setIdleLimit(Link link, String limit) throws JMSException {
    return link.queryText(
        """
        SELECT pg_catalog.current_setting('idle_session_timeout'),
               pg_catalog.set_config('idle_session_timeout', ?::text, false)""",
        limit);
  }

  /** Claims a client id until it is released, or the backend ends. */
  public static void claimClientId(Link link, String id) throws JMSException {
    if (link.queryText("SELECT 1 WHERE pg_try_advisory_lock(" + CLIENT_KEY + ")", id) == null) {
      throw new InvalidClientIDException(
          "Client id \""
              + id
              + "\" is in use by another connection. Close that one, or use another id.");
    }
  }

  public static void releaseClientId(Link link, String id) throws JMSException {
    link.execute("SELECT pg_advisory_unlock(" + CLIENT_KEY + ")", id);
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

  /** Stops listening, and drops the notifications that the driver would keep for its next user. */
  public static void stopListening(Link link, Set<String> queues) throws JMSException {
    unlisten(link, queues);
    link.guard(() -> link.driver().getNotifications());
  }
}
