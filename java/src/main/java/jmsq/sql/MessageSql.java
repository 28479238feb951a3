package jmsq.sql;

import jakarta.jms.InvalidSelectorException;
import jakarta.jms.JMSException;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.time.OffsetDateTime;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/** The statements that take, browse and settle messages. Each is one round trip. */
public final class MessageSql {
  /** A browse ends with the message that takes it past this size. */
  public static final int BROWSE_BYTES = 16 << 20;

  private static final String COLUMNS =
      """
      SELECT id, sent_at, deliver_at, expires_at, body_type, body, body_bytes, properties,
             correlation_id, reply_to, type, group_id, group_seq, destination, persistent,
             priority, delivery_count, redelivered, user_id, app_id, producer_txid, consumer_txid,
             received_at, receipt
      """;

  // A crash ends every hold anyway, so neither taking one nor ending it need wait for the disk.
  private static final String UNSYNCED = "(SELECT set_config('synchronous_commit', 'off', true))";
  private static final String ONE = " FROM jmsq.receive(?::text, 0, ?::text, 'client')";
  private static final String SEVERAL =
      """
       FROM jmsq.receive(?::text, 0, ?::text, 'client', NULL,
                         (SELECT jmsq.prefetch_limit(?::text, ?)
                            FROM set_config('jmsq.max_receive_size', '1MB', true)))""";

  // The server decides a condition that names no column before it reads any row.
  private static final String ACK_FIRST = " WHERE (SELECT jmsq.ack_batch(?::text[], true)) >= 0";
  private static final String LEASE =
      COLUMNS + ", " + UNSYNCED + " FROM jmsq.receive(?::text, 0, ?::text, lease_ms => ?)";
  private static final String TAKE =
      COLUMNS + "FROM jmsq.receive(?::text, 0, ?::text, 'transacted')";
  // The planner always hashes an array whose size it cannot see.
  private static final String BROWSE =
      COLUMNS
          + """
            FROM (SELECT *, sum(100 + coalesce(octet_length(body), octet_length(body_bytes), 0)
                                + octet_length(properties::text))
                            OVER (ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS bytes_before
                    FROM jmsq.browse(?::text, ?::text, ?)
                   WHERE id NOT IN (SELECT unnest((SELECT ?::bigint[])))) page
           WHERE coalesce(bytes_before, 0) <
          """
          + BROWSE_BYTES;
  private static final String ACK = "SELECT jmsq.ack_batch(?::text[], ?)";
  private static final String SETTLE = "SELECT jmsq.settle(?::text[], ?::text[])";
  private static final String EXTEND = "SELECT jmsq.settle(?::text[], ?::text[], ?), " + UNSYNCED;
  private static final String REJECT =
      "SELECT jmsq.settle(ARRAY[?::text], '{reject}', NULL, ARRAY[?::text])";

  /** Matches no message, and is answered from an index however deep the queue is. */
  private static final String NOTHING = "JMSCorrelationID = 'none' AND FALSE";

  private record HoldForm(boolean several, boolean acknowledges, boolean durable) {
    String sql() {
      return COLUMNS
          + (durable ? "" : ", " + UNSYNCED)
          + (several ? SEVERAL : ONE)
          + (acknowledges ? ACK_FIRST : "");
    }
  }

  /** The driver finds a statement by its text's hash, which a new string would have to compute. */
  private static final Map<HoldForm, String> HOLDS = new ConcurrentHashMap<>();

  private MessageSql() {}

  /**
   * Takes messages that the link's backend then holds: one, and up to the limit if the queue allows
   * it. First it acknowledges those of some earlier ones that are still held.
   *
   * @param durably whether it must wait for the acknowledgements to reach the disk
   */
  public static List<Stored> hold(
      Link link, String queue, String selector, int limit, List<String> receipts, boolean durably)
      throws JMSException {
    List<Object> parameters = new ArrayList<>(Arrays.asList(queue, selector));
    if (limit > 1) {
      parameters.addAll(List.of(queue, limit));
    }
    if (!receipts.isEmpty()) {
      parameters.add(array(receipts));
    }
    boolean acknowledges = !receipts.isEmpty();
    String sql =
        HOLDS.computeIfAbsent(
            new HoldForm(limit > 1, acknowledges, acknowledges && durably), HoldForm::sql);
    return link.query(sql, MessageSql::stored, parameters.toArray());
  }

  /** Takes at most one message, under a lease. */
  public static List<Stored> lease(Link link, String queue, String selector, long leaseMs)
      throws JMSException {
    return link.query(LEASE, MessageSql::stored, queue, selector, leaseMs);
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
      hold(link, queue, Selectors.and(selector, NOTHING), 1, List.of(), false);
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

  /** Acknowledges messages. Unless missingOk, one that is no longer held makes it settle none. */
  public static Void ack(Link link, List<String> receipts, boolean missingOk) throws JMSException {
    link.execute(ACK, array(receipts), missingOk);
    return null;
  }

  /**
   * Gives back those of the messages that are still this receiver's.
   *
   * @param seen those that the application has had, whose delivery counts
   */
  public static Void giveBack(Link link, List<String> seen, List<String> unseen)
      throws JMSException {
    List<String> receipts = new ArrayList<>(seen);
    receipts.addAll(unseen);
    List<String> outcomes = new ArrayList<>(Collections.nCopies(seen.size(), "release"));
    outcomes.addAll(Collections.nCopies(unseen.size(), "return"));
    link.execute(SETTLE, array(receipts), array(outcomes));
    return null;
  }

  /** Turns holds into leases, which end without a word from their backend. */
  public static Void extend(Link link, List<String> receipts, long leaseMs) throws JMSException {
    int count = receipts.size();
    link.execute(
        EXTEND,
        array(receipts),
        array(Collections.nCopies(count, "extend")),
        Collections.nCopies(count, leaseMs).toArray(Long[]::new));
    return null;
  }

  /** Makes a dead letter of a message, if it is still this receiver's. */
  public static Void reject(Link link, String receipt, String reason) throws JMSException {
    link.execute(REJECT, receipt, reason);
    return null;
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
  static Object array(List<String> texts) {
    return texts.toArray(String[]::new);
  }

  /** Reads by position, which is much cheaper than by name. */
  private static Stored stored(ResultSet row) throws SQLException {
    Envelope envelope =
        new Envelope(
            row.getString(5),
            row.getString(6),
            row.getBytes(7),
            row.getString(8),
            List.of(),
            row.getString(9),
            row.getString(10),
            row.getString(11),
            row.getString(12),
            row.getObject(13, Integer.class));
    return new Stored(
        stamp(row),
        envelope,
        row.getString(14),
        row.getBoolean(15),
        row.getInt(16),
        row.getInt(17),
        row.getBoolean(18),
        new Stored.Trail(
            row.getString(19),
            row.getString(20),
            row.getLong(21),
            row.getLong(22),
            millis(row, 23)),
        row.getString(24));
  }

  static Stamp stamp(ResultSet row) throws SQLException {
    long id = row.getLong(1);
    if (row.wasNull()) { // it was dropped, as a reply whose requester has gone
      long now = System.currentTimeMillis();
      return new Stamp(0, now, now, 0);
    }
    return new Stamp(id, millis(row, 2), millis(row, 3), millis(row, 4));
  }

  static long millis(ResultSet row, int column) throws SQLException {
    OffsetDateTime time = row.getObject(column, OffsetDateTime.class);
    if (time == null || time.equals(OffsetDateTime.MIN)) {
      return 0;
    }
    return time.equals(OffsetDateTime.MAX) ? Long.MAX_VALUE : time.toInstant().toEpochMilli();
  }
}
