package jmsq.sql;

/**
 * A message to be stored.
 *
 * @param ticket the id and time that its sender has been told, or null if the server decides them
 */
public record Outgoing(Dispatch how, Envelope what, Ticket ticket) {
  /**
   * An id out of a reservation, and how long after that was made the message was sent.
   *
   * @param ttlMs its own, or else the destination's at that time
   */
  public record Ticket(String reservation, long id, long sentAfterMs, long ttlMs) {}

  long ttlMs() {
    return ticket != null ? ticket.ttlMs : how.ttlMs();
  }
}
