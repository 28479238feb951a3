package jmsq.sql;

import jakarta.jms.InvalidSelectorException;
import jakarta.jms.JMSException;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.time.OffsetDateTime;
import java.util.List;

/** The statements that send, take, browse and settle messages. Each is one round trip. */
public final class MessageSql {
  private static final String SEND =
      "SELECT id, sent_at, deliver_at, expires_at FROM jmsq.send_returning";

  private static final String COLUMNS =
      """
      SELECT id, sent_at, deliver_at, expires_at, body_type, body, body_bytes, properties,
             correlation_id, reply_to, type, group_id, group_seq, destination, persistent,
             priority, delivery_count, redelivered, user_id, receipt
      """;

  // A crash ends every hold anyway, so taking one need not wait for the disk.
  private static final String HOLD =
      COLUMNS
          + """
           , set_config('synchronous_commit', 'off', true)
        FROM jmsq.receive(?::text, 0, ?::text, 'client', nullif(?, 0), ?)""";
  private static final String TAKE =
      COLUMNS + "FROM jmsq.receive(?::text, 0, ?::text, 'transacted')";
  private static final String BROWSE =
      COLUMNS + "FROM jmsq.browse(?::text, ?::text, ?) WHERE id <> ALL (?::bigint[])";
  private static final String ACK = "SELECT jmsq.ack_batch(?::text[])";
  private static final String ACK_AND_COMMIT = ACK + "; COMMIT";
  private static final String RELEASE =
      """
      SELECT jmsq.release(receipt, CASE WHEN NOT ? THEN 0 END, NULL, ?)
        FROM unnest(?::text[]) receipt""";

  /** Matches no message, and is answered from an index however deep the queue is. */
  private static final String NOTHING = "JMSCorrelationID = 'none' AND FALSE";

  private MessageSql() {}

  public static Stamp send(Link link, Dispatch how, Envelope what) throws JMSException {
    boolean binary = what.bytes() != null;
    Invocation send =
        new Invocation(SEND)
            .with("?::text", how.destination())
            .withEvenNull(binary ? "?::bytea" : "?::text", binary ? what.bytes() : what.text())
            .with("body_type => ?::text", what.bodyType())
            .with("properties => ?::jsonb", what.properties())
            .with("correlation_id => ?::text", what.correlationId())
            .with("reply_to => ?::text", what.replyTo())
            .with("type => ?::text", what.type())
            .with("group_id => ?::text", what.groupId())
            .with("group_seq => ?", what.groupSeq())
            .with("topic => ?", how.topic())
            .with("persistent => ?", how.persistent())
            .with("priority => ?", how.priority())
            .with("ttl_ms => ?", how.ttlMs() == 0 ? null : how.ttlMs())
            .with("delay_ms => ?", how.delayMs() == 0 ? null : how.delayMs());
    return link.query(send.sql(), MessageSql::stamp, send.parameters()).get(0);
  }

  /**
   * Takes messages that the link's backend then holds, or unless leaseMs is 0, that a lease does.
   */
  public static List<Stored> hold(Link link, String queue, String selector, long leaseMs, int limit)
      throws JMSException {
    return link.query(HOLD, MessageSql::stored, queue, selector, leaseMs, limit);
  }

  /** Takes at most one message, which the link's open transaction settles or gives back. */
  public static List<Stored> take(Link link, String queue, String selector) throws JMSException {
    return link.query(TAKE, MessageSql::stored, queue, selector);
  }

  /** Lists those of a queue's first messages whose ids are not among the seen. */
  public static List<Stored> browse(
      Link link, String queue, String selector, int limit, long[] seen) throws JMSException {
    return link.query(BROWSE, MessageSql::stored, queue, selector, limit, seen);
  }

  /** Throws what a receive would throw for this name, selector and role, but takes nothing. */
  public static Void checkReceive(Link link, String queue, String selector) throws JMSException {
    try {
      hold(link, queue, Selectors.and(selector, NOTHING), 0, 1);
      return null;
    } catch (InvalidSelectorException e) {
      throw inOwnWords(link, queue, selector, e);
    }
  }

  /** Throws what a browse would throw, but reads nothing. */
  public static Void checkBrowse(Link link, String queue, String selector) throws JMSException {
    try {
      browse(link, queue, Selectors.and(selector, NOTHING), 1, new long[0]);
      return null;
    } catch (InvalidSelectorException e) {
      throw inOwnWords(link, queue, selector, e);
    }
  }

  /** Settles all the messages and gives their number, or throws and settles none. */
  public static long ack(Link link, List<String> receipts) throws JMSException {
    return link.query(ACK, row -> row.getLong(1), array(receipts)).get(0);
  }

  /** Settles the messages in the link's transaction, and commits it. */
  public static void commit(Link link, List<String> receipts) throws JMSException {
    if (receipts.isEmpty()) {
      link.execute("COMMIT");
    } else {
      link.execute(ACK_AND_COMMIT, array(receipts));
    }
  }

  /**
   * Gives back those of the messages that are still this receiver's.
   *
   * @param attempted false if the application never saw them, so that they come back unmarked
   */
  public static void release(Link link, List<String> receipts, boolean attempted)
      throws JMSException {
    try {
      link.execute(RELEASE, attempted, attempted, array(receipts));
    } catch (JMSException e) {
      if (!Errors.isStaleReceipt(e)) {
        throw e;
      }
      if (receipts.size() > 1) {
        for (String receipt : receipts) {
          release(link, List.of(receipt), attempted);
        }
      }
    }
  }

  /** The error of a selector by itself, whose position is not shifted by what was added to it. */
  private static JMSException inOwnWords(
      Link link, String name, String selector, InvalidSelectorException shifted) {
    try {
      browse(link, name, selector, 1, new long[0]);
      return shifted;
    } catch (JMSException e) {
      return e instanceof InvalidSelectorException ? e : shifted;
    }
  }

  /** Typed so that it is one parameter, and not the list of them. */
  private static Object array(List<String> receipts) {
    return receipts.toArray(String[]::new);
  }

  private static Stored stored(ResultSet row) throws SQLException {
    Envelope envelope =
        new Envelope(
            row.getString("body_type"),
            row.getString("body"),
            row.getBytes("body_bytes"),
            row.getString("properties"),
            row.getString("correlation_id"),
            row.getString("reply_to"),
            row.getString("type"),
            row.getString("group_id"),
            row.getObject("group_seq", Integer.class));
    return new Stored(
        stamp(row),
        envelope,
        row.getString("destination"),
        row.getBoolean("persistent"),
        row.getInt("priority"),
        row.getInt("delivery_count"),
        row.getBoolean("redelivered"),
        row.getString("user_id"),
        row.getString("receipt"));
  }

  private static Stamp stamp(ResultSet row) throws SQLException {
    return new Stamp(row.getLong(1), millis(row, 2), millis(row, 3), millis(row, 4));
  }

  private static long millis(ResultSet row, int column) throws SQLException {
    OffsetDateTime time = row.getObject(column, OffsetDateTime.class);
    if (time == null || time.equals(OffsetDateTime.MIN)) {
      return 0;
    }
    return time.equals(OffsetDateTime.MAX) ? Long.MAX_VALUE : time.toInstant().toEpochMilli();
  }
}
