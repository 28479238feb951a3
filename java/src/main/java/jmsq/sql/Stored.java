package jmsq.sql;

/** A row of jmsq.receive or jmsq.browse. Only a held message has a receipt. */
public record Stored(
    Stamp stamp,
    Envelope envelope,
    String destination,
    boolean persistent,
    int priority,
    int deliveryCount,
    boolean redelivered,
    Trail trail,
    String receipt) {
  /** Who sent it and who got it. A browsed message has 0 for the last two. */
  public record Trail(
      String userId, String appId, long producerTxid, long consumerTxid, long receivedAt) {}
}
