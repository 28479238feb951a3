package jmsq.sql;

/** Where and how a message is sent. A time to live of 0 leaves it to the destination. */
public record Dispatch(
    String destination,
    boolean topic,
    boolean persistent,
    int priority,
    long ttlMs,
    long delayMs) {}
