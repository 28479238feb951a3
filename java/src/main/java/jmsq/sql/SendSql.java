package jmsq.sql;

import jakarta.jms.JMSException;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import java.util.function.Function;
import java.util.function.IntFunction;

/** The statements that send messages. Each is one round trip. */
public final class SendSql {
  private static final String STAMPS = "SELECT id, sent_at, deliver_at, expires_at FROM ";
  private static final String RESERVE =
      "SELECT first_id, reservation, reserved_at, ttl_ms FROM jmsq.reserve_ids(?::text, ?, ?, ?, ?::text[])";

  private SendSql() {}

  public static Stamp send(Link link, Dispatch how, Envelope what) throws JMSException {
    if (how.mayBeGone()) {
      return sendAll(link, List.of(new Outgoing(how, what, null))).get(0);
    }
    boolean binary = what.bytes() != null;
    Invocation send =
        new Invocation(STAMPS + "jmsq.send_returning")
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
            .with("ttl_ms => ?", orNull(how.ttlMs()))
            .with("delay_ms => ?", orNull(how.delayMs()));
    return link.query(send.sql(), MessageSql::stamp, send.parameters()).get(0);
  }

  /** Sends all or none, in order. */
  public static List<Stamp> sendAll(Link link, List<Outgoing> messages) throws JMSException {
    Invocation send = sendMany(STAMPS, messages);
    return link.query(send.sql(), MessageSql::stamp, send.parameters());
  }

  /**
   * Sends messages and acknowledges others, all or none.
   *
   * @param commit whether to commit the link's open transaction afterwards
   */
  public static Void store(
      Link link, List<Outgoing> messages, List<String> receipts, boolean commit)
      throws JMSException {
    String end = commit ? "; COMMIT" : "";
    if (messages.isEmpty()) {
      link.execute("SELECT jmsq.ack_batch(?::text[])" + end, MessageSql.array(receipts));
    } else {
      Invocation send =
          sendMany("SELECT (SELECT count(*) FROM ", messages).then(MessageSql.array(receipts));
      link.execute(send.sql() + "), jmsq.ack_batch(?::text[])" + end, send.parameters());
    }
    return null;
  }

  /** Draws ids for later sends like this one, or gives null if theirs must be drawn at the send. */
  public static Reservation reserve(Link link, Dispatch how, Envelope what, int count)
      throws JMSException {
    List<Reservation> made =
        link.query(
            RESERVE,
            row ->
                new Reservation(
                    row.getLong(1), row.getString(2), MessageSql.millis(row, 3), row.getLong(4)),
            how.destination(),
            count,
            how.topic(),
            how.mayBeGone(),
            MessageSql.array(what.propertyNames()));
    return made.isEmpty() ? null : made.get(0);
  }

  private static Invocation sendMany(String start, List<Outgoing> messages) {
    Columns columns = new Columns(messages);
    return new Invocation(start + "jmsq.send_many")
        .with("?::text[]", columns.texts(m -> m.how().destination()))
        .with("?::text[]", columns.all(m -> m.what().text(), String[]::new))
        .with("body_bytes => ?::bytea[]", columns.of(m -> m.what().bytes(), byte[][]::new))
        .with("body_types => ?::text[]", columns.texts(m -> m.what().bodyType()))
        .with("properties => ?::text[]::jsonb[]", columns.texts(m -> m.what().properties()))
        .with("correlation_ids => ?::text[]", columns.texts(m -> m.what().correlationId()))
        .with("reply_tos => ?::text[]", columns.texts(m -> m.what().replyTo()))
        .with("types => ?::text[]", columns.texts(m -> m.what().type()))
        .with("group_ids => ?::text[]", columns.texts(m -> m.what().groupId()))
        .with("group_seqs => ?", columns.of(m -> m.what().groupSeq(), Integer[]::new))
        .with("topics => ?", columns.flags(m -> m.how().topic()))
        .with("persistent => ?", columns.of(m -> m.how().persistent(), Boolean[]::new))
        .with("priorities => ?", columns.of(m -> m.how().priority(), Integer[]::new))
        .with("ttls_ms => ?", columns.of(m -> orNull(m.ttlMs()), Long[]::new))
        .with("delays_ms => ?", columns.of(m -> orNull(m.how().delayMs()), Long[]::new))
        .with("missing_ok => ?", columns.flags(m -> m.how().mayBeGone() || isKeptTemporary(m)))
        .with("ids => ?", columns.tickets(Outgoing.Ticket::id, Long[]::new))
        .with(
            "reservations => ?::text[]",
            columns.tickets(Outgoing.Ticket::reservation, String[]::new))
        .with("sent_after_ms => ?", columns.tickets(Outgoing.Ticket::sentAfterMs, Long[]::new));
  }

  /** The destination was there at the send, and its end since then is no fault of the sender's. */
  private static boolean isKeptTemporary(Outgoing message) {
    return message.ticket() != null && message.how().temporary();
  }

  private static Long orNull(long ms) {
    return ms == 0 ? null : ms;
  }

  /** Makes the parallel arrays of jmsq.send_many. */
  private record Columns(List<Outgoing> messages) {
    <T> T[] all(Function<Outgoing, T> field, IntFunction<T[]> maker) {
      T[] values = maker.apply(messages.size());
      Arrays.setAll(values, i -> field.apply(messages.get(i)));
      return values;
    }

    /** One element stands for all, and no array for all NULL. */
    <T> T[] of(Function<Outgoing, T> field, IntFunction<T[]> maker) {
      T first = field.apply(messages.get(0));
      for (Outgoing message : messages) {
        if (!Objects.equals(first, field.apply(message))) {
          return all(field, maker);
        }
      }
      if (first == null) {
        return null;
      }
      T[] one = maker.apply(1);
      one[0] = first;
      return one;
    }

    String[] texts(Function<Outgoing, String> field) {
      return of(field, String[]::new);
    }

    Boolean[] flags(Function<Outgoing, Boolean> field) {
      return of(message -> field.apply(message) ? true : null, Boolean[]::new);
    }

    <T> T[] tickets(Function<Outgoing.Ticket, T> field, IntFunction<T[]> maker) {
      return of(message -> message.ticket() == null ? null : field.apply(message.ticket()), maker);
    }
  }
}
