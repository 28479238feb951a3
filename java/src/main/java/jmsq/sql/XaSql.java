package jmsq.sql;

import jakarta.jms.JMSException;
import java.util.List;

/** The statements of two-phase commit. They take no parameters, so an id must need no quoting. */
public final class XaSql {
  private XaSql() {}

  /** Prepares the link's open transaction. */
  public static void prepare(Link link, String id) throws JMSException {
    try {
      link.execute("PREPARE TRANSACTION '" + id + "'");
    } catch (JMSException e) {
      if (!"55000".equals(e.getErrorCode())) {
        throw e;
      }
      throw Errors.causedBy(
          new JMSException(
              "The server's max_prepared_transactions is 0, so it cannot take part in a two-phase"
                  + " commit. Set it to max_connections in postgresql.conf, and restart the server.",
              e.getErrorCode()),
          e);
    }
  }

  /** Commits or rolls back a prepared transaction. Gives false if there is none of that id. */
  public static boolean finish(Link link, String id, boolean commit) throws JMSException {
    try {
      link.execute((commit ? "COMMIT" : "ROLLBACK") + " PREPARED '" + id + "'");
      return true;
    } catch (JMSException e) {
      if ("42704".equals(e.getErrorCode())) {
        return false;
      }
      throw e;
    }
  }

  /** The ids of the prepared transactions that have a prefix, and that this role may finish. */
  public static List<String> prepared(Link link, String prefix) throws JMSException {
    return link.query(
        """
        SELECT gid FROM pg_catalog.pg_prepared_xacts
         WHERE database = current_database() AND starts_with(gid, ?::text)
           AND (owner = current_user OR current_setting('is_superuser')::boolean)
         ORDER BY prepared""",
        row -> row.getString(1),
        prefix);
  }
}
