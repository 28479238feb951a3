package jmsq.client;

import jakarta.jms.JMSException;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import jmsq.sql.Dispatch;
import jmsq.sql.Envelope;
import jmsq.sql.Link;
import jmsq.sql.Outgoing.Ticket;
import jmsq.sql.Reservation;
import jmsq.sql.SendSql;
import jmsq.sql.Stamp;

/**
 * Ids that the server has drawn in advance, so that a send can return before its message is stored.
 * Drawing them also checks the destination and the right to send there. Any thread may call it.
 */
final class IdReserve {
  private static final int FIRST_COUNT = 128;
  private static final int MAX_COUNT = 16_384;
  private static final int GROWTH = 4;
  private static final int MAX_BLOCKS = 1000;

  /** For this long a change of the destination's settings can go unnoticed. */
  private static final long FRESH_NANOS = TimeUnit.SECONDS.toNanos(1);

  /** What the sender is told, and what has the server store the same. */
  record Drawn(Stamp stamp, Ticket ticket) {}

  /** Runs a statement on some link. */
  interface Server {
    Reservation run(Link.Call<Reservation> call) throws JMSException;
  }

  private record Key(String destination, boolean topic, List<String> propertyNames) {}

  /**
   * The reservation is null where each message must be sent at once.
   *
   * @param skewMs how far the server's clock is ahead of this one
   */
  private record Block(
      Reservation reservation, int count, AtomicInteger used, long madeAt, long skewMs) {
    boolean isFresh() {
      return System.nanoTime() - madeAt < FRESH_NANOS;
    }
  }

  private final Map<Key, Block> blocks = new ConcurrentHashMap<>();

  /** Gives null for a message that must go to the server at once. */
  Drawn draw(Dispatch how, Envelope what, Server server) throws JMSException {
    if (how.delayMs() != 0) {
      return null;
    }
    // Ids give a group its order, and a temporary destination may end at any time.
    if (what.groupId() != null || how.temporary()) {
      return use(reserve(how, what, 1, server), 0, how);
    }
    Key key = new Key(how.destination(), how.topic(), what.propertyNames());
    Block block = blocks.get(key);
    int count = FIRST_COUNT;
    if (block != null && block.isFresh()) {
      int index = block.reservation == null ? 0 : block.used.getAndIncrement();
      if (index < block.count) {
        return use(block, index, how);
      }
      count = Math.min(GROWTH * block.count, MAX_COUNT);
    } else if (block != null) {
      count = Math.max(count, Math.min(2 * block.used.get(), MAX_COUNT));
    }
    block = reserve(how, what, count, server);
    if (blocks.size() >= MAX_BLOCKS) {
      forget();
    }
    blocks.put(key, block);
    return use(block, 0, how);
  }

  void forget() {
    blocks.clear();
  }

  /** Clocks are taken to agree for as long as the server's time fits into the call. */
  private static Block reserve(Dispatch how, Envelope what, int count, Server server)
      throws JMSException {
    long before = System.currentTimeMillis();
    Reservation made = server.run(link -> SendSql.reserve(link, how, what, count));
    long after = System.currentTimeMillis();
    long skewMs =
        made == null ? 0 : made.madeAt() - Math.max(before, Math.min(made.madeAt(), after));
    return new Block(made, count, new AtomicInteger(1), System.nanoTime(), skewMs);
  }

  private static Drawn use(Block block, int index, Dispatch how) {
    Reservation reservation = block.reservation;
    if (reservation == null) {
      return null;
    }
    long id = reservation.firstId() + index;
    long sentAt = Math.max(reservation.madeAt(), System.currentTimeMillis() + block.skewMs);
    long ttlMs = how.ttlMs() != 0 ? how.ttlMs() : reservation.ttlMs();
    return new Drawn(
        new Stamp(id, sentAt, sentAt, ttlMs == 0 ? 0 : sentAt + ttlMs),
        new Ticket(reservation.token(), id, sentAt - reservation.madeAt(), ttlMs));
  }
}
