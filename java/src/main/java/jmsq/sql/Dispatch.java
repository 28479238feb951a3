package jmsq.sql;

/**
 * Where and how a message is sent.
 *
 * @param ttlMs 0 leaves it to the destination
 * @param mayBeGone whether a temporary destination that has ended drops the message with no error
 */
public record Dispatch(
    String destination,
    boolean topic,
    boolean temporary,
    boolean mayBeGone,
    boolean persistent,
    int priority,
    long ttlMs,
    long delayMs) {}
