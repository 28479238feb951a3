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
    String userId,
    String receipt) {}
